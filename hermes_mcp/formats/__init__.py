"""Wire formats: choose the one that a history is in, read it into steps, or refuse it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from hermes_mcp.errors import InputError
from hermes_mcp.formats.base import Format, ReadTexts, StepBuilder, to_text
from hermes_mcp.model.conversation import Call, Message, Passage, Result, Step
from hermes_mcp.results import Notice

_MODULES = ("openai_chat", "anthropic", "responses", "claude_code")
"""Each has a `FORMAT`. A message goes to the first that recognizes it, and plain text to the first of all."""

FORMATS: dict[str, Format] = {
    wire.name: wire for wire in (import_module(f"{__name__}.{name}").FORMAT for name in _MODULES)
}

_PROSE = re.compile(r"\w \w|[^\x00-\x7f]")
"""What tells somebody's words from an id, a name or a time."""


@dataclass(frozen=True)
class ParsedMessages:
    """A list of messages, as its format reads it."""

    format: Format
    messages: Sequence[Message]
    steps: list[Step]
    passages: list[list[Passage]]
    """The same passages, message by message."""
    faults: list[Notice]
    """Calls without a result, and results without a call."""


def parse_messages(messages: Sequence[Message], format_name: str | None = None) -> ParsedMessages:
    """Read messages in the named or the detected format. Raises `InputError` if no format reads them."""
    wire = _choose_format(messages, format_name)
    for index, message in enumerate(messages):
        if not wire.is_message(message):
            raise _explain_refusal(f"messages[{index}] is not a message: it has no `{wire.role_key}`")
    if messages and not any(map(wire.is_turn, messages)):
        raise _explain_refusal(
            f"`messages` is not a conversation: messages[0] has no `{wire.role_key}`, nor has any other"
        )
    builder = StepBuilder(len(messages))
    for index, message in enumerate(messages):
        wire.read(builder, index, message)
    parsed = ParsedMessages(wire, messages, builder.build_steps(), builder.passages, builder.list_faults())
    _refuse_foreign_shapes(parsed)
    return parsed


def _choose_format(messages: Sequence[Message], name: str | None) -> Format:
    """Detect the format, or check the named one. A mixture is refused: it would part calls from results."""
    signs: dict[str, int] = {}
    for index, message in enumerate(messages):
        for wire in FORMATS.values():
            if wire.recognizes(message):
                signs.setdefault(wire.name, index)
                break
    likely = (wire.name for message in messages for wire in FORMATS.values() if wire.resembles(message))
    chosen = name or next(iter(signs), None) or next(likely, None) or next(iter(FORMATS))
    for sign, index in signs.items():
        if sign != chosen and not FORMATS[chosen].recognizes(messages[index]):
            advice = "Correct `format` or leave it out." if name else "Send one provider's format."
            raise InputError(
                f"messages[{index}] is in the {sign} format, but the history is read as {chosen}. {advice}"
            )
    return FORMATS[chosen]


def _refuse_foreign_shapes(parsed: ParsedMessages) -> None:
    """Raise if the messages only look like the format, so that a summary would miss what they say.

    One message is enough if it holds an unread call, or prose and no content at all. An odd content may
    be an oddity inside the format, which is archived; it counts only if most messages have one.
    """
    wire = parsed.format
    fixed = {index for step in parsed.steps if step.role == "fixed" for index in step.messages}
    odd: list[tuple[int, str]] = []
    for index, (message, passages) in enumerate(zip(parsed.messages, parsed.passages, strict=True)):
        if index in fixed or any(map(_is_tool_use, passages)):
            continue
        if key := wire.find_foreign_call(message):
            raise _explain_foreign(index, f"it holds a tool call or a result under `{key}`")
        if passages:
            if wire.has_foreign_content(message) and not isinstance(passages[0], Result):
                odd.append((index, "its content is neither text nor typed blocks with their `text`"))
        elif unread := wire.find_unread(message, ReadTexts()):
            texts = {str(name): to_text(value) for name, value in unread.items()}
            longest = max(texts, key=lambda name: len(texts[name]))
            odd.append((index, f"its text is under {longest[:40]!r}"))
            if not wire.has_content(message) and any(map(_PROSE.search, texts.values())):
                raise _explain_foreign(*odd[-1])
    if 2 * len(odd) > len(parsed.messages) - len(fixed):
        raise _explain_foreign(*odd[0])


def _is_tool_use(passage: Passage) -> bool:
    return isinstance(passage, Call) or (isinstance(passage, Result) and passage.call is not None)


def _explain_foreign(index: int, cause: str) -> InputError:
    return _explain_refusal(f"messages[{index}] is in no format that can be read: {cause}")


def _explain_refusal(fault: str) -> InputError:
    shapes = "; ".join(wire.shape for wire in FORMATS.values())
    return InputError(f"{fault}. Convert the history to one of these: {shapes}.")
