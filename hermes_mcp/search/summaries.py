"""`get_summary`: a stored summary, or the sessions that have one."""

import difflib
import json
import time

from hermes_mcp.arguments import SummaryArguments
from hermes_mcp.errors import InputError, NotFoundError
from hermes_mcp.search.paging import page
from hermes_mcp.store.store import unknown_session
from hermes_mcp.usecases.context import Context

_LISTED_SESSIONS = 30


def get_summary(context: Context, arguments: SummaryArguments) -> str:
    given = arguments.get("session_id")
    session_id = given or context.caller.find_session_id()
    versions = context.store.session(session_id).versions if session_id and session_id != "*" else ()
    number = arguments.get("version")
    if session_id and versions:
        if number and number > len(versions):
            raise NotFoundError(
                f"Session {session_id!r} has no version {number}. Its newest is {len(versions)}."
            )
        text = context.store.summary(session_id, number or len(versions))
    elif given and given != "*":
        raise _no_summary(context, given)
    elif number:
        raise InputError("`version` needs the `session_id` of a stored summary.")
    else:
        opening = "" if given or not session_id else "This conversation has no summary yet. "
        text = opening + _listing(context)
    return page(text, arguments.get("offset") or 0, arguments.get("max_chars") or len(text), "get_summary")


def _no_summary(context: Context, session_id: str) -> NotFoundError:
    if context.store.session(session_id).exists:
        return NotFoundError(
            f"Session {session_id!r} has archived originals but no summary yet. Call compress_context."
        )
    names = [session.session_id for session in context.store.sessions(1_000, summarized=True)]
    similar = difflib.get_close_matches(session_id.lower(), names, 1, 0.7)
    hint = f" Did you mean {similar[0]!r}?" if similar else ""
    return NotFoundError(f"{unknown_session(session_id)}{hint}")


def _listing(context: Context) -> str:
    sessions = context.store.sessions(_LISTED_SESSIONS, summarized=True)
    lines = [
        f"- {json.dumps(session.session_id, ensure_ascii=False)}, version {session.versions}, "
        f"{time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(session.updated_at))}: "
        f"{session.goal or '(no goal recorded)'}"
        for session in sessions
    ]
    return (
        "\n".join(["Recent sessions; pass one as `session_id`:", *lines])
        if lines
        else "No summaries are stored."
    )
