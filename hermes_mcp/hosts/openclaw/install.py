"""OpenClaw takes a context engine from a plugin that its config enables and selects."""

from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import Client, read_folder_variable
from hermes_mcp.hosts.installing.config_file import ConfigFile
from hermes_mcp.hosts.installing.plugin_folder import (
    PLUGIN_NAME,
    PluginFolder,
    extend_by_folder,
    place_javascript_plugin,
)

_ADVICE = "Once its gateway has restarted, OpenClaw compacts through the hermes-mcp engine."

_BUILT_IN_ENGINE = "legacy"
_SLOT = ["plugins", "slots", "contextEngine"]
_ENABLED = ["plugins", "entries", PLUGIN_NAME, "enabled"]
_ALLOWED = ["plugins", "allow"]
"""If it lists any plugin, no other loads."""


def _plan_selecting() -> list[Change]:
    config = _open_config()
    if config.get(["plugins", "$include"]) or (config.get(["$include"]) and not config.get(["plugins"])):
        raise InputError(
            f"{config.path} may take `plugins` from another file. Move that into it and try again."
        )
    if (engine := config.get(_SLOT)) not in (None, "", _BUILT_IN_ENGINE, PLUGIN_NAME):
        raise InputError(
            f"{config.path} selects another context engine, {engine!r}. Remove it and try again."
        )
    config.set(_ENABLED, True)
    config.set(_SLOT, PLUGIN_NAME)
    if (allowed := config.get_list(_ALLOWED)) and PLUGIN_NAME not in allowed:
        config.set(_ALLOWED, [*allowed, PLUGIN_NAME])
    ours = {"entries": {PLUGIN_NAME: {"enabled": True}}, "slots": {"contextEngine": PLUGIN_NAME}}
    shown = config.render_snippet(["plugins"], ours)
    return config.plan_changes(shown)


def _plan_deselecting() -> list[Change]:
    config = _open_config()
    if config.get(_SLOT) == PLUGIN_NAME:
        config.remove_with_parents(_SLOT)
    config.remove_with_parents(_ENABLED[:-1])
    # A list of ours alone stays, since an empty one would let every other plugin load.
    if others := [name for name in config.get_list(_ALLOWED) if name != PLUGIN_NAME]:
        config.set(_ALLOWED, others)
    return config.plan_changes()


def _check_selection() -> list[str]:
    config = _open_config()
    if config.get(["plugins", "enabled"]) is False or PLUGIN_NAME in config.get_list(["plugins", "deny"]):
        return [
            f"plugins.enabled or plugins.deny in {config.path} keeps our plugin from loading. Change that."
        ]
    is_allowed = PLUGIN_NAME in (config.get_list(_ALLOWED) or [PLUGIN_NAME])
    if is_allowed and config.get(_SLOT) == PLUGIN_NAME and config.get(_ENABLED) is not False:
        return []
    return [f"{config.path} does not enable and select our engine. Run `hermes-mcp install openclaw`."]


def _open_config() -> ConfigFile:
    return ConfigFile(
        read_folder_variable("OPENCLAW_CONFIG_PATH") or _find_state() / "openclaw.json", "json5"
    )


def _find_plugin() -> PluginFolder:
    return place_javascript_plugin(
        _find_state() / "extensions", __package__, "index.js", "openclaw.plugin.json"
    )


def _find_state() -> Path:
    home = read_folder_variable("OPENCLAW_HOME") or Path.home()
    return read_folder_variable("OPENCLAW_STATE_DIR") or home / ".openclaw"


CLIENT = Client(
    "OpenClaw",
    places=list,
    passes_environment=True,
    extension=extend_by_folder(
        "openclaw",
        _find_plugin,
        _ADVICE,
        plan_selecting=_plan_selecting,
        plan_deselecting=_plan_deselecting,
        check_selection=_check_selection,
    ),
)
