"""Wire formats: choose the one that a history is in, read it into steps, or refuse it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import NamedTuple

from hermes_mcp.errors import InputError
from hermes_mcp.formats.base import Format, ReadTexts, to_text
from hermes_mcp.formats.bookmarks import Bookmark, read_on
from hermes_mcp.formats.ties import Ties
from hermes_mcp.model.conversation import Call, Message, Passage, Result, Step
from hermes_mcp.results import Notice

_MODULES = ("openai_chat", "anthropic", "responses", "gemini", "bedrock", "claude_code")
"""Each has a `FORMAT`. A message goes to the first that recognizes it, and plain text to the first of all."""

FORMATS: dict[str, Format] = {
    fmt.name: fmt for fmt in (import_module(f"{__name__}.{name}").FORMAT for name in _MODULES)
}

_PROSE = re.compile(r"\w \w|[^\x00-\x7f]")
"""What tells somebody's words from an id, a name or a time."""


class _Clue(NamedTuple):
    """A sure sign of a format in a message, or a hint."""

    format: Format
    is_sure: bool


class _Oddity(NamedTuple):
    """Why a message does not read as one of its history's format."""

    cause: str
    is_foreign: bool
    """It is surely another API's."""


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
    ties: Ties
    bookmarks: Sequence[Bookmark] = ()
    clues: Mapping[_Clue, int] = field(default_factory=dict)
    """The first message with each."""
    oddities: Mapping[int, _Oddity] = field(default_factory=dict)


def parse_messages(
    messages: Sequence[Message],
    format_name: str | None = None,
    earlier: ParsedMessages | None = None,
    unchanged: int = 0,
) -> ParsedMessages:
    """Read messages in the named or the detected format. Raises `InputError` if no format reads them.

    If the first `unchanged` of them are those of an `earlier` history, the work on these is taken from it.
    """
    clues = {clue: index for clue, index in earlier.clues.items() if index < unchanged} if earlier else {}
    _add_clues(clues, messages, unchanged)
    fmt = _choose_format(messages, format_name, clues)
    if not (earlier and earlier.format is fmt):
        earlier, unchanged = None, 0
    for index in range(unchanged, len(messages)):
        if not fmt.is_message(messages[index]):
            raise _explain_refusal(f"messages[{index}] is not a message: it has no `{fmt.role_key}`")
    if messages and not any(map(fmt.is_turn, messages)):
        raise _explain_refusal(
            f"`messages` is not a conversation: messages[0] has no `{fmt.role_key}`, nor has any other"
        )
    parsed = _build(fmt, messages, read_on(messages, fmt, earlier.bookmarks if earlier else (), unchanged))
    oddities = {at: oddity for at, oddity in earlier.oddities.items() if at < unchanged} if earlier else {}
    for index in range(unchanged, len(messages)):
        if oddity := _find_oddity(fmt, messages[index], parsed.passages[index]):
            oddities[index] = oddity
    parsed = replace(parsed, clues=clues, oddities=oddities)
    _refuse_foreign_shapes(parsed)
    return parsed


def read_messages(messages: Sequence[Message], fmt: Format) -> ParsedMessages:
    """Read messages that are known to be in a format."""
    return _build(fmt, messages, read_on(messages, fmt, (), 0))


def _build(fmt: Format, messages: Sequence[Message], bookmarks: Sequence[Bookmark]) -> ParsedMessages:
    builder = bookmarks[-1].fork()
    steps = builder.build_steps()
    return ParsedMessages(
        fmt, messages, steps, builder.passages, builder.list_faults(), builder.ties, bookmarks
    )


def _add_clues(clues: dict[_Clue, int], messages: Sequence[Message], start: int) -> None:
    """Add what the messages from `start` on show of their format. After a sure sign, hints do not count."""
    has_sign = any(clue.is_sure for clue in clues)
    for index in range(start, len(messages)):
        for fmt in FORMATS.values():
            if fmt.recognizes(messages[index]):
                clues.setdefault(_Clue(fmt, is_sure=True), index)
                has_sign = True
                break
        for fmt in () if has_sign else FORMATS.values():
            if fmt.resembles(messages[index]):
                clues.setdefault(_Clue(fmt, is_sure=False), index)


def _choose_format(messages: Sequence[Message], name: str | None, clues: Mapping[_Clue, int]) -> Format:
    """Detect the format, or check the named one. A mixture is refused: it would part calls from results."""
    signs = {fmt.name: index for (fmt, is_sure), index in clues.items() if is_sure}
    likely = (
        fmt.name for fmt, _ in clues if not any(map(fmt.find_foreign_sign, filter(fmt.is_message, messages)))
    )
    chosen = name or next(iter(signs), None) or next(likely, None) or next(iter(FORMATS))
    for sign, index in signs.items():
        if sign != chosen and not FORMATS[chosen].recognizes(messages[index]):
            advice = "Correct `format` or leave it out." if name else "Send one provider's format."
            raise InputError(
                f"messages[{index}] is in the {sign} format, but the history is read as {chosen}. {advice}"
            )
    return FORMATS[chosen]


def _find_oddity(fmt: Format, message: Message, passages: Sequence[Passage]) -> _Oddity | None:
    if any(map(_is_tool_use, passages)):
        return None
    if sign := fmt.find_foreign_sign(message):
        return _Oddity(sign, is_foreign=True)
    if passages:
        if fmt.has_foreign_content(message) and not isinstance(passages[0], Result):
            return _Oddity("its content is neither text nor typed blocks with their `text`", is_foreign=False)
    elif elsewhere := _find_text_elsewhere(fmt, message):
        cause = f"its text is under {max(elsewhere, key=lambda key: len(elsewhere[key]))[:40]!r}"
        return _Oddity(cause, not fmt.has_content(message) and any(map(_PROSE.search, elsewhere.values())))
    return None


def _refuse_foreign_shapes(parsed: ParsedMessages) -> None:
    """Raise if the messages only look like the format, so that a summary would miss what they say.

    One message is enough if it has a sure sign of another API. An unreadable content may be an oddity inside
    the format, and is archived. It counts only if most messages have one, or most of one speaker's.
    """
    fixed = {index for step in parsed.steps if step.role == "fixed" for index in step.messages}
    spoken = [index for index in range(len(parsed.messages)) if index not in fixed]
    odd = {index: oddity for index, oddity in parsed.oddities.items() if index not in fixed}
    for index, oddity in odd.items():
        if oddity.is_foreign:
            raise _explain_foreign(index, oddity.cause)
    if odd and _is_prevalent(odd, spoken, parsed):
        raise _explain_foreign(min(odd), odd[min(odd)].cause)
    read = (passage for index in spoken for passage in parsed.passages[index])
    if (first := next(read, None)) and first.is_unknown and all(passage.is_unknown for passage in read):
        raise _explain_foreign(spoken[0], "it has no block of a known type, nor has any other")


def _find_text_elsewhere(fmt: Format, message: Message) -> dict[str, str]:
    """Find the unknown fields of a message that gave no passage. Beside a content, only prose counts."""
    leftovers = fmt.find_leftovers(message, ReadTexts()) or {}
    texts = {str(key): to_text(value) for key, value in leftovers.items() if key not in fmt.content_keys}
    return {key: text for key, text in texts.items() if _PROSE.search(text) or not fmt.has_content(message)}


def _is_prevalent(some: Collection[int], spoken: Sequence[int], parsed: ParsedMessages) -> bool:
    """Tell whether some messages are most of all, or are several and most of one role's."""

    def count_roles(indexes: Iterable[int]) -> Counter[str]:
        return Counter(to_text(parsed.messages[index].get(parsed.format.role_key)) for index in indexes)

    totals = count_roles(spoken)
    by_role = (count > 1 and 2 * count > totals[role] for role, count in count_roles(some).items())
    return 2 * len(some) > len(spoken) or any(by_role)


def _is_tool_use(passage: Passage) -> bool:
    return isinstance(passage, Call) or (isinstance(passage, Result) and passage.call is not None)


def _explain_foreign(index: int, cause: str) -> InputError:
    return _explain_refusal(f"messages[{index}] is in no format that can be read: {cause}")


def _explain_refusal(fault: str) -> InputError:
    shapes = "; ".join(fmt.shape for fmt in FORMATS.values())
    return InputError(f"{fault}. Convert the history to one of these: {shapes}.")
