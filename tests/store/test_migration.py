"""What schema 1 could hold beyond its golden file: long texts, blobs, cached replies and damage."""

import re
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from hermes_mcp.model.conversation import make_ref
from hermes_mcp.store.pieces import LONGEST_PIECE
from tests.store.harm import flip_byte, harm_sqlite, list_indexed_words
from tests.store.make_golden import GOLDEN, SESSION
from tests.support.stored import bytes_on_disk, found, put

LONG = "".join(f"line {number} of the log\n" for number in range(9_000)) + "endZq9zq"
BLOB = "startZq9zq " + "aZq9zq/" * 500


@pytest.fixture
def old(database):
    """A connection to a store of schema 1."""
    database.connections.path.parent.mkdir()
    shutil.copyfile(GOLDEN / "store-v1.db", database.connections.path)
    with closing(sqlite3.connect(database.connections.path, isolation_level=None)) as connection:
        yield connection


def add_session(old, text):
    old.execute("INSERT INTO sessions VALUES (90, 'local', 'old', '', NULL, 0, 0)")
    body = zlib.compress(text.encode())
    old.execute("INSERT INTO originals VALUES (900, 'local', ?, 1, 1, ?)", [make_ref(text), body])
    old.execute(
        "INSERT INTO search (rowid, text) VALUES (900, ?)", [re.sub("(?<=[a-z])(?=[A-Z])", " ", text)]
    )
    old.execute("INSERT INTO appearances VALUES (90, 900, 'result', '', 1)")
    return make_ref(text)


@pytest.mark.parametrize("text", [LONG, BLOB], ids=["long", "blob"])
def test_a_text_is_read_found_shared_and_deleted_without_trace(database, store, old, text):
    ref = add_session(old, text)
    put(store, "new", text)
    assert found(store, "zq9zq", "new") == [text]
    assert store.read_slice(ref, 5, 50).text == text[5:50]

    database.delete_sessions(store.owner, ["old", "new"])
    assert "zq9zq" not in list_indexed_words(database)
    assert b"zq9zq" not in bytes_on_disk()
    assert found(store, "LeaseError", SESSION)


def test_a_long_text_is_cut_into_pieces_when_the_index_is_built_anew(database, store, old):
    add_session(old, LONG)
    harm_sqlite(database, flip_byte, "original", *put(store, "passing", "heron"))
    database.delete_sessions(store.owner, ["passing"])

    assert found(store, "zq9zq") == [LONG]
    bodies = old.execute("SELECT body FROM pieces WHERE original = 900")
    assert max(len(zlib.decompress(body)) for (body,) in bodies) == LONGEST_PIECE


def test_a_cached_reply_is_kept(store, old):
    old.execute("INSERT INTO drafts SELECT id, 'part', 'half done 設定' FROM sessions")
    assert store.read_reply(SESSION, "part") == "half done 設定"


def test_earlier_damage_does_not_stop_the_migration_and_is_found_after_it(database, store, old):
    old.create_function("flip", 1, flip_byte)
    old.execute("UPDATE originals SET body = flip(body) WHERE id = 1")
    old.execute("UPDATE versions SET header = CAST(x'7bff' AS TEXT) WHERE number = 1")
    old.execute("UPDATE versions SET summary = flip(summary) WHERE number = 2")
    old.execute("UPDATE versions SET memory = flip(memory) WHERE number = 3")
    old.execute("UPDATE sessions SET pruning = '{'")

    assert store.read_session(SESSION).damaged_versions == {1: "header", 2: "summary", 3: "memory"}
    parts = [each.part for each in database.find_damage()]
    assert parts == ["original", "header", "summary", "memory", "pruning"]
    assert database.expire_sessions(before=10**12) == 1
    assert list_indexed_words(database) == set()
