"""The command hooks that Claude Code and Codex share: their entries, and the event that they are sent."""

import os
import re
import shlex
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.client import Launch

_MATCHERS = {"PreCompact": "manual|auto", "SessionStart": "compact"}
_TIMEOUT_SECONDS = 60

EVENTS = tuple(_MATCHERS)
WindowsShell = Literal["git-bash", "powershell"]

PLUGIN_SESSION = "HERMES_MCP_PLUGIN_SESSION"
"""The Claude Code plugin names a session here when it handles a compaction itself."""


def make_hook_group(event: str, launch: Launch, windows_shell: WindowsShell) -> dict[str, Any]:
    """Make our entry in an event's list."""
    command = write_command(launch, windows_shell if os.name == "nt" else None)
    handler = {"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}
    return {"matcher": _MATCHERS[event], "hooks": [handler]}


def is_our_hook(handler: Any) -> bool:
    return isinstance(handler, dict) and " -m hermes_mcp hook" in str(handler.get("command"))


def write_command(launch: Launch, windows_shell: WindowsShell | None) -> str:
    """Write the hook's command for a POSIX shell, or for the one that the host uses on Windows."""
    # A hook has no `env` field, and each shell sets a variable in its own way.
    home = ["--home", launch.env["HERMES_MCP_HOME"]] if "HERMES_MCP_HOME" in launch.env else []
    words = [launch.command, *launch.args, "hook", *home]
    if windows_shell == "powershell":
        return " ".join(["&", *map(_quote_for_powershell, words)])
    # Windows takes forward slashes, and bash finds a program by them.
    return shlex.join(word.replace("\\", "/") if windows_shell else word for word in words)


def _quote_for_powershell(word: str) -> str:
    if re.fullmatch(r"[A-Za-z_-]+", word):
        return word
    doubled = re.sub("['‘’‚‛]", r"\g<0>\g<0>", word)  # it takes the curly ones for quotes too
    return f"'{doubled}'"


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
