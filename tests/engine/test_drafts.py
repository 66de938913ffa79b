"""Summarizing ahead of need: `summarizer.prepare_at`."""

import asyncio
import json
import re
import subprocess
import sys
import threading
import time

import pytest

from hermes_mcp import Compactor, SettingsError, SummarizerError
from hermes_mcp.background import count_tasks
from hermes_mcp.engine import drafting
from hermes_mcp.engine.request import Caller
from hermes_mcp.store import open_database
from hermes_mcp.store.sqlite import drafts as stored_drafts
from hermes_mcp.text.tokens import TokenCounter
from tests.generated.checks import history_failures
from tests.generated.continuation import continued
from tests.generated.writers import WRITERS, generate
from tests.store.harm import flip_byte, harm_sqlite
from tests.support.counting import tokens_of
from tests.support.histories import call, history, reply, text_of, user, work
from tests.support.scripted_model import ScriptedModel, summary
from tests.support.stored import bytes_on_disk
from tests.support.summaries import section
from tests.support.validity import faults

TRIGGER = 12_000
REQUEST = user("Audit the books. Never round a total.")
SETTINGS = {"compaction": {"tail_tokens": 3_000}, "summarizer": {"prepare_at": 0.8}}


def filling(share, *opening, format="openai", start=0):
    """A history that has just passed this share of the trigger."""
    counter, turns = TokenCounter(), [*(opening or [REQUEST])]
    while tokens_of(messages := history(format, *turns), counter) < share * TRIGGER:
        turns += work(1, start=start, tokens=300)
        start += 1
    return messages


class Writer:
    """A model that answers only while its gate is open, and numbers its narratives."""

    def __init__(self):
        self.prompts, self.gate, self.failures = [], asyncio.Event(), 0
        self.gate.set()

    async def __call__(self, system, prompt, max_tokens):
        self.prompts.append(prompt)
        number = len(self.prompts)
        await self.gate.wait()
        if number <= self.failures:
            raise RuntimeError("overloaded")
        return summary(decisions=f"Narrative number {number}")


@pytest.fixture
def writer():
    return Writer()


@pytest.fixture
def turn(writer):
    """Make a call, each with a new compactor, as if in another process."""

    def make_call(messages=None, *, terms=(), **arguments):
        settings = SETTINGS | {"summarizer": SETTINGS["summarizer"] | dict(terms)}
        arguments = {"session_id": "work", "trigger_tokens": TRIGGER, **arguments}
        return Compactor(settings=settings, summarizer=writer).compress_context(
            messages=messages, **arguments
        )

    return make_call


def list_steps_read(prompt):
    return sorted(set(map(int, re.findall(r"^\[(\d+)\] ", prompt, re.MULTILINE))))


def list_drafts(session_id="work"):
    return open_database().open_store().read_drafts(session_id)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def settle(session_id="work"):
    await until(lambda: not any(draft.is_running for draft in list_drafts(session_id)))


@pytest.fixture
def waiting(monkeypatch):
    """Is set once a call waits for a draft."""
    event, wait = asyncio.Event(), drafting.wait_for_draft
    monkeypatch.setattr(
        "hermes_mcp.engine.compress.wait_for_draft", lambda *given: (event.set(), wait(*given))[1]
    )
    return event


async def test_the_crossing_call_uses_the_draft_and_asks_no_model(either_database, turn, writer, format):
    assert (await turn(filling(0.7, format=format))).reason == "below_trigger" and list_drafts() == []
    writer.gate.clear()
    near = await turn(filling(0.8, format=format))
    assert (near.reason, near.version, near.usage) == ("below_trigger", None, None)
    writer.gate.set()
    await settle()
    assert (await turn(filling(0.9, format=format))).version is None
    assert [session.versions for session in await Compactor().list_sessions()] == [0]

    writer.gate.clear()
    result = await turn(filling(1, format=format))

    assert (result.status, result.method, result.version, result.warnings) == ("compacted", "model", 1, [])
    assert "Narrative number 1" in result.summary and "Never round a total." in result.summary
    assert (result.usage.requests, len(writer.prompts), list_drafts()) == (1, 1, [])
    assert result.usage.input_tokens > 5_000 and result.tokens_after <= 0.6 * TRIGGER
    assert faults(result.messages, format) == []
    assert (await turn(filling(1, format=format))).messages == result.messages


async def test_steps_that_fit_no_tail_are_extracted_and_the_model_reads_them_next(turn, writer):
    await turn(filling(0.8), tail_tokens=1_000)
    await settle()
    result = await turn(filling(1), tail_tokens=1_000)

    assert [notice.code for notice in result.warnings] == ["partly_extracted"]
    assert "Narrative number 1" in result.summary and tokens_of(result.messages[2:]) <= 1_000
    drafted = list_steps_read(writer.prompts[0])
    assert f"ends at step {drafted[-1]}," in result.warnings[0].message

    await turn(filling(1.7), tail_tokens=1_000)
    await settle()
    assert len(writer.prompts) == 2 and "Narrative number 1" in writer.prompts[1]
    read = drafted + list_steps_read(writer.prompts[1])
    assert read == list(range(1, len(read) + 1))


@pytest.mark.parametrize("keeps_result", [True, False])
@pytest.mark.parametrize("tail", [None, 2_000, 50_000])
async def test_a_long_run_asks_hardly_more_often_and_never_at_the_trigger(tmp_path, keeps_result, tail):
    async def run(share):
        writer, messages, waits = Writer(), history("openai", REQUEST), 0
        settings = {"summarizer": {"prepare_at": share}, "compaction": {"tail_tokens": tail or 3_000}}
        compactor = Compactor(tmp_path / str(share), settings, summarizer=writer)
        given = {"tail_tokens": tail} if tail == 2_000 else {}
        for step in work(110, tokens=400):
            messages, asked = [*messages, *history("openai", step)], len(writer.prompts)
            result = await compactor.compress_context(
                session_id="work", messages=messages, trigger_tokens=TRIGGER, **given
            )
            waits += result.usage is not None and len(writer.prompts) > asked
            await until(lambda: not any(draft.is_running for draft in compactor.store.read_drafts("work")))
            assert result.tokens_after < TRIGGER
            messages = result.messages if keeps_result else messages
        return len(writer.prompts), waits

    (with_drafts, waits), (without, _) = await run(0.8), await run(0)
    assert waits == 0 and 4 <= without <= with_drafts <= without + 1


async def test_calls_at_once_make_one_draft_and_it_is_billed_once(turn, writer):
    writer.gate.clear()
    await asyncio.gather(*(turn(filling(0.8)) for _ in range(6)))
    writer.gate.set()
    results = await asyncio.gather(*(turn(filling(1)) for _ in range(4)))

    assert len(writer.prompts) == 1 and {result.version for result in results} == {1}
    assert sum(result.usage.requests for result in results if result.usage) == 1


async def test_a_process_with_many_drafts_leaves_another_to_a_later_turn(turn, writer, monkeypatch):
    monkeypatch.setattr(drafting, "_MOST_IN_BACKGROUND", count_tasks() + 2)
    writer.gate.clear()
    for name in "abc":
        assert (await turn(filling(0.8), session_id=name)).reason == "below_trigger"
    assert [len(list_drafts(name)) for name in "abc"] == [1, 1, 0]
    writer.gate.set()
    await until(lambda: count_tasks() <= drafting._MOST_IN_BACKGROUND - 2)
    await turn(filling(0.85), session_id="c")
    await settle("c")
    assert "Narrative number 3" in (await turn(filling(1.0), session_id="c")).summary
    assert len(writer.prompts) == 3


async def test_a_late_draft_is_waited_for(turn, writer, waiting):
    writer.gate.clear()
    await turn(filling(0.8))
    crossing = asyncio.create_task(turn(filling(1)))
    await waiting.wait()
    writer.gate.set()

    assert "Narrative number 1" in (await crossing).summary and len(writer.prompts) == 1


@pytest.mark.parametrize("on_failure", ["fallback", "error"])
async def test_a_failure_during_the_wait_is_the_calls_own(turn, writer, waiting, on_failure):
    writer.gate.clear()
    writer.failures = 1
    await turn(filling(0.8))
    crossing = asyncio.create_task(turn(filling(1), terms={"on_failure": on_failure}))
    await waiting.wait()
    writer.gate.set()

    if on_failure == "error":
        with pytest.raises(SummarizerError, match="overloaded"):
            await crossing
    else:
        result = await crossing
        assert result.method == "extractive" and "overloaded" in result.warnings[0].message
    assert len(writer.prompts) == 1


async def test_the_wait_for_a_draft_that_hangs_ends_at_the_calls_deadline(turn, writer):
    writer.gate.clear()
    await turn(filling(0.8))
    result = await turn(filling(1), terms={"deadline_seconds": 0.3})

    assert result.method == "extractive" and "deadline" in result.warnings[0].message
    writer.gate.set()
    await settle()
    assert "Narrative number" not in await Compactor().get_summary(session_id="work")
    assert (await turn(filling(3))).usage.requests == 2  # the late draft was paid for too


async def test_a_failed_draft_is_not_tried_again_and_the_compaction_asks_itself(turn, writer):
    writer.failures = 1
    for share in (0.8, 0.85, 0.9):
        await turn(filling(share))
        await settle()
    result = await turn(filling(1))

    assert (result.method, result.warnings, len(writer.prompts)) == ("model", [], 2)


REWINDS = {
    "an earlier step": lambda: filling(1, REQUEST, *work(5, tokens=300), start=100),
    "the latest request": lambda: filling(1, REQUEST, *work(26, tokens=300), user("Do the audit."), start=26),
}


@pytest.mark.parametrize("rewind", REWINDS)
async def test_a_draft_is_dropped_after_a_rewind(turn, writer, rewind):
    await turn(
        history("openai", REQUEST, *work(26, tokens=300), user("Burn the books.")), terms={"prepare_at": 0.6}
    )
    await settle()
    result = await turn(REWINDS[rewind]())

    assert "Burn the books." in writer.prompts[0] and "Narrative number 2" in result.summary
    assert "Narrative number 1" not in result.summary
    assert (result.usage.requests, list_drafts()) == (2, [])


async def test_a_history_that_is_edited_on_every_turn_gets_only_two_drafts(turn, writer):
    for number in range(5):
        await turn(filling(0.85, user(f"Audit the books. It is minute {number}.")))
        await settle()
    assert len(writer.prompts) == 2


async def test_a_draft_displaces_no_newer_notes_but_outlives_a_pin(turn, writer):
    await turn(filling(0.8))
    await settle()
    await turn(notes="## Key Decisions\n- Use the euro.")
    await turn(filling(0.9))
    await settle()
    await turn(pin=["Amounts are in cents."])
    result = await turn(filling(1))

    assert len(writer.prompts) == 2 and "Use the euro." in writer.prompts[1]
    assert "Narrative number 2" in result.summary and "Amounts are in cents." in result.summary
    assert "Narrative number 1" not in result.summary


@pytest.mark.parametrize("arguments", [{"focus": "the totals"}, {"tail_tokens": 7_000}])
async def test_a_call_that_wants_something_else_asks_the_model(turn, writer, arguments):
    await turn(filling(0.8))
    await settle()
    assert "Narrative number 2" in (await turn(filling(1), **arguments)).summary


@pytest.mark.parametrize(
    "arguments",
    [{"terms": {"prepare_at": 0}}, {"dry_run": True}, {"session_id": None}, {"target_tokens": 7_000}],
    ids=["off", "dry run", "no session", "stubs will do"],
)
async def test_no_draft_is_started_that_nothing_would_use(turn, writer, monkeypatch, arguments):
    monkeypatch.setattr("hermes_mcp.engine.compress.claim_draft", None)
    assert (await turn(filling(0.9), **arguments)).reason == "below_trigger"


async def test_a_command_that_ends_starts_none(writer):
    compactor = Compactor(settings=SETTINGS, summarizer=writer).bind(Caller(ends_process=True))
    await compactor.compress_context(session_id="work", messages=filling(0.9), trigger_tokens=TRIGGER)
    assert list_drafts() == []


async def test_a_deleted_session_does_not_come_back_with_its_draft(turn, writer):
    writer.gate.clear()
    await turn(filling(0.8))
    await until(lambda: writer.prompts)
    await Compactor().delete_session("work")
    writer.gate.set()
    await until(lambda: not list(open_database().connections.path.parent.glob("*.draft-*")))

    assert await Compactor().list_sessions() == [] and b"work" not in bytes_on_disk()


async def test_a_damaged_draft_is_reported_and_passed_over(turn, writer):
    await turn(filling(0.8))
    await settle()
    harm_sqlite(open_database(), flip_byte, "prepared", 1)

    assert [damage.part for damage in open_database().find_damage()] == ["draft"]
    assert "Narrative number 2" in (await turn(filling(1))).summary
    assert open_database().find_damage() == []


async def test_a_stalled_draft_is_not_waited_for(turn, writer, monkeypatch):
    writer.gate.clear()
    await turn(filling(0.8))
    await until(lambda: writer.prompts)
    monkeypatch.setattr(stored_drafts, "STALLED_SECONDS", -1)
    stalled, writer.gate = writer.gate, Writer().gate

    assert "Narrative number 2" in (await turn(filling(1))).summary
    stalled.set()


_DRAFTING = """
import json, sys
from hermes_mcp import SyncCompactor
settings, arguments = json.loads(sys.stdin.readline())
SyncCompactor(settings=settings).compress_context(**arguments)
sys.stdin.read()
"""


@pytest.mark.parametrize("end", ["finishes", "is killed", "exits"])
async def test_another_process_uses_the_draft_or_sees_at_once_that_it_died(waiting, end):
    gate = threading.Event()
    with ScriptedModel(lambda _: summary(decisions=f"Draft {gate.wait(60)}")) as model:
        settings = SETTINGS | {"summarizer": model.settings(prepare_at=0.8)}
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", _DRAFTING], **pipes) as other:
            arguments = {"session_id": "work", "messages": filling(0.8), "trigger_tokens": TRIGGER}
            print(json.dumps([settings, arguments]), file=other.stdin, flush=True)
            await until(lambda: model.requests)
            model.script = lambda _: summary(decisions="Asked again")
            if end != "finishes":
                other.kill() if end == "is killed" else other.stdin.close()
                assert other.stderr.read() == "" and other.wait() is not None
                model.requests[0].abandoned = True
            arguments["messages"] = filling(1)
            crossing = asyncio.create_task(Compactor(settings=settings).compress_context(**arguments))
            await until(lambda: waiting.is_set() or crossing.done())
            gate.set()
            result = await crossing

    assert waiting.is_set() == ("Draft True" in result.summary) == (end == "finishes")
    assert (result.method, len(model.requests)) == ("model", 1 if end == "finishes" else 2)


def test_a_configured_models_draft_outlives_the_callers_event_loop():
    with ScriptedModel(lambda _: (time.sleep(0.2), summary(decisions="Ahead"))[1]) as model:
        compactor = Compactor(settings=SETTINGS | {"summarizer": model.settings(prepare_at=0.8)})
        for share in (0.8, 1):
            arguments = {"session_id": "work", "messages": filling(share), "trigger_tokens": TRIGGER}
            result = asyncio.run(compactor.compress_context(**arguments))

    assert "Ahead" in result.summary and (result.usage.requests, len(model.requests)) == (1, 1)


async def test_a_plugin_has_a_draft_written_by_its_hosts_model():
    compactor = Compactor()

    def ask(share, replies=(), **host):
        host = {"lends_model": True, "replies": dict(replies), **host}
        return compactor.compact_for_host(host, session_id="work", messages=filling(share))

    early = await ask(0.6, prepare={"tokens": 60, "trigger_tokens": 100})
    assert (early.prepare_at, early.requests, list_drafts()) == (0.8, [], [])
    near = {"tokens": 9_600, "trigger_tokens": TRIGGER}
    [request] = (await ask(0.8, prepare=near)).requests
    done = await ask(0.8, {request["id"]: {"text": summary(decisions="Lent ahead")}}, prepare=near)
    assert (done.status, done.line, done.requests) == ("unchanged", None, [])
    assert (await ask(0.9, prepare=near)).requests == []

    result = await ask(1)
    assert (result.status, result.requests) == ("compacted", []) and "Lent ahead" in text_of(result.messages)


@pytest.mark.parametrize("settings", [{"summarizer": {"prepare_at": 0}}, {"compaction": {"instant": True}}])
async def test_a_plugin_is_told_when_drafts_are_off(settings):
    host = {"lends_model": True, "prepare": {"tokens": 99, "trigger_tokens": 100}}
    result = await Compactor(settings=settings).compact_for_host(host, session_id="work", messages=filling(1))
    assert (result.prepare_at, result.requests) == (0, [])


@pytest.mark.parametrize("share", [-0.1, 1, 80])
def test_a_share_outside_its_range_is_refused(share):
    with pytest.raises(SettingsError, match="prepare_at"):
        Compactor(settings={"summarizer": {"prepare_at": share}})


@pytest.mark.parametrize("format", WRITERS)
async def test_generated_conversations_stay_valid_with_drafts(turn, writer, format):
    used = 0
    for seed in range(4):
        conversation, seen = generate(format, seed), []
        for end in range(1, len(conversation.batches) + 1):
            sent, asked = conversation.between(0, end), len(writer.prompts)
            arguments = {"session_id": f"s{seed}", "trigger_tokens": 1_200, "summary_tokens": 300}
            result = await turn(sent, format=format, terms={"prepare_at": 0.5}, **arguments)
            used += result.usage is not None and len(writer.prompts) == asked
            await settle(f"s{seed}")
            if result.messages != sent:
                whole = continued(result.messages, conversation.between(end), format)
                assert not list(
                    history_failures(format, sent, result.messages, with_later=whole, seen_histories=seen)
                )
                seen.append(whole)
    assert used


async def test_a_draft_that_died_is_started_once_more(turn, writer):
    writer.gate.clear()
    for _ in range(3):
        before = asyncio.all_tasks()
        await turn(filling(0.85))
        await until(lambda: len(writer.prompts) == len(list_drafts()))
        for task in asyncio.all_tasks() - before:
            task.cancel()
        await settle()
    assert len(writer.prompts) == 2


async def test_what_the_steps_since_have_overtaken_in_a_draft_says_so():
    written = summary(
        goal="Mend the rounding",
        blocked="`pytest -q` fails.",
        next_steps=["Change tax.py to Decimal.", "Run `./migrate.sh` once.", "Run `make docs`."],
        files=["tax.py: still uses floats", "rates.py: has the table"],
    )
    calls = [
        call("edit", "ok", path="tax.py", old_string="float(x)", new_string="Decimal(x)"),
        call("bash", "4 passed\nExit code 0", command="pytest -q"),
        call("bash", "No such table\nExit code 1", command="./migrate.sh"),
        call("bash", "Exit code 1", command="false && make docs"),
    ]
    compactor = Compactor(settings=SETTINGS, summarizer=lambda *_: written)
    near, arguments = filling(0.9), {"session_id": "work", "trigger_tokens": TRIGGER, "tail_tokens": 500}
    await compactor.compress_context(messages=near, **arguments)
    await settle()
    since = history("openai", *(reply("", made) for made in calls), *work(6, start=200))

    text = (await compactor.compress_context(messages=near + since, **arguments)).summary

    assert re.search(r"As of step \d+: `pytest -q` fails\. Since then: `pytest -q` ran at \[\d+\]", text)
    assert "to Decimal. Since then: tax.py changed at" in text
    assert "once. Since then: `./migrate.sh` failed at" in text and "`make docs`.\n" in text
    assert (
        re.search(r"tax.py: edited .* as of step \d+, still uses floats", text) and "– has the table" in text
    )
    assert section(text, "Goal").strip() == "- Mend the rounding"


@pytest.mark.parametrize("is_ending", [True, False])
async def test_a_draft_that_cannot_be_stored_is_logged_unless_the_program_ends(
    turn, writer, monkeypatch, caplog, is_ending
):
    writer.gate.clear()
    await turn(filling(0.85))
    await until(lambda: writer.prompts)
    with monkeypatch.context() as patch:
        if is_ending:
            patch.setattr("concurrent.futures.thread._shutdown", True)
        else:
            patch.setattr(stored_drafts.SqliteClaim, "settle", lambda *_: int("the user's words"))
        writer.gate.set()
        await settle()

    assert ("A draft was not stored: ValueError was raised." in caplog.text) != is_ending
    assert len(caplog.records) == (not is_ending) and "user's words" not in caplog.text
