"""Histories larger than the window: every request fits, nothing is skipped, and work resumes."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.summarizers.histories import (
    assert_fell_back,
    assistant,
    exchange,
    results_read,
    turns,
    until,
    user,
    warning_of,
)
from tests.support.scripted_model import Fail, summary

SMALL = {"context_tokens": 8_000}


def noting_results(request):
    """Writes one entry for each stretch that it reads, and passes over all that it is asked to merge."""
    read = re.findall(r"RESULT-\d+-\d+", request.tagged("conversation"))
    return summary(done=f"Read from {read[0]} to {read[-1]}" if read else "")


def wordy(request):
    """Fills its replies with new entries."""
    name = abs(hash(request.material))
    return summary(decisions=[f"Choice {name}-{n} has a reason" for n in range(request.max_tokens // 30)])


def assert_all_fit(requests, window):
    assert max(request.prompt_tokens * 1.5 + request.max_tokens for request in requests) <= window


async def test_200k_tokens_pass_through_an_8k_window(model, compress, provider):
    model.script = noting_results
    history = turns(68)
    result = await compress(history, provider, SMALL)

    assert result.tokens_before > 200_000
    assert (result.method, result.usage.requests) == ("model", len(model.requests))
    assert_all_fit(model.requests, 8_000)
    assert results_read(model.requests) == sorted(re.findall(r"RESULT-\d+-\d+", str(history)))
    shards = [int(shard) for shard in re.findall(r"Read from RESULT-(\d+)", result.summary)]
    assert shards == sorted(shards)
    assert (shards[0], shards[-1]) == (1, 68)


@pytest.mark.parametrize("window", [1_000, 5_999, 6_000])
async def test_a_huge_step_focus_request_and_narrative_fit_a_small_window(
    model, compactor_for, compress, window
):
    notes = summary(decisions=[f"Ledger {n} stays in cents for its own reason" for n in range(500)])
    await compactor_for().compress_context(session_id="audit", notes=notes)
    model.script = wordy
    paste = " ".join(f"請求{n}" for n in range(1_500))
    history = [
        user(paste),
        *turns(1)[1:],
        *exchange("dump", {"all": "x y " * 9_000}, "🙂" * 9_000),
        assistant("Ok"),
    ]
    result = await compress(history, settings={"context_tokens": window}, focus="cents " * 300)

    assert (result.method, result.warnings) == ("model", [])
    assert_all_fit(model.requests, window)
    assert any(
        "請求1499" in r.tagged("conversation") or "請求1498" in r.tagged("conversation")
        for r in model.requests
    )


async def test_entries_that_did_not_fit_the_window_are_kept(model, compactor_for, compress):
    decisions = [f"Ledger {n} stays in cents" for n in range(60)]
    await compactor_for().compress_context(session_id="audit", notes=summary(decisions=decisions))
    result = await compress(turns(2), settings={"context_tokens": 1_000})
    assert len(model.requests[-1].entries) < 60
    assert all(decision in result.summary for decision in decisions)


async def test_a_call_that_met_its_deadline_resumes_even_if_the_history_grew(model, compress, provider):
    def stalls_on_shard_4(request):
        request.stall(70 if "RESULT-4-0" in request.material else 0)
        return noting_results(request)

    model.script = stalls_on_shard_4
    for seconds in (1, 2, 4, 8, 16):  # a busy machine needs longer for the chunks that do not stall
        first = await compress(turns(8), provider, {**SMALL, "deadline_seconds": seconds})
        assert_fell_back(first, f"deadline of {seconds} s")
        parts = re.search(r"(\d+) of (\d+) parts are done", warning_of(first))
        if parts and int(parts[2]) - int(parts[1]) == 2:  # the stalled chunk and the merge
            break

    model.script, model.requests = noting_results, []
    second = await compress([*first.messages, *turns(2, first=9)], provider, SMALL)

    assert second.method == "model"
    assert "Read from RESULT-1-0" in second.summary
    shards = {int(found.split("-")[1]) for found in results_read(model.requests)}
    assert {4, 9, 10} <= shards
    assert not shards & {1, 2, 6, 7}


async def test_one_failed_chunk_fails_the_narrative(model, compress):
    model.script = lambda request: Fail(400, "not that") if "RESULT-2-0" in request.material else summary()
    assert_fell_back(await compress(turns(4), settings=SMALL), "not that")


def test_the_cap_holds_across_callers_on_several_threads(model, compactor_for, provider):
    pairs = threading.Barrier(2, timeout=30)
    model.script = lambda request: (pairs.wait(), request.stall(0.1), summary())[-1]
    compactor = compactor_for(provider, max_concurrent_requests=2)

    async def two_callers(name):
        calls = (
            compactor.compress_context(messages=turns(1), session_id=name + n, tail_tokens=0) for n in "12"
        )
        return [result.method for result in await asyncio.gather(*calls)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(asyncio.run, map(two_callers, "abc"))) == [["model", "model"]] * 3
    assert model.most_in_flight == 2


async def test_the_cap_holds_for_the_chunks_of_one_call(model, compress):
    model.script = lambda request: request.stall(0.05) or summary()
    result = await compress(turns(5), settings={**SMALL, "max_concurrent_requests": 1})
    assert (result.method, model.most_in_flight) == ("model", 1)


async def test_chunks_are_read_at_the_same_time(model, compress):
    together = threading.Barrier(4, timeout=20)
    model.script = lambda request: (model.requests.index(request) < 4 and together.wait(), summary())[1]
    assert (await compress(turns(5), settings=SMALL)).method == "model"
    assert model.most_in_flight >= 4


async def test_a_short_call_does_not_wait_for_all_of_a_long_one(model, compactor_for):
    model.script = lambda request: request.stall(0.2) or summary()
    compactor = compactor_for(**SMALL, max_concurrent_requests=1)
    long = asyncio.create_task(
        compactor.compress_context(messages=turns(40), session_id="long", tail_tokens=0)
    )
    await until(lambda: model.requests)
    short = await compactor.compress_context(messages=turns(1, first=99), session_id="short", tail_tokens=0)
    assert short.method == "model"
    assert not any("RESULT-40-" in request.material for request in model.requests)
    long.cancel()
    await asyncio.wait([long])
