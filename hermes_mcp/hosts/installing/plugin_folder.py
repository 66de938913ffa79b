"""A plugin's folder inside a host's configuration. The files in it are ours alone."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from hermes_mcp.hosts.installing.changes import Change, read_bytes
from hermes_mcp.hosts.installing.client import Extension

PLUGIN_NAME = "hermes-mcp"

_SHARED = "shared/"
_JAVASCRIPT_FILES = ("client.js", "connection.js", "tools.js", "tools.json")


@dataclass(frozen=True)
class PluginFolder:
    """The files of one plugin, and where they are installed."""

    path: Path
    package: str
    """The host's package, whose `plugin/` folder has the files to copy."""
    shipped: Mapping[str, str]
    """Each file's place in the folder, and its name under `plugin/`, or else `shared/NAME`."""
    launch_file: str = "launch.json"
    """The one file that depends on where this package is installed."""

    def plan_install(self, launch_values: Mapping[str, Any]) -> list[Change]:
        text = json.dumps(launch_values, indent=2) + "\n"
        return [*self._plan_copies(), Change(self.path / self.launch_file, text, shown=text.strip())]

    def plan_uninstall(self) -> list[Change]:
        paths = (self.path / name for name in (*self.shipped, self.launch_file))
        return [Change(path, None, folder=self.path) for path in paths if path.exists()]

    def find_problems(self, client: str) -> list[str]:
        if not (self.path / self.launch_file).exists():
            fault = "is not installed"
        elif any(read_bytes(copy.path) != copy.content for copy in self._plan_copies()):
            fault = "differs from this version's"
        else:
            return []
        return [f"The plugin in {self.path} {fault}. Run `hermes-mcp install {client}`."]

    def _plan_copies(self) -> list[Change]:
        return [Change(self.path / place, self._read_shipped(name)) for place, name in self.shipped.items()]

    def _read_shipped(self, name: str) -> str:
        folder = (
            files("hermes_mcp.hosts.plugins") if name.startswith(_SHARED) else files(self.package) / "plugin"
        )
        return (folder / name).read_text(encoding="utf-8")


def place_javascript_plugin(parent: Path, package: str, *own_files: str) -> PluginFolder:
    """Place a plugin: its `package.json`, its own files, and the shared client."""
    own = {name: name for name in ("package.json", *own_files)}
    return PluginFolder(
        parent / PLUGIN_NAME, package, own | {name: _SHARED + name for name in _JAVASCRIPT_FILES}
    )


def extend_by_folder(
    client: str,
    find_plugin: Callable[[], PluginFolder],
    advice: str,
    *,
    plan_selecting: Callable[[], list[Change]] = list,
    plan_deselecting: Callable[[], list[Change]] = list,
    check_selection: Callable[[], list[str]] = list,
) -> Extension:
    """Describe a plugin that starts the server itself. Some hosts load it only if their config selects it."""

    def list_entries() -> list[Path]:
        plugin = find_plugin()
        return [plugin.path / plugin.launch_file]

    return Extension(
        advice,
        lambda launch: find_plugin().plan_install(asdict(launch)) + plan_selecting(),
        lambda: find_plugin().plan_uninstall() + plan_deselecting(),
        lambda: find_plugin().find_problems(client) or check_selection(),
        list_entries,
    )
