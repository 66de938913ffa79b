"""Pi loads every folder among its extensions. Ours starts the server itself, so there is no entry."""

from pathlib import Path

from hermes_mcp.hosts.installing.client import Client, read_folder_variable
from hermes_mcp.hosts.installing.plugin_folder import PluginFolder, extend_by_folder, place_javascript_plugin

_ADVICE = "In new sessions, /compact, automatic compaction and compress_context go through the plugin."


def _find_plugin() -> PluginFolder:
    home = read_folder_variable("PI_CODING_AGENT_DIR") or Path.home() / ".pi" / "agent"
    return place_javascript_plugin(home / "extensions", __package__, "index.js")


CLIENT = Client(
    "Pi",
    places=list,
    passes_environment=True,
    extension=extend_by_folder("pi", _find_plugin, _ADVICE),
)
