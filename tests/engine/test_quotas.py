"""Quotas, and the figures that they rest on, in each database."""

import asyncio
import re
import threading
from types import SimpleNamespace

import pytest

from bench.serving import history
from hermes_mcp import Compactor, QuotaError, SummarizerError
from hermes_mcp.background import count_tasks
from hermes_mcp.engine.request import Caller
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.store import open_database
from hermes_mcp.summarizers import spending
from tests.support.command_line import codex_log
from tests.support.scripted_model import Fail, summary

pytestmark = pytest.mark.usefixtures("either_database")


def limited(owner="ada", summarizer=(), **quotas):
    return Compactor(settings={"quotas": quotas, "summarizer": dict(summarizer)}, owner=owner)


def compact(compactor, label, **arguments):
    return compactor.compress_context(
        **{"session_id": label, "messages": history(label, 6), "tail_tokens": 0, **arguments}
    )


def total():
    return sum((row.figures for row in open_database().list_figures()), Figures())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_past_the_storage_quota_an_owner_reads_and_deletes_but_stores_nothing(model):
    compactor = limited(stored_mb=0.005)
    first = await compact(compactor, "first")
    held, asked = compactor.store.measure_bytes(), len(model.requests)

    for write in (
        compact(compactor, "second"),
        compact(compactor, "second", trigger_tokens=10**6),
        compactor.compress_context(session_id="first", notes="More."),
        compactor.prune_tool_outputs(messages=history("third", 6), tail_tokens=0),
    ):
        with pytest.raises(QuotaError, match=rf"hold {held:,} bytes.*5,243 \(quotas.stored_mb\)"):
            await write

    assert (compactor.store.measure_bytes(), len(model.requests), total().compactions) == (held, asked, 1)
    assert (await compact(compactor, "first")).is_replay
    assert (await compact(compactor, "second", dry_run=True)).status == "compacted"
    assert first.summary in await compactor.get_summary(session_id="first")
    assert await compactor.recall(ref=re.search(REF_PATTERN, first.summary)[0])
    assert "hits" in await compactor.recall(query="lease")
    assert (await compact(limited("bob", stored_mb=0.005), "his")).status == "compacted"
    await compactor.delete_session("first")
    assert (await compact(compactor, "second")).status == "compacted"


async def test_a_search_that_cannot_archive_its_log_says_so(tmp_path):
    compactor, log = limited(None, stored_mb=0.001), SimpleNamespace(path=codex_log(tmp_path), session_id="t")
    await compact(compactor, "first")
    assert "quota is full" in await compactor.bind(Caller(find_log=lambda: log)).recall(query="ledgers")


@pytest.mark.parametrize("on_failure", ["fallback", "error"])
async def test_past_the_days_tokens_the_narrative_is_extracted_until_the_next_day(
    model, monkeypatch, on_failure
):
    compactor = limited(summarizer={"on_failure": on_failure}, summarizer_tokens_per_day=100)
    first = await compact(compactor, "first")
    await compactor.delete_session("first")

    second = await compact(compactor, "second")

    spent = first.usage.input_tokens + first.usage.output_tokens
    assert (first.method, second.method, second.status, len(model.requests)) == (
        "model",
        "extractive",
        "compacted",
        1,
    )
    [warning] = second.warnings
    assert warning.code == "summarizer_quota" and f"{spent:,} tokens" in warning.message
    assert (total().fallbacks, total().summarizer_tokens) == (1, spent)
    assert (await compact(limited("bob", summarizer_tokens_per_day=100), "his")).method == "model"
    monkeypatch.setattr(spending, "name_day", lambda: name_day(-1))
    assert (await compact(compactor, "second")).method == "model"


async def test_a_hosts_own_model_is_still_asked_past_the_quota(model):
    compactor = limited(summarizer_tokens_per_day=1)
    await compact(compactor, "first")
    answer = await compactor.compact_for_host({"lends_model": True}, messages=history("second", 6))
    assert answer.requests and len(model.requests) == 1


async def test_a_draft_is_counted_once_and_none_is_written_past_the_quota(model):
    compactor = limited(summarizer={"prepare_at": 0.5}, summarizer_tokens_per_day=100)
    size = (await compact(compactor, "first", dry_run=True)).tokens_before
    for label in ("first", "second"):
        await compact(compactor, label, trigger_tokens=size + 500)
        await until(lambda: not count_tasks())
    assert (len(model.requests), total().summarizer_requests) == (1, 1)

    results = [
        await compact(compactor, label, messages=history(label, 7), trigger_tokens=size + 500)
        for label in ("first", "second")
    ]

    assert [result.method for result in results] == ["model", "extractive"]
    assert total().summarizer_tokens == results[0].usage.input_tokens + results[0].usage.output_tokens


async def test_what_a_failed_call_has_spent_is_counted(model):
    model.script = lambda _: "Sorry, no."
    with pytest.raises(SummarizerError):
        await compact(limited(summarizer={"on_failure": "error"}), "first")
    assert (total().summarizer_requests, total().compactions) == (len(model.requests), 0) != (0, 0)


async def test_what_a_first_call_spends_before_it_falls_back_is_its_sessions(model):
    model.script = lambda _: "Sorry, no."
    usage = (await compact(limited(), "first")).usage
    [row] = open_database().list_figures()
    assert (row.session_id, row.figures.summarizer_input_tokens) == ("first", usage.input_tokens)


async def test_what_a_cancelled_call_has_spent_is_counted(model):
    is_asked_again = threading.Event()

    def answer_badly_then_stall(request):
        if len(model.requests) > 1:
            is_asked_again.set()
            request.stall(60)
        return "Sorry, no."

    model.script = answer_badly_then_stall
    call = asyncio.create_task(compact(limited(), "first"))
    await until(is_asked_again.is_set)
    call.cancel()
    await until(lambda: total().summarizer_requests == 1)
    assert total().summarizer_tokens > 100


async def test_each_new_outcome_is_counted_once_for_its_session(model):
    compactor = limited()
    first = await compact(compactor, "work")
    await compact(compactor, "work")
    await compact(compactor, "work", trigger_tokens=first.tokens_after + 100)
    await compact(compactor, "trial", dry_run=True)
    await compact(compactor, "small", trigger_tokens=10**6)
    await compactor.compress_context(session_id="work", notes=summary())
    pruned = await compactor.prune_tool_outputs(session_id="work", messages=history("more", 6), tail_tokens=0)
    model.script = lambda _: Fail(401)
    failed = await compact(compactor, "other")
    await compact(compactor, "other")

    rows = {row.session_id: row.figures for row in open_database().list_figures("token:ada", name_day())}

    assert rows == {
        "work": Figures(
            compactions=1,
            prunings=1,
            saves=1,
            tokens_removed=sum(each.tokens_before - each.tokens_after for each in (first, pruned)),
            summarizer_input_tokens=first.usage.input_tokens,
            summarizer_output_tokens=first.usage.output_tokens,
            summarizer_requests=1,
        ),
        "other": Figures(
            compactions=1, fallbacks=2, tokens_removed=failed.tokens_before - failed.tokens_after
        ),
    }
