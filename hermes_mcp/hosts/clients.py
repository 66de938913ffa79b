"""The clients that `install` knows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hermes_mcp.hosts import locations
from hermes_mcp.hosts.launch import SERVER_NAME
from hermes_mcp.hosts.shapes import ClineShape, CodexShape, OpenCodeShape, Shape


@dataclass(frozen=True)
class Client:
    title: str
    places: Callable[[], list[Path]]
    shape: Shape = field(default_factory=Shape)
    syntax: Literal["json", "jsonc", "toml"] = "json"
    section: str = "mcpServers"
    passes_environment: bool = False
    """Whether a server can count on the variables of the user's shell."""
    plugin_entries: Callable[[], list[Path]] = list
    """Files that hold nothing but an entry, for a plugin that starts the server itself."""

    @property
    def keys(self) -> list[str]:
        return [self.section, SERVER_NAME]

    def files(self) -> list[Path]:
        """Every place in use, since a new file could hide an old one that holds the user's servers."""
        places = self.places()
        return [place for place in places if place.exists()] or places[:1]


CLIENTS = {
    "claude-desktop": Client("Claude Desktop", locations.claude_desktop),
    "claude-code": Client("Claude Code", locations.claude_code, Shape(type="stdio"), passes_environment=True),
    "codex": Client("Codex", locations.codex, CodexShape(), "toml", "mcp_servers"),
    "cursor": Client("Cursor", locations.cursor, Shape(type="stdio"), "jsonc"),
    "cline": Client("Cline", locations.cline, ClineShape(type="stdio")),
    "opencode": Client(
        "OpenCode", locations.opencode, OpenCodeShape(), "jsonc", "mcp", passes_environment=True
    ),
    "hermes-agent": Client(
        "hermes-agent", places=list, passes_environment=True, plugin_entries=locations.hermes_agent_plugin
    ),
}
