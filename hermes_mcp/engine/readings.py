"""The cache of histories that were read, so that a turn costs only what is new in it.

An entry holds what follows from its messages alone, and is used only as far as the messages that are sent
equal those. So no answer depends on it. It is shared by all compactors of the process.
"""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from hermes_mcp.engine.request import Request
from hermes_mcp.engine.sizes import Size
from hermes_mcp.formats import ParsedMessages
from hermes_mcp.recent import Recent
from hermes_mcp.text.tokens import TokenCounter

_MESSAGE_BYTES = 3_500
_COPIES_OF_TEXT = 2
"""About what a message takes up once it is read and classified."""
_SPARE_CHARS = 200_000
"""Counted texts beyond the history's own, such as summaries and stubs."""

Snapshot = list[Any]
"""A value's type, and then its parts."""


class _Key(NamedTuple):
    owner: str
    conversation: Hashable
    token_scale: float


@dataclass(frozen=True)
class Reading:
    """A history as it was read. No caller is ever handed a part of it."""

    counter: TokenCounter
    sent: ParsedMessages | None = None
    """Without its messages."""
    snapshots: Sequence[Snapshot] = ()
    sizes: Sequence[Size] = ()
    weights: Sequence[int] = ()
    """The bytes of each message's texts."""


_READINGS: Recent[_Key, Reading] = Recent()


class Resent:
    """A call's messages beside the last reading of their conversation, which may be empty."""

    def __init__(self, request: Request, owner: str) -> None:
        messages, scale = request.messages, request.settings.token_scale
        conversation = request.session_id or _hash_opening(_take_snapshot(list(messages[:2])))
        self._key, self._limit = _Key(owner, conversation, scale), request.cache_bytes
        known = _READINGS.get(self._key) if self._limit and messages else None
        self.earlier = known or Reading(TokenCounter(scale))
        # One at a time, since thousands that live through a call would set off the garbage collector.
        are_same = map(eq, self.earlier.snapshots, map(_take_snapshot, messages))
        self.unchanged = sum(takewhile(bool, are_same))
        """How many of the first messages are as they were."""

    def keep(self, sent: ParsedMessages, sizes: Sequence[Size]) -> None:
        """Store the new reading in place of the earlier one."""
        if not (self._limit and sent.messages):
            return
        earlier, same = self.earlier, self.unchanged
        new = list(map(_take_snapshot, sent.messages[same:]))
        weights = [*earlier.weights[:same], *map(_weigh, new)]
        text, counter = sum(weights), earlier.counter
        if counter.chars > 2 * text + _SPARE_CHARS:  # most of what it knows has left the history
            counter = TokenCounter(counter.scale)
        # The earlier snapshots share their texts with the steps.
        reading = Reading(
            counter, replace(sent, messages=()), [*earlier.snapshots[:same], *new], sizes, weights
        )
        weight = _COPIES_OF_TEXT * text + counter.chars + _MESSAGE_BYTES * len(weights)
        _READINGS.put(self._key, reading, weight=weight, limit=self._limit)


def forget_readings(owner: str) -> None:
    """Drop an owner's readings, so that a deleted conversation does not stay in memory."""
    _READINGS.forget(lambda key: key.owner == owner)


def _take_snapshot(value: Any) -> Snapshot:
    """Copy a JSON value. Unlike the values, snapshots tell 1 from 1.0 and True, and the order of keys."""
    if isinstance(value, dict):
        snapshot: Snapshot = [dict]
        for entry in (*value, *value.values()):
            snapshot.append(entry if type(entry) is str else _take_snapshot(entry))
        return snapshot
    if isinstance(value, list):
        return [list, *map(_take_snapshot, value)]
    return [type(value), value.hex() if isinstance(value, float) else value]


def _hash_opening(snapshot: Snapshot) -> int:
    return hash(tuple(_hash_opening(entry) if isinstance(entry, list) else entry for entry in snapshot))


def _weigh(snapshot: Snapshot) -> int:
    return sum(_weigh(entry) if isinstance(entry, list) else sys.getsizeof(entry) for entry in snapshot[1:])
