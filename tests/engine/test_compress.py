import json

import pytest

from hermes_mcp import Compactor
from hermes_mcp.text.tokens import count_tokens
from tests.support.counting import tokens_of
from tests.support.histories import (
    TYPED_FORMATS,
    apart,
    call,
    filler,
    history,
    refs_in,
    reply,
    summaries_in,
    system,
    text_of,
    user,
    work,
)
from tests.support.validity import faults, no_worse

REQUEST = user("Find out why the importer drops rows.")
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500}}


def codes(result):
    return [warning.code for warning in result.warnings]


async def test_a_long_turn_becomes_system_summary_request_and_tail(compress, format):
    opening = [] if format == "anthropic" else [system("Be brief.")]
    messages = history(format, *opening, user("Hello."), reply("Hi."), REQUEST, *work(120, tokens=100))

    result = await compress(messages, tail_tokens=300)

    assert result.messages == history(
        format, *opening, user(result.summary), REQUEST, *work(2, start=118, tokens=100)
    )
    assert (result.status, result.reason, result.next_step) == ("compacted", None, None)
    assert (result.version, result.parent_version, result.method) == (1, None, "extractive")
    assert result.tokens_before == tokens_of(messages)
    assert result.tokens_after == tokens_of(result.messages)
    assert result.summary.startswith(f'<context_summary session="{result.session_id}" version="1" digest="')
    assert result.warnings == []


async def test_parallel_calls_keep_all_their_results(compress, format):
    both = reply("", call("read", filler(400, 1), id="a"), call("read", filler(400, 2), id="b"))

    result = await compress(history(format, REQUEST, *work(10), both), tail_tokens=900)

    assert apart(result.messages)[2:] == history(format, both)


async def test_one_call_id_in_every_turn_is_paired_within_its_step(compress, format):
    steps = [reply("", call("read", filler(400, n), path=f"{n}.txt")) for n in range(12)]

    result = await compress(history(format, REQUEST, *steps))

    assert apart(result.messages)[2:] == history(format, *steps[-2:])
    assert result.warnings == []


@pytest.mark.parametrize("tail_tokens", [0, 1_000, 3_000])
async def test_faults_in_the_input_are_named_and_not_made_worse(compress, format, tail_tokens):
    orphan = history(format, reply("", call("read", "late", id="gone")))[-1]
    aborted = history(format, reply("", call("bash", None, id="cut", command="sleep 9")), user("Stop that."))
    pending = history(format, reply("", call("bash", None, id="next", command="ls")))
    messages = [
        *history(format, REQUEST, *work(12)),
        orphan,
        *aborted,
        *history(format, *work(3, start=12)),
        *pending,
    ]

    result = await compress(messages, tail_tokens=tail_tokens)

    assert codes(result) == ["orphaned_result", "unanswered_call"]
    assert f"messages[{messages.index(orphan)}]" in result.warnings[0].message
    assert no_worse(messages, result.messages, format)
    assert result.messages[-1:] == pending


@pytest.mark.parametrize("resends_all", [False, True])
async def test_only_the_latest_request_stays_live(compress, format, resends_all):
    before = history(format, REQUEST, *work(10))
    first = await compress(before, session_id="s")
    later = history(format, reply("Found it."), user("Now write the changelog."), *work(10, start=10))

    second = await compress([*(before if resends_all else first.messages), *later], session_id="s")

    assert apart(second.messages)[1:] == history(format, user("Now write the changelog."), *work(2, start=18))


async def test_a_finished_request_leaves_even_if_nothing_else_does(compress, format):
    request = user(f"Fix this: {filler(100)}")
    first = await compress(history(format, request, *work(10)))

    second = await compress([*first.messages, *history(format, reply("Fixed."), user("Thanks. Next?"))])

    assert history(format, request)[0] not in second.messages


async def test_a_picture_is_a_request_unless_it_shows_a_tools_outcome(compress):
    sent = {"role": "user", "content": [PICTURE]}
    after_a_turn = [*history("anthropic", REQUEST, reply("Done.")), sent, *history("anthropic", *work(10))]
    within_a_turn = [*history("anthropic", REQUEST, *work(1)), sent, *history("anthropic", *work(10))]

    assert (await compress(after_a_turn)).messages[1] == sent
    assert (await compress(within_a_turn)).messages[1] == within_a_turn[0]


@pytest.mark.parametrize("turns", [[], [user("Hi."), reply("Hello.")], [system("Be brief.")]])
async def test_a_tiny_history_is_unchanged_with_a_reason(compress, format, turns):
    result = await compress(history(format, *turns))

    assert (result.status, result.reason, result.version) == ("unchanged", "nothing_to_compact", None)
    assert result.messages == history(format, *turns)
    assert result.tokens_after == result.tokens_before


async def test_a_newest_result_over_the_whole_budget_becomes_an_excerpt(compactor, compress, format):
    output = f"FIRST LINE\n{filler(2_000)}\nLAST LINE"

    result = await compress(history(format, REQUEST, reply("", call("read", output, path="big.log"))))

    assert (result.status, faults(result.messages, format)) == ("pruned", [])
    assert result.tokens_after < 1_000
    assert "FIRST LINE" in text_of(result.messages) and "LAST LINE" in text_of(result.messages)
    assert await compactor.recall(ref=refs_in(result.messages)[0], max_chars=10**6) == output
    assert (await compress(result.messages)).status == "unchanged"


async def test_a_tail_of_zero_leaves_the_summary_and_the_request(compress, format):
    result = await compress(history(format, REQUEST, *work(10)), tail_tokens=0)

    assert result.messages == history(format, user(result.summary), REQUEST)


async def test_a_history_within_the_tail_budget_keeps_its_last_four_messages(compactor):
    messages = history("openai", REQUEST, *work(12))

    assert (await compactor.compress_context(messages=messages)).messages[2:] == messages[-4:]


async def test_so_does_one_of_which_only_the_request_is_over_the_budget(compress):
    messages = history("openai", user(filler(2_000)), *work(10))

    assert (await compress(messages, tail_tokens=5_000)).messages[1:] == [messages[0], *messages[-4:]]


async def test_so_does_one_that_pruning_has_brought_within_it(compress, prune):
    pruned = await prune(history("openai", REQUEST, *work(60)))

    result = await compress(pruned.messages, tail_tokens=10_000)

    assert result.messages[2:] == pruned.messages[-4:]


async def test_the_first_tail_reaches_the_second_summarizer_and_nothing_is_read_twice(
    model, compress, format
):
    fact = reply("The staging port is 59173.")
    first = await compress(history(format, REQUEST, *work(10), fact))

    await compress([*first.messages, *history(format, *work(10, start=10))])

    assert ["59173" in request.material for request in model.requests] == [False, True]
    assert ["# part 3\n" in request.material for request in model.requests] == [True, False]


async def test_the_summarizer_reads_originals_where_the_history_has_stubs(model, compress, prune, format):
    pruned = await prune(history(format, REQUEST, *work(30)))

    await compress(pruned.messages)

    assert filler(400, 3).splitlines()[5] in model.requests[0].material
    assert "[pruned" not in model.requests[0].material


async def test_unknown_fields_and_blocks_are_kept(compress, format):
    messages = [{**message, "x_trace": {"n": [1, None]}} for message in history(format, REQUEST, *work(10))]
    role, key = ("model", "parts") if format == "gemini" else ("assistant", "content")
    block = {"type": "hologram", "frames": 3} if format in TYPED_FORMATS else {"hologram": {"frames": 3}}
    messages.append({"role": role, key: [block], "name": None})

    result = await compress(messages)

    request, *tail = apart(result.messages)[1:]
    assert (request, tail) == (messages[0], messages[-len(tail) :])


@pytest.mark.parametrize("format", TYPED_FORMATS)
async def test_system_messages_from_the_middle_stay_where_each_provider_accepts_them(compress, format):
    rule = system("Answer in French.")

    result = await compress(history(format, REQUEST, rule, *work(10)))

    assert history(format, rule)[0] in result.messages
    assert faults(result.messages, format) == []


@pytest.mark.parametrize(
    ("tokens", "least", "most"), [(6_000, 1_500, 2_000), (25_000, 3_500, 5_200), (60_000, 6_000, 8_000)]
)
async def test_the_budget_grows_with_what_was_compressed(compress, tokens, least, most):
    turns = [turn for n in range(tokens // 110) for turn in (user(filler(100, n)), reply("Noted."))]

    result = await compress(history("openai", *turns), tail_tokens=0)

    assert least < tokens_of(result.messages[:1]) <= most


async def test_pruning_first_does_not_lower_the_budget(compress, prune):
    turns = [turn for n in range(60) for turn in (user(filler(100, -n)), *work(1, start=n))]
    pruned = await prune(history("openai", *turns))

    assert count_tokens((await compress(pruned.messages)).summary) > 4_000


@pytest.mark.parametrize("summary_tokens", [300, 900])
async def test_summary_tokens_bounds_the_whole_message(compress, format, summary_tokens):
    result = await compress(history(format, REQUEST, *work(80, tokens=50)), summary_tokens=summary_tokens)

    assert tokens_of(result.messages[:1]) <= summary_tokens


async def test_input_within_the_target_is_unchanged(compress, format):
    result = await compress(history(format, REQUEST, *work(10)), target_tokens=5_000)

    assert (result.status, result.reason) == ("unchanged", "within_target")


async def test_a_target_that_pruning_reaches_calls_no_model(model, compress, format):
    result = await compress(history(format, REQUEST, *work(20)), target_tokens=3_000)

    assert (result.status, result.summary, result.version, model.requests) == ("pruned", None, None, [])
    assert result.tokens_after <= 3_000


@pytest.mark.parametrize("target", [600, 1_500, 4_000])
async def test_tail_and_summary_shrink_to_fit_the_target(compress, format, target):
    result = await compress(history(format, REQUEST, *work(100)), target_tokens=target, tail_tokens=None)

    assert (result.status, result.warnings) == ("compacted", [])
    assert target / 2 < result.tokens_after <= target


async def test_a_target_below_what_must_stay_gives_the_smallest_result_and_a_warning(compress, format):
    request = user(filler(1_000))

    result = await compress(history(format, request, *work(20)), target_tokens=500)

    assert codes(result) == ["target_not_reached"]
    assert apart(result.messages)[1:2] == history(format, request)
    assert result.tokens_after < 1_600
    assert faults(result.messages, format) == []


async def test_a_dry_run_tells_what_would_happen(compress, format):
    messages = history(format, REQUEST, *work(20))

    assert await compress(messages, session_id="s", dry_run=True) == await compress(messages, session_id="s")


async def test_the_tail_is_archived_too_with_arguments_decoded(compactor, compress, format):
    last = reply("", call("write", "ok", content='say "zugzwang"\nété'))
    await compress(history(format, REQUEST, *work(10), last), session_id="s")

    hit = await compactor.recall(query="zugzwang", session_id="s")

    assert await compactor.recall(ref=refs_in(hit)[0]) == 'content: say "zugzwang"\nété'


async def test_the_report_accounts_for_tokens_messages_and_files(compress, format):
    result = await compress(history(format, REQUEST, *work(80)), summary_tokens=500)

    assert sum(result.report.tokens_before.values()) == result.tokens_before
    assert sum(result.report.tokens_after.values()) == result.tokens_after
    assert result.report.user_messages.in_context == 1
    assert result.report.files.in_context + result.report.files.recallable_only == 80
    assert json.loads(json.dumps(result.to_dict()))["report"]["files"]["recallable_only"] > 0


async def test_the_report_counts_sealed_reasoning_as_thinking(compress):
    messages = history("responses", REQUEST, reply("Done.", thinking="Hm."))
    messages[1]["encrypted_content"] = "QUJD" * 750

    assert 2_000 <= (await compress(messages)).report.tokens_before["thinking"] < 2_010


async def test_a_setting_keeps_thinking_after_an_edit(compress):
    messages = history("anthropic", REQUEST, *work(10, thinking="Look closer."))
    keeper = Compactor(settings={"compaction": {"keep_thinking": True}})

    assert (await compress(messages)).messages[2:] == history("anthropic", *work(2, start=8))
    assert (await keeper.compress_context(messages=messages, tail_tokens=1_000)).messages[2:] == messages[-4:]


async def test_a_summary_is_never_nested_in_the_next(compress, format):
    first = await compress(history(format, REQUEST, *work(10)))

    second = await compress([*first.messages, *history(format, *work(10, start=10))])

    assert summaries_in(second.messages) == [second.summary]
    assert second.summary.count("<context_summary") == 1
