import pytest

from hermes_mcp.text.tokens import TokenCounter
from tests.support.counting import tokens_of
from tests.support.histories import history, reply, user, work
from tests.support.validity import faults

TRIGGER = 6_000


def turn(format, n):
    request = [reply("That is done."), user(f"Now check batch {n}.")] if n % 15 == 0 else []
    return history(format, *request[n == 0 :], *work(1, start=n, tokens=150, thinking="Hm."))


@pytest.mark.parametrize("resends_all", [False, True])
@pytest.mark.parametrize(
    ("format", "turns", "budgets"),
    [
        ("openai", 200, {"tail_tokens": 1_000}),
        ("anthropic", 90, {"target_tokens": 4_000, "tail_tokens": 1_000}),
        ("responses", 70, {"tail_tokens": 8_000}),
    ],
)
async def test_earlier_messages_change_only_when_the_trigger_is_crossed(
    compactor, format, turns, budgets, resends_all
):
    counter, full, context, crossings = TokenCounter(), [], [], 0
    for n in range(turns):
        full, context = [*full, *turn(format, n)], [*context, *turn(format, n)]

        result = await compactor.compress_context(
            messages=full if resends_all else context, session_id="s", trigger_tokens=TRIGGER, **budgets
        )

        is_crossed = tokens_of(context, counter) >= TRIGGER
        assert (result.messages != context) == is_crossed
        assert result.tokens_after < TRIGGER
        assert (faults(result.messages, format), result.warnings) == ([], [])
        context, crossings = result.messages, crossings + is_crossed
    assert 2 <= crossings <= turns // 8


async def test_below_the_trigger_nothing_is_compacted(compress, format):
    result = await compress(history(format, user("Go."), *work(10)), trigger_tokens=TRIGGER)

    assert (result.status, result.reason, result.version) == ("unchanged", "below_trigger", None)


@pytest.mark.parametrize("target_tokens", [None, 3_000])
async def test_a_pin_below_the_trigger_leaves_the_context_as_it_is(compress, target_tokens):
    messages = history("openai", user("Go."), *work(20))
    arguments = {"session_id": "s", "trigger_tokens": TRIGGER, "target_tokens": target_tokens}
    first = await compress(messages, **arguments)
    later = history("openai", *work(3, start=20))

    pinned = await compress(messages, pin=["Use tabs."], **arguments)
    after = await compress([*messages, *later], **arguments)

    assert pinned.messages == first.messages
    assert after.messages == [*first.messages, *later]


async def test_a_trigger_that_the_result_stays_over_is_warned_about(compress):
    result = await compress(history("openai", user("Go."), *work(20)), trigger_tokens=1_000)

    assert [warning.code for warning in result.warnings] == ["still_over_trigger"]
