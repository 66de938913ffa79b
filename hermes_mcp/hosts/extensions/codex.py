"""Codex keeps its own compactor. Our hooks archive before it runs, and remind the model after."""

from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.changes import Change
from hermes_mcp.hosts.config_file import ConfigFile
from hermes_mcp.hosts.extensions.hooks import EVENTS, hook_groups, is_ours
from hermes_mcp.hosts.launch import Launch
from hermes_mcp.hosts.locations import codex_home

ADVICE = "Codex runs a hook only once you trust it: start Codex, type /hooks, and trust the two new ones."

_TRUST_NAMES = {"PreCompact": "pre_compact", "SessionStart": "session_start"}


def install_changes(launch: Launch) -> list[Change]:
    config = _hooks_file()
    ours = hook_groups(launch)
    for event, group in ours.items():
        groups = _groups(config, event)
        # Codex records trust by position, so nobody's hook may move.
        if place := _our_place(groups):
            groups[place[0]]["hooks"][place[1]] = group["hooks"][0]
        else:
            groups.append(group)
        config.set(["hooks", event], groups)
    return config.changes(config.snippet(["hooks"], {event: [group] for event, group in ours.items()}))


def uninstall_changes() -> list[Change]:
    config = _hooks_file()
    for event in EVENTS:
        groups = _groups(config, event)
        if place := _our_place(groups):
            del groups[place[0]]["hooks"][place[1]]
            # An emptied group stays if it holds the position of a later one.
            if place[0] == len(groups) - 1 and not groups[-1]["hooks"]:
                groups.pop()
            if groups:
                config.set(["hooks", event], groups)
            else:
                config.remove(["hooks", event])
    if config.changes() and config.get([]) == {"hooks": {}} and not config.path.is_symlink():
        return [Change(config.path, None)]
    return config.changes()


def problems() -> list[str]:
    config = _hooks_file()
    places = {event: place for event in EVENTS if (place := _our_place(_groups(config, event)))}
    if len(places) < len(EVENTS):
        return [f"Our hooks are not in {config.path}. Run `hermes-mcp install codex`."]
    states = ConfigFile(codex_home() / "config.toml", "toml")
    for event, (group, handler) in places.items():
        key = f"{config.path.parent.resolve() / config.path.name}:{_TRUST_NAMES[event]}:{group}:{handler}"
        if not states.get(["hooks", "state", key, "trusted_hash"]):
            return [ADVICE]
    return []


def _hooks_file() -> ConfigFile:
    return ConfigFile(codex_home() / "hooks.json", "json")


def _groups(config: ConfigFile, event: str) -> list[dict[str, Any]]:
    groups = config.get(["hooks", event]) or []
    if isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    ):
        return groups
    raise InputError(
        f"In {config.path}, hooks.{event} should be a list of hook groups. Mend it and try again."
    )


def _our_place(groups: list[dict[str, Any]]) -> tuple[int, int] | None:
    for at, group in enumerate(groups):
        for position, handler in enumerate(group.get("hooks", [])):
            if is_ours(handler):
                return at, position
    return None
