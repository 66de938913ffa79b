"""A large commit leaves its words to be indexed later, and no search can tell."""

import sqlite3
import threading
from contextlib import closing

import pytest

from hermes_mcp.store import open_database
from hermes_mcp.store.sqlite import archiving, indexing, sweeping
from tests.store.harm import list_indexed_words
from tests.support.histories import filler
from tests.support.stored import bytes_on_disk, found, put

TEXTS = [f"{word} {filler(6_000, seed)}" for seed, word in enumerate(["firstzq9zq", "secondzq9zq"])]


def count_unindexed(database):
    with closing(sqlite3.connect(database.connections.path)) as connection:
        return connection.execute("SELECT count(*) FROM unindexed").fetchone()[0]


def test_a_small_commit_is_indexed_at_once(database, store):
    put(store, "work", "a walrus")
    assert (count_unindexed(database), list_indexed_words(database)) == (0, {"a", "walru"})


@pytest.mark.parametrize("session_id", ["work", None])
def test_a_search_in_another_process_finds_what_nobody_indexed(database, store, session_id):
    put(store, "work", *TEXTS)
    assert count_unindexed(database) == 2

    assert found(open_database().open_store(), "secondzq9zq", session_id) == TEXTS[1:]
    assert count_unindexed(database) == 0


def test_a_search_does_not_wait_for_the_words_of_other_sessions_or_owners(database, store):
    put(store, "small", "a walrus")
    put(store, "large", *TEXTS)

    assert found(store, "walrus", "small") == ["a walrus"]
    assert found(database.open_store("token:bob"), "walrus") == []
    assert count_unindexed(database) == 2


def test_searches_at_once_index_each_piece_once(database, store):
    put(store, "work", *TEXTS)
    hits = []
    threads = [threading.Thread(target=lambda: hits.append(found(store, "firstzq9zq"))) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert hits == [TEXTS[:1]] * 6
    database.delete_sessions(store.owner, ["work"])
    assert list_indexed_words(database) == set()


@pytest.mark.parametrize("most_bytes", [0, 10**9], ids=["rebuilding", "forgetting"])
def test_a_deletion_leaves_the_index_sound_and_no_trace(database, store, monkeypatch, most_bytes):
    monkeypatch.setattr(sweeping, "_MOST_BYTES_TO_FORGET", most_bytes)
    kept = f"walrus {filler(12_000, 9)}"
    put(store, "kept", kept)
    put(store, "work", *TEXTS)

    database.delete_sessions(store.owner, ["work"])

    assert found(store, "walrus") == [kept] and b"zq9zq" not in bytes_on_disk()
    database.delete_sessions(store.owner, ["kept"])
    assert (count_unindexed(database), list_indexed_words(database)) == (0, set())


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_thread_indexes_after_the_commit_unless_the_store_is_gone(database, store, monkeypatch, is_removed):
    waiting = threading.Event()
    monkeypatch.setattr(archiving, "index_later", indexing.index_later)
    monkeypatch.setattr(indexing.time, "sleep", lambda _: waiting.wait())
    put(store, "work", *TEXTS)
    [thread] = [each for each in threading.enumerate() if each.name == indexing.THREAD_NAME]
    if is_removed:
        database.connections.path.unlink()

    waiting.set()
    thread.join()

    assert not database.connections.path.exists() if is_removed else count_unindexed(database) == 0
