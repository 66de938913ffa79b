"""One damaged record, as the tools and the commands meet it."""

import json
import zlib

import pytest

from bench.serving import history
from hermes_mcp import Compactor, StoreError
from hermes_mcp.store.access import issue_token, require_owner
from tests.store.harm import HARMS, flip_byte, harm_sqlite, list_indexed_words
from tests.support.command_line import run
from tests.support.stored import bytes_on_disk, put, version

PIN = "Never restart the queue on a Friday."
VERSION_PARTS = ["header", "summary", "memory"]
ORIGINAL_HARMS = {**HARMS, "another text": lambda _: zlib.compress(b"other words"), "no bytes": lambda _: 7}


@pytest.mark.parametrize("how", ORIGINAL_HARMS)
@pytest.mark.parametrize("command", [["delete", "work"], ["gc", "--older-than", "0h"]])
def test_deleting_a_damaged_original_leaves_none_of_its_words(database, store, how, command):
    lost, _ = put(store, "work", "lostzq9zq", "soundzq9zq")
    harm_sqlite(database, ORIGINAL_HARMS[how], "original", lost)
    assert run("sessions", *command).stderr == "Deleted 1 session.\n"
    assert list_indexed_words(database) == set()
    assert b"zq9zq" not in bytes_on_disk()


def test_an_original_that_was_mended_or_outlived_a_new_index_is_found_and_deleted(database, store):
    first, second, _ = put(store, "work", "firstzq9zq", "secondzq9zq", "thirdzq9zq")
    put(store, "kept", "walrus")
    put(store, "passing", "heron")
    for ref in (first, second):
        harm_sqlite(database, flip_byte, "original", ref)
    put(store, "work", "firstzq9zq")
    database.delete_sessions(store.owner, ["passing"])
    put(store, "work", "secondzq9zq")
    assert list_indexed_words(database) == {"firstzq9zq", "secondzq9zq", "thirdzq9zq", "walru"}

    database.delete_sessions(store.owner, ["work"])
    assert list_indexed_words(database) == {"walru"}
    assert b"zq9zq" not in bytes_on_disk()


async def test_recall_names_a_damaged_ref_and_goes_on_with_the_others(database, store):
    lost, kept = put(store, "work", "a lost walrus", "a kept walrus")
    harm_sqlite(database, flip_byte, "original", lost)
    compactor = Compactor()
    with pytest.raises(StoreError, match=f"{lost} is damaged"):
        await compactor.recall(ref=lost)
    assert await compactor.recall(ref=kept) == "a kept walrus"
    hits = await compactor.recall(query="walrus")
    assert "> a kept walrus" in hits and f"damaged: {lost}" in hits
    assert f"damaged: {lost}" in await compactor.recall(query="lost", session_id="work")


def test_doctor_names_each_record_with_its_session_and_owner(database):
    issue_token(database, "ada")
    store = database.open_store(require_owner(database, "ada"))
    (ref,) = put(store, "work", "a walrus", version=version())
    harm_sqlite(database, flip_byte, "original", ref)
    harm_sqlite(database, flip_byte, "memory", 1)

    result = run("doctor")
    assert result.exit_code == 1
    for record in (f"the original {ref}", "the memory of version 1"):
        assert f"In session 'work' (--owner ada), {record} is damaged." in result.stdout
    assert "restore a backup" in result.stdout


@pytest.mark.parametrize("part", VERSION_PARTS)
def test_an_export_says_what_it_lacks_and_is_imported_as_a_sound_session(database, store, part):
    lost, kept = put(store, "work", "a lost walrus", "a kept walrus", version=version(1, "The first."))
    put(store, "work", version=version(2, "The second."))
    harm_sqlite(database, flip_byte, "original", lost)
    harm_sqlite(database, flip_byte, part, 2)
    newest = "The first." if part == "summary" else "The second."

    shown = run("sessions", "show", "work").stdout
    assert f"Version 2: its {part} is damaged" in shown and newest in shown
    summary = run("summary", "work")
    assert (summary.stdout.strip(), "damaged" in summary.stderr) == (newest, part == "summary")
    exported = run("sessions", "export", "work")
    assert lost in exported.stderr and f"the {part} of version 2" in exported.stderr
    assert [each["ref"] for each in json.loads(exported.stdout)["originals"]] == [kept]

    run("sessions", "delete", "work")
    assert run("sessions", "import", "-", input=exported.stdout).exit_code == 0
    assert (database.find_damage(), store.read_summary("work", 2)) == ([], newest)


async def test_get_summary_says_when_it_gives_an_older_version(database, store):
    put(store, "work", version=version(1, "The first."))
    put(store, "work", version=version(2, "The second."))
    harm_sqlite(database, flip_byte, "summary", 2)
    answer = await Compactor().get_summary(session_id="work")
    assert answer.startswith("[Version 2 is damaged") and answer.endswith("The first.")
    with pytest.raises(StoreError, match="version 2 of session 'work'"):
        await Compactor().get_summary(session_id="work", version=2)


@pytest.mark.parametrize("part", VERSION_PARTS)
@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("resends_all", [True, False])
async def test_a_session_is_compacted_on_after_a_version_is_damaged(database, part, number, resends_all):
    compactor, messages = Compactor(), []
    for label in "abc":
        if label == "c":
            harm_sqlite(database, flip_byte, part, number)
        messages += [{"role": "user", "content": f"Always keep report_{label}.csv."}, *history(label, 3)]
        result = await compactor.compress_context(
            session_id="work", messages=messages, tail_tokens=0, pin=[PIN] if label == "a" else []
        )
        messages = messages if resends_all else result.messages
    assert (result.status, result.version) == ("compacted", 3)
    for kept in (PIN, "report_a.csv", "report_b.csv", "report_c.csv"):
        assert kept in result.summary


def test_a_label_that_is_not_utf8_does_not_hide_the_other_sessions(database, store):
    put(store, "work", version=version())
    put(store, "other", version=version())
    with database.connections.write() as connection:
        connection.execute("UPDATE sessions SET goal = CAST(x'41ff' AS TEXT) WHERE name = 'work'")
    assert [each.goal for each in store.list_sessions()] == ["A goal", "A\ufffd"]


@pytest.mark.parametrize("tool", ["compress_context", "prune_tool_outputs"])
async def test_a_resent_text_mends_its_original_before_anything_new_points_to_it(database, store, tool):
    compactor, messages = Compactor(), history("a", 6)
    await compactor.compress_context(session_id="work", messages=messages, trigger_tokens=10**6)
    for ref in store.read_session("work").refs:
        harm_sqlite(database, flip_byte, "original", ref)
    await getattr(compactor, tool)(session_id="work", messages=messages, tail_tokens=0)
    assert database.find_damage() == []


@pytest.mark.parametrize("part", VERSION_PARTS)
async def test_notes_on_a_damaged_version_are_warned_and_keep_what_is_left(database, part):
    compactor = Compactor()
    await compactor.compress_context(session_id="work", notes="## Done\n- Booked Ghent.", pin=[PIN])
    harm_sqlite(database, flip_byte, part, 1)
    result = await compactor.compress_context(session_id="work", notes="## Done\n- Paid the hotel.")
    summary = await compactor.get_summary(session_id="work")
    assert [notice.code for notice in result.warnings] == ["damaged_version"]
    assert (PIN in summary) == ("Booked Ghent." in summary) == (part != "summary")


async def test_a_repeated_call_mends_the_originals_that_its_summary_points_to(database, store):
    arguments = {"session_id": "work", "messages": history("a", 6), "tail_tokens": 0}
    await Compactor().compress_context(**arguments)
    for ref in store.read_session("work").refs:
        harm_sqlite(database, flip_byte, "original", ref)
    await Compactor().compress_context(**arguments)
    assert database.find_damage() == []
