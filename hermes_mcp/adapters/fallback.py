"""The last compaction of recent threads, so that a failing store does not bring the whole history back."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hermes_mcp.adapters.threads import Thread
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Message

_THREADS = 256


class Entry(NamedTuple):
    """One message of a compacted history."""

    position: int | None
    """Of the framework's message that it comes from. None if it is new."""
    written: Message | None = None
    """What compaction wrote. None if the message stays as it is."""


@dataclass(frozen=True)
class _Compaction:
    entries: Sequence[Entry]
    length: int
    digest: int
    """Of the first `length` views, which `entries` replace."""


class LastCompactions:
    """Only a cache: it decides a request only when the engine fails, and holds no original."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: OrderedDict[Thread, _Compaction] = OrderedDict()

    def remember(
        self, thread: Thread, views: Sequence[Message], entries: Sequence[Entry], *, is_new: bool
    ) -> None:
        known = None if is_new else self._recent.get(thread)
        compaction = known or _Compaction(entries, len(views), _digest(views))
        with self._lock:
            self._recent[thread] = compaction
            self._recent.move_to_end(thread)
            if len(self._recent) > _THREADS:
                self._recent.popitem(last=False)

    def is_outdated(self, thread: Thread, views: Sequence[Message]) -> bool:
        """Tell whether the history has grown since the last compaction, and no longer begins as it did."""
        last = self._recent.get(thread)
        return last is not None and len(views) >= last.length and self.apply(thread, views) is None

    def apply(self, thread: Thread, views: Sequence[Message]) -> list[Entry] | None:
        """Return the last compaction and the messages since, if the history still begins as it did."""
        last = self._recent.get(thread)
        if last is None or _digest(views[: last.length]) != last.digest:
            return None
        return [*last.entries, *map(Entry, range(last.length, len(views)))]


def _digest(views: Sequence[Message]) -> int:
    return hash(tuple(hash(to_text(view)) for view in views))
