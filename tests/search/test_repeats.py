"""A text that comes again is stored once, and found in each of its places."""

import re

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


async def test_calls_of_one_step_that_answer_alike_each_have_their_result():
    calls = [call("bash", "inactive (dead)", command=f"is-active {name}") for name in ("postgres", "redis")]
    await archive(user("Go."), reply("", *calls))
    blocks = await ask("redis")
    assert "step 2, result of bash(is-active redis)" in blocks[place_of("> inactive (dead)", blocks)]


async def test_a_search_of_all_finds_the_same_words_of_each_speaker():
    for name in ("Ines", "Tom"):
        await archive({"role": "user", "name": name, "content": "I am vegan."}, session_id=name.lower())
    blocks = await ask("Is Ines vegan?", session_id="*")
    assert blocks[1].startswith('1. session "ines", step 1, user "Ines"')
    assert blocks[2].startswith('2. session "tom", step 1, user "Tom"')


@pytest.mark.parametrize(("times", "more"), [(4, ""), (5, " and elsewhere"), (30, " and elsewhere")])
async def test_a_page_says_when_it_does_not_name_every_place(times, more):
    await archive(
        *(turn for at in range(times) for turn in (user("Water the ficus."), *small_talk(3, 3 * at)))
    )
    assert re.search(rf"\(the same at steps \d+, \d+, \d+{more}\)", (await ask("ficus"))[1])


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
