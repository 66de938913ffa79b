"""Work that goes on after its call has returned, and the package's own event loop."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any

LOOP_THREAD = "hermes-mcp loop"

_starting = threading.Lock()
_running: set[asyncio.Future[None] | Future[None]] = set()
"""A loop holds its tasks only weakly."""


def get_own_loop() -> asyncio.AbstractEventLoop:
    """Return the process's one background loop. A summarizer's async client is tied to its first."""
    with _starting:
        return _start_loop(os.getpid())


def start_task(work: Coroutine[Any, Any, None], *, on_own_loop: bool) -> None:
    """Start work on the running loop, or on the package's, where it outlives the caller's."""
    task = (
        asyncio.run_coroutine_threadsafe(work, get_own_loop()) if on_own_loop else asyncio.create_task(work)
    )
    _running.add(task)
    task.add_done_callback(_running.discard)


def count_tasks() -> int:
    """Count the work that was started and can still finish, which none can on a closed loop."""
    return sum(isinstance(task, Future) or not task.get_loop().is_closed() for task in _running.copy())


@cache
def _start_loop(process: int) -> asyncio.AbstractEventLoop:
    """Start a loop. A forked child has none of its parent's threads, and so starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=LOOP_THREAD, daemon=True).start()
    return loop
