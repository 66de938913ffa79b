"""What a host's `install.py` provides: where its config is, how it spells an entry, and its extension."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from hermes_mcp.hosts import load_log_readers
from hermes_mcp.hosts.installing.changes import Change

Entry = dict[str, Any]


SERVER_NAME = "hermes"

# Hosts scrub the environment, yet the server must find the same store and the same logs as this shell does.
STATE_VARIABLES = ("HERMES_MCP_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
FOLDER_VARIABLES = (*STATE_VARIABLES, *(reader.home_variable for reader in load_log_readers()))


@dataclass(frozen=True)
class Launch:
    """The command that a host runs to start the server."""

    command: str
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)

    @property
    def is_ours(self) -> bool:
        """Whether this starts some installation of our server, by its module or by its command."""
        return "hermes_mcp" in self.args or PureWindowsPath(self.command).stem == "hermes-mcp"


class Shape:
    """How a client spells a server's entry: here as most do, with `command`, `args` and `env`."""

    can_forward = False

    def __init__(self, **fixed: str) -> None:
        self._fixed = fixed

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        """Return `old`, made to start `launch`.

        `forwarded` names variables that the client should pass on.
        """
        environment = {"env": launch.env} if launch.env else {}
        return old | self._fixed | {"command": launch.command, "args": launch.args} | environment

    def read(self, entry: Entry) -> Launch | None:
        """Return what an entry starts, or None if that is no program."""
        return parse_launch(entry.get("command"), entry.get("args", []), entry.get("env", {}))

    def list_forwarded(self, entry: Entry) -> list[Any]:
        return []

    def is_enabled(self, entry: Entry) -> bool:
        return entry.get("enabled") is not False and entry.get("disabled") is not True


@dataclass(frozen=True)
class Extension:
    """A plugin or hooks, installed beside the server's entry, through which a host really compacts."""

    advice: str = ""
    """What to tell the user after installing."""
    plan_install: Callable[[Launch], list[Change]] = lambda launch: []
    plan_uninstall: Callable[[], list[Change]] = list
    find_problems: Callable[[], list[str]] = list
    """Says why the extension would not work, each cause with its remedy."""
    list_entries: Callable[[], list[Path]] = list
    """Lists files that hold nothing but an entry, for a plugin that starts the server itself."""


@dataclass(frozen=True)
class Permission:
    """A host's leave for the agent to call our tools without asking. `install` offers to give it."""

    grants: str
    """What the user agrees to."""
    is_given: Callable[[], bool]
    find_overrides: Callable[[], list[str]]
    """Names the user's own rules that count for more than the permission."""
    plan_giving: Callable[[], list[Change]]
    plan_taking_back: Callable[[], list[Change]]


@dataclass(frozen=True)
class Client:
    """A host that `install` knows."""

    title: str
    places: Callable[[], list[Path]]
    """Where it may keep its list of servers. The first place is the one to create."""
    shape: Shape = field(default_factory=Shape)
    syntax: Literal["json", "jsonc", "toml"] = "json"
    section: str = "mcpServers"
    passes_environment: bool = False
    """Whether a server can count on the variables of the user's shell."""
    extension: Extension = field(default_factory=Extension)
    permission: Permission | None = None

    @property
    def keys(self) -> list[str]:
        return [self.section, SERVER_NAME]

    def list_files(self) -> list[Path]:
        """List every place in use, since a new file could hide an old one that holds the user's servers."""
        places = self.places()
        return [place for place in places if place.exists()] or places[:1]


def make_launch() -> Launch:
    # The interpreter's symlink stays unresolved: its target lies outside the virtual environment.
    # -P keeps the host's working folder, which may hold a module named like one of ours, off sys.path.
    folders = {name: str(folder) for name in FOLDER_VARIABLES if (folder := read_folder_variable(name))}
    return Launch(sys.executable, ["-P", "-m", "hermes_mcp"], folders)


def read_folder_variable(variable: str) -> Path | None:
    """Return the absolute folder that an environment variable names, if it is set."""
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def parse_launch(command: Any, args: Any, env: Any) -> Launch | None:
    if not (isinstance(args, list) and isinstance(env, dict)):
        return None
    is_text = all(isinstance(word, str) for word in (command, *args, *env.values()))
    return Launch(command, args, env) if is_text else None


def find_application_data() -> Path:
    if sys.platform == "win32":
        return read_folder_variable("APPDATA") or Path.home() / "AppData" / "Roaming"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return find_xdg_config()


def find_xdg_config() -> Path:
    return read_folder_variable("XDG_CONFIG_HOME") or Path.home() / ".config"
