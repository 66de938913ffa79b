"""Wire formats: read a history into steps, and know how to write back what the provider accepts."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_mcp.errors import InputError
from hermes_mcp.formats import anthropic, claude_code, openai_chat, responses
from hermes_mcp.formats.base import Format, StepBuilder
from hermes_mcp.model.conversation import Message, Step
from hermes_mcp.results import Notice

FORMATS = {
    wire.name: wire
    for wire in (
        responses.FORMAT,
        openai_chat.FORMAT,
        anthropic.FORMAT,
        claude_code.FORMAT,
    )
}
"""In the order of detection. Plain text, which fits them all, is taken as `openai`."""


@dataclass(frozen=True)
class History:
    format: Format
    messages: Sequence[Message]
    steps: list[Step]
    faults: list[Notice]


def read_history(messages: Sequence[Message], format_name: str | None = None) -> History:
    if messages and not any("role" in message or "call_id" in message for message in messages):
        raise InputError("`messages` is not a conversation: messages[0] has no `role`, nor has any other.")
    wire = _choose_format(messages, format_name)
    builder = StepBuilder()
    for index, message in enumerate(messages):
        wire.read(builder, index, message)
    return History(wire, messages, builder.steps(), builder.faults())


def _choose_format(messages: Sequence[Message], name: str | None) -> Format:
    """Refuse a mixture: a reader that misses another format's calls would part them from their results."""
    signs: dict[str, int] = {}
    for index, message in enumerate(messages):
        for wire in FORMATS.values():
            if wire.recognizes(message):
                signs.setdefault(wire.name, index)
                break
    likely = (wire.name for message in messages for wire in FORMATS.values() if wire.resembles(message))
    chosen = name or next(iter(signs), None) or next(likely, "openai")
    for sign, index in signs.items():
        if sign != chosen and not FORMATS[chosen].recognizes(messages[index]):
            advice = "Correct `format` or leave it out." if name else "Send one provider's format."
            raise InputError(
                f"messages[{index}] is in the {sign} format, but the history is read as {chosen}. {advice}"
            )
    return FORMATS[chosen]
