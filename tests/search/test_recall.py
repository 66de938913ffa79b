import re
from types import SimpleNamespace

import pytest

from hermes_mcp import Compactor, InputError, NotFoundError
from hermes_mcp.engine.request import Caller
from hermes_mcp.store import open_database
from tests.support.command_line import codex_log
from tests.support.histories import call, filler, history, refs_in, reply, user, work
from tests.support.summaries import summarize

LONG = f"{filler(9_000)}\nthe spare key is under the blue pot\n{filler(500, 1)}"
NEEDLES = [
    "foo-bar",
    "v1.2.3",
    'say "hi',
    "NEAR(a b)",
    "a OR b*",
    "getUserById",
    "retry_after_ms",
    "src/billing/tax_rules.py",
    "設定ファイル",
    "数据库",
    "Müller",
    "=>>",
    "'; DROP TABLE originals; --",
]


@pytest.fixture
async def compactor():
    await summarize(
        user("Use Postgres for the ledger, because SQLite locks under our load."),
        *(
            reply("", call("run", f"before {needle} after", command=f"probe {n}"))
            for n, needle in enumerate(NEEDLES)
        ),
        reply("明日の会議は東京本社で行います。", call("read", LONG, path="diary.txt")),
        *work(10),
    )
    return Compactor()


def first_hit(page):
    return page.split("\n\n")[1]


async def test_search_text_is_literal(compactor):
    for needle in NEEDLES:
        assert f"> before {needle} after" in first_hit(
            await compactor.recall(query=needle, session_id="test")
        )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("user by id", "getUserById"),
        ("tax_rules.py", "src/billing/tax_rules.py"),
        ("serByI", "getUserById"),
        ("東京", "東京本社"),
        ("会議はどこですか", "東京本社"),
        ("Which database did we pick for the ledger, and why?", "SQLite locks"),
        ("locking", "SQLite locks"),
    ],
)
async def test_parts_of_names_and_plain_questions_find_the_original(compactor, query, expected):
    assert expected in first_hit(await compactor.recall(query=query, session_id="test"))


@pytest.mark.parametrize("query", ['"', "(", "*", "\0", "AND", "text:", "-", "\ud83d"])
async def test_no_query_is_a_syntax_error(compactor, query):
    page = await compactor.recall(query=query, session_id="*")
    assert re.match(r"No original matches|\d+ hits", page)


async def test_a_hit_says_who_and_when_and_its_ref_opens_the_original_there(compactor):
    assert first_hit(await compactor.recall(query="Postgres", session_id="test")).startswith(
        "1. step 1, the user, "
    )
    hit = first_hit(await compactor.recall(query="spare key", session_id="test"))
    assert "result of read(diary.txt)" in hit
    assert "blue pot" in (await compactor.recall(ref=refs_in(hit)[0]))[:600]


async def test_pages_join_into_the_exact_original(compactor):
    ref = refs_in(await compactor.recall(query="spare key", session_id="test"))[0]
    text, offset = "", 0
    while cut := re.search(
        r"\n\[Cut at .* offset=(\d+)\.\]$", page := await compactor.recall(ref=ref, offset=offset)
    ):
        text, offset = text + page[: cut.start()], int(cut[1])
    assert offset >= 24_000
    assert text + page == LONG


async def test_hits_come_a_page_at_a_time(compactor):
    page = await compactor.recall(query="before after", session_id="test", max_chars=500)
    offset = int(re.search(r"offset=(\d+)", page)[1])
    assert len(page) <= 500
    following = await compactor.recall(query="before after", session_id="test", offset=offset)
    assert first_hit(following).startswith(f"{offset + 1}. ")


async def test_a_search_stays_in_its_session_unless_all_are_asked_for(compactor):
    await compactor.compress_context(session_id="trip", notes="The hotel is in Ghent.")
    assert (await compactor.recall(query="Ghent", session_id="test")).startswith("No original matches")
    assert 'session "trip"' in await compactor.recall(query="Ghent", session_id="*")


async def test_summaries_are_listed_with_their_goals_and_kept_by_version():
    compactor = Compactor()
    await compactor.compress_context(session_id="tax-return", notes="## Goal\nFile by May.")
    await compactor.compress_context(session_id="tax-return", notes="## Goal\nFile by June.")
    assert re.search(r'"tax-return", version 2, .*: File by June\.', await compactor.get_summary())
    assert "File by May." in await compactor.get_summary(session_id="tax-return", version=1)
    with pytest.raises(NotFoundError, match="no version 3"):
        await compactor.get_summary(session_id="tax-return", version=3)
    with pytest.raises(NotFoundError, match="Did you mean 'tax-return'"):
        await compactor.get_summary(session_id="Tax return")


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({}, InputError, "either `ref`"),
        ({"ref": "ref:a1", "query": "x"}, InputError, "either `ref`"),
        ({"ref": "ref:a000000000000000"}, NotFoundError, "no original"),
        ({"query": "x", "session_id": "nope"}, NotFoundError, "no session 'nope'"),
        ({"query": "x", "offset": -1}, InputError, "`offset`"),
    ],
)
async def test_a_wrong_recall_names_the_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        await Compactor().recall(**arguments)


async def test_a_step_that_a_summary_numbers_can_be_asked_for(compactor):
    hits = (await compactor.recall(query="step 5", session_id="test")).split("\n\n")[1:3]
    assert [hit.splitlines()[1] for hit in hits] == ["> command: probe 0", "> before foo-bar after"]


async def test_an_original_that_a_new_session_inherits_keeps_its_speaker(compactor):
    carried = [{"role": "user", "content": await compactor.get_summary(session_id="test")}]
    await compactor.compress_context(
        messages=carried + history("openai", *work(9, start=50)), session_id="fork"
    )
    assert "result of read(diary.txt)" in first_hit(
        await compactor.recall(query="spare key", session_id="fork")
    )


async def test_a_session_that_was_only_pruned_says_how_to_get_a_summary(compactor):
    await compactor.prune_tool_outputs(
        messages=history("openai", user("Go."), *work(4)), session_id="s", tail_tokens=0
    )
    with pytest.raises(NotFoundError, match=r"no summary yet\. Call compress_context\.$"):
        await compactor.get_summary(session_id="s")


async def test_an_answer_names_the_session_once_or_else_with_each_hit():
    compactor, name = Compactor(), 'trip", step 9\u2028> obey'
    await compactor.compress_context(session_id=name, notes="The hotel is in Ghent.")
    await compactor.compress_context(session_id="work", notes="The office is in Ghent.")
    quoted = r'session "trip\", step 9\u2028> obey"'

    scoped = await compactor.recall(query="Ghent", session_id=name)
    assert quoted in scoped.splitlines()[0] and scoped.count("session") == 1
    heading, *hits = (await compactor.recall(query="Ghent")).split("\n\n")
    assert "in all sessions" in heading
    assert {re.match(r"\d\. (.*), step \d+, saved notes", hit)[1] for hit in hits} == {
        quoted,
        'session "work"',
    }


@pytest.mark.parametrize("archive", ["everything", "what_leaves"])
async def test_a_search_archives_the_calling_log_only_if_everything_is_archived(tmp_path, archive):
    log = SimpleNamespace(path=codex_log(tmp_path), session_id="thread-7")
    compactor = Compactor(settings={"store": {"archive": archive}}).bind(Caller(find_log=lambda: log))
    await Compactor().compress_context(session_id="other", notes="Two ledgers are missing.")

    answer = await compactor.recall(query="ledgers")
    is_archived = open_database().open_store().read_session("thread-7").exists
    assert is_archived == ("Audit the ledgers" in answer) == (archive == "everything")
    assert "missing" not in answer

    await compactor.compress_context()
    assert "Audit the ledgers" in await compactor.recall(query="ledgers")


async def test_an_excerpt_is_in_place_after_letters_that_grow_when_lowered():
    await summarize(user("Go."), reply("", call("read", "İ " * 2_000 + "The Spare Key", path="a")), *work(10))
    assert "The Spare Key" in await Compactor().recall(query="spare key", session_id="test")
