"""How long compaction takes: at first sight, on the next turn, and at ten times the size."""

import asyncio
import json
import re
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from bench.conversations import Message
from bench.peers import HERMES_AGENT, run_peer
from bench.product import scratch_compactor
from bench.speed_figures import Figure, ratio, seconds
from bench.speed_histories import Histories
from hermes_mcp.text.tokens import get_encoding

TOKENS = 200_000
SAMPLES = 7
_WARM_UP_TOKENS = 30_000
_TURN_TOKENS = 1_000
_TRIGGER_TOKENS = 100_000
_AGAIN = {
    "compress_context": ("compress_context", {}),
    "compress_context with trigger_tokens": ("compress_context", {"trigger_tokens": _TRIGGER_TOKENS}),
    "prune_tool_outputs": ("prune_tool_outputs", {}),
}


async def first(histories: Histories) -> list[Figure]:
    ours, floors = [], []
    with scratch_compactor() as (compactor, _):
        await compactor.compress_context(messages=histories.take(_WARM_UP_TOKENS))
        for _ in range(SAMPLES):
            messages = histories.take(TOKENS)
            floors.append(_floor(messages))
            ours.append(await seconds(compactor.compress_context(messages=_as_received(messages))))
    return [ratio(f"First compress_context of {TOKENS:,} tokens", ours, floors, "the floor", 3)]


async def again(histories: Histories, with_peer: bool) -> list[Figure]:
    ours: dict[str, list[float]] = defaultdict(list)
    floors, resent = [], []
    for _ in range(SAMPLES):
        before = histories.take(TOKENS)
        resent.append(before + histories.take(_TURN_TOKENS))
        floors.append(_floor(resent[-1]))
        for name, (tool, arguments) in _AGAIN.items():
            with scratch_compactor() as (compactor, _):
                call = getattr(compactor, tool)
                await call(session_id="work", messages=before, **arguments)
                messages = _as_received(resent[-1])
                ours[name].append(await seconds(call(session_id="work", messages=messages, **arguments)))
    bases = [(floors, "the floor", 0.5)]
    if with_peer:
        bases.append(([run.seconds or 0 for run in run_peer(HERMES_AGENT, resent)], "hermes-agent", 1))
    return [ratio(f"One more turn, {name}", times, *base) for name, times in ours.items() for base in bases]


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
