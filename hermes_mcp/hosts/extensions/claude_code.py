"""Claude Code loads any plugin that lies in its skills folder, so no setting has to change."""

from pathlib import Path

from hermes_mcp.hosts.changes import Change
from hermes_mcp.hosts.extensions.folder import PLUGIN_NAME, PluginFolder
from hermes_mcp.hosts.extensions.hooks import hook_groups
from hermes_mcp.hosts.launch import Launch, folder_from

ADVICE = "In new sessions, /compact, automatic compaction and compress_context go through the plugin."

_SHIPPED = {
    ".claude-plugin/plugin.json": "claude_code.json",
    "hooks/compact.js": "claude_code.js",
    "hooks/messages.js": "claude_code_messages.js",
}


def install_changes(launch: Launch) -> list[Change]:
    # A version that knows no modules still runs the hooks.
    hooks = {event: [group] for event, group in hook_groups(launch).items()}
    return _folder().install_changes({"modules": ["./compact.js"], "hooks": hooks})


def uninstall_changes() -> list[Change]:
    return _folder().uninstall_changes()


def problems() -> list[str]:
    return _folder().problems("claude-code")


def _folder() -> PluginFolder:
    config = folder_from("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return PluginFolder(config / "skills" / PLUGIN_NAME, _SHIPPED, "hooks/hooks.json")
