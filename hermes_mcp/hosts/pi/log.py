"""Pi: `sessions/<project>/<time>_<session>.jsonl`. Newer logs are a tree, older ones a list."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hermes_mcp.hosts.logs.branches import Link, find_ancestors, find_parents
from hermes_mcp.hosts.logs.reader import (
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
from hermes_mcp.hosts.logs.turns import label_shell_run, make_result
from hermes_mcp.model.conversation import Message


def _recognizes(record: Record) -> bool:
    return record.get("type") == "session" and "id" in record


def _condense(records: Iterable[Record]) -> Iterator[Record]:
    """Keep each entry's place in the tree, and the message that it makes, if any."""
    for record in records:
        if _recognizes(record):
            yield pick_fields(record, "type", "id")
        else:
            yield {**pick_fields(record, "id", "parentId"), "message": read_message(record)}


def _read(records: Sequence[Record]) -> Transcript:
    header = next(filter(_recognizes, records))
    entries = [record for record in records if not _recognizes(record)]
    live = find_ancestors(find_parents(map(_get_link, entries)), len(entries) - 1)
    messages = [message for at in sorted(live) if (message := entries[at]["message"]) and message["content"]]
    return Transcript(messages, "anthropic", get_id(header, "id") or None)


def _get_link(entry: Record) -> Link:
    return get_text(entry, "id"), None if entry.get("parentId", "") is None else get_text(entry, "parentId")


def read_message(entry: Record) -> Message | None:
    body = get_object(entry, "message") or entry
    match body.get("role", entry.get("type")):
        case "user" | "assistant" as role:
            return {"role": role, "content": _convert_content(body.get("content"))}
        case "toolResult":
            content = _convert_content(body.get("content"))
            result = make_result(get_text(body, "toolCallId"), content, failed=body.get("isError") is True)
            return {"role": "user", "content": [result]}
        case "bashExecution" if not body.get("excludeFromContext"):
            return _make_host_message(label_shell_run(get_text(body, "command"), get_text(body, "output")))
        case "compaction" | "branch_summary" if get_text(body, "summary"):
            return _make_host_message(label_summary(body["summary"]))
        case "custom_message" | "custom" | "hookMessage":
            return _make_host_message(body.get("content"))
    return None


def _make_host_message(content: Any) -> Message:
    return {"role": "user", "content": _convert_content(content), "isMeta": True}


def _convert_content(content: Any) -> list[Record]:
    return [_convert_block(block) for block in list_blocks(content)]


def _convert_block(block: Record) -> Record:
    match block.get("type"):
        case "toolCall":
            call = {"id": block.get("id"), "name": block.get("name"), "input": block.get("arguments", {})}
            return {"type": "tool_use", **call}
        case "image":
            source = {"type": "base64", "media_type": block.get("mimeType"), "data": block.get("data")}
            return {"type": "image", "source": source}
        case "text" | "thinking" as kind:
            return {"type": kind, kind: get_text(block, kind)}
    return block


READER = LogReader(
    name="Pi",
    home_variable="PI_CODING_AGENT_DIR",
    default_home="~/.pi/agent",
    subfolders=("sessions",),
    recognizes=_recognizes,
    condense=_condense,
    read=_read,
)
