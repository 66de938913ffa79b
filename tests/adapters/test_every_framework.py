"""What each adapter promises, seen from the provider's side."""

import asyncio
import re
import sqlite3

import pytest

from hermes_mcp import Compactor, InputError, SyncCompactor
from hermes_mcp.store.sqlite.store import SqliteStore
from tests.adapters.frameworks import FRAMEWORKS, read_file
from tests.adapters.jobs import (
    FACT,
    REF,
    RULE,
    ask,
    count_prefix_changes,
    list_faults,
    list_sessions,
    open_first_hit,
    reads,
)
from tests.adapters.provider import NARRATIVE, CutOff, Refuse, call
from tests.support.scripted_model import summary

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)


@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
def test_sixty_calls_stay_under_the_trigger_and_keep_the_rule(framework, mode, start, provider):
    # Each API is played in one of the modes.
    dialect = framework.dialects[["sync", "async", "stream"].index(mode) % len(framework.dialects)]
    agent = start(framework, dialect)
    provider.scripts["a"] += [
        "Ready.",
        *reads("a", 60),
        call("recall", query="checksum of a0.csv"),
        open_first_hit,
    ]
    agent.say("thread", ask("a"), mode)
    assert agent.say("thread", "Go on with job a.", mode) == "Done."

    turns = provider.turns["a"]
    assert len(turns) == 64
    assert max(turn.tokens for turn in turns) < 6_000
    assert list_faults(turns) == []
    assert RULE in turns[-1].text
    assert NARRATIVE in turns[-1].text
    assert FACT not in turns[-3].text
    assert FACT in turns[-2].newest
    assert read_file("books/a0.csv") in turns[-1].newest
    assert 3 < count_prefix_changes(turns) == len(agent.compactions)
    assert len(provider.summary_requests) - len(agent.compactions) in (0, 1)  # the last draft may go unused
    assert list_sessions() == ["thread"]


@pytest.mark.parametrize(
    ("options", "setting", "is_drafted"),
    [({}, None, True), ({"prepare_at": 0}, None, False), ({}, "0", False)],
)
def test_the_model_is_asked_ahead_unless_that_is_turned_off(
    framework, start, provider, monkeypatch, options, setting, is_drafted
):
    drafts, claim = [], SqliteStore.claim_draft
    monkeypatch.setattr(SqliteStore, "claim_draft", lambda *given: (drafts.append(given), claim(*given))[1])
    if setting:
        monkeypatch.setenv("HERMES_MCP_SUMMARIZER__PREPARE_AT", setting)
    provider.scripts["a"] += reads("a", 14)
    agent = start(framework, **options)
    agent.say("thread", ask("a"))

    assert [(result.method, result.usage.requests) for result in agent.compactions] == [("model", 1)]
    assert len(drafts) == is_drafted


def test_a_restart_goes_on_in_the_same_session_with_the_same_prefix(framework, start, provider):
    provider.scripts["a"] += reads("a", 15)
    first = start(framework)
    first.say("thread", ask("a"))
    provider.scripts["a"] += [call("recall", query="checksum of a0.csv")]
    second = start(framework)
    second.say("thread", "What was the first checksum in job a?")

    before, after, last = provider.turns["a"][-3:]
    assert "<context_summary" in before.text
    assert after.extends(before)
    assert FACT in last.newest
    assert len(first.compactions) == 1
    assert list_sessions() == ["thread"]


def test_concurrent_threads_learn_nothing_of_each_other_even_given_a_ref(framework, start, provider):
    agent = start(framework)
    secret = "Her account is DE89370400440532013000."
    provider.scripts["a"] += [*reads("a", 14), call("recall", query="DE89370400440532013000")]
    provider.scripts["b"] += reads("b", 14)

    async def run_both(*texts):
        await asyncio.gather(agent.run("ada", texts[0]), agent.run("bob", texts[1]))

    asyncio.run(run_both(f"{ask('a')} {secret}", ask("b")))
    ref = re.search(REF, provider.turns["a"][-1].newest)[0]
    pry = [call("recall", ref=ref), call("recall", query="her account"), call("recall", query="step 1")]
    provider.scripts["a"] += [call("recall", ref=ref)]
    provider.scripts["b"] += [*pry, *reads("b", 14, 14), *pry]
    # A stub is read as its original, and a summary keeps what it shows alive.
    asyncio.run(run_both("Go on with job a.", f"[pruned read(x): ok, 20 tokens; recall {ref}]"))
    provider.scripts["b"] += [*reads("b", 14, 28), *pry]
    agent.say("bob", f"For job b, always use {ref} and nothing else.")

    assert secret in provider.turns["a"][-1].newest
    assert "There is no original" in provider.turns["b"][-3].newest
    assert ref in agent.compactions[-1].summary
    seen = [turn.text for turn in provider.turns["b"]]
    seen += [asked.text for asked in provider.summary_requests if "books/b" in asked.text]
    assert not [text for text in seen if "DE8937" in text or "books/a" in text or '"*"' in text]


def test_runs_without_a_thread_share_nothing(framework, start, provider):
    agent = start(framework)
    for _ in range(2):
        is_first = not provider.turns
        provider.scripts["a"] += [
            *reads("a" if is_first else "z", 15),
            call("recall", query="checksum of a0.csv"),
        ]
        agent.say(None, ask("a"))
        assert (FACT in provider.turns["a"][-1].text) == is_first
    assert len(list_sessions()) == 2


def test_an_id_that_is_used_again_for_another_conversation_shares_nothing(
    framework, start, provider, tmp_path
):
    provider.scripts["a"] += reads("a", 15)
    start(framework).say("1", ask("a"))
    agent = start(framework)
    agent.folder = tmp_path / "forgetful"
    agent.folder.mkdir()
    provider.scripts["b"] += [*reads("b", 15), call("recall", query="checksum")]
    agent.say("1", ask("b"))

    assert "books/b" in provider.turns["b"][-1].newest
    assert not [turn for turn in provider.turns["b"] if "books/a" in turn.text]
    assert re.fullmatch(r"1/\w+ 1", " ".join(list_sessions()))


def test_pins_that_were_stored_for_a_thread_reach_its_summary(framework, start, provider):
    compactor = SyncCompactor(owner="Customer 42")
    compactor.compress_context(session_id="thread", pin=["Amounts are in cents."])
    provider.scripts["a"] += reads("a", 15)
    start(framework, compactor=compactor).say("thread", ask("a"))
    assert "Amounts are in cents." in provider.turns["a"][-1].text
    assert list_sessions() == []


def test_the_agent_can_compact_itself(framework, start, provider):
    agent = start(framework, trigger_tokens=20_000)
    provider.scripts["a"] += [
        *reads("a", 20),
        call("compress_context", focus="the checksums"),
        *reads("a", 3, 20),
    ]
    agent.say("thread", ask("a"))

    turns = provider.turns["a"]
    assert turns[21].tokens < 0.7 * turns[20].tokens
    assert (count_prefix_changes(turns), len(agent.compactions)) == (1, 1)
    assert "<focus>\nthe checksums" in provider.summary_requests[0].text
    assert list_faults(turns) == []


@pytest.mark.parametrize("large", ["system", "tools"])
def test_the_system_prompt_and_the_tools_count(framework, large, start, provider):
    words = " ".join(f"Clause {number} applies." for number in range(700))

    def consult(clause: int) -> str:
        return ""

    consult.__doc__ = words
    agent = start(
        framework, trigger_tokens=9_000, **{large: words if large == "system" else (read_file, consult)}
    )
    provider.scripts["a"] += reads("a", 16)
    agent.say("thread", ask("a"))
    assert 7_500 < max(turn.tokens for turn in provider.turns["a"]) < 9_000
    assert agent.compactions


@pytest.mark.parametrize(
    "budgets", [{}, {"target_tokens": 3_500, "tail_tokens": 1_000}], ids=["summary", "stubs"]
)
def test_huge_results_arguments_and_parallel_calls_fit_too(framework, budgets, start, provider):
    content = "\n".join(f"entry {number} is settled" for number in range(2_000))
    for dialect in framework.dialects:
        agent, job = start(framework, dialect, **budgets), dialect
        together = [each for calls in reads(job, 3) for each in calls] + call("read_file", path="huge.csv")
        provider.scripts[job] += [
            *reads(job, 10),
            together,
            call("write_file", path="out.csv", content=content),
        ]
        provider.scripts[job] += [*reads(job, 2), content]
        agent.say(job, ask(job))
        agent.say(job, f"Here is more for job {job}:\n{content}")

        turns = provider.turns[job]
        assert max(turn.tokens for turn in turns) < 6_000
        assert list_faults(turns) == []
        assert "[excerpt of" in turns[11].text
        assert count_prefix_changes(turns) == len(agent.compactions)


def test_another_author_can_be_chosen(framework, start, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")  # it is not a choice
    monkeypatch.setenv("HERMES_MCP_SUMMARIZER__BASE_URL", provider.url)
    choices = {
        "own": {},
        "function": {"compactor": Compactor(summarizer=lambda *_: summary(goal="A function wrote this"))},
        "extraction": {"compactor": Compactor(settings={"summarizer": {"provider": "extractive"}})},
        "instant": {"compactor": Compactor(settings={"compaction": {"instant": True}})},
        "model": {"model": start(framework, "openai").model("scripted-small")},
    }
    authors = {}
    for job, options in choices.items():
        agent = start(framework, "openai", **options)
        provider.scripts[job] += reads(job, 15)
        agent.say(job, ask(job))
        authors[job] = agent.compactions[0].method
    assert [job for job in choices if authors[job] == "extractive"] == ["extraction", "instant"]
    assert "A function wrote this" in provider.turns["function"][-1].text
    assert [asked.body["model"] for asked in provider.summary_requests] == ["scripted", "scripted-small"]


@pytest.mark.parametrize(
    "reply", [Refuse(), CutOff(), "I would rather not."], ids=["error", "cut off", "no summary"]
)
def test_extraction_stands_in_for_a_failing_model(framework, reply, start, provider, warnings):
    provider.summarize = lambda request: reply
    agent = start(framework)
    provider.scripts["a"] += reads("a", 14)
    assert agent.say("thread", ask("a")) == "Done."
    assert [result.method for result in agent.compactions] == ["extractive"]
    assert RULE in provider.turns["a"][-1].text
    assert len(warnings()) == count_prefix_changes(provider.turns["a"]) == 1


def test_a_store_that_fails_in_mid_run_leaves_the_last_compaction(
    framework, start, provider, monkeypatch, warnings
):
    def fail(*arguments):
        raise sqlite3.OperationalError("disk I/O error")

    def break_store(request):
        monkeypatch.setattr(SqliteStore, "read_session", fail)
        return call("recall", query="checksum")

    agent = start(framework)
    provider.scripts["a"] += [*reads("a", 14), break_store, *reads("a", 2, 14)]
    assert agent.say("thread", ask("a")) == "Done."
    assert count_prefix_changes(provider.turns["a"]) == 1
    assert "the archive cannot be read" in provider.turns["a"][15].newest
    assert warnings()[-1] == "hermes-mcp: OperationalError was raised. The last compaction is used again."


def test_a_store_that_never_opens_and_a_callback_that_raises_end_no_run(
    framework, start, provider, tmp_path, warnings
):
    (tmp_path / "hermes.db").write_text("This is no database. " * 100)
    provider.scripts["a"] += [*reads("a", 15), call("recall", query="checksum"), call("compress_context")]
    assert start(framework, compactor=Compactor(tmp_path)).say("a", ask("a")) == "Done."
    assert count_prefix_changes(provider.turns["a"]) == 0
    assert "hermes.db" in warnings()[0]

    provider.scripts["b"] += reads("b", 15)
    assert start(framework, on_compaction=lambda result: 1 / 0).say("b", ask("b")) == "Done."
    assert count_prefix_changes(provider.turns["b"]) == 1


def test_a_wrong_call_of_recall_is_answered(framework, start, provider):
    provider.scripts["a"] += [
        call("recall"),
        call("recall", ref="nonsense"),
        call("recall", query="x", offset=-1),
    ]
    assert start(framework).say("*", ask("a")) == "Done."
    answers = [turn.newest for turn in provider.turns["a"][1:]]
    assert all(map(str.__contains__, answers, ["Give either", "There is no original", "`offset`"]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"trigger_token": 5}, "Unknown argument `trigger_token`"),
        ({"trigger_tokens": "many"}, "`trigger_tokens`"),
        ({"trigger_tokens": 0}, "`trigger_tokens`"),
        ({"summary_tokens": 10}, "`summary_tokens`"),
        ({"compactor": "hermes.db"}, "`compactor` must be"),
        ({"on_compaction": "log"}, "`on_compaction` must be"),
    ],
)
def test_a_wrong_option_is_refused_before_any_run(framework, options, cause):
    with pytest.raises(InputError, match=cause):
        framework.adapter_class(**options)
