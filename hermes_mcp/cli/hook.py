"""`hermes-mcp hook`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hermes_mcp.errors import HermesError

if TYPE_CHECKING:
    from hermes_mcp import Compactor
    from hermes_mcp.hosts.hooks import HookEvent

# The host waits for us, and writes a narrative of its own.
_NO_MODEL: dict[str, dict[str, object]] = {
    "summarizer": {"provider": "extractive"},
    "search": {"by_meaning": False},
}
# Codex counts bytes, and cuts what passes 10,000.
_REMINDER_BYTES = 9_000
_GAPS = ("damaged_log", "incomplete_log")


@click.command()
@click.option("--home", type=Path, metavar="FOLDER", help="Use this folder in place of HERMES_MCP_HOME.")
def hook(home: Path | None) -> None:
    """Answer a hook of Codex or Claude Code.

    `install` sets this up, and the host sends the event as JSON on stdin. Both events archive the
    conversation. SessionStart, after a compaction, then prints the pins, the user's words and the files.

    \b
    Example:
      echo '{"hook_event_name": "SessionStart", "source": "compact", "session_id": "ID"}' | hermes-mcp hook
    """
    import asyncio

    from hermes_mcp.hosts.hooks import read_event

    event = read_event(sys.stdin.buffer.read())
    if output := asyncio.run(_answer(event, home)):
        click.echo(json.dumps(output))


async def _answer(event: "HookEvent", home: Path | None) -> dict[str, Any] | None:
    """Do a hook's work, and return its output if it has any."""
    from hermes_mcp import Compactor
    from hermes_mcp.hosts.hooks import PLUGIN_SESSION
    from hermes_mcp.store import open_database
    from hermes_mcp.summary.reminder import render_reminder

    session_id = event.agent_id or event.session_id
    # For a subagent, Codex gives its own log, but Claude Code gives the parent's.
    is_others_log = event.agent_id and event.agent_id not in (event.transcript_path or "")
    if is_others_log or session_id == os.environ.get(PLUGIN_SESSION):
        return None
    compactor = Compactor(home, _NO_MODEL)
    if event.hook_event_name == "PreCompact" and event.transcript_path:
        await compactor.compress_context(transcript=event.transcript_path, session_id=session_id)
    if (event.hook_event_name, event.source) != ("SessionStart", "compact"):
        return None
    # Only a reading of its own tells this process that what is stored is all that was said.
    log = event.transcript_path
    gap = await _archive(compactor, log, session_id) if log else ""
    output: dict[str, Any] = {"systemMessage": f"hermes-mcp could not archive it all: {gap}"} if gap else {}
    store = open_database(home).open_store()
    if versions := store.read_session(session_id).versions:
        _, memory = store.read_version(session_id, len(versions))
        text = render_reminder(memory, _REMINDER_BYTES, "partial" if gap else "whole" if log else "unknown")
        output["hookSpecificOutput"] = {"hookEventName": "SessionStart", "additionalContext": text}
    return output


async def _archive(compactor: "Compactor", transcript: str, session_id: str) -> str:
    """Archive a conversation's log. Return why some of it may be missing, or the empty text."""
    try:
        result = await compactor.compress_context(transcript=transcript, session_id=session_id)
    except HermesError as error:
        return str(error)
    if not result.tokens_before:
        return "The log has no messages."
    return " ".join(notice.message for notice in result.warnings if notice.code in _GAPS)
