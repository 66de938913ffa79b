"""Claude Code loads any plugin that lies in its skills folder, so no setting has to change."""

from pathlib import Path

from hermes_mcp.hosts.hooks import make_hook_groups
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import Client, Extension, Launch, Shape, read_folder_variable
from hermes_mcp.hosts.installing.plugin_folder import PLUGIN_NAME, PluginFolder

_ADVICE = "In new sessions, /compact, automatic compaction and compress_context go through the plugin."

_SHIPPED = {
    ".claude-plugin/plugin.json": "plugin.json",
    "hooks/compact.js": "compact.js",
    "hooks/messages.js": "messages.js",
}


def _plan_install(launch: Launch) -> list[Change]:
    # A version that knows no modules still runs the hooks.
    hooks = {event: [group] for event, group in make_hook_groups(launch).items()}
    return _find_plugin().plan_install({"modules": ["./compact.js"], "hooks": hooks})


def _find_plugin() -> PluginFolder:
    config = read_folder_variable("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return PluginFolder(config / "skills" / PLUGIN_NAME, __package__, _SHIPPED, "hooks/hooks.json")


CLIENT = Client(
    "Claude Code",
    lambda: [(read_folder_variable("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"],
    Shape(type="stdio"),
    passes_environment=True,
    extension=Extension(
        _ADVICE,
        _plan_install,
        lambda: _find_plugin().plan_uninstall(),
        lambda: _find_plugin().find_problems("claude-code"),
    ),
)
