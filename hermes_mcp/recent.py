"""A bounded cache, for what the process remembers between calls."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """The most recently stored values, up to a total weight. Any thread may use it."""

    def __init__(self) -> None:
        self.clear()
        if hasattr(os, "register_at_fork"):  # another thread may hold the lock just then
            os.register_at_fork(after_in_child=self.clear)

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()
        self.weight = 0

    def __contains__(self, key: Key) -> bool:
        return key in self._entries

    def get(self, key: Key) -> Value | None:
        entry = self._entries.get(key)
        return entry[0] if entry else None

    def put(self, key: Key, value: Value, *, weight: int = 1, limit: int) -> None:
        """Store a value, unless it is over the limit by itself, and drop the oldest beyond that."""
        with self._lock:
            self._remove(key)
            if weight <= limit:
                self._entries[key] = value, weight
                self.weight += weight
            while self.weight > limit:
                self._remove(next(iter(self._entries)))

    def forget(self, is_meant: Callable[[Key], bool]) -> None:
        with self._lock:
            for key in list(filter(is_meant, self._entries)):
                self._remove(key)

    def _remove(self, key: Key) -> None:
        self.weight -= self._entries.pop(key, (None, 0))[1]
