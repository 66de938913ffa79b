"""The contract of a wire format: what a `Format` provides, and the `StepBuilder` that it reads into.

This file and the `read_*` functions of `blocks.py` and `speakers.py` are all that a new format needs.
"""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from hermes_mcp.model.conversation import Call, Message, Passage, Place, Result, Step
from hermes_mcp.results import Notice
from hermes_mcp.text.tokens import TokenCounter

_JSON = json.JSONEncoder(ensure_ascii=False)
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
    """A system message in mid-history is valid only after a user message."""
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

    # Reading

    @abstractmethod
    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        """Give `builder` the passages of `messages[index]`, each message once.

        Make them with `read_content`, `read_call` and `read_result`. Text in the user's role goes through
        `read_user_text`, which tells the person from the host and recognizes our summary.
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


class StepBuilder:
    """Collects the passages of each message, in order, from a format's `read`.

    A result is paired within its step, because call ids may repeat.
    """

    def __init__(self, size: int) -> None:
        self.passages: list[list[Passage]] = [[] for _ in range(size)]
        """What was read from each message."""
        self._steps: list[_OpenStep] = []
        self._reply: _OpenStep | None = None
        self._signed: _OpenStep | None = None
        self._orphans: list[int] = []
        self._callers: dict[str, int] = {}
        """A call's id, to the position of the last step that made it."""

    def add(self, role: Literal["user", "fixed"], index: int, passages: list[Passage]) -> None:
        """Add a user message, or a `fixed` one such as a system prompt, as a step of its own."""
        self.passages[index] += passages
        self._steps.append(_OpenStep(role, [index], list(passages)))

    def add_reply(self, index: int, passages: list[Passage], *, joins: bool) -> None:
        """Add an assistant message. With `joins`, the provider reads consecutive ones as one reply."""
        self.passages[index] += passages
        reply = self._reply
        if not (joins and reply and reply is self._steps[-1] and _continues(reply, passages)):
            reply = self._reply = _OpenStep("assistant")
            self._steps.append(reply)
        reply.messages.append(index)
        reply.passages += passages
        for passage in passages:
            if isinstance(passage, Call):
                if passage.needs_result:
                    reply.unanswered.append(len(reply.calls))
                reply.calls.append(passage)
                self._callers[passage.id] = len(self._steps) - 1

    def mark_reply_fixed(self) -> None:
        """Keep the current reply for good. It supersedes any that was fixed before it."""
        if self._signed:
            self._signed.role = "assistant"
        self._signed = self._steps[-1]
        self._signed.role = "fixed"

    def answer(self, index: int, *, call_id: str = "", tool: str = "") -> tuple[int | None, Call | None]:
        """Close the open call that has this id, or else this tool's name. Pass the pair to `read_result`."""
        if reply := self._reply:
            for position in reply.unanswered:
                call = reply.calls[position]
                if (call.id == call_id) if call_id else (tool in ("", call.tool)):
                    reply.unanswered.remove(position)
                    return position, call
        if not tool:
            self._orphans.append(index)
        return None, None

    def find_open_text_call(self) -> str:
        """Find the tool of an open call that was written as text, and so has no id."""
        calls = [self._reply.calls[position] for position in self._reply.unanswered] if self._reply else []
        return next((call.tool for call in calls if not call.id), "")

    def reopen(self, call_id: str) -> None:
        """Make one step of everything since a call whose result comes late."""
        start = self._callers.get(call_id, len(self._steps))
        step = self._steps[start] if start < len(self._steps) else None
        if step and step is not self._reply and any(step.calls[at].id == call_id for at in step.unanswered):
            self._fuse(start)

    def add_results(self, index: int, passages: list[Passage], *, in_user_message: bool = False) -> None:
        """Add a message that holds results to the step that made their calls."""
        self.passages[index] += passages
        answers = any(isinstance(passage, Result) and passage.call is not None for passage in passages)
        step = self._reply if answers and self._reply else self._place_orphans(in_user_message)
        if index not in step.messages[-1:]:
            step.messages.append(index)
        step.passages += passages
        step.has_results = True

    def build_steps(self) -> list[Step]:
        """Return the steps. A reply of thinking alone joins the one before, since an edit removes it."""
        steps: list[_OpenStep] = []
        for step in self._steps:
            only_thinks = step.role == "assistant" and all(
                found.kind == "thinking" for found in step.passages
            )
            if not (only_thinks and steps and steps[-1].role != "fixed"):
                steps.append(_OpenStep(step.role))
            steps[-1].passages += step.passages
            steps[-1].messages += step.messages
        return [Step(step.role, tuple(step.passages), tuple(step.messages)) for step in steps]

    def list_faults(self) -> list[Notice]:
        aborted = [step.messages[0] for step in self._steps[:-1] if step.unanswered]
        found = {
            ("orphaned_result", "a result that answers no call"): self._orphans,
            ("unanswered_call", "a call that got no result"): aborted,
        }
        return [
            Notice(code, f"The input has {fault} at messages[{at[0]}] ({len(at)} in all).")
            for (code, fault), at in found.items()
            if at
        ]

    def _place_orphans(self, in_user_message: bool) -> _OpenStep:
        """Choose the step for results that answer no call. A user message would merge with a summary."""
        last = self._steps[-1] if self._steps else None
        if last and last is self._reply and (last.unanswered or not last.has_results):
            return last
        if last and in_user_message and last.role != "fixed":
            return last
        self._steps.append(_OpenStep("assistant"))
        return self._steps[-1]

    def _fuse(self, start: int) -> None:
        first, later = self._steps[start], self._steps[start + 1 :]
        self._steps[start + 1 :] = [step for step in later if step.role != "assistant"]
        self._reply = first
        for step in later:
            if step.role == "assistant":
                first.absorb(step)
                self._callers.update((step.calls[position].id, start) for position in step.unanswered)


@dataclass
class _OpenStep:
    role: Literal["user", "assistant", "fixed"]
    messages: list[int] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    has_results: bool = False

    def absorb(self, later: _OpenStep) -> None:
        shift = len(self.calls)
        self.messages += later.messages
        self.passages += [
            replace(passage, call=passage.call + shift)
            if isinstance(passage, Result) and passage.call is not None
            else passage
            for passage in later.passages
        ]
        self.calls += later.calls
        self.unanswered += [position + shift for position in later.unanswered]


def _continues(reply: _OpenStep, passages: list[Passage]) -> bool:
    if reply.has_results:
        return False
    # Two plain messages in a row need nothing from each other, so a cut may fall between them.
    neighbours = [*reply.passages[-1:], *[passage for passage in passages if passage.kind != "thinking"][:1]]
    return bool(reply.calls) or [passage.kind for passage in neighbours] != ["assistant", "assistant"]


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

    def __init__(self, fmt: Format, counter: TokenCounter) -> None:
        self._fmt, self._counter = fmt, counter
        self._known: dict[int, tuple[int, Message]] = {}
        """By identity. The message is held so that no other can take its id."""

    def count(self, message: Message) -> int:
        known = self._known.get(id(message))
        if known is None:
            unscaled = _MESSAGE_OVERHEAD + self._fmt.count(message, self._counter)
            known = self._known[id(message)] = math.ceil(unscaled * self._counter.scale), message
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
