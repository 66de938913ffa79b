"""Claude Desktop keeps its servers in its folder of application data."""

import sys
from pathlib import Path

from hermes_mcp.hosts.installing.client import Client, find_application_data, read_folder_variable


def _list_places() -> list[Path]:
    folders = [find_application_data()]
    if sys.platform == "win32":
        # The Store build reads a private copy of the roaming folder, and the real one where that has no file.
        packages = (read_folder_variable("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "Packages"
        folders[:0] = [package / "LocalCache" / "Roaming" for package in sorted(packages.glob("Claude_*"))]
    return [folder / "Claude" / "claude_desktop_config.json" for folder in folders]


CLIENT = Client("Claude Desktop", _list_places)
