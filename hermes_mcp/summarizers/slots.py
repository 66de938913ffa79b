"""The cap on requests in flight."""

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager


class Slots:
    """A first-come semaphore. Unlike asyncio's, it serves callers on any thread and event loop."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._lock = threading.Lock()
        self._queue: list[Future[None]] = []
        """The first `count` hold the slots."""

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        turn: Future[None] = Future()
        turn.set_running_or_notify_cancel()  # so that a cancelled waiter cannot race with its admission
        with self._lock:
            self._queue.append(turn)
            self._admit()
        try:
            await asyncio.wrap_future(turn)
            yield
        finally:
            with self._lock:
                self._queue.remove(turn)
                self._admit()

    def _admit(self) -> None:
        for turn in self._queue[: self.count]:
            if not turn.done():
                turn.set_result(None)
