"""Unless a rule allows a server's tool, Claude Code asks before each call, and refuses it when headless."""

import json
from fnmatch import fnmatchcase
from pathlib import Path

from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import SERVER_NAME, Permission, read_folder_variable
from hermes_mcp.hosts.installing.config_file import ConfigFile
from hermes_mcp.hosts.installing.plugin_folder import PLUGIN_NAME

_SERVER = f"mcp__{SERVER_NAME}"
# By name, so that a tool that a later release adds is not allowed unasked.
_RULES = [
    f"{_SERVER}__{tool}" for tool in ("compress_context", "prune_tool_outputs", "get_summary", "recall")
]
_ALLOWED = ["permissions", "allow"]
_GRANTS = (
    "Allowing our four tools lets the agent, in every project and without asking, read your coding agents' "
    "logs and all stored sessions, add to that store, and send a conversation to your summarizer if you have "
    "set one. They run no command and change no other file."
)


def find_config_folder() -> Path:
    return read_folder_variable("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"


def find_plugin_folder() -> Path:
    return find_config_folder() / "skills" / PLUGIN_NAME


def _list_missing(settings: ConfigFile) -> list[str]:
    allowed = settings.get_list(_ALLOWED)
    return [] if _SERVER in allowed or f"{_SERVER}__*" in allowed else [r for r in _RULES if r not in allowed]


def _find_overrides() -> list[str]:
    settings = open_settings()
    return [
        f"The rule {rule!r} under permissions.{kind} in {settings.path} overrides any that allows our tools."
        for kind in ("deny", "ask")
        for rule in settings.get_list(["permissions", kind])
        if rule == _SERVER or any(fnmatchcase(ours, str(rule)) for ours in _RULES)
    ]


def _plan_giving() -> list[Change]:
    settings, record = open_settings(), _open_record()
    if not (missing := _list_missing(settings)):
        return []
    settings.set(_ALLOWED, settings.get_list(_ALLOWED) + missing)
    added = json.dumps({"added": sorted({*record.get_list(["added"]), *missing})}, indent=2)
    return [
        *settings.plan_changes(settings.render_snippet(_ALLOWED, missing)),
        Change(record.path, f"{added}\n"),
    ]


def _plan_taking_back() -> list[Change]:
    record = _open_record()
    if not record.path.exists():
        return []
    settings, added = open_settings(), record.get_list(["added"])
    if left := [rule for rule in settings.get_list(_ALLOWED) if rule not in added]:
        settings.set(_ALLOWED, left)
    else:
        settings.remove_with_parents(_ALLOWED)
    return [*settings.plan_changes(), Change(record.path, None, folder=find_plugin_folder())]


def open_settings() -> ConfigFile:
    return ConfigFile(find_config_folder() / "settings.json", "json")


def _open_record() -> ConfigFile:
    """Open the list of the rules that we added. Those that the user wrote are not ours to remove."""
    return ConfigFile(find_plugin_folder() / "allowed.json", "json")


PERMISSION = Permission(
    _GRANTS, lambda: not _list_missing(open_settings()), _find_overrides, _plan_giving, _plan_taking_back
)
