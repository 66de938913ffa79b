"""A plugin's folder inside a host's configuration. The files in it are ours alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from hermes_mcp.hosts.installing.changes import Change, read_bytes

PLUGIN_NAME = "hermes-mcp"


@dataclass(frozen=True)
class PluginFolder:
    """The files of one plugin, and where they are installed."""

    path: Path
    package: str
    """The host's package, whose `plugin/` folder has the files to copy."""
    shipped: Mapping[str, str]
    """Each file's place in the folder, and its name under `plugin/`."""
    launch_file: str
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
        source = files(self.package) / "plugin"
        return [
            Change(self.path / place, (source / name).read_text(encoding="utf-8"))
            for place, name in self.shipped.items()
        ]
