"""How long others wait while one call runs: sessions in this process and in another, and the event loop."""

import asyncio
import math
import multiprocessing
import os
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

from bench.product import compress_and_index, scratch_compactor
from bench.speed_figures import seconds
from hermes_mcp import Compactor
from hermes_mcp.arguments import CompressArguments
from hermes_mcp.errors import StoreError

_PAUSE_SECONDS = 0.05
_TICK_SECONDS = 0.005


@dataclass(frozen=True)
class Waits:
    """The longest of each, in seconds. A write that failed waited for ever."""

    other_process: float
    same_process: float
    event_loop: float


async def measure_waits(arguments: CompressArguments) -> Waits:
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    with scratch_compactor() as (compactor, home), ours:
        neighbour = spawning.Process(target=_write_from_another_process, args=(home, theirs), daemon=True)
        neighbour.start()
        theirs.close()  # so that its death ends our wait
        ours.recv()
        call = asyncio.create_task(compress_and_index(compactor, "huge", **arguments))
        event_loop, same_process = await asyncio.gather(
            _watch_loop(call.done), _keep_writing(compactor, "near", call.done)
        )
        ours.send("stop")
        other_process = ours.recv()
        neighbour.join()
        await call
    return Waits(other_process, same_process, event_loop)


def write_notes(compactor: Compactor, session_id: str) -> Awaitable[object]:
    return compactor.compress_context(session_id=session_id, notes=f"## Goal\nFinish {session_id}.")


def _write_from_another_process(home: Path, parent: Connection) -> None:
    os.environ.clear()
    compactor = Compactor(home, {"summarizer": {"provider": "extractive"}, "search": {"by_meaning": False}})

    async def write() -> None:
        await write_notes(compactor, "warm-up")
        parent.send("ready")
        parent.send(await _keep_writing(compactor, "far", parent.poll))

    asyncio.run(write())


async def _keep_writing(compactor: Compactor, name: str, is_over: Callable[[], bool]) -> float:
    """Write to one new session after another, and return the longest time that a write took."""
    longest = 0.0
    for number in count():
        try:
            longest = max(longest, await seconds(write_notes(compactor, f"{name}-{number}")))
        except StoreError:
            return math.inf
        if is_over():
            break
        await asyncio.sleep(_PAUSE_SECONDS)
    return longest


async def _watch_loop(is_over: Callable[[], bool]) -> float:
    """Return the most by which a short sleep overran."""
    longest = 0.0
    while not is_over():
        start = time.perf_counter()
        await asyncio.sleep(_TICK_SECONDS)
        longest = max(longest, time.perf_counter() - start - _TICK_SECONDS)
    return longest
