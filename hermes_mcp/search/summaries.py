"""`get_summary`: a stored summary, or the sessions that have one."""

import difflib
import json
import time

from hermes_mcp.arguments import SummaryArguments
from hermes_mcp.engine.request import Caller
from hermes_mcp.errors import InputError, NotFoundError
from hermes_mcp.search.paging import cut_page
from hermes_mcp.store.protocol import Session, Store, explain_unknown_session

_LISTED_SESSIONS = 30


def get_summary(arguments: SummaryArguments, store: Store, caller: Caller) -> str:
    given = arguments.get("session_id")
    session_id = given or caller.find_session_id()
    session = store.read_session(session_id) if session_id and session_id != "*" else Session()
    versions, number = session.versions, arguments.get("version")
    if session_id and versions:
        if number and number > len(versions):
            raise NotFoundError(
                f"Session {session_id!r} has no version {number}. Its newest is {len(versions)}."
            )
        shown = number or session.find_readable_version()
        text = store.read_summary(session_id, shown)
        if not number and shown < len(versions):
            text = f"[{explain_older_version(session)}]\n{text}"
    elif given and given != "*":
        raise _explain_no_summary(store, given)
    elif number:
        raise InputError("`version` needs the `session_id` of a stored summary.")
    else:
        opening = "" if given or not session_id else "This conversation has no summary yet. "
        text = opening + _list_sessions(store)
    return cut_page(
        text, arguments.get("offset") or 0, arguments.get("max_chars") or len(text), "get_summary"
    )


def explain_older_version(session: Session) -> str:
    return (
        f"Version {len(session.versions)} is damaged in the store. "
        f"This is version {session.find_readable_version()}, which lacks what came later."
    )


def _explain_no_summary(store: Store, session_id: str) -> NotFoundError:
    if store.read_session(session_id).exists:
        return NotFoundError(
            f"Session {session_id!r} has archived originals but no summary yet. Call compress_context."
        )
    names = [session.session_id for session in store.list_sessions(1_000)]
    similar = difflib.get_close_matches(session_id.lower(), names, 1, 0.7)
    hint = f" Did you mean {similar[0]!r}?" if similar else ""
    return NotFoundError(f"{explain_unknown_session(session_id)}{hint}")


def _list_sessions(store: Store) -> str:
    sessions = store.list_sessions(_LISTED_SESSIONS)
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
