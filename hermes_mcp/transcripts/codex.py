"""Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermes_mcp.model.conversation import Message
from hermes_mcp.transcripts.base import (
    EarlierPart,
    Host,
    HostLog,
    Record,
    Transcript,
    blocks_of,
    host_home,
    id_at,
    object_at,
    summary_text,
    text_at,
)
from hermes_mcp.transcripts.files import logs_below, newest_first

_SUMMARY_OPENINGS = ("Another language model started to solve",)
_UNREADABLE_ITEMS = ("", "ghost_snapshot", "compaction", "compaction_summary")
_CONTEXT = re.compile(r"# AGENTS\.md instructions.*|<(skill|[a-z]+_[a-z_]+)[ >].*</\1>", re.DOTALL)
_FILE_NAME = re.compile(r"rollout-[\dT-]{19}-(?:(?P<thread>[^_]+)_)?(?P<file>[^_]+)\.jsonl")
"""A thread's first file has the thread's own id."""


def _folders() -> list[Path]:
    home = host_home("CODEX_HOME", "~/.codex")
    return [home / "sessions", home / "archived_sessions"]


def _recognizes(record: Record) -> bool:
    return record.get("type") in ("session_meta", "response_item") and "payload" in record


def _read(records: Sequence[Record]) -> Transcript:
    rows = [(record.get("type"), object_at(record, "payload")) for record in records]
    typed = {text for kind, row in rows if kind == "event_msg" for text in _typed(row)}
    items: list[Message] = []
    for kind, row in rows:
        if kind == "response_item" and text_at(row, "type") not in _UNREADABLE_ITEMS:
            items.append({**row, "isMeta": True} if _is_context(row, typed) else row)
        elif kind == "compacted" and text_at(row, "message"):
            _add_summary(items, row["message"])
        elif kind == "event_msg" and row.get("type") == "thread_rolled_back":
            _roll_back(items, row.get("num_turns"))
    # A fork's log goes on to repeat the header of the thread that it came from.
    thread_id = next((id_at(row, "id") for kind, row in rows if kind == "session_meta"), "")
    return Transcript(items, "responses", thread_id or None)


def _typed(event: Record) -> list[str]:
    """What an event shows on the screen as the person's message."""
    if event.get("type") == "user_message":
        return [text_at(event, "message").strip()]
    item = object_at(event, "item")
    return _texts(item) if item.get("type") == "UserMessage" else []


def _texts(item: Record) -> list[str]:
    return [text_at(block, "text").strip() for block in blocks_of(item.get("content"))]


def _is_context(item: Message, typed: set[str]) -> bool:
    """Instructions and surroundings, which Codex sends in the user's role."""
    return item.get("role") == "user" and all(
        _CONTEXT.fullmatch(text) and text not in typed for text in _texts(item)
    )


def _add_summary(items: list[Message], text: str) -> None:
    if (
        items
        and items[-1].get("role") == "assistant"
        and _texts(items[-1]) == [text.partition("\n")[2].strip()]
    ):
        items.pop()  # the model's reply to the request for this summary, not a turn of the conversation
    block = {"type": "input_text", "text": summary_text(text, _SUMMARY_OPENINGS)}
    items.append({"type": "message", "role": "user", "content": [block], "isMeta": True})


def _roll_back(items: list[Message], turns: object) -> None:
    starts = [at for at, item in enumerate(items) if item.get("role") == "user" and not item.get("isMeta")]
    if starts and isinstance(turns, int) and turns > 0:
        del items[starts[-turns:][0] :]


def _earlier_part(header: Record, folders: Sequence[Path]) -> EarlierPart | None:
    """Newer versions start a file for each rewind or fork. It says how much of an older one still holds."""
    base = object_at(object_at(header, "payload"), "history_base")
    if not base:
        return None
    size = base.get("end_byte_offset")
    if not isinstance(size, int) or size < 0:
        return EarlierPart(None, 0)
    # Despite its name, `thread_id` is a file's id.
    paths = (path for path, name in _rollouts(folders) if name["file"] == base.get("thread_id"))
    return EarlierPart(next(paths, None), size)


def _find(thread_id: str, folders: Sequence[Path]) -> HostLog | None:
    paths = newest_first(
        path for path, name in _rollouts(folders) if (name["thread"] or name["file"]) == thread_id
    )
    return HostLog(paths[0], thread_id) if paths else None


def _rollouts(folders: Sequence[Path]) -> Iterator[tuple[Path, re.Match[str]]]:
    return ((path, name) for path in logs_below(folders) if (name := _FILE_NAME.fullmatch(path.name)))


HOST = Host(
    name="Codex",
    folders=_folders,
    recognizes=_recognizes,
    read=_read,
    earlier_part=_earlier_part,
    meta_key="threadId",
    find=_find,
)
