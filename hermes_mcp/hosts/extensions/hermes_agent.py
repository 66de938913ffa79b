"""hermes-agent takes a context engine from a plugin that its config enables and selects."""

from dataclasses import asdict

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.changes import Change
from hermes_mcp.hosts.extensions.folder import PLUGIN_NAME, PluginFolder
from hermes_mcp.hosts.extensions.yaml_file import YamlFile
from hermes_mcp.hosts.launch import Launch
from hermes_mcp.hosts.locations import hermes_agent_home, hermes_agent_plugin

ADVICE = "New sessions of hermes-agent compact through the hermes-mcp engine."

_BUILT_IN_ENGINE = "compressor"
_SHOWN = f"context:\n  engine: {PLUGIN_NAME}\nplugins:\n  enabled: [{PLUGIN_NAME}]"
_SHIPPED = {
    "plugin.yaml": "hermes_agent.yaml",
    "__init__.py": "hermes_agent_engine.py",
    "hermes_agent_server.py": "hermes_agent_server.py",
}


def install_changes(launch: Launch) -> list[Change]:
    config = _config()
    engine, enabled = _selection(config)
    if engine not in ("", _BUILT_IN_ENGINE, PLUGIN_NAME):
        raise InputError(
            f"{config.path} selects another context engine, {engine!r}. Remove it and try again."
        )
    config.set("context", "engine", PLUGIN_NAME)
    if PLUGIN_NAME not in enabled:
        enabled.append(PLUGIN_NAME)
        config.set("plugins", "enabled", enabled)
    return [*_folder().install_changes(asdict(launch)), *config.changes(_SHOWN)]


def uninstall_changes() -> list[Change]:
    config = _config()
    engine, enabled = _selection(config)
    if engine == PLUGIN_NAME:
        config.remove("context", "engine")
    if enabled == [PLUGIN_NAME]:
        config.remove("plugins", "enabled")
    elif PLUGIN_NAME in enabled:
        enabled.remove(PLUGIN_NAME)
    return [*_folder().uninstall_changes(), *config.changes()]


def problems() -> list[str]:
    if faults := _folder().problems("hermes-agent"):
        return faults
    config = _config()
    engine, enabled = _selection(config)
    if engine == PLUGIN_NAME and PLUGIN_NAME in enabled:
        return []
    return [f"{config.path} does not enable and select our engine. Run `hermes-mcp install hermes-agent`."]


def _selection(config: YamlFile) -> tuple[str, list[str]]:
    return config.get("context", "engine", str), config.get("plugins", "enabled", list)


def _config() -> YamlFile:
    return YamlFile(hermes_agent_home() / "config.yaml")


def _folder() -> PluginFolder:
    (launch_file,) = hermes_agent_plugin()
    return PluginFolder(launch_file.parent, _SHIPPED, launch_file.name)
