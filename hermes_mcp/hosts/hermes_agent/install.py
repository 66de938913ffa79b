"""hermes-agent takes a context engine from a plugin that its config enables and selects."""

import os
from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import Client, read_folder_variable
from hermes_mcp.hosts.installing.plugin_folder import PLUGIN_NAME, PluginFolder, extend_by_folder
from hermes_mcp.hosts.installing.yaml_file import YamlFile

_ADVICE = "New sessions of hermes-agent compact through the hermes-mcp engine."

_BUILT_IN_ENGINE = "compressor"
_SHOWN = f"context:\n  engine: {PLUGIN_NAME}\nplugins:\n  enabled: [{PLUGIN_NAME}]"
_SHIPPED = {
    "plugin.yaml": "plugin.yaml",
    "__init__.py": "engine.py",
    "hermes_agent_server.py": "hermes_agent_server.py",
    "tools.json": "shared/tools.json",
}


def _plan_selecting() -> list[Change]:
    config = _open_config()
    engine, enabled = _read_selection(config)
    if engine not in ("", _BUILT_IN_ENGINE, PLUGIN_NAME):
        raise InputError(
            f"{config.path} selects another context engine, {engine!r}. Remove it and try again."
        )
    config.set("context", "engine", PLUGIN_NAME)
    if PLUGIN_NAME not in enabled:
        enabled.append(PLUGIN_NAME)
        config.set("plugins", "enabled", enabled)
    return config.plan_changes(_SHOWN)


def _plan_deselecting() -> list[Change]:
    config = _open_config()
    engine, enabled = _read_selection(config)
    if engine == PLUGIN_NAME and config.has_comments("context"):
        config.set("context", "engine", _BUILT_IN_ENGINE)
    elif engine == PLUGIN_NAME:
        config.remove("context", "engine")
    if enabled == [PLUGIN_NAME] and not config.has_comments("plugins"):
        config.remove("plugins", "enabled")
    elif PLUGIN_NAME in enabled:
        enabled.remove(PLUGIN_NAME)
    return config.plan_changes()


def _check_selection() -> list[str]:
    config = _open_config()
    if PLUGIN_NAME in config.get("plugins", "disabled", list):
        return [f"plugins.disabled in {config.path} keeps our plugin from loading. Take it out of that list."]
    engine, enabled = _read_selection(config)
    if engine == PLUGIN_NAME and PLUGIN_NAME in enabled:
        return []
    return [f"{config.path} does not enable and select our engine. Run `hermes-mcp install hermes-agent`."]


def _read_selection(config: YamlFile) -> tuple[str, list[str]]:
    return config.get("context", "engine", str), config.get("plugins", "enabled", list)


def _open_config() -> YamlFile:
    return YamlFile(_find_home() / "config.yaml")


def _find_plugin() -> PluginFolder:
    return PluginFolder(_find_home() / "plugins" / PLUGIN_NAME, __package__, _SHIPPED)


def _find_home() -> Path:
    local = read_folder_variable("LOCALAPPDATA") if os.name == "nt" else None
    return read_folder_variable("HERMES_HOME") or (local / "hermes" if local else Path.home() / ".hermes")


CLIENT = Client(
    "hermes-agent",
    places=list,
    passes_environment=True,
    extension=extend_by_folder(
        "hermes-agent",
        _find_plugin,
        _ADVICE,
        plan_selecting=_plan_selecting,
        plan_deselecting=_plan_deselecting,
        check_selection=_check_selection,
    ),
)
