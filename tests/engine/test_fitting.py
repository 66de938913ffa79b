"""The result fits its budgets, and what was cut down for that can be had back."""

import json
import random

import pytest

from hermes_mcp import Compactor
from hermes_mcp.model.conversation import make_ref
from tests.support.counting import tokens_of
from tests.support.histories import (
    call,
    filler,
    history,
    refs_in,
    reply,
    strings,
    system,
    text_of,
    user,
    work,
)
from tests.support.validity import faults, no_worse

REQUEST = user("Find out why the importer drops rows.")
PASTE = f"Why does this fail?\n{filler(30_000)}\nAnswer in one line."
DENSE = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x9000), k=9_000)))


def picture(n):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": f"QUJ{n}" * 99}}


def codes(result):
    return [warning.code for warning in result.warnings]


def excerpts_in(messages):
    return [text for text in strings(messages) if text.startswith("[excerpt of ")]


def tail_of(result):
    return result.tokens_after - result.report.tokens_after["summary"]


@pytest.mark.parametrize(("count", "tokens"), [(2, 3_000), (12, 1_000), (40, 300)])
async def test_parallel_results_share_the_tail_and_small_ones_stay_whole(
    compactor, compress, format, count, tokens
):
    calls = [call(f"read{n}", filler(tokens, n), id=f"c{n}") for n in range(count)]
    sent = history(format, REQUEST, *work(9), reply("", *calls, call("pwd", "/app", id="small")))

    result = await compress(sent, tail_tokens=4_000)

    assert 3_000 < tail_of(result) <= 4_000
    assert faults(result.messages, format) == [] and "/app" in strings(result.messages)
    originals = [
        await compactor.recall(ref=refs_in(text)[0], max_chars=10**6) for text in excerpts_in(result.messages)
    ]
    assert originals == [made.result for made in calls]


@pytest.mark.parametrize("per_result", [1, 20])
async def test_the_newest_images_that_fit_the_tail_stay(compactor, compress, per_result):
    shots = [[picture(n + k) for k in range(per_result)] for n in range(0, 20, per_result)]
    sent = history(
        "anthropic", REQUEST, *work(9), reply("", *(call("shot", s, id=f"c{n}") for n, s in enumerate(shots)))
    )

    result = await compress(sent, tail_tokens=8_000, session_id="s")

    blocks = [block for answer in result.messages[-1]["content"] for block in answer["content"]]
    assert tail_of(result) <= 8_000
    assert [block for block in blocks if block["type"] == "image"] == [picture(n) for n in (16, 17, 18, 19)]
    assert json.loads(await compactor.recall(ref=refs_in(blocks)[0])) == picture(0)
    assert (await compress(result.messages, tail_tokens=8_000)).status == "unchanged"


@pytest.mark.parametrize(("sent", "kept"), [(3, 3), (30, 4)])
async def test_a_few_of_the_persons_pictures_stay_however_short_the_tail(compress, sent, kept):
    request = {"role": "user", "content": [*map(picture, range(sent)), {"type": "text", "text": "Compare."}]}

    result = await compress([*history("anthropic", REQUEST, *work(9), reply("Done.")), request])

    assert [block["type"] for block in result.messages[-1]["content"]].count("image") == kept


@pytest.mark.parametrize("steps", [0, 30])
@pytest.mark.parametrize(("budget", "most"), [("target_tokens", 10_000), ("trigger_tokens", 6_000)])
async def test_a_huge_paste_becomes_an_excerpt_only_if_it_must(compactor, format, steps, budget, most):
    sent = history(format, user(PASTE), *work(steps))

    result = await compactor.compress_context(messages=sent, format=format, **{budget: 10_000})

    (excerpt,) = excerpts_in(result.messages)
    assert most / 2 < result.tokens_after <= most
    assert (result.warnings, faults(result.messages, format)) == ([], [])
    assert "Why does this fail?" in excerpt and excerpt.endswith("Answer in one line.")
    assert await compactor.recall(ref=refs_in(excerpt)[0], max_chars=10**6) == PASTE
    roomy = await compactor.compress_context(messages=sent, format=format, **{budget: 36_000})
    assert PASTE in strings(roomy.messages)


async def test_an_excerpted_request_is_still_the_request_of_the_same_conversation(compactor, format):
    def compress(messages):
        return compactor.compress_context(messages=messages, session_id="s", target_tokens=8_000)

    full, more = history(format, user(PASTE), *work(30)), history(format, *work(30, start=30))
    first = await compress(full)

    second = await compress([*first.messages, *more])

    assert refs_in(excerpts_in(second.messages))[0] == make_ref(PASTE)
    again = await compress([*full, *more])
    assert (again.parent_version, again.warnings) == (second.version, [])
    assert (await compress([*full, *more])).messages == again.messages


async def test_a_paste_beside_results_is_excerpted_too(compactor):
    sent = history("anthropic", REQUEST, *work(20))
    sent[4]["content"].append({"type": "text", "text": PASTE})

    result = await compactor.compress_context(messages=sent, target_tokens=6_000)

    assert result.tokens_after <= 6_000
    assert await compactor.recall(ref=refs_in(excerpts_in(result.messages))[0], max_chars=10**6) == PASTE


@pytest.mark.parametrize(
    "newest",
    [
        reply(PASTE),
        reply("", call("write", "ok", path="a.txt", content=PASTE)),
        reply("", call("insert", "ok", rows=[{"n": n, "name": f'"row" {n}'} for n in range(3_000)])),
        reply("", *(call(f"write{n}", "ok", id=f"c{n}", content=filler(1_000, n)) for n in range(20))),
    ],
    ids=["reply", "argument", "list", "many arguments"],
)
async def test_a_huge_newest_reply_or_argument_becomes_an_excerpt(compactor, format, newest):
    sent = history(format, REQUEST, *work(9), newest)

    result = await compactor.compress_context(messages=sent, session_id="s", target_tokens=6_000)

    assert 3_000 < result.tokens_after <= 6_000
    assert faults(result.messages, format) == []
    assert all([await compactor.recall(ref=ref) for ref in refs_in(result.messages)])
    more = history(format, *work(20, start=9))
    second = await compactor.compress_context(
        messages=[*result.messages, *more], session_id="s", tail_tokens=500
    )
    again = await compactor.compress_context(messages=[*sent, *more], session_id="s", tail_tokens=500)
    assert (again.version, again.warnings) == (second.version, [])


async def test_a_call_that_has_not_run_keeps_its_arguments(compactor, format):
    pending = history(format, reply("", call("write", None, content=PASTE)))

    result = await compactor.compress_context(
        messages=[*history(format, REQUEST, *work(9)), *pending], target_tokens=6_000
    )

    assert (result.messages[-1:], codes(result)) == (pending, ["target_not_reached"])


@pytest.mark.parametrize("scale", [1.0, 1.5])
@pytest.mark.parametrize(
    "output", [DENSE + " plain" * 40_000 + DENSE, "\n" * 200_000 + DENSE * 3], ids=["ends", "end"]
)
async def test_an_excerpt_is_measured(format, output, scale):
    compactor = Compactor(settings={"compaction": {"token_scale": scale}})
    sent = history(format, REQUEST, *work(9), reply("", call("read", output)))

    assert (await compactor.compress_context(messages=sent, target_tokens=5_000)).tokens_after <= 5_000


@pytest.mark.parametrize("trigger", [1_500, 4_000, 12_000, 30_000])
async def test_a_compaction_ends_at_three_fifths_of_the_trigger(compactor, format, trigger):
    sent = history(format, system(filler(200)), REQUEST, *work(80))

    result = await compactor.compress_context(messages=sent, trigger_tokens=trigger)

    assert 0.3 * trigger < result.tokens_after <= 0.6 * trigger
    assert result.warnings == [] and no_worse(sent, result.messages, format)


async def test_a_tail_that_was_given_does_not_shrink_for_the_trigger(compress):
    result = await compress(history("openai", REQUEST, *work(80)), trigger_tokens=12_000, tail_tokens=8_000)

    assert tail_of(result) > 7_500


async def test_a_lower_trigger_is_no_repeat_of_the_last_call(compactor):
    sent = history("openai", REQUEST, *work(80))
    await compactor.compress_context(messages=sent, session_id="s", trigger_tokens=30_000)

    assert (
        await compactor.compress_context(messages=sent, session_id="s", trigger_tokens=8_000)
    ).tokens_after <= 4_800


async def test_a_long_system_prompt_leaves_room_for_the_newest_result(compactor):
    sent = history("openai", system(filler(7_000)), REQUEST, *work(30))

    result = await compactor.compress_context(messages=sent, trigger_tokens=10_000)

    assert result.tokens_after < 9_000 and result.messages[-2:] == sent[-2:]


async def test_a_trigger_out_of_reach_costs_no_part_of_the_request(compactor):
    result = await compactor.compress_context(
        messages=history("openai", user(PASTE), *work(80)), trigger_tokens=1
    )

    assert PASTE in text_of(result.messages) and codes(result) == ["still_over_trigger"]


@pytest.mark.parametrize("first", [0, 1, 2])
async def test_counts_do_not_depend_on_what_the_store_holds(compress, first):
    def spelled(arguments):
        messages = history("openai", REQUEST, reply("", call("write", "ok")))
        messages[1]["tool_calls"][0]["function"]["arguments"] = arguments
        return messages

    words = {"content": "Grüße aus Köln, 東京. " * 200}
    recalled = history("openai", REQUEST, reply("", call("recall", f"content: {words['content']}")))
    spellings = [spelled(json.dumps(words)), spelled(json.dumps(words, ensure_ascii=False)), recalled]

    for messages in (spellings[first], *spellings):
        assert (await compress(messages, session_id="s", trigger_tokens=10**6)).tokens_before == tokens_of(
            messages
        )


async def test_beside_a_given_tail_the_summary_gives_way_to_the_trigger(compress):
    turns = [turn for n in range(300) for turn in (user(filler(100, n)), reply("Noted."))]

    result = await compress(
        history("openai", *turns, user(filler(9_000))), trigger_tokens=15_000, tail_tokens=3_000
    )

    assert result.tokens_after <= 13_500 and excerpts_in(result.messages) == []


async def test_huge_thinking_goes_for_the_target_even_if_nothing_else_does(compress):
    sent = history("anthropic", REQUEST, *work(1, thinking=filler(9_000)))

    assert (await compress(sent, target_tokens=3_000)).messages == history("anthropic", REQUEST, *work(1))
