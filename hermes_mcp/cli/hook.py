"""`hermes-mcp hook`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from hermes_mcp.hosts.hooks import HookEvent

# The host waits for us, and writes a narrative of its own.
_NO_MODEL: dict[str, dict[str, object]] = {
    "summarizer": {"provider": "extractive"},
    "search": {"by_meaning": False},
}
# Codex counts bytes, and cuts what passes 10,000.
_REMINDER_BYTES = 9_000


@click.command()
@click.option("--home", type=Path, metavar="FOLDER", help="Use this folder in place of HERMES_MCP_HOME.")
def hook(home: Path | None) -> None:
    """Answer a hook of Codex or Claude Code.

    `install` sets this up, and the host sends the event as JSON on stdin. PreCompact archives the
    conversation. SessionStart, after a compaction, prints the pins, the user's words and the files.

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
    follows_compaction = (event.hook_event_name, event.source) == ("SessionStart", "compact")
    store = open_database(home).open_store()
    if follows_compaction and (versions := store.read_session(session_id).versions):
        _, memory = store.read_version(session_id, len(versions))
        text = render_reminder(memory, _REMINDER_BYTES)
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}
    return None
