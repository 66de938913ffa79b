"""Cline keeps its servers in a file of its own or, in older versions, in VS Code's storage."""

from collections.abc import Sequence
from pathlib import Path

from hermes_mcp.hosts.installing.client import (
    Client,
    Entry,
    Launch,
    Shape,
    find_application_data,
    read_folder_variable,
)
from hermes_mcp.hosts.installing.plugin_folder import PluginFolder, extend_by_folder, place_javascript_plugin

_ADVICE = "In new tasks of the Cline CLI, the plugin compacts what is sent to the model."


class ClineShape(Shape):
    """Cline's entry. Every version reads the flat form, but newer ones save it under `transport`."""

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        if isinstance(transport := old.get("transport"), dict):
            return old | {"transport": super().write(transport, launch, forwarded)}
        return super().write(old, launch, forwarded)

    def read(self, entry: Entry) -> Launch | None:
        transport = entry.get("transport")
        return super().read(transport if isinstance(transport, dict) else entry)


def _list_places() -> list[Path]:
    shared = read_folder_variable("CLINE_DATA_DIR") or _find_home() / "data"
    older = find_application_data() / "Code" / "User" / "globalStorage" / "saoudrizwan.claude-dev"
    name = Path("settings", "cline_mcp_settings.json")
    return [read_folder_variable("CLINE_MCP_SETTINGS_PATH") or shared / name, older / name]


def _find_home() -> Path:
    return read_folder_variable("CLINE_DIR") or Path.home() / ".cline"


def _find_plugin() -> PluginFolder:
    return place_javascript_plugin(_find_home() / "plugins", __package__, "index.ts")


CLIENT = Client(
    "Cline",
    _list_places,
    ClineShape(type="stdio"),
    extension=extend_by_folder("cline", _find_plugin, _ADVICE),
)
