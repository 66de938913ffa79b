import asyncio
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from bench.serving import history
from hermes_mcp import Compactor, StoreError
from hermes_mcp.store import Store
from tests.support.scripted_model import ScriptedModel, summary
from tests.support.stored import put, version


def execute(store, statement):
    with closing(sqlite3.connect(store.database.path, isolation_level=None)) as connection:
        connection.execute(statement)


def test_reading_creates_nothing(store):
    assert store.sessions() == []
    assert not store.database.path.parent.exists()


def test_only_its_user_can_read_the_store(store):
    put(store, "work", "text")
    with store.database.writing():
        paths = [store.database.path.parent, *store.database.path.parent.iterdir()]
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_newer_schema_is_refused_and_left_alone(store):
    put(store, "work", "text")
    execute(store, "PRAGMA user_version = 99")
    before = store.database.path.read_bytes()
    for use in (store.sessions, lambda: put(store, "work", "more")):
        with pytest.raises(StoreError, match=r"schema version 99.*Upgrade"):
            use()
    assert store.database.path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[:8192],
        lambda data: data[:4096].ljust(len(data), b"?"),
    ],
    ids=["replaced", "cut short", "overwritten"],
)
def test_a_damaged_file_is_named_and_left_alone(store, damage):
    put(store, "work", "text")
    damaged = damage(store.database.path.read_bytes())
    store.database.path.write_bytes(damaged)
    for use in (store.check, store.sessions, lambda: put(store, "work", "more")):
        with pytest.raises(StoreError, match=r"hermes\.db.*damaged"):
            use()
    assert store.database.path.read_bytes() == damaged


def test_a_damaged_record_is_an_error_not_a_wrong_answer(store):
    refs = put(store, "work", "text", version=version())
    execute(store, "UPDATE originals SET body = x'00'")
    execute(store, "UPDATE versions SET header = '{'")
    for read in (lambda: store.texts(refs), lambda: store.session("work")):
        with pytest.raises(StoreError, match="damaged"):
            read()


def test_a_home_that_is_a_file_says_what_to_do(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="HERMES_MCP_HOME"):
        put(Store(tmp_path / "file" / "hermes.db"), "work", "text")


def test_a_full_disk_is_named_and_loses_nothing(store):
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

    store.check()
    assert store.session("work").refs == set(refs)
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
    assert store.session("bystander").exists


def test_processes_that_contend_or_are_killed_lose_no_answered_call(pytestconfig):
    sizes = ["--processes", "8", "--compactions", "16", "--kills", "6"]
    command = [sys.executable, "-m", "bench.durability", *sizes]
    run = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("8 processes, 16 versions")
    assert run.stdout.count(": 0 faults") == 2
