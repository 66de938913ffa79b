"""The command that a host runs to start this very installation."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

SERVER_NAME = "hermes"

# Hosts scrub the environment, yet the server must find the same store and the same logs as this shell does.
STATE_VARIABLES = ("HERMES_MCP_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
FOLDER_VARIABLES = (*STATE_VARIABLES, "CODEX_HOME", "CLAUDE_CONFIG_DIR", "PI_CODING_AGENT_DIR")


@dataclass(frozen=True)
class Launch:
    command: str
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)

    @property
    def is_ours(self) -> bool:
        """Whether this starts some installation of our server, by its module or by its command."""
        return "hermes_mcp" in self.args or PureWindowsPath(self.command).stem == "hermes-mcp"


def current_launch() -> Launch:
    # The interpreter's symlink stays unresolved: its target lies outside the virtual environment.
    # -P keeps the host's working folder, which may hold a module named like one of ours, off sys.path.
    folders = {name: str(folder) for name in FOLDER_VARIABLES if (folder := folder_from(name))}
    return Launch(sys.executable, ["-P", "-m", "hermes_mcp"], folders)


def folder_from(variable: str) -> Path | None:
    """The absolute folder that an environment variable names, if it is set."""
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
