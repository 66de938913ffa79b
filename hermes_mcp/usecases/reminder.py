"""The ledger of a session's newest version, for a host's hook."""

from hermes_mcp.summary.reminder import render_reminder
from hermes_mcp.usecases.context import Context


def reminder(context: Context, session_id: str, max_bytes: int) -> str:
    versions = context.store.session(session_id).versions
    return render_reminder(context.store.memory(session_id, len(versions)), max_bytes) if versions else ""
