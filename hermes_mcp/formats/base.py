"""The contract of a wire format.

This file, the `StepBuilder` and the functions of `passages.py` are all that a new format needs.
"""

from __future__ import annotations

import base64
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.model.conversation import Message, Place, Step
from hermes_mcp.text.tokens import TokenCounter, count_opaque

_JSON = json.JSONEncoder(ensure_ascii=False, default=lambda data: base64.b64encode(data).decode())
"""Besides JSON's own types, a history may hold bytes, as boto3 and google-genai give them."""
_MESSAGE_OVERHEAD = 3
_NO_STEP = Step("user", ())
_READ_LEVELS = 5
"""No reader looks deeper into a message than: its list, a result, that one's list, a block, its text."""


class Format(ABC):
    """One wire format. The abstract methods are enough for a format of plain texts, calls and results."""

    name: str
    """The value of the `format` argument."""
    shape: str
    """What its messages look like, for the error that refuses a history."""
    role_key = "role"
    content_keys = frozenset({"content"})
    """The keys under which a message says something. What `read` passes over there is still archived."""
    block_keys: frozenset[str] = frozenset()
    """Further keys, inside those, that lead to blocks with framing of their own, or to parts of one text."""
    framing_keys = frozenset({"role", "type", "id"})
    """Keys that only the provider has a use for. Any other that `read` passes over is archived."""
    system_follows_user = False
    """A system message in mid-history is valid only between a user message and a reply."""
    roles_alternate = False
    """Two messages of one role may not be neighbours, so the history must go on ending as it did."""
    notes_replace_extracts = False
    """A summary with notes shows nothing extracted, because it stands in for one by the host's model."""

    # Detecting

    @abstractmethod
    def recognizes(self, message: Message) -> bool:
        """Tell whether a message has a sure sign of this format. One such message decides for the history."""

    def resembles(self, message: Message) -> bool:
        """Tell whether a message hints at this format. That decides only if no format recognizes any."""
        return False

    def is_message(self, entry: Message) -> bool:
        """Tell whether an object can be an entry of a history. Every entry must be."""
        return isinstance(entry.get(self.role_key), str)

    def is_turn(self, entry: Message) -> bool:
        """Tell whether an entry is somebody's part in a conversation. At least one must be."""
        return self.role_key in entry

    def has_content(self, message: Message) -> bool:
        """Tell whether a message has any of the keys that `read` looks under."""
        return not self.content_keys.isdisjoint(message)

    def has_foreign_content(self, message: Message) -> bool:
        """Tell whether a message's content is of a shape that `read` can only keep as JSON."""
        return False

    def find_foreign_sign(self, message: Message) -> str | None:
        """Say why a message is surely another API's, such as a call that `read` does not see as one."""
        return None

    def must_be_last(self, message: Message) -> bool:
        """Tell whether a fixed message is valid only at the end of a history."""
        return False

    # Reading

    @abstractmethod
    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        """Give `builder` the passages of `messages[index]`, each message once.

        Make them with `read_text`, `read_call` and `join_result`. Text in the user's role goes through
        `read_spoken`, which tells the person from the host and recognizes our summary.
        """

    def read_arguments(self, encoded: Any) -> Any:
        """Decode a call's arguments, as found at the call's place."""
        return encoded

    def to_archived_text(self, block: Any) -> str:
        """Return the text under which `read` keeps a block that it does not take apart."""
        return to_text(block)

    def find_leftovers(self, message: Message, read: ReadTexts) -> Message | None:
        """Find all that a message holds beyond the texts in `read` and its framing.

        It looks at the message itself, so it also finds what a faulty `read` has missed.
        """
        left = self._sift_object(message, read, _READ_LEVELS)
        return left if left and self.to_archived_text(message) not in read.whole else None

    def _sift_object(self, value: dict[str, Any], read: ReadTexts, levels: int) -> dict[str, Any]:
        """Return the fields of a message or a block that are neither read nor framing."""
        left = {}
        for key, entry in value.items():
            if key in self.framing_keys and _is_machine_value(entry):
                continue
            if entry is None or (isinstance(entry, str) and entry in read.whole):
                continue
            if levels and (key in self.content_keys or key in self.block_keys):
                rest = self._sift_content(entry, read, levels - 1)
            else:
                rest = read.sift(entry)
                if rest is not None and to_text(entry) in read.whole:  # such as a call's arguments
                    rest = None
            if rest is not None:
                left[key] = rest
        return left

    def _sift_content(self, value: Any, read: ReadTexts, levels: int) -> Any:
        """Return what is left of a value that `read` looks into, or None."""
        rest: Any
        if isinstance(value, dict):
            rest = self._sift_object(value, read, levels) or None
        elif isinstance(value, list) and levels:
            sifted = (self._sift_content(entry, read, levels - 1) for entry in value)
            rest = [entry for entry in sifted if entry is not None] or None
        else:
            rest = read.sift(value)
        # It may have been kept as JSON, or joined with other blocks into one result.
        return None if rest is None or read.has_lines(self.to_archived_text(value)) else rest

    # Counting

    def count(self, value: Any, counter: TokenCounter) -> int:
        """Count the unscaled tokens of a message, or of any part of one."""
        if isinstance(value, str):
            return counter.count_unscaled(value)
        if isinstance(value, dict | list):
            entries = value.values() if isinstance(value, dict) else value
            return sum(self.count(entry, counter) for entry in entries)
        if isinstance(value, bytes):
            return count_opaque(to_text(value))
        return 0 if value is None else 1

    def count_sealed_thinking(self, message: Message) -> int:
        """Count the tokens of a message's signatures and encrypted reasoning, for the report."""
        return 0

    # Writing

    @abstractmethod
    def write_user_message(self, text: str) -> Message:
        """Make a message in the user's role, for the summary or a repeated request."""

    def write_result_stub(self, old: Any, stub: str) -> Any:
        """Make the value that replaces `old` at a result's place."""
        return stub

    def write_media_stub(self, message: Message, place: Place, stub: str) -> Any | None:
        """Make the value that replaces an image or a file in `message`, or None if it must stay."""
        return None

    def write_text_excerpt(self, old: Any, excerpt: str) -> Any:
        """Make the value that replaces `old` at the place of a long text."""
        return excerpt

    def write_arguments(self, old: Any, arguments: dict[str, Any]) -> Any:
        """Encode shortened arguments as `old` was encoded."""
        return arguments

    def strip_thinking(self, message: Message) -> Message | None:
        """Return a message as it may follow an edit: itself, a copy with less, or None to drop it."""
        return message

    def mend_citations(self, sent: Sequence[Message], kept: Sequence[Message]) -> list[Message]:
        """Return `kept` with no citation that points past its source, now that the rest of `sent` is gone."""
        return list(kept)

    def join(self, first: Message, second: Message) -> list[Message]:
        """Make valid neighbours of two messages that were not neighbours before."""
        return [first, second]


class ReadTexts:
    """The texts that were read from a step, against which `Format.find_leftovers` holds its messages."""

    def __init__(self, step: Step = _NO_STEP) -> None:
        self._passages = step.passages
        self.whole = {passage.text for passage in self._passages}
        answered = {result.call for result in step.results}
        for position, call in enumerate(step.calls):
            self.whole.update(call.fields.values(), (call.wire,))
            if call.text or position in answered:  # either is archived with the tool's name
                self.whole.add(call.tool)

    def sift(self, value: Any) -> Any:
        """Return a value without the texts that were read, or None if nothing is left of it."""
        if isinstance(value, str):
            return None if value in self.whole or not value.strip() else value
        if isinstance(value, list):
            return [rest for entry in value if (rest := self.sift(entry)) is not None] or None
        if isinstance(value, dict):
            return {
                key: rest for key, entry in value.items() if (rest := self.sift(entry)) is not None
            } or None
        return value

    def has_lines(self, text: str) -> bool:
        """Tell whether a text was read whole, or each of its lines as part of a longer one."""
        return text in self.whole or self._lines.issuperset(map(str.strip, text.split("\n")))

    @cached_property
    def _lines(self) -> set[str]:
        return {"", *(line.strip() for passage in self._passages for line in passage.text.split("\n"))}


class MessageCounter:
    """Counts whole messages of one format, each of them once."""

    def __init__(self, fmt: Format, counter: TokenCounter, known: Iterable[tuple[int, Message]] = ()) -> None:
        self.format, self.texts = fmt, counter
        self._known = {id(pair[1]): pair for pair in known}
        """By identity. The message is held so that no other can take its id."""

    def count(self, message: Message) -> int:
        known = self._known.get(id(message))
        if known is None:
            unscaled = _MESSAGE_OVERHEAD + self.format.count(message, self.texts)
            known = self._known[id(message)] = math.ceil(unscaled * self.texts.scale), message
        return known[0]

    def count_all(self, messages: Iterable[Message]) -> int:
        return sum(map(self.count, messages))


def to_text(value: Any) -> str:
    """Return a text as it is, None as the empty text, and anything else as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _JSON.encode(value)


def _is_machine_value(value: Any) -> bool:
    """Tell whether a value is like an id or a mark, and not somebody's data under a key of the same name."""
    if isinstance(value, str):
        return " " not in value and value.isascii()
    if isinstance(value, dict):
        return "type" in value and all(map(_is_machine_value, value.values()))
    return not isinstance(value, list) or all(map(_is_machine_value, value))
