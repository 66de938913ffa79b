import random
import sqlite3
import time
from contextlib import closing

import pytest

from hermes_mcp import NotFoundError, StoreError
from hermes_mcp.store import Store, database, upkeep
from hermes_mcp.store.records import pack
from tests.support.stored import bytes_on_disk, found, put, version


def delete(store, *session_ids):
    upkeep.delete(store.database, store.owner, session_ids)


@pytest.mark.parametrize("others", [0, 40])
def test_deleting_leaves_no_trace_in_the_file_or_its_log(store, others):
    chance = random.Random(0)
    # The index stores only where a word differs from the one before, so the mark is at the end.
    secrets = [f"{chance.getrandbits(40):x}zq9zq camelCase 秘密 {number}" for number in range(40)]
    put(store, "zq9zq", version=version(summary="zq9zq summary", goal="zq9zq goal"))
    store.put_draft("zq9zq", "part", "zq9zq draft")
    with closing(sqlite3.connect(store.database.path)) as another_process:
        another_process.execute("SELECT * FROM sessions").fetchall()  # keeps the write-ahead log in being
        for number, secret in enumerate(secrets):
            put(store, "zq9zq", secret)
            if number < others:
                put(store, "kept", f"walrus {chance.getrandbits(2_000):x}")

        delete(store, "zq9zq")

        with closing(sqlite3.connect(store.database.path)) as reader:
            reader.execute("INSERT INTO search (search) VALUES ('integrity-check')")
        left = bytes_on_disk(store)
    assert not [trace for trace in (b"zq9zq", b"camel", "秘".encode(), *map(pack, secrets)) if trace in left]
    assert len(found(store, "walrus")) == others


def test_deleting_gives_the_space_back(store):
    put(store, "work", random.Random(0).randbytes(300_000).hex(" "))
    before = len(bytes_on_disk(store))
    delete(store, "work")
    assert len(bytes_on_disk(store)) < before / 3


def test_refs_that_another_session_holds_or_shows_survive(store):
    shared, stubbed, cited, own = put(store, "old", "shared walrus", "stubbed", "cited", "own walrus")
    put(store, "new", "shared walrus", mentioned=[stubbed], version=version(summary=f"See {cited}."))
    delete(store, "old")
    assert store.texts([shared, stubbed, cited, own]).keys() == {shared, stubbed, cited}
    assert found(store, "walrus") == ["shared walrus"]


def test_another_owners_session_of_the_same_name_and_text_survives(store):
    other = Store(store.database.path, "token:bob")
    for owner in (store, other):
        put(owner, "work", "same walrus")
    delete(store, "work")
    assert (found(store, "walrus"), found(other, "walrus")) == ([], ["same walrus"])


def test_a_new_original_does_not_inherit_the_words_of_a_deleted_one(store):
    put(store, "old", "walrus")
    delete(store, "old")
    put(store, "new", "heron")
    assert (found(store, "walrus"), found(store, "heron")) == ([], ["heron"])


def test_one_unknown_name_deletes_nothing(store):
    put(store, "work", "text")
    with pytest.raises(NotFoundError):
        delete(store, "work", "typo")
    assert store.session("work").exists


def test_a_scrub_that_was_held_up_is_reported_and_finished_later(store, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.05)
    put(store, "work", "zq9zq")
    with store.database.reading() as reader:
        reader.execute("SELECT * FROM sessions").fetchall()
        with pytest.raises(StoreError, match="deleted, but traces stay"):
            delete(store, "work")
    assert upkeep.expire(store.database, before=0) == 0
    assert b"zq9zq" not in bytes_on_disk(store)


def test_expiry_goes_by_the_last_change_and_may_be_held_to_one_owner(store):
    other = Store(store.database.path, "token:bob")
    for owner, session_id in [(store, "stale"), (store, "revived"), (other, "his")]:
        put(owner, session_id, "text")
    cutoff = time.time()
    put(store, "revived", "more")

    assert upkeep.expire(store.database, cutoff, other.owner) == 1
    assert upkeep.expire(store.database, cutoff) == 1
    assert [held.session_id for held in upkeep.holdings(store.database)] == ["revived"]
