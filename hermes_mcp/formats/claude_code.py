"""The messages that Claude Code hands to a plugin: `role`, `text`, `toolUses`, `toolResults`, `handle`."""

from collections.abc import Iterator
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.formats.base import to_text
from hermes_mcp.formats.blocks import BlockFormat, read_content, read_result
from hermes_mcp.formats.passages import read_call, read_spoken
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.model.conversation import Message, Passage, Place


class ClaudeCode(BlockFormat):
    name = "claude-code"
    shape = "the messages of Claude Code's plugins (`role`, `text`, `toolUses`, `toolResults`)"
    content_keys = frozenset({"text", "toolUses", "toolResults"})
    framing_keys = BlockFormat.framing_keys | {"handle", "isError", "media"}
    notes_replace_extracts = True

    def recognizes(self, message: Message) -> bool:
        return "toolUses" in message or "toolResults" in message

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        if "content" in message:
            raise InputError(
                f"messages[{index}] has `content`, but the claude-code format has `text`. Correct `format`."
            )
        text = to_text(message.get("text"))
        if message.get("role") == "assistant":
            calls = [
                read_call(use.get("tool"), use.get("tool_use_id"), use.get("input"), (*place, "input"))
                for place, use in _walk_entries(index, message, "toolUses")
            ]
            builder.add_reply(index, [*read_content("assistant", text, (index, "text")), *calls], joins=True)
            return
        results: list[Passage] = []
        for place, result in _walk_entries(index, message, "toolResults"):
            answered = builder.answer(index, call_id=to_text(result.get("tool_use_id")))
            flagged = result.get("isError") is True
            results += read_result(answered, result.get("text"), (*place, "text"), flagged=flagged)
        said = read_spoken(text, None if results else (index,))
        if results:
            builder.add_results(index, results + said)
        else:
            builder.add("user", index, said)

    def write_user_message(self, text: str) -> Message:
        return {"role": "user", "text": text, "toolUses": []}

    def write_text_excerpt(self, old: Any, excerpt: str) -> Any:
        # With its `handle`, the host would put its own message back.
        is_message = isinstance(old, dict)
        return (
            {key: old[key] for key in old if key != "handle"} | {"text": excerpt} if is_message else excerpt
        )

    def strip_thinking(self, message: Message) -> Message | None:
        # Thinking hides behind the `handle`. Without that, the host rebuilds a message from what is shown.
        if message.get("role") != "assistant":
            return message
        if not (to_text(message.get("text")).strip() or message.get("toolUses")):
            return None
        return {key: value for key, value in message.items() if key != "handle"}


def _walk_entries(index: int, message: Message, key: str) -> Iterator[tuple[Place, dict[str, Any]]]:
    entries = message.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"messages[{index}].{key} must be a list of objects.")
    return (((index, key, position), entry) for position, entry in enumerate(entries))


FORMAT = ClaudeCode()
