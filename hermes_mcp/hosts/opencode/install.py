"""OpenCode keeps its servers under `mcp`, with the command as one list.

Version 2 also loads our plugin. That is a folder, which version 1 passes over.
"""

from collections.abc import Sequence
from pathlib import Path

from hermes_mcp.hosts.installing.client import Client, Entry, Launch, Shape, find_xdg_config, parse_launch
from hermes_mcp.hosts.installing.plugin_folder import PluginFolder, extend_by_folder, place_javascript_plugin

_ADVICE = "OpenCode 2 compacts through the plugin. OpenCode 1 gets the tools, and compacts by itself."


class OpenCodeShape(Shape):
    """OpenCode's entry."""

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        environment = {"environment": launch.env} if launch.env else {}
        return old | {"type": "local", "command": [launch.command, *launch.args]} | environment

    def read(self, entry: Entry) -> Launch | None:
        match entry.get("command"):
            case [command, *args]:
                return parse_launch(command, args, entry.get("environment", {}))
        return None


def _find_folder() -> Path:
    return find_xdg_config() / "opencode"  # on macOS and Windows too


def _find_plugin() -> PluginFolder:
    return place_javascript_plugin(_find_folder() / "plugins", __package__, "index.js")


CLIENT = Client(
    "OpenCode",
    lambda: [_find_folder() / "opencode.json", _find_folder() / "opencode.jsonc"],
    OpenCodeShape(),
    "jsonc",
    "mcp",
    passes_environment=True,
    extension=extend_by_folder("opencode", _find_plugin, _ADVICE),
)
