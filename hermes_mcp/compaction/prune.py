"""Choosing the edits that shrink old steps, and applying them without touching anything else."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hermes_mcp.compaction.stubs import (
    write_argument_stub,
    write_media_stub,
    write_result_excerpt,
    write_result_stub,
)
from hermes_mcp.formats import History
from hermes_mcp.formats.tool_calls import decode_arguments
from hermes_mcp.formats.tool_results import media_count
from hermes_mcp.model.conversation import Call, Message, Passage, Place, Result, Step, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter

_LONG_ARGUMENT_CHARS = 400
_MIN_EXCERPT_TOKENS = 120


@dataclass(frozen=True)
class Edit:
    place: Place
    value: Any
    originals: tuple[Passage, ...] = ()
    """What the new value has refs to, beyond the history's own passages."""


@dataclass(frozen=True)
class Pruner:
    history: History
    counter: TokenCounter
    keep_tools: Collection[str] = ()
    prune_arguments: bool = False

    def stubs(self, steps: Iterable[Step]) -> list[Edit]:
        """Each edit depends on its own step alone, so pruning again gives the same bytes."""
        kept = {tool.lower() for tool in self.keep_tools}
        edits: list[Edit] = []
        for step in steps:
            for found, call in step.walk_passages():
                if isinstance(found, Result) and not (call and _is_one_of(call, kept)):
                    edits += self._result_edit(call, found)
            for found in step.passages:
                if (
                    found.kind == "media"
                    and found.place
                    and self.history.messages[int(found.place[0])].get("role") == "user"
                ):
                    edits += self._media_edit(found, found.place)
                elif self.prune_arguments and isinstance(found, Call) and not _is_one_of(found, kept):
                    edits += self._argument_edit(found)
        return edits

    def excerpts(self, step: Step, over: int, size: int) -> list[Edit]:
        """Cut each result of more than `over` tokens down to about `size`."""
        edits: list[Edit] = []
        for result, call in step.walk_passages():
            if not isinstance(result, Result):
                continue
            tokens = self.counter.count(result.text)
            if result.place and tokens > max(over, _MIN_EXCERPT_TOKENS):
                chars = len(result.text) * max(size, _MIN_EXCERPT_TOKENS) // tokens
                excerpt = write_result_excerpt(call, result, result_tokens(result, self.counter), chars)
                edits += self._if_shorter(result.place, excerpt)
        return edits

    def _if_shorter(self, place: Place, stub: str) -> list[Edit]:
        old = _value_at(self.history.messages, place)
        if self.counter.value(stub) >= self.counter.value(old):
            return []
        return [] if isinstance(old, str) and len(stub) >= len(old) else [Edit(place, stub)]

    def _result_edit(self, call: Call | None, result: Result) -> list[Edit]:
        if not result.place or result.typed:
            return []
        return self._if_shorter(
            result.place, write_result_stub(call, result, result_tokens(result, self.counter))
        )

    def _media_edit(self, media: Passage, place: Place) -> list[Edit]:
        block = self.history.format.text_block(write_media_stub(media))
        return [Edit(place, block if isinstance(place[-1], int) else [block])]

    def _argument_edit(self, call: Call) -> list[Edit]:
        if not call.place or len(call.text) < _LONG_ARGUMENT_CHARS:
            return []
        wire = _value_at(self.history.messages, call.place)
        arguments = decode_arguments(wire)
        if not isinstance(arguments, dict):
            return []
        values = set(call.fields.values())
        originals: list[Passage] = []

        def shortened(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: shortened(entry) for key, entry in value.items()}
            if isinstance(value, list):
                return [shortened(entry) for entry in value]
            if not isinstance(value, str) or len(value) < _LONG_ARGUMENT_CHARS or value not in values:
                return value
            original = make_passage("call", value)
            if self.counter.count(write_argument_stub(original)) >= self.counter.count(value):
                return value
            originals.append(original)
            return write_argument_stub(original)

        short = shortened(arguments)
        value = json.dumps(short, ensure_ascii=False) if isinstance(wire, str) else short
        return [Edit(call.place, value, tuple(originals))] if originals else []


def passage_tokens(passage: Passage, counter: TokenCounter) -> int:
    """Unscaled. Media in a result are passages of their own, which only `result_tokens` adds."""
    return MEDIA_TOKENS if passage.kind == "media" else counter.count_unscaled(passage.as_sent)


def result_tokens(result: Result, counter: TokenCounter) -> int:
    return counter.count_unscaled(result.text) + MEDIA_TOKENS * media_count(result)


def apply_edits(messages: Sequence[Message], edits: Iterable[Edit]) -> list[Message]:
    edited = list(messages)
    for edit in edits:
        index = int(edit.place[0])
        edited[index] = _replaced(edited[index], edit.place[1:], edit.value)
    return edited


def _replaced(container: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    copy = container.copy()
    copy[place[0]] = _replaced(container[place[0]], place[1:], value)
    return copy


def _value_at(container: Any, place: Place) -> Any:
    for key in place:
        container = container.get(key) if isinstance(container, dict) else container[key]
    return container


def _is_one_of(call: Call, tools: Collection[str]) -> bool:
    name = call.tool.lower()
    return name in tools or name.rpartition("__")[2] in tools  # hosts prefix a server's tools
