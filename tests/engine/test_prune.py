import json
import re

import pytest

from hermes_mcp import Compactor
from hermes_mcp.text.tokens import MEDIA_TOKENS, count_tokens
from tests.support.histories import call, filler, history, refs_in, reply, strings, text_of, user, work
from tests.support.validity import faults

REQUEST, DONE = user("Find out why the importer drops rows."), reply("Done.")
PICTURES = {
    "openai": {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 500}},
    "anthropic": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500},
    },
    "responses": {"type": "input_image", "image_url": "data:image/png;base64," + "QUJD" * 500},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": "QUJD" * 500}},
    "bedrock": {"image": {"format": "png", "source": {"bytes": "QUJD" * 500}}},
}


def stubs_in(messages):
    return [text for text in strings(messages) if text.startswith("[pruned ")]


async def test_results_before_the_tail_become_stubs_and_nothing_else_changes(prune, format):
    steps = work(10)

    result = await prune(history(format, REQUEST, *steps), tail_tokens=1_000)

    stubbed = [
        reply(f"Reading part {n}.", call("read_file", stub, id=f"call_{n}", path=f"src/part_{n}.py"))
        for n, stub in enumerate(stubs_in(result.messages))
    ]
    assert result.messages == history(format, REQUEST, *stubbed, *steps[8:])
    assert (result.status, result.version, result.method, result.summary) == ("pruned", None, None, None)


async def test_every_ref_opens_its_original_after_a_restart(prune, format):
    steps = work(10)

    result = await prune(history(format, REQUEST, *steps, DONE))

    originals = [await Compactor().recall(ref=ref) for ref in refs_in(result.messages)]
    assert originals == [step.calls[0].result for step in steps]


async def test_a_stub_tells_the_tool_target_outcome_size_and_error(prune, format):
    output = f"Exit code 1\n{filler(300)}\nValueError: bad lot 4471\n{filler(100)}"

    result = await prune(history(format, REQUEST, reply("", call("bash", output, command="make test")), DONE))

    told = (
        f"[pruned bash(make test): failed, {count_tokens(output)} tokens; ValueError: bad lot 4471; recall "
    )
    assert stubs_in(result.messages) == [f"{told}{refs_in(result.messages)[0]}]"]


async def test_a_key_reaches_neither_a_stub_nor_the_label_of_a_hit(compactor, prune):
    key = "sk-ant-api03-" + "a1B2c3D4" * 11
    step = reply("", call("bash", f"zugzwang\n{filler(300)}", command=f"deploy {key}"))

    result = await prune(history("openai", REQUEST, step, DONE), session_id="s")

    assert key[:24] not in stubs_in(result.messages)[0]
    assert key[:24] not in await compactor.recall(query="zugzwang", session_id="s")


async def test_short_unseen_and_kept_results_stay(prune, format):
    short = reply("", call("bash", "ok", command="true"), call("bash", "語彙" * 20, id="dense"))
    skill = reply("", call("Skill", filler(400, 1), name="deploy"))
    named = reply("", call("mcp__docs__lookup", filler(400, 2), query="rows"))
    messages = history(format, REQUEST, short, skill, named, *work(1))

    result = await prune(messages, keep_tools=["lookup"])

    assert (result.status, result.reason, result.messages) == ("unchanged", "nothing_to_prune", messages)


@pytest.mark.parametrize("tail_tokens", [0, 2_000, 20_000])
async def test_pruning_again_changes_no_earlier_stub(prune, format, tail_tokens):
    first = await prune(history(format, REQUEST, *work(10)), tail_tokens=tail_tokens)

    again = await prune(first.messages, tail_tokens=tail_tokens)
    grown = await prune([*first.messages, *history(format, *work(1, start=10))], tail_tokens=tail_tokens)
    afresh = await prune(history(format, REQUEST, *work(11)), tail_tokens=tail_tokens)

    assert (again.status, again.messages) == ("unchanged", first.messages)
    assert stubs_in(grown.messages)[:-1] == stubs_in(first.messages)
    assert grown.messages == afresh.messages


async def test_dropped_thinking_does_not_make_a_second_pruning_go_further(prune):
    messages = history("anthropic", REQUEST, *work(10, thinking=filler(400)))
    first = await prune(messages, tail_tokens=6_000)

    assert (await prune(first.messages, tail_tokens=6_000)).status == "unchanged"


async def test_results_that_answer_no_call_are_pruned_and_summarized_like_others(prune, compress):
    messages = [
        message for message in history("openai", REQUEST, *work(10)) if message["role"] != "assistant"
    ]

    assert len(stubs_in((await prune(messages)).messages)) == 9
    assert (await compress(messages)).messages[2:] == messages[-2:]


async def test_a_small_saving_waits_for_a_batch(prune, format):
    messages = history(format, REQUEST, *work(3), DONE)

    result = await prune(messages, min_saving_tokens=2_000)

    assert (result.status, result.reason, result.messages) == ("unchanged", "below_min_saving", messages)
    assert (await prune(messages, min_saving_tokens=1_000)).status == "pruned"


async def test_arguments_are_shortened_only_on_request_and_plainly_so(compactor, prune, format):
    content = filler(400)
    messages = history(format, REQUEST, reply("", call("write", "ok", path="a.txt", content=content)), DONE)

    result = await prune(messages, prune_arguments=True)

    (ref,) = refs_in(result.messages)
    note = f"[pruned argument of {len(content):,} characters: this note is not its content; recall {ref}]"
    assert result.messages == history(
        format, REQUEST, reply("", call("write", "ok", path="a.txt", content=note)), DONE
    )
    assert await compactor.recall(ref=ref) == content
    assert (await prune(messages)).status == "unchanged"


async def test_an_old_picture_becomes_a_stub(compactor, prune, format):
    key = "parts" if format == "gemini" else "content"
    messages = [{"role": "user", key: [PICTURES[format]]}, *history(format, DONE, REQUEST, *work(1))]

    result = await prune(messages)

    assert faults(result.messages, format) == []
    assert json.loads(await compactor.recall(ref=refs_in(result.messages)[0])) == PICTURES[format]
    assert (await prune(result.messages)).status == "unchanged"


async def test_a_picture_in_a_result_counts_in_its_stub_and_can_be_recalled(compactor, prune):
    step = reply("", call("screenshot", [PICTURES["anthropic"]]))

    (stub,) = stubs_in((await prune(history("anthropic", REQUEST, step, DONE))).messages)

    assert int(re.search(r"([\d,]+) tokens", stub)[1].replace(",", "")) >= MEDIA_TOKENS
    (inner,) = refs_in(await compactor.recall(ref=refs_in(stub)[0]))
    assert json.loads(await compactor.recall(ref=inner)) == PICTURES["anthropic"]


@pytest.mark.parametrize("shortened_by", ["prune", "compress"])
async def test_text_that_a_caller_adds_to_a_stub_is_not_lost(compactor, prune, compress, shortened_by):
    step = reply("", call("read", filler(3_000)))
    if shortened_by == "prune":
        messages = (await prune(history("openai", REQUEST, step, DONE))).messages
    else:
        messages = (await compress(history("openai", REQUEST, step))).messages
    messages[2]["content"] += "\nThe file has changed since: zugzwang."

    await compress([*messages, *history("openai", *work(10))], session_id="s")

    assert "has changed since" in await compactor.recall(query="zugzwang", session_id="s")


async def test_results_in_user_text_are_pruned_and_keep_their_label(prune):
    label = "[read_file for 'a.py'] Result:"
    messages = history(
        "anthropic", user("<task>Fix it.</task>"), reply("", call("read_file", None, path="a.py"))
    )
    messages += history("anthropic", user(f"{label}\n{filler(400)}"), DONE)

    result = await prune(messages)

    assert result.messages[2]["content"].startswith(f"{label} [pruned read_file(a.py): ok")
    assert filler(400) not in text_of(result.messages)
    assert (await prune(result.messages)).status == "unchanged"
