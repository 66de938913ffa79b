"""Codex: `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`, with `.zst` once it is old."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hermes_mcp.hosts.logs.files import sort_newest_first, walk_logs
from hermes_mcp.hosts.logs.reader import (
    EarlierPart,
    HostLog,
    LogReader,
    Record,
    Transcript,
    get_id,
    get_object,
    get_text,
    label_summary,
    list_blocks,
    pick_fields,
)
from hermes_mcp.model.conversation import Message

_SUMMARY_OPENINGS = ("Another language model started to solve",)
_UNREADABLE_ITEMS = ("", "ghost_snapshot", "compaction", "compaction_summary")
_CONTEXT = re.compile(r"# AGENTS\.md instructions.*|<(skill|[a-z]+_[a-z_]+)[ >].*</\1>", re.DOTALL)
_FILE_NAME = re.compile(r"rollout-[\dT-]{19}-(?:(?P<thread>[^_]+)_)?(?P<file>[^_]+)\.jsonl(?:\.zst)?")
"""A thread's first file has the thread's own id."""


def _recognizes(record: Record) -> bool:
    return record.get("type") in ("session_meta", "response_item") and "payload" in record


def _condense(records: Iterable[Record]) -> Iterator[Record]:
    """Keep the items and what changes them. Most of a long log is history that compactions repeat."""
    for record in records:
        kind, row = record.get("type"), get_object(record, "payload")
        if kind == "response_item" and get_text(row, "type") not in _UNREADABLE_ITEMS:
            yield {"type": "item", "payload": row}
        elif kind == "session_meta":
            yield {"type": "header", "payload": pick_fields(row, "id", "history_base")}
        elif kind == "compacted" and get_text(row, "message"):
            yield {"type": "summary", "payload": row["message"]}
        elif kind == "event_msg" and row.get("type") == "thread_rolled_back":
            yield {"type": "rollback", "payload": row.get("num_turns")}
        elif kind == "event_msg":
            # Only what could be taken for Codex's own context needs this proof that it was typed.
            yield from (
                {"type": "typed", "payload": text} for text in _find_typed(row) if _CONTEXT.fullmatch(text)
            )


def _read(records: Sequence[Record]) -> Transcript:
    rows = [(record["type"], record["payload"]) for record in records]
    typed = {row for kind, row in rows if kind == "typed"}
    items: list[Message] = []
    turn_starts: list[int] = []
    for kind, row in rows:
        if kind == "item":
            items.append({**row, "isMeta": True} if _is_context(row, typed) else row)
            if row.get("role") == "user" and not items[-1].get("isMeta"):
                turn_starts.append(len(items) - 1)
        elif kind == "summary":
            _add_summary(items, row)
        elif kind == "rollback":
            _roll_back(items, turn_starts, row)
    # A fork's log goes on to repeat the header of the thread that it came from.
    thread_id = next((get_id(row, "id") for kind, row in rows if kind == "header"), "")
    return Transcript(items, "responses", thread_id or None)


def _find_typed(event: Record) -> list[str]:
    """Find what an event shows on the screen as the person's message."""
    if event.get("type") == "user_message":
        return [get_text(event, "message").strip()]
    item = get_object(event, "item")
    return _list_texts(item) if item.get("type") == "UserMessage" else []


def _list_texts(item: Record) -> list[str]:
    return [get_text(block, "text").strip() for block in list_blocks(item.get("content"))]


def _is_context(item: Message, typed: set[str]) -> bool:
    """Tell whether an item is instructions or surroundings, which Codex sends in the user's role."""
    return item.get("role") == "user" and all(
        _CONTEXT.fullmatch(text) and text not in typed for text in _list_texts(item)
    )


def _add_summary(items: list[Message], text: str) -> None:
    if (
        items
        and items[-1].get("role") == "assistant"
        and _list_texts(items[-1]) == [text.partition("\n")[2].strip()]
    ):
        items.pop()  # the model's reply to the request for this summary, not a turn of the conversation
    block = {"type": "input_text", "text": label_summary(text, _SUMMARY_OPENINGS)}
    items.append({"type": "message", "role": "user", "content": [block], "isMeta": True})


def _roll_back(items: list[Message], turn_starts: list[int], turns: object) -> None:
    if turn_starts and isinstance(turns, int) and turns > 0:
        del items[turn_starts[-turns:][0] :]
        del turn_starts[-turns:]


def _find_earlier_part(header: Record, folders: Sequence[Path]) -> EarlierPart | None:
    """Find the file that a log continues. Newer versions start a file for each rewind or fork."""
    base = get_object(get_object(header, "payload"), "history_base")
    if not base:
        return None
    size = base.get("end_byte_offset")
    if not isinstance(size, int) or size < 0:
        return EarlierPart(None, 0)
    # Despite its name, `thread_id` is a file's id.
    paths = (path for path, name in _walk_rollouts(folders) if name["file"] == base.get("thread_id"))
    return EarlierPart(min(paths, key=_is_compressed, default=None), size)


def _find(thread_id: str, folders: Sequence[Path]) -> HostLog | None:
    paths = sort_newest_first(
        path for path, name in _walk_rollouts(folders) if (name["thread"] or name["file"]) == thread_id
    )
    # Codex writes only to a plain file, and compressing an older one may have made that look newer.
    return HostLog(min(paths, key=_is_compressed), thread_id) if paths else None


def _is_compressed(path: Path) -> bool:
    return path.suffix == ".zst"


def _walk_rollouts(folders: Sequence[Path]) -> Iterator[tuple[Path, re.Match[str]]]:
    paths = walk_logs(folders, (".jsonl", ".jsonl.zst"))
    return ((path, name) for path in paths if (name := _FILE_NAME.fullmatch(path.name)))


READER = LogReader(
    name="Codex",
    home_variable="CODEX_HOME",
    default_home="~/.codex",
    subfolders=("sessions", "archived_sessions"),
    recognizes=_recognizes,
    condense=_condense,
    read=_read,
    earlier_part=_find_earlier_part,
    meta_key="threadId",
    find=_find,
)
