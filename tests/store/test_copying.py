"""`hermes-mcp store copy`."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from bench.serving import history
from hermes_mcp import Compactor
from hermes_mcp.model.figures import Figures
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from hermes_mcp.store.access import authenticate, issue_token, revoke_token
from hermes_mcp.store.copying import copy_store
from hermes_mcp.store.export import export_session
from hermes_mcp.store.protocol import LOCAL_OWNER
from tests.store.harm import flip_byte, harm_sqlite
from tests.store.make_golden import GOLDEN, PIN, SESSION
from tests.support.command_line import run
from tests.support.stored import found, put, version
from tests.support.summaries import section


@pytest.fixture
def target(postgres_url, database, monkeypatch):
    """PostgreSQL, which is the configured store from here on. `database` stays SQLite."""
    monkeypatch.setenv("HERMES_MCP_STORE__URL", postgres_url)
    return open_database()


@pytest.mark.external
async def test_a_store_of_the_first_release_is_copied_whole_and_its_session_goes_on(target):
    find_database_path().parent.mkdir()
    shutil.copyfile(GOLDEN / "store-v1.db", find_database_path())

    ran = run("store", "copy")

    assert (ran.exit_code, ran.stderr) == (0, "") and "sessions 1, versions 3" in ran.stdout
    assert find_database_path().read_bytes() == (GOLDEN / "store-v1.db").read_bytes()
    assert json.loads(export_session(target, LOCAL_OWNER, SESSION)) == json.loads(
        (GOLDEN / "session-v1.json").read_bytes()
    )
    assert [(token.name, token.revoked) for token in target.list_tokens()] == [("ada", True)]
    compactor = Compactor()
    assert "lease 4711 expired" in await compactor.recall(query="LeaseError", session_id=SESSION)
    result = await compactor.compress_context(session_id=SESSION, messages=history("d", 4), tail_tokens=0)
    assert (result.version, result.parent_version) == (4, 3) and PIN in section(result.summary, "Pinned")


@pytest.mark.external
@pytest.mark.parametrize("name", sorted(path.name for path in GOLDEN.glob("store-v*.db")))
def test_all_that_any_release_stored_is_copied(database, target, name):
    find_database_path().parent.mkdir()
    shutil.copyfile(GOLDEN / name, find_database_path())

    assert run("store", "copy", find_database_path()).exit_code == 0

    assert (target.list_sessions(), target.list_figures()) == (
        database.list_sessions(),
        database.list_figures(),
    )
    for each in database.list_sessions():
        assert target.dump_belongings(each.owner, each.session_id) == database.dump_belongings(
            each.owner, each.session_id
        )


@pytest.mark.external
def test_a_second_run_adds_what_is_missing_and_replaces_nothing(database, store, target):
    token, his = issue_token(database, "bob"), database.open_store("token:bob")
    for owner, name in [(store, "gone"), (store, "work"), (his, "work")]:
        put(owner, name, "shared\0walrus", version=version(), figures=Figures(compactions=1))
    database.delete_sessions(store.owner, ["gone"])
    assert run("store", "copy").exit_code == 0
    put(store, "late", "a heron")

    assert "sessions 3 (2 there already)" in run("store", "copy").stdout
    assert (target.list_figures(), authenticate(target, token)) == (database.list_figures(), "token:bob")

    put(target.open_store(his.owner), "work", version=version(2))
    revoke_token(target, "bob")
    ran = run("store", "copy")
    assert ran.exit_code == 1 and "token of bob is another, or revoked" in ran.stderr
    assert "session 'work' (--owner bob) was in the target already" in ran.stderr
    assert (len(target.open_store(his.owner).read_session("work").versions), authenticate(target, token)) == (
        2,
        None,
    )


@pytest.mark.external
def test_damage_is_named_and_the_rest_is_copied(database, store, target):
    lost, _ = put(store, "work", "a lost walrus", "a kept walrus", version=version())
    harm_sqlite(database, flip_byte, "original", lost)
    harm_sqlite(database, flip_byte, "summary", 1)

    ran = run("store", "copy")

    assert ran.exit_code == 1 and lost in ran.stderr and "summary of version 1" in ran.stderr
    assert found(target.open_store(), "walrus") == ["a kept walrus"] and "wrongly" not in ran.stderr


def test_the_check_finds_what_a_target_has_dropped(database, store, tmp_path, monkeypatch):
    (ref, _) = put(store, "work", "a walrus", "a heron")
    store.save_vectors("small", {ref: b"one"})
    target = open_database(tmp_path / "target")
    restore = target.restore_session
    monkeypatch.setattr(
        target,
        "restore_session",
        lambda owner, dump, more: restore(owner, replace(dump, originals=dump.originals[1:]), more),
    )
    copy = copy_store(database, target)
    assert (copy.sessions, copy.faults) == (
        0,
        ["The session 'work' was copied wrongly. It differs in: originals, vectors."],
    )


def test_a_source_or_a_target_that_is_not_there_is_named(tmp_path):
    assert "Set store.url" in run("store", "copy").stderr
    (tmp_path / "text").write_text("not a database" * 99)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE sessions (theirs)")
    env = {"HERMES_MCP_STORE__URL": "postgresql://127.0.0.1/unused"}
    for name, cause in [
        ("missing", "There is no SQLite store"),
        ("text", "Cannot read"),
        ("other", "is not a store"),
    ]:
        ran = run("store", "copy", tmp_path / name, env=env)
        assert ran.exit_code == 1 and cause in ran.stderr
    assert not (tmp_path / "missing").exists()
