"""Claude Code loads any plugin that lies in its skills folder, so no setting has to change."""

from pathlib import Path

from hermes_mcp.hosts.claude_code.permission import PERMISSION, find_plugin_folder, open_settings
from hermes_mcp.hosts.hooks import make_hook_group
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import Client, Extension, Launch, Shape, read_folder_variable
from hermes_mcp.hosts.installing.plugin_folder import PLUGIN_NAME, PluginFolder

_ADVICE = "In new sessions, /compact, automatic compaction and compress_context go through the plugin."

_PLUGIN_ID = f"{PLUGIN_NAME}@skills-dir"
_SHIPPED = {
    ".claude-plugin/plugin.json": "plugin.json",
    "hooks/client.js": "shared/client.js",
    "hooks/compact.js": "compact.js",
    "hooks/messages.js": "messages.js",
}


def _plan_install(launch: Launch) -> list[Change]:
    # A version that knows no modules still runs the hook. There is none for PreCompact, whose command line
    # Claude Code would print into the conversation: the log is as whole afterwards.
    hooks = {"SessionStart": [make_hook_group("SessionStart", launch, "git-bash")]}
    return _find_plugin().plan_install({"modules": ["./compact.js"], "hooks": hooks})


def _find_problems() -> list[str]:
    if faults := _find_plugin().find_problems("claude-code"):
        return faults
    settings = open_settings()
    if settings.get(["disableAllHooks"]) is True:
        return [f"disableAllHooks in {settings.path} turns our plugin off too. Remove it."]
    if settings.get(["enabledPlugins", _PLUGIN_ID]) is False:
        return [f"enabledPlugins in {settings.path} turns our plugin off. Enable it with /plugin."]
    return []


def _find_plugin() -> PluginFolder:
    return PluginFolder(find_plugin_folder(), __package__, _SHIPPED, "hooks/hooks.json")


CLIENT = Client(
    "Claude Code",
    lambda: [(read_folder_variable("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"],
    Shape(type="stdio"),
    passes_environment=True,
    extension=Extension(
        _ADVICE,
        _plan_install,
        lambda: _find_plugin().plan_uninstall(),
        _find_problems,
    ),
    permission=PERMISSION,
)
