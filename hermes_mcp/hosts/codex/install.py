"""Codex keeps its own compactor. Our hooks archive before it runs, and remind the model after."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.hooks import EVENTS, is_our_hook, make_hook_group
from hermes_mcp.hosts.installing.changes import Change
from hermes_mcp.hosts.installing.client import Client, Entry, Extension, Launch, Shape, read_folder_variable
from hermes_mcp.hosts.installing.config_file import ConfigFile

_ADVICE = "Codex runs a hook only once you trust it: start Codex, type /hooks, and trust the two new ones."

_TRUST_NAMES = {"PreCompact": "pre_compact", "SessionStart": "session_start"}


class CodexShape(Shape):
    """Codex's entry. Codex scrubs a server's environment, except for the variables in `env_vars`."""

    can_forward = True

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        names = self.list_forwarded(old)
        names = names + [name for name in forwarded if name not in names]
        return super().write(old, launch, forwarded) | {"env_vars": names}

    def list_forwarded(self, entry: Entry) -> list[Any]:
        names = entry.get("env_vars")
        return names if isinstance(names, list) else []


def _plan_install(launch: Launch) -> list[Change]:
    config = _open_hooks()
    ours = {event: make_hook_group(event, launch, "powershell") for event in EVENTS}
    for event, group in ours.items():
        groups = _read_groups(config, event)
        # Codex records trust by position, so nobody's hook may move.
        if place := _find_our_place(groups):
            groups[place[0]]["hooks"][place[1]] = group["hooks"][0]
        else:
            groups.append(group)
        config.set(["hooks", event], groups)
    return config.plan_changes(
        config.render_snippet(["hooks"], {event: [group] for event, group in ours.items()})
    )


def _plan_uninstall() -> list[Change]:
    config = _open_hooks()
    for event in EVENTS:
        groups = _read_groups(config, event)
        if place := _find_our_place(groups):
            del groups[place[0]]["hooks"][place[1]]
            # An emptied group stays if it holds the position of a later one.
            if place[0] == len(groups) - 1 and not groups[-1]["hooks"]:
                groups.pop()
            if groups:
                config.set(["hooks", event], groups)
            else:
                config.remove(["hooks", event])
    if config.plan_changes() and config.get([]) == {"hooks": {}} and not config.path.is_symlink():
        return [Change(config.path, None)]
    return config.plan_changes()


def _find_problems() -> list[str]:
    config = _open_hooks()
    places = {event: place for event in EVENTS if (place := _find_our_place(_read_groups(config, event)))}
    if len(places) < len(EVENTS):
        return [f"Our hooks are not in {config.path}. Run `hermes-mcp install codex`."]
    states = ConfigFile(_find_home() / "config.toml", "toml")
    for event, (group, handler) in places.items():
        key = f"{config.path.parent.resolve() / config.path.name}:{_TRUST_NAMES[event]}:{group}:{handler}"
        if not states.get(["hooks", "state", key, "trusted_hash"]):
            return [_ADVICE]
    return []


def _open_hooks() -> ConfigFile:
    return ConfigFile(_find_home() / "hooks.json", "json")


def _read_groups(config: ConfigFile, event: str) -> list[dict[str, Any]]:
    groups = config.get(["hooks", event]) or []
    if isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    ):
        return groups
    raise InputError(
        f"In {config.path}, hooks.{event} should be a list of hook groups. Mend it and try again."
    )


def _find_our_place(groups: list[dict[str, Any]]) -> tuple[int, int] | None:
    for at, group in enumerate(groups):
        for position, handler in enumerate(group.get("hooks", [])):
            if is_our_hook(handler):
                return at, position
    return None


def _find_home() -> Path:
    return read_folder_variable("CODEX_HOME") or Path.home() / ".codex"


CLIENT = Client(
    "Codex",
    lambda: [_find_home() / "config.toml"],
    CodexShape(),
    "toml",
    "mcp_servers",
    extension=Extension(_ADVICE, _plan_install, _plan_uninstall, _find_problems),
)
