"""Pi: `sessions/<project>/<time>_<session>.jsonl`. Newer logs are a tree, older ones a list."""

from collections.abc import Sequence
from typing import Any

from hermes_mcp.model.conversation import Message
from hermes_mcp.transcripts.base import (
    Host,
    Record,
    Transcript,
    blocks_of,
    host_home,
    id_at,
    object_at,
    summary_text,
    text_at,
)
from hermes_mcp.transcripts.tree import Link, lineage, parent_positions


def _recognizes(record: Record) -> bool:
    return record.get("type") == "session" and "id" in record


def _read(records: Sequence[Record]) -> Transcript:
    header = next(filter(_recognizes, records))
    entries = [record for record in records if not _recognizes(record)]
    live = lineage(parent_positions(map(_link, entries)), len(entries) - 1)
    messages = [message for at in sorted(live) if (message := _message(entries[at])) and message["content"]]
    return Transcript(messages, "anthropic", id_at(header, "id") or None)


def _link(entry: Record) -> Link:
    return text_at(entry, "id"), None if entry.get("parentId", "") is None else text_at(entry, "parentId")


def _message(entry: Record) -> Message | None:
    body = object_at(entry, "message") or entry
    match body.get("role", entry.get("type")):
        case "user" | "assistant" as role:
            return {"role": role, "content": _content(body.get("content"))}
        case "toolResult":
            result = {
                "type": "tool_result",
                "tool_use_id": text_at(body, "toolCallId"),
                "content": _content(body.get("content")),
                "is_error": body.get("isError") is True,
            }
            return {"role": "user", "content": [result]}
        case "bashExecution" if not body.get("excludeFromContext"):
            command, output = text_at(body, "command"), text_at(body, "output")
            return _from_host(f"<bash-input>{command}</bash-input>\n<bash-stdout>{output}</bash-stdout>")
        case "compaction" | "branch_summary" if text_at(body, "summary"):
            return _from_host(summary_text(body["summary"]))
        case "custom_message" | "custom" | "hookMessage":
            return _from_host(body.get("content"))
    return None


def _from_host(content: Any) -> Message:
    return {"role": "user", "content": _content(content), "isMeta": True}


def _content(content: Any) -> list[Record]:
    return [_block(block) for block in blocks_of(content)]


def _block(block: Record) -> Record:
    match block.get("type"):
        case "toolCall":
            call = {"id": block.get("id"), "name": block.get("name"), "input": block.get("arguments", {})}
            return {"type": "tool_use", **call}
        case "image":
            source = {"type": "base64", "media_type": block.get("mimeType"), "data": block.get("data")}
            return {"type": "image", "source": source}
        case "text" | "thinking" as kind:
            return {"type": kind, kind: text_at(block, kind)}
    return block


HOST = Host(
    name="Pi",
    folders=lambda: [host_home("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions"],
    recognizes=_recognizes,
    read=_read,
)
