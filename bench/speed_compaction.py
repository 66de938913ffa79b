"""How long compaction takes: at first sight, on the next turn, and at ten times the size."""

import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median, median_low
from typing import Any

from bench.conversations import Message
from bench.peers import HERMES_AGENT, run_peer
from bench.product import scratch_compactor
from bench.serving import stdio_client
from bench.speed_figures import Figure, ratio, seconds
from bench.speed_histories import Histories
from bench.speed_stages import describe_stages, time_stages
from hermes_mcp import Compactor
from hermes_mcp.text.tokens import get_encoding

TOKENS = 200_000
SAMPLES = 7
_WARM_UP_TOKENS = 30_000
_TURN_TOKENS = 1_000
_IDLE_SECONDS = 1.5
"""Between two turns, so that the last one's indexing is not timed with the next."""


@dataclass(frozen=True)
class _Turn:
    tool: str
    arguments: dict[str, int]
    limit: float
    keeps_result: bool = False
    """The caller goes on from what it got back, not from its own history."""


_TURNS = {
    "below the trigger": _Turn("compress_context", {"trigger_tokens": 2 * TOKENS}, 0.15),
    "below the trigger after a compaction": _Turn("compress_context", {"trigger_tokens": TOKENS // 2}, 0.15),
    "prune_tool_outputs": _Turn("prune_tool_outputs", {}, 0.3),
    "prune_tool_outputs on its last result": _Turn("prune_tool_outputs", {}, 0.3, keeps_result=True),
}


class _Timings:
    """The times of one kind of call: through the Python API, by stage, and over stdio."""

    def __init__(self, compactor: Compactor, call_server: Callable[..., Awaitable[Any]]) -> None:
        self._compactor, self._call_server = compactor, call_server
        self.seconds: list[float] = []
        self._stages: list[Counter[str]] = []
        self._over_stdio: list[float] = []

    async def add(self, tool: str, messages: list[Message], **arguments: Any) -> None:
        received = _as_received(messages)
        await asyncio.sleep(_IDLE_SECONDS)
        with time_stages() as stages:
            self.seconds.append(await seconds(getattr(self._compactor, tool)(messages=received, **arguments)))
        self._stages.append(stages)
        self._over_stdio.append(await seconds(self._call_server(tool, messages=messages, **arguments)))

    def compare(self, work: str, base: Sequence[float], base_name: str, limit: float) -> Figure:
        figure, stdio = (
            ratio(work, times, base, base_name, limit) for times in (self.seconds, self._over_stdio)
        )
        return replace(figure, detail=f"{figure.detail}; over stdio {stdio.value:.3g}")

    def compare_with_floor(self, work: str, floors: Sequence[float], limit: float) -> Figure:
        figure, middle = self.compare(work, floors, "the floor", limit), median_low(self.seconds)
        stages = describe_stages(self._stages[self.seconds.index(middle)], middle)
        return replace(figure, detail=f"{figure.detail}; {stages}")


@asynccontextmanager
async def _open_both(histories: Histories) -> AsyncIterator[tuple[Compactor, Callable[..., Awaitable[Any]]]]:
    """A compactor and a server, each on a store of its own, and warmed up."""
    with scratch_compactor() as (compactor, _), tempfile.TemporaryDirectory() as home:
        async with stdio_client(Path(home)) as call_server:
            messages = histories.take(_WARM_UP_TOKENS)
            await compactor.compress_context(messages=messages)
            await call_server("compress_context", messages=messages)
            yield compactor, call_server


async def first(histories: Histories) -> list[Figure]:
    async with _open_both(histories) as both:
        timings, floors = _Timings(*both), []
        for _ in range(SAMPLES):
            messages = histories.take(TOKENS)
            await timings.add("compress_context", messages)
            floors.append(_floor(messages))
    return [timings.compare_with_floor(f"First compress_context of {TOKENS:,} tokens", floors, 3)]


async def again(histories: Histories, with_peer: bool) -> list[Figure]:
    floors, resent = [], []
    async with _open_both(histories) as (compactor, call_server):
        timings = {name: _Timings(compactor, call_server) for name in _TURNS}
        for sample in range(SAMPLES):
            before = histories.take(TOKENS)
            for name, turn in _TURNS.items():
                arguments, messages = {"session_id": f"{name} {sample}", **turn.arguments}, before
                for _ in range(2 if turn.keeps_result else 1):
                    await call_server(turn.tool, messages=messages, **arguments)
                    result = await getattr(compactor, turn.tool)(messages=messages, **arguments)
                    messages = result.messages if turn.keeps_result else messages
                await timings[name].add(
                    turn.tool, messages + (new := histories.take(_TURN_TOKENS)), **arguments
                )
            resent.append(before + new)
            floors.append(_floor(resent[-1]))
    peer = [run.seconds or 0 for run in run_peer(HERMES_AGENT, resent)] if with_peer else []
    figures = []
    for name, times in timings.items():
        figures.append(times.compare_with_floor(f"One more turn, {name}", floors, _TURNS[name].limit))
        figures += [times.compare(f"One more turn, {name}", peer, "hermes-agent", 0.3)] if peer else []
    return figures


async def scale(histories: Histories) -> list[Figure]:
    sizes = (_WARM_UP_TOKENS, *[TOKENS] * SAMPLES)
    # The long history is taken first, while the least of its text is a numbered repeat.
    long, short = json.dumps(histories.take(10 * TOKENS)), [json.dumps(histories.take(n)) for n in sizes]
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
        times, peak_mb = fresh_process.submit(_compress_each, [*short, long]).result()
    work = f"First compress_context of {10 * TOKENS:,} tokens"
    return [
        ratio(work, times[-1:], [median(times[1:-1])], f"the time of {TOKENS:,}", 12),
        Figure(f"{work}, peak memory", peak_mb, 600, "MB", "the whole process, its input included"),
    ]


def _compress_each(saved: list[str]) -> tuple[list[float], float]:
    times = []
    for text in saved:
        with scratch_compactor() as (compactor, _):
            times.append(asyncio.run(seconds(compactor.compress_context(messages=json.loads(text)))))
    # Not getrusage, whose peak a process inherits from its parent.
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return times, int(peak_kb) * 1024 / 1e6


def _floor(messages: list[Message]) -> float:
    """The least that exact counts can cost: one pass of tiktoken over the text, on one thread."""
    calls = [call for message in messages for call in message.get("tool_calls", [])]
    texts = [message["content"] for message in messages] + [call["function"]["arguments"] for call in calls]
    encode, start = get_encoding().encode_ordinary, time.perf_counter()
    for text in texts:
        encode(text)
    return time.perf_counter() - start


def _as_received(messages: list[Message]) -> list[Message]:
    """New strings, as a server would get them. Python remembers the hashes of those it has met."""
    return list(json.loads(json.dumps(messages)))
