"""Saved conversations as OpenAI chat messages, the one format that every compared system takes.

These loaders share no code with the product, so a fault in its readers cannot hide in the scores.
Reasoning, images and subagents' turns are left out.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Record = dict[str, Any]

# Outside its own log, nothing but these words marks Claude Code's summary.
_HOST_SUMMARY = "This session is being continued from a previous conversation"


@dataclass(frozen=True)
class Stretch:
    """The messages between two compactions by the host, without the host's summary."""

    name: str
    messages: list[Message]


def load_folder(folder: Path) -> list[Stretch]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".jsonl"))
    return [stretch for path in paths for stretch in load(path)]


def load(path: Path) -> list[Stretch]:
    """Read a JSON list of messages, or a log of Claude Code, Codex or Pi."""
    parts: list[list[Message]] = [[]]
    try:
        for record in _records(path):
            if record.get("type") in ("compacted", "compaction") or record.get("isCompactSummary"):
                parts.append([])
                continue
            for message in _messages(record):
                if message["role"] == "user" and message["content"].startswith(_HOST_SUMMARY):
                    parts.append([])
                else:
                    _append(parts[-1], message)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a conversation in a known format: {error!r}") from error
    return [Stretch(f"{path.stem}#{number}", part) for number, part in enumerate(parts, 1) if part]


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("text"))
    return str(content or "")


def _records(path: Path) -> list[Record]:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return list(json.loads(text))


def _messages(record: Record) -> Iterator[Message]:
    if record.get("isSidechain"):
        return
    if record.get("type") == "response_item":
        record = record["payload"]
    elif isinstance(record.get("message"), dict):
        record = record["message"]
    kind, role = record.get("type"), record.get("role")
    if kind in ("function_call", "custom_tool_call"):
        arguments = record.get("arguments") or {"input": record.get("input")}
        yield _assistant("", [_call(record["call_id"], record["name"], arguments)])
    elif kind in ("function_call_output", "custom_tool_call_output"):
        yield _result(record["call_id"], record["output"])
    elif role in ("tool", "toolResult"):
        call_id = record.get("tool_call_id") or record.get("toolCallId") or record["tool_call_ids"][0]
        yield _result(call_id, record["content"])
    elif role == "bashExecution":
        shown = f"<bash-input>{record['command']}</bash-input>\n<bash-stdout>{record['output']}</bash-stdout>"
        yield {"role": "user", "content": shown}
    elif role == "assistant":
        yield _assistant(text_of(record.get("content")), list(_calls(record)))
    elif role:
        for block in _blocks(record, "tool_result"):
            yield _result(block["tool_use_id"], block.get("content"))
        if text := text_of(record.get("content")):
            yield {"role": "system" if role in ("system", "developer") else "user", "content": text}


def _append(messages: list[Message], message: Message) -> None:
    """Logs spread one reply over several records, which are joined again here."""
    if message["role"] == "tool":
        messages.insert(_after_its_call(messages, message["tool_call_id"]), message)
    elif message["role"] != "assistant":
        messages.append(_as_cline_result(messages, message) or message)
    elif messages and messages[-1]["role"] == "assistant":
        pieces = (messages[-1], message)
        text = "\n".join(piece["content"] for piece in pieces if piece["content"])
        messages[-1] = _assistant(text, [call for piece in pieces for call in piece.get("tool_calls", [])])
    elif message["content"] or "tool_calls" in message:
        messages.append(message)


def _after_its_call(messages: list[Message], call_id: str) -> int:
    """Where a result belongs. One of several parallel calls may be answered after a later call is logged."""
    end = len(messages)
    for position in reversed(range(len(messages))):
        if any(call["id"] == call_id for call in messages[position].get("tool_calls", [])):
            return end
        if messages[position]["role"] != "tool":
            end = position
    return len(messages)


def _as_cline_result(messages: list[Message], message: Message) -> Message | None:
    """Cline answers a call with user text that starts with the tool's name in brackets."""
    for call in messages[-1].get("tool_calls", []) if messages else []:
        if message["content"].startswith(f"[{call['function']['name']}"):
            return _result(call["id"], message["content"])
    return None


def _calls(record: Record) -> Iterator[Record]:
    for call in record.get("tool_calls") or []:
        yield _call(call["id"], call["function"]["name"], call["function"]["arguments"])
    for block in _blocks(record, "tool_use", "toolCall"):
        yield _call(block["id"], block["name"], block.get("input") or block.get("arguments") or {})


def _blocks(record: Record, *kinds: str) -> list[Record]:
    content = record.get("content")
    return [block for block in content if block.get("type") in kinds] if isinstance(content, list) else []


def _call(call_id: str, name: str, arguments: Any) -> Record:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def _assistant(text: str, calls: list[Record]) -> Message:
    message: Message = {"role": "assistant", "content": text.strip()}
    return {**message, "tool_calls": calls} if calls else message


def _result(call_id: str, content: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "content": text_of(content)}
