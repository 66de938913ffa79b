"""What drafts save an agent that has a slow model, and what a server's many sessions take up."""

import asyncio
import re
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.conversations import Message
from bench.product import open_compactor
from bench.serving import http_server, stdio_client
from bench.speed_figures import Figure
from bench.speed_histories import Histories
from tests.support.scripted_model import ScriptedModel, summary

TURNS, TURN_TOKENS, TRIGGER_TOKENS = 200, 1_000, 100_000
MODEL_SECONDS = 10
SESSIONS, SESSION_TOKENS = 1_000, 40_000
_CLIENTS = 8

Compress = Callable[..., Awaitable[object]]


@dataclass(frozen=True)
class Run:
    longest_wait: float
    requests: int


async def drafts(histories: Histories) -> list[Figure]:
    turns = [histories.take(TURN_TOKENS) for _ in range(TURNS)]
    runs = {
        "": (ahead := await _run(turns, 0.8, MODEL_SECONDS)),
        "over stdio": await _run(turns, 0.8, MODEL_SECONDS, is_stdio=True),
        "with turns a tenth as long": await _run(turns, 0.8, MODEL_SECONDS / 10),
        "without drafts": (plain := await _run(turns, 0, 0)),
    }
    waits = ", ".join(f"{name} {run.longest_wait * 1000:,.0f} ms".strip() for name, run in runs.items())
    counts = ", ".join(f"{name} {run.requests}".strip() for name, run in runs.items())
    return [
        Figure(
            f"The longest wait in {TURNS} turns",
            ahead.longest_wait / MODEL_SECONDS,
            0.05,
            "× the model",
            waits,
        ),
        Figure(
            "Model requests with drafts", ahead.requests / plain.requests, 1.25, "× those without", counts
        ),
    ]


async def _run(turns: Sequence[list[Message]], share: float, pause: float, *, is_stdio: bool = False) -> Run:
    """Play an agent that keeps its whole history, and whose own request takes `pause` seconds."""

    def answer(request):
        request.stall(MODEL_SECONDS)
        return summary()

    async def play(compress: Compress) -> float:
        messages, waits = [], []
        for turn in turns:
            messages, start = [*messages, *turn], time.perf_counter()
            await compress(session_id="work", messages=messages, trigger_tokens=TRIGGER_TOKENS)
            waits.append(time.perf_counter() - start)
            if any(Path(home).glob("*.draft-*")):  # with nothing in the background, a pause changes nothing
                await asyncio.sleep(pause)
        return max(waits[1:])  # the first call of a process loads the vocabulary

    with ScriptedModel(answer) as model, tempfile.TemporaryDirectory() as home:
        terms = model.settings(prepare_at=share)
        if not is_stdio:
            longest = await play(open_compactor(Path(home), summarizer=terms).compress_context)
        else:
            async with stdio_client(Path(home), _name_settings(terms)) as call:
                longest = await play(lambda **arguments: call("compress_context", **arguments))
        return Run(longest, len(model.requests))


async def sessions(histories: Histories) -> list[Figure]:
    """Each session passes `prepare_at` on one turn, and the trigger on the next, once all have had a turn."""

    def answer(request):
        request.stall(0 if is_crossing else MODEL_SECONDS)  # so that drafts pile up
        return summary()

    openings, is_crossing = [histories.take(SESSION_TOKENS) for _ in range(SESSIONS)], False
    with ScriptedModel(answer) as model, tempfile.TemporaryDirectory() as home:
        settings = _name_settings(model.settings(prepare_at=0.5))
        with http_server(Path(home), settings) as server:

            async def send(first: int, is_crossing: bool) -> None:
                async with server.client() as client:
                    for number in range(first, SESSIONS, _CLIENTS):
                        messages = openings[number] + histories.take(SESSION_TOKENS * is_crossing)
                        trigger = SESSION_TOKENS * 18 // 10
                        arguments = {
                            "session_id": f"s{number}",
                            "messages": messages,
                            "trigger_tokens": trigger,
                        }
                        if (result := await client.call_tool("compress_context", arguments)).is_error:
                            raise ValueError(result.content[0].text)

            for is_crossing in (False, True):
                await asyncio.gather(*(send(first, is_crossing) for first in range(_CLIENTS)))
            (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    work = f"An HTTP server with {SESSIONS:,} live sessions, peak memory"
    return [
        Figure(work, int(peak_kb) * 1024 / 1e6, 600, "MB", f"{len(model.requests):,} requests to the model")
    ]


def _name_settings(terms: dict[str, object]) -> dict[str, str]:
    return {f"summarizer.{key}": str(value) for key, value in terms.items()}
