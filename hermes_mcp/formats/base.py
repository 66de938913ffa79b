"""The contract of a wire format: all that the engine needs to know about one provider's messages."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.model.conversation import Message, Place, Step
from hermes_mcp.text.tokens import TokenCounter

_JSON = json.JSONEncoder(ensure_ascii=False)
_MESSAGE_OVERHEAD = 3
_READ_LEVELS = 6
"""No reader looks deeper than: message, its list, a result, that one's list, a block, its text."""


class Format(ABC):
    """One wire format. The abstract methods are enough for a format of plain texts, calls and results."""

    name: str
    """The value of the `format` argument."""
    shape: str
    """What its messages look like, for the error that refuses a history."""
    role_key = "role"
    content_keys = frozenset({"content"})
    """The keys of a message under which `read` finds what it says."""
    block_keys: frozenset[str] = frozenset()
    """Further keys that `read` follows inside those."""
    framing_keys = frozenset({"role", "type", "id"})
    """Keys that only the provider has a use for. Any other that `read` passes over is archived."""
    system_follows_user = False
    """A system message in mid-history is valid only after a user message."""
    notes_replace_extracts = False
    """A summary with notes shows nothing extracted, because it stands in for one by the host's model."""

    # Detecting

    @abstractmethod
    def recognizes(self, message: Message) -> bool:
        """Tell whether a message can only be of this format. One such message decides for the history."""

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

    def find_foreign_call(self, message: Message) -> str | None:
        """Find a key by which a message holds a call or a result that `read` does not see as one."""
        return None

    # Reading

    @abstractmethod
    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        """Give `builder` the passages of `messages[index]`. `blocks.py` has functions that make them."""

    def read_arguments(self, wire: Any) -> Any:
        """Decode a call's arguments, as found at the call's place."""
        return wire

    def to_archived_text(self, block: Any) -> str:
        """Return the text under which `read` keeps a block that it does not take apart."""
        return to_text(block)

    def find_unread(self, message: Message, read: "ReadTexts") -> Message | None:
        """Find all that a message holds beyond the texts in `read` and its framing.

        It looks at the message itself, so it also finds what a faulty `read` has missed.
        """
        unread: Message | None = self._find_unread(message, read, _READ_LEVELS)
        return unread

    def _find_unread(self, value: Any, read: "ReadTexts", levels: int) -> Any:
        """Return what is left of a value, or None. `levels` is 0 inside a field that is not known."""
        if isinstance(value, str):
            is_read = value in read.whole or not value.strip() or (levels and read.has_lines(value))
            return None if is_read else value
        deeper = levels and levels - 1
        rest: Any
        if isinstance(value, list):
            rest = [left for entry in value if (left := self._find_unread(entry, read, deeper)) is not None]
        elif isinstance(value, dict):
            rest = {}
            for key, entry in value.items():
                if not (levels and key in self.framing_keys):
                    is_known = key in self.content_keys or key in self.block_keys
                    if (left := self._find_unread(entry, read, deeper if is_known else 0)) is not None:
                        rest[key] = left
        else:
            return None if levels and to_text(value) in read.whole else value
        if rest and levels and self._find_unread(self.to_archived_text(value), read, levels) is None:
            return None
        return rest or None

    # Counting

    def count(self, value: Any, counter: TokenCounter) -> int:
        """Count the unscaled tokens of a message, or of any part of one."""
        if isinstance(value, str):
            return counter.count_unscaled(value)
        if isinstance(value, dict | list):
            entries = value.values() if isinstance(value, dict) else value
            return sum(self.count(entry, counter) for entry in entries)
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

    def write_arguments(self, old: Any, arguments: dict[str, Any]) -> Any:
        """Encode shortened arguments as `old` was encoded."""
        return arguments

    def strip_thinking(self, message: Message) -> Message | None:
        """Return a message as it may follow an edit: itself, a copy with less, or None to drop it."""
        return message


class ReadTexts:
    """The texts of a step's passages, against which `Format.find_unread` holds the step's messages."""

    def __init__(self, step: Step | None = None) -> None:
        self.whole = {passage.text for passage in step.passages} if step else set()
        for call, result in step.pair_calls() if step else ():
            self.whole.add(call.wire)
            if call.text or result:  # either is archived with the tool's name
                self.whole.add(call.tool)

    def has_lines(self, text: str) -> bool:
        """Tell whether every line of a text was read, as when a result's blocks were joined."""
        return self._lines.issuperset(map(str.strip, text.split("\n")))

    @cached_property
    def _lines(self) -> set[str]:
        return {"", *(line.strip() for text in self.whole for line in text.split("\n"))}


class MessageCounter:
    """Counts whole messages of one format, each of them once."""

    def __init__(self, wire: Format, counter: TokenCounter) -> None:
        self._wire, self._counter = wire, counter
        self._known: dict[int, tuple[int, Message]] = {}
        """By identity. The message is held so that no other can take its id."""

    def count(self, message: Message) -> int:
        known = self._known.get(id(message))
        if known is None:
            unscaled = _MESSAGE_OVERHEAD + self._wire.count(message, self._counter)
            known = self._known[id(message)] = math.ceil(unscaled * self._counter.scale), message
        return known[0]

    def count_all(self, messages: Iterable[Message]) -> int:
        return sum(map(self.count, messages))


def to_text(value: Any) -> str:
    """Return a text as it is, None as the empty text, and anything else as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else _JSON.encode(value)
