"""How each client spells a server's entry."""

from collections.abc import Sequence
from typing import Any

from hermes_mcp.hosts.launch import Launch

Entry = dict[str, Any]


class Shape:
    """`command`, `args` and `env`, as most clients have it."""

    can_forward = False

    def __init__(self, **fixed: str) -> None:
        self._fixed = fixed

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        """`old`, made to start `launch`. `forwarded` names variables that the client should pass on."""
        environment = {"env": launch.env} if launch.env else {}
        return old | self._fixed | {"command": launch.command, "args": launch.args} | environment

    def read(self, entry: Entry) -> Launch | None:
        """None if the entry starts no program."""
        return _launch(entry.get("command"), entry.get("args", []), entry.get("env", {}))

    def forwarded(self, entry: Entry) -> list[Any]:
        return []

    def is_enabled(self, entry: Entry) -> bool:
        return entry.get("enabled") is not False and entry.get("disabled") is not True


class CodexShape(Shape):
    """Codex scrubs a server's environment, except for the variables that `env_vars` names."""

    can_forward = True

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        names = self.forwarded(old)
        names = names + [name for name in forwarded if name not in names]
        return super().write(old, launch, forwarded) | {"env_vars": names}

    def forwarded(self, entry: Entry) -> list[Any]:
        names = entry.get("env_vars")
        return names if isinstance(names, list) else []


class ClineShape(Shape):
    """Every version reads the flat form, but newer ones save it under `transport`."""

    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        if isinstance(transport := old.get("transport"), dict):
            return old | {"transport": super().write(transport, launch, forwarded)}
        return super().write(old, launch, forwarded)

    def read(self, entry: Entry) -> Launch | None:
        transport = entry.get("transport")
        return super().read(transport if isinstance(transport, dict) else entry)


class OpenCodeShape(Shape):
    def write(self, old: Entry, launch: Launch, forwarded: Sequence[str]) -> Entry:
        environment = {"environment": launch.env} if launch.env else {}
        return old | {"type": "local", "command": [launch.command, *launch.args]} | environment

    def read(self, entry: Entry) -> Launch | None:
        match entry.get("command"):
            case [command, *args]:
                return _launch(command, args, entry.get("environment", {}))
        return None


def _launch(command: Any, args: Any, env: Any) -> Launch | None:
    if not (isinstance(args, list) and isinstance(env, dict)):
        return None
    is_text = all(isinstance(word, str) for word in (command, *args, *env.values()))
    return Launch(command, args, env) if is_text else None
