"""The two command hooks that Claude Code and Codex share: their entries, and the event that they are sent."""

import os
import shlex
import subprocess
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.client import Launch

_MATCHERS = {"PreCompact": "manual|auto", "SessionStart": "compact"}
_TIMEOUT_SECONDS = 60

EVENTS = tuple(_MATCHERS)


PLUGIN_SESSION = "HERMES_MCP_PLUGIN_SESSION"
"""The Claude Code plugin names a session here when it handles a compaction itself."""


def make_hook_groups(launch: Launch) -> dict[str, dict[str, Any]]:
    """Make our entry in each event's list."""
    handler = {"type": "command", "command": _write_command(launch), "timeout": _TIMEOUT_SECONDS}
    return {event: {"matcher": matcher, "hooks": [handler]} for event, matcher in _MATCHERS.items()}


def is_our_hook(handler: Any) -> bool:
    return isinstance(handler, dict) and " -m hermes_mcp hook" in str(handler.get("command"))


def _write_command(launch: Launch) -> str:
    # A hook has no `env` field, and each shell sets a variable in its own way.
    home = ["--home", launch.env["HERMES_MCP_HOME"]] if "HERMES_MCP_HOME" in launch.env else []
    words = [launch.command, *launch.args, "hook", *home]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


class HookEvent(BaseModel):
    """What a host sends a hook on standard input."""

    hook_event_name: str
    session_id: str = Field(min_length=1)
    transcript_path: str | None = None
    source: str | None = None
    agent_id: str | None = None


def read_event(data: bytes) -> HookEvent:
    try:
        return HookEvent.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(map(str, [*problem["loc"], problem["msg"]]))
        raise InputError(f"Standard input must hold a hook's event as a JSON object ({cause}).") from None
