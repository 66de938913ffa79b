"""A request's spare room goes to the texts that were clipped, unless a setting caps them."""

import re

import pytest

from hermes_mcp.formats import parse_messages
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm import chunks as chunks_module
from hermes_mcp.summarizers.llm.chunks import split_chunks
from hermes_mcp.text.tokens import count_tokens
from tests.summarizers.histories import assistant, exchange, user
from tests.support.scripted_model import Fail, summary

CAPS = {"argument_chars": 500, "result_chars": 3_000}


def page(number, lines=200):
    """About 12 tokens a line, with a fact in the middle."""
    rows = [f"Paragraph {row} of page {number} says nothing of note." for row in range(lines)]
    return "\n".join([*rows[: lines // 2], f"FACT-{number}.", *rows[lines // 2 :]])


def fetching(*outputs):
    calls = (exchange("fetch", {"url": f"/{at}"}, output, f"c{at}") for at, output in enumerate(outputs))
    return [user("Compare the pages."), *(message for call in calls for message in call), assistant("Read.")]


def pages(count=8, lines=200):
    return fetching(*(page(number, lines) for number in range(count)))


def facts(text):
    return [int(number) for number in re.findall(r"FACT-(\d+)", text)]


def split(messages, room, settings=None, **options):
    steps = parse_messages(messages).steps
    return split_chunks(steps, 1, room, SummarizerSettings(**settings or {}), **options)


def measure(request):
    return request.prompt_tokens * 1.5 + request.max_tokens


@pytest.mark.parametrize(
    ("settings", "read"), [({}, 8), ({"argument_chars": 500}, 8), ({"result_chars": 3_000}, 0)]
)
async def test_facts_in_the_middle_of_pages_reach_the_model_unless_capped(model, compress, settings, read):
    await compress(pages(), settings=settings)
    [request] = model.requests
    assert facts(request.material) == list(range(read))


@pytest.mark.parametrize(
    ("settings", "read"),
    [({}, [1, 2]), ({"argument_chars": 500}, [2]), ({"result_chars": 3_000}, [1]), (CAPS, [])],
)
def test_each_setting_caps_only_its_own_texts(settings, read):
    [chunk] = split(exchange("write", {"path": "a.md", "text": page(1)}, page(2)), 50_000, settings)
    assert facts(chunk.text) == read


@pytest.mark.parametrize(("settings", "read"), [({}, [1]), (CAPS, [])])
def test_a_long_paste_grows_like_a_result(settings, read):
    [chunk] = split([user(page(1, 1_000))], 50_000, settings)
    assert facts(chunk.text) == read


def test_short_texts_become_whole_and_long_ones_share_the_rest():
    [chunk] = split(fetching(page(0, 3_000), page(1, 100), page(2, 900)), 10_000)
    assert facts(chunk.text) == [1]
    assert chunk.text.count("of page 0") == pytest.approx(chunk.text.count("of page 2"), rel=0.05)
    assert 9_000 < count_tokens(chunk.text) <= chunk.tokens <= 10_000


def test_repeats_take_none_of_the_room():
    writes = [message for at in "abc" for message in exchange("write", {"text": page(1)}, page(2), at)]
    [chunk] = split(writes, 6_000)
    assert facts(chunk.text) == [1, 2]


@pytest.mark.parametrize("window", [1_000, 16_000, 32_000])
async def test_the_window_holds_and_no_request_is_added(model, compress, window):
    await compress(pages(), settings={"context_tokens": window, **CAPS}, session_id="capped")
    capped, model.requests = model.requests, []
    await compress(pages(), settings={"context_tokens": window})
    assert len(model.requests) == len(capped)
    assert max(map(measure, model.requests)) <= window


async def test_the_stored_summary_keeps_its_room_in_the_one_request(model, compactor_for, compress):
    decisions = [f"Ledger {n} stays in cents" for n in range(200)]
    await compactor_for().compress_context(session_id="audit", notes=summary(decisions=decisions))
    await compress(pages(), settings={"context_tokens": 32_000})
    [request] = model.requests
    assert set(decisions) <= set(request.entries)
    assert 28_000 < measure(request) <= 32_000


def test_only_the_last_chunk_of_a_long_history_grows():
    before = split(pages(7), 5_000)
    assert [facts(chunk.text) for chunk in before] == [[], [5, 6]]
    assert before[:-1] == split(pages(7), 5_000, CAPS)[:-1] == split(pages(20), 5_000)[:1]


def test_a_step_that_was_split_is_not_read_twice():
    history = [user(page(9, 450)), *exchange("fetch", {}, page(1, 100))]
    chunks = split(history, 4_000)
    assert len(chunks) == 2
    assert facts("".join(chunk.text for chunk in chunks)) == [9, 1]
    assert chunks[-1].text.startswith("[1] USER (continued): ")


@pytest.mark.parametrize(
    ("refusal", "grows"),
    [("This model's maximum context length is 30000 tokens.", True), ("The prompt is too long.", False)],
)
async def test_a_smaller_window_is_filled_only_if_the_server_stated_it(model, compress, refusal, grows):
    model.script = lambda request: Fail(400, refusal) if measure(request) > 30_000 else summary()
    result = await compress(pages(lines=600))
    assert (result.method, len(model.requests)) == ("model", 2)
    assert (model.requests[1].prompt_tokens > 12_000) == grows


@pytest.mark.parametrize(
    "text",
    [
        "plain words here " * 300_000,
        "請求🙂鬱" * 500_000,
        ("word" + " " * 60) * 50_000,
        "🙂鬱" * 2_500 + "plain words here " * 300_000 + "🙂鬱" * 2_500,
        "plain words here " * 500 + "🙂鬱 " * 500_000 + "plain words here " * 500,
    ],
    ids=["prose", "dense", "sparse", "dense ends", "dense middle"],
)
def test_a_huge_result_fills_the_room_without_being_counted(monkeypatch, text):
    counted = []
    monkeypatch.setattr(chunks_module, "count_tokens", lambda t: counted.append(len(t)) or count_tokens(t))
    [least] = split(fetching(text), 20_000, fills_room=False)
    [chunk] = split(fetching(text), 20_000)
    assert len(chunk.text) > 2 * len(least.text)
    assert count_tokens(chunk.text) <= 20_000
    assert sum(counted) < 600_000
