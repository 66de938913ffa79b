"""A text that comes again is stored once, and found in each of its places."""

import pytest

from hermes_mcp import Compactor
from hermes_mcp.store import open_database
from tests.search.asking import archive, ask, place_of, small_talk
from tests.support.histories import call, history, reply, user, work

PORTS = (
    user("Use port 8080."),
    *small_talk(4),
    user("Actually use port 9090 instead of 8080."),
    *small_talk(4, 4),
)


def list_repeats():
    return [(each.kind, each.step) for each in open_database().dump_session("local", "s").repeats]


@pytest.mark.parametrize("scope", ["s", "*"])
async def test_a_decision_that_is_taken_again_has_the_last_word(scope):
    await archive(*PORTS, user("Use port 8080."))
    page = "\n\n".join(await ask("which port?", session_id=scope))
    assert "step 19, the user" in page and "Later: step 10" not in page and "step 1," not in page


async def test_each_of_two_like_answers_belongs_to_its_own_question():
    turns = [
        (reply(f"Should I drop the {name} table?"), user("No."), *small_talk(3, at))
        for at, name in [(0, "customers"), (3, "orders")]
    ]
    await archive(user("Tidy up."), *turns[0], *turns[1])
    blocks = await ask("drop orders?")
    assert blocks[place_of("> No.", blocks)].partition(". ")[2].startswith("step 11, the user")


async def test_a_result_that_comes_back_is_shown_at_its_last_step():
    runs = (reply("", call("bash", text, command="pytest")) for text in ("9 passed", "1 failed", "9 passed"))
    await archive(user("Go."), *runs)
    assert (await ask("passed"))[1].startswith("1. step 4, result of bash(pytest)")
    assert "(the same at step 2)" in (await ask("passed"))[1]
    assert [block.splitlines()[1] for block in (await ask("step 4"))[1:]] == [
        "> command: pytest",
        "> 9 passed",
    ]


@pytest.mark.parametrize("archive_setting", ["everything", "what_leaves"])
@pytest.mark.parametrize("resends", [True, False])
async def test_only_what_is_said_again_is_a_repeat_however_the_history_is_sent(archive_setting, resends):
    compactor = Compactor(settings={"store": {"archive": archive_setting}})
    rounds = [
        (user("Use port 8080."), *work(6)),
        work(6, start=6),
        (user("Use port 8080."), *work(6, start=12)),
    ]
    messages = []
    for turns in rounds:
        messages = messages + history("openai", *turns)
        for _ in range(2):
            result = await compactor.compress_context(messages=messages, session_id="s", tail_tokens=600)
            messages = messages if resends else result.messages
    assert list_repeats() == [("user", 14)]
