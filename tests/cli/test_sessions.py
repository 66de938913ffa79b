import json
import stat

import pytest

from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from tests.store.make_golden import GOLDEN, SESSION
from tests.support.command_line import MARKUP_AND_CODES, SPELLED_OUT, on_terminal, run
from tests.support.stored import put, version

EXPORT = (GOLDEN / "session-v1.json").read_text(encoding="utf-8")


@pytest.fixture
def store():
    return open_database().open_store()


def listed(*arguments):
    return [line.split("\t")[:4] for line in run("sessions", *(arguments or ["list"])).stdout.splitlines()]


def age(session_id, days):
    with open_database().connections.write() as connection:
        query = "UPDATE sessions SET updated_at = updated_at - ? WHERE name = ?"
        connection.execute(query, [days * 86_400, session_id])


def test_a_session_moves_to_a_tokens_holder_and_is_deleted_apart_from_it(store, tmp_path):
    put(store, "work", "one", "two", version=version(summary="The walrus summary."))
    run("token", "add", "ada")
    run("sessions", "export", "work", "-o", tmp_path / "work.json")
    assert stat.S_IMODE((tmp_path / "work.json").stat().st_mode) == 0o600

    assert run("sessions", "import", tmp_path / "work.json", "--owner", "ada").stdout == "work\n"
    assert listed() == [["work", "ada", "1", "2"], ["work", "-", "1", "2"]]
    assert listed("list", "--owner", "ada") == [["work", "ada", "1", "2"]]

    assert run("sessions", "delete", "work").stderr == "Deleted 1 session.\n"
    assert "needs --owner" in run("sessions", "show", "work").stderr
    assert run("sessions", "show", "work", "--owner", "ada").stdout.endswith("The walrus summary.\n")
    assert run("sessions", "export", "work", "--owner", "ada").stdout == (tmp_path / "work.json").read_text()


def test_a_misspelt_owner_is_an_error():
    assert (
        "No token is named 'adda'" in run("sessions", "import", "-", "--owner", "adda", input=EXPORT).stderr
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_that_windows_saved_again_is_the_same_session(encoding):
    run("sessions", "import", "-", input=EXPORT.replace("\n", "\r\n").encode(encoding))
    assert json.loads(run("sessions", "export", SESSION).stdout) == json.loads(EXPORT)


def test_importing_never_replaces_a_session(store):
    put(store, SESSION, "mine")
    assert "delete it first" in run("sessions", "import", "-", input=EXPORT).stderr
    assert listed() == [[SESSION, "-", "0", "1"]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (EXPORT, "", "not JSON"),
        (EXPORT, "[]", "not a file that"),
        ('"format_version": 1', '"format_version": 99', "Upgrade"),
        (f'"session_id": "{SESSION}"', '"session_id": "\\u001b[2J"', "damaged at session_id"),
        (f'"session_id": "{SESSION}"', '"session_id": "*"', "means every session"),
        ('"number": 2', '"number": 5', "version 2 is missing"),
        ('"pruning": {\n  "version": 3', '"pruning": {\n  "version": 9', "version that is missing"),
        ('"tokens": ', '"tokens": 99999999999999999999', "impossible"),
        ("4711", "4712", "was changed"),
        ("4711", "\\ud83d", "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_export_is_named_and_stores_nothing(old, new, cause):
    failed = run("sessions", "import", "-", input=EXPORT.replace(old, new))
    assert (failed.exit_code, listed()) == (1, [])
    assert cause in failed.stderr


def test_gc_deletes_only_what_is_older_and_only_when_told_an_age(store):
    for session_id, days in [("ancient", 100), ("old", 20), ("new", 1)]:
        put(store, session_id, session_id)
        age(session_id, days)

    for arguments in ([], ["--older-than", "3m"], ["--older-than", "-1"]):
        assert run("sessions", "gc", *arguments).exit_code == 2
    assert [row[0] for row in listed("gc", "--older-than", "2w", "--dry-run")] == ["old", "ancient"]
    assert len(listed()) == 3

    run("sessions", "gc", env={"HERMES_MCP_STORE__RETENTION_DAYS": "90"})
    assert [row[0] for row in listed()] == ["new", "old"]
    run("sessions", "gc", "--older-than", "36h")
    assert [row[0] for row in listed()] == ["new"]


@pytest.mark.parametrize("arguments", [["list"], ["show", "[b]id"]])
def test_stored_text_is_never_markup_or_terminal_codes(store, arguments):
    put(store, "[b]id", version=version(summary=MARKUP_AND_CODES, goal=MARKUP_AND_CODES))
    for shown in (run("sessions", *arguments).stdout, on_terminal("sessions", *arguments, columns=200)):
        assert "[b]id" in shown
        assert SPELLED_OUT in shown


def test_an_export_cannot_be_written_over_the_store(store):
    put(store, "work", "one")
    assert (
        "the store is kept under that name"
        in run("sessions", "export", "work", "-o", find_database_path()).stderr
    )
    assert listed() == [["work", "-", "0", "1"]]
