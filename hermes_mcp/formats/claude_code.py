"""The messages that Claude Code hands to a plugin: `role`, `text`, `toolUses`, `toolResults`, `handle`."""

from collections.abc import Iterator
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.formats.base import Format, StepBuilder
from hermes_mcp.formats.content import as_text, read_content
from hermes_mcp.formats.speakers import user_passages
from hermes_mcp.formats.tool_calls import read_call
from hermes_mcp.formats.tool_results import read_result
from hermes_mcp.model.conversation import Message, Passage, Place


def _recognizes(message: Message) -> bool:
    return "toolUses" in message or "toolResults" in message


def _read(builder: StepBuilder, index: int, message: Message) -> None:
    if "content" in message:
        raise InputError(
            f"messages[{index}] has `content`, but the claude-code format has `text`. Correct `format`."
        )
    text = as_text(message.get("text"))
    if message.get("role") == "assistant":
        calls = [
            read_call(use.get("tool"), use.get("tool_use_id"), use.get("input"), (*place, "input"))
            for place, use in _entries(index, message, "toolUses")
        ]
        builder.add_reply(index, [*read_content("assistant", text, (index, "text")), *calls], joins=True)
        return
    results: list[Passage] = []
    for place, result in _entries(index, message, "toolResults"):
        answered = builder.answer(index, call_id=as_text(result.get("tool_use_id")))
        flagged = result.get("isError") is True
        results += read_result(answered, result.get("text"), (*place, "text"), flagged=flagged)
    said = user_passages(text) if text.strip() else []
    if results:
        builder.add_results(index, results + said)
    else:
        builder.add("user", index, said)


def _entries(index: int, message: Message, key: str) -> Iterator[tuple[Place, dict[str, Any]]]:
    entries = message.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"messages[{index}].{key} must be a list of objects.")
    return (((index, key, position), entry) for position, entry in enumerate(entries))


def _without_thinking(message: Message) -> Message | None:
    """Thinking hides behind the `handle`. Without that, the host rebuilds a message from what is shown."""
    if message.get("role") != "assistant":
        return message
    if not (as_text(message.get("text")).strip() or message.get("toolUses")):
        return None
    return {key: value for key, value in message.items() if key != "handle"}


def _user_message(text: str) -> Message:
    return {"role": "user", "text": text, "toolUses": []}


FORMAT = Format(
    name="claude-code",
    recognizes=_recognizes,
    read=_read,
    user_message=_user_message,
    without_thinking=_without_thinking,
)
