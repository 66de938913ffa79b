"""What is particular to the SQLite file."""

import asyncio
import random
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from bench.serving import history
from hermes_mcp import Compactor, StoreError
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from hermes_mcp.store.encoding import pack
from hermes_mcp.store.sqlite import connections
from tests.support.scripted_model import ScriptedModel, summary
from tests.support.stored import bytes_on_disk, found, put, version


def execute(statement):
    with closing(sqlite3.connect(find_database_path(), isolation_level=None)) as connection:
        connection.execute(statement)


def test_reading_creates_nothing(store):
    assert store.list_sessions() == []
    assert not find_database_path().parent.exists()


def test_only_its_user_can_read_the_store(database, store):
    put(store, "work", "text")
    with database.connections.write():
        paths = [find_database_path().parent, *find_database_path().parent.iterdir()]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_newer_schema_is_refused_and_left_alone(store):
    put(store, "work", "text")
    execute("PRAGMA user_version = 99")
    before = find_database_path().read_bytes()
    for use in (store.list_sessions, lambda: put(store, "work", "more")):
        with pytest.raises(StoreError, match=r"schema version 99.*Upgrade"):
            use()
    assert find_database_path().read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[:8192],
        lambda data: data[:4096].ljust(len(data), b"?"),
    ],
    ids=["replaced", "cut short", "overwritten"],
)
def test_a_damaged_file_is_named_and_left_alone(database, store, damage):
    put(store, "work", "text")
    damaged = damage(find_database_path().read_bytes())
    find_database_path().write_bytes(damaged)
    for use in (database.check, store.list_sessions, lambda: put(store, "work", "more")):
        with pytest.raises(StoreError, match=r"hermes\.db.*damaged"):
            use()
    assert find_database_path().read_bytes() == damaged


def test_a_home_that_is_a_file_says_what_to_do(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="HERMES_MCP_HOME"):
        put(open_database(tmp_path / "file").open_store(), "work", "text")


def test_a_full_disk_is_named_and_loses_nothing(database, store):
    resource = pytest.importorskip("resource")
    refs = put(store, "work", "stored in time", version=version())
    text = str(history("large", 100))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="disk is not full"):
            put(store, "work", text, version=version(2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    database.check()
    assert store.read_session("work").refs == set(refs)
    put(store, "work", text, version=version(2))


async def test_overlapping_calls_on_one_session_hold_no_lock_while_the_model_writes(store):
    both_are_waiting = threading.Barrier(2, action=lambda: put(store, "bystander", "written meanwhile"))

    def script(request):
        if len(model.requests) <= 2:
            both_are_waiting.wait(30)
        return summary()

    with ScriptedModel(script) as model:
        compactor = Compactor(settings={"summarizer": model.settings()})
        results = await asyncio.gather(
            *(
                compactor.compress_context(session_id="work", messages=history(label, 4), tail_tokens=0)
                for label in "ab"
            )
        )
    assert sorted((each.version, each.parent_version, each.method) for each in results) == [
        (1, None, "model"),
        (2, 1, "model"),
    ]
    assert store.read_session("bystander").exists


@pytest.mark.parametrize("drafts", [[], ["--drafts"]])
def test_processes_that_contend_or_are_killed_lose_no_answered_call(pytestconfig, drafts):
    sizes = ["--processes", "8", "--compactions", "16", "--kills", "6"]
    command = [sys.executable, "-m", "bench.durability", *sizes, *drafts]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("8 processes, 16 versions")
    assert run.stdout.count(": 0 faults") == 2


@pytest.mark.parametrize("others", [0, 40])
def test_deleting_leaves_no_trace_in_the_file_or_its_log(database, store, others):
    chance = random.Random(0)
    # The index stores only where a word differs from the one before, so the mark is at the end.
    secrets = [f"{chance.getrandbits(40):x}zq9zq camelCase 秘密 {number}" for number in range(40)]
    put(store, "zq9zq", version=version(summary="zq9zq summary", goal="zq9zq goal"))
    store.save_reply("zq9zq", "part", "zq9zq draft")
    with closing(sqlite3.connect(find_database_path())) as another_process:
        another_process.execute("SELECT * FROM sessions").fetchall()  # keeps the write-ahead log in being
        for number, secret in enumerate(secrets):
            put(store, "zq9zq", secret)
            if number < others:
                put(store, "kept", f"walrus {chance.getrandbits(2_000):x}")

        database.delete_sessions(store.owner, ["zq9zq"])

        with closing(sqlite3.connect(find_database_path())) as reader:
            reader.execute("INSERT INTO search (search) VALUES ('integrity-check')")
        left = bytes_on_disk()
    assert not [trace for trace in (b"zq9zq", b"camel", "秘".encode(), *map(pack, secrets)) if trace in left]
    assert len(found(store, "walrus")) == others


def test_deleting_gives_the_space_back(database, store):
    put(store, "work", random.Random(0).randbytes(300_000).hex(" "))
    before = len(bytes_on_disk())
    database.delete_sessions(store.owner, ["work"])
    assert len(bytes_on_disk()) < before / 3


def test_a_scrub_that_was_held_up_is_reported_and_finished_later(database, store, monkeypatch):
    monkeypatch.setattr(connections, "_WAIT_SECONDS", 0.05)
    put(store, "work", "zq9zq")
    with database.connections.read() as reader:
        reader.execute("SELECT * FROM sessions").fetchall()
        with pytest.raises(StoreError, match="deleted, but traces stay"):
            database.delete_sessions(store.owner, ["work"])
    assert database.expire_sessions(before=0) == 0
    assert b"zq9zq" not in bytes_on_disk()
