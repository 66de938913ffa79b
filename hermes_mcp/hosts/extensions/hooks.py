"""The two command hooks, in the layout that Claude Code and Codex share."""

import os
import shlex
import subprocess
from typing import Any

from hermes_mcp.hosts.launch import Launch

_MATCHERS = {"PreCompact": "manual|auto", "SessionStart": "compact"}
_TIMEOUT_SECONDS = 60

EVENTS = tuple(_MATCHERS)


def hook_groups(launch: Launch) -> dict[str, dict[str, Any]]:
    """Our entry in each event's list."""
    handler = {"type": "command", "command": _command(launch), "timeout": _TIMEOUT_SECONDS}
    return {event: {"matcher": matcher, "hooks": [handler]} for event, matcher in _MATCHERS.items()}


def is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and " -m hermes_mcp hook" in str(handler.get("command"))


def _command(launch: Launch) -> str:
    # A hook has no `env` field, and each shell sets a variable in its own way.
    home = ["--home", launch.env["HERMES_MCP_HOME"]] if "HERMES_MCP_HOME" in launch.env else []
    words = [launch.command, *launch.args, "hook", *home]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
