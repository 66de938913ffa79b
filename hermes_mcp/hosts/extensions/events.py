"""What the two command hooks do when a host runs them."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import InputError
from hermes_mcp.store import open_database
from hermes_mcp.summary.reminder import render_reminder

PLUGIN_SESSION = "HERMES_MCP_PLUGIN_SESSION"
"""The Claude Code plugin names a session here when it handles a compaction itself."""

# The host waits for us, and writes a narrative of its own.
_NO_MODEL = {"summarizer": {"provider": "extractive"}}
# Codex counts bytes, and cuts what passes 10,000.
_REMINDER_BYTES = 9_000


class Event(BaseModel):
    hook_event_name: str
    session_id: str = Field(min_length=1)
    transcript_path: str | None = None
    source: str | None = None
    agent_id: str | None = None


def read_event(data: bytes) -> Event:
    try:
        return Event.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(map(str, [*problem["loc"], problem["msg"]]))
        raise InputError(f"Standard input must hold a hook's event as a JSON object ({cause}).") from None


async def answer(event: Event, home: Path | None) -> dict[str, Any] | None:
    """The hook's output, if it has any."""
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
        text = render_reminder(store.read_memory(session_id, len(versions)), _REMINDER_BYTES)
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}
    return None
