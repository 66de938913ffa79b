"""Large writes and deletions take many short transactions. What may happen between any two of them."""

import base64
import random
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from hermes_mcp.model.conversation import make_ref
from hermes_mcp.store import open_database
from hermes_mcp.store.export import export_session, import_session
from hermes_mcp.store.sqlite import batches, connections, reindexing, sweeping
from tests.store.harm import list_indexed_words
from tests.support.stored import bytes_on_disk, found, put, version

_chance = random.Random(0)
BULK = {
    "base64": base64.b64encode(_chance.randbytes(600_000)).decode(),
    "wrapped base64": base64.encodebytes(_chance.randbytes(400_000)).decode(),
    "CJK": "".join(map(chr, _chance.choices(range(0x4E00, 0x5A00), k=200_000))),
    "blank lines": "\n" * 1_000_000,
}
SECRETS = [" ".join(f"{_chance.getrandbits(40):x}zq9zq" for _ in range(size)) for size in (9_000, 900, 9, 1)]


class CrashError(Exception):
    pass


@pytest.fixture
def between_turns(monkeypatch):
    """Have a function run before each transaction of a job, but for those that it starts itself."""
    take, actions = connections.Turns.take, []

    @contextmanager
    def interrupted(turns):
        if actions:
            action = actions.pop()
            action()
            actions.append(action)
        with take(turns) as connection:
            yield connection

    monkeypatch.setattr(connections.Turns, "take", interrupted)
    monkeypatch.setattr(batches, "BATCH_WEIGHT", 20_000)
    monkeypatch.setattr(reindexing, "_MERGED_PAGES", 4)
    return actions


@pytest.fixture(params=["forgetting", "rebuilding"])
def either_way(request, monkeypatch):
    if request.param == "rebuilding":
        monkeypatch.setattr(sweeping, "_MOST_BYTES_TO_FORGET", 0)


def crash_at(turn):
    turns = count()

    def crash():
        if next(turns) == turn:
            raise CrashError

    return crash


@pytest.mark.parametrize("kind", BULK)
@pytest.mark.parametrize("size", [10**9, 1_000], ids=["one result", "many results"])
def test_no_transaction_is_given_more_than_a_batch(database, store, monkeypatch, kind, size):
    transact, sizes = connections._transact, []

    @contextmanager
    def measured(connection, poll_seconds):
        statements = set()
        with transact(connection, poll_seconds):
            connection.set_trace_callback(statements.add)  # which spells out the parameters
            yield
            connection.set_trace_callback(None)
        sizes.append(sum(len(each) for each in statements if not each.startswith("--")))

    monkeypatch.setattr(connections, "_transact", measured)
    monkeypatch.setattr(batches, "BATCH_WEIGHT", 200_000)
    text = BULK[kind]
    put(store, "work", *(f"{at} {text[at : at + size]}" for at in range(0, len(text), size)))
    import_session(database, "token:bob", export_session(database, store.owner, "work").encode())
    database.delete_sessions(store.owner, ["work"])
    database.expire_sessions(before=10**12)
    assert batches.BATCH_WEIGHT / 4 < max(sizes) < 3 * batches.BATCH_WEIGHT  # bytes are spelt in hex


def test_a_job_pauses_for_longer_than_a_waiting_writer_sleeps(database, monkeypatch):
    sleeps = []
    monkeypatch.setattr(connections.time, "sleep", sleeps.append)
    with database.connections.connect() as job, database.connections.connect() as other:
        turns = connections.Turns(job)
        monkeypatch.setattr(connections, "_TURN_SECONDS", -1)
        for _ in range(3):
            with turns.take():
                pass
        pauses = list(sleeps)

        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(connections.time, "sleep", lambda time: (sleeps.append(time), other.commit()))
        with database.connections.write():
            pass
    assert len(pauses) == 2 and min(pauses) > 2 * sleeps[-1]


def test_a_write_that_is_cut_short_shows_nothing_and_the_next_gc_leaves_nothing(
    database, store, between_turns
):
    for turn in count():
        between_turns[:] = [crash_at(turn)]
        with suppress(CrashError):
            refs = put(store, "work", *SECRETS, version=version())
            break
        assert not store.read_session("work").exists
        assert store.read_texts([make_ref(text) for text in SECRETS]) == {}
        assert database.find_damage() == []
        database.expire_sessions(before=0)
        assert b"zq9zq" not in bytes_on_disk()
    assert turn > 2 and sorted(store.read_texts(refs).values()) == sorted(SECRETS)


def test_a_deletion_that_is_cut_short_is_finished_by_the_next(database, store, between_turns, either_way):
    put(store, "kept", "a walrus")
    for turn in count():
        between_turns.clear()
        put(store, "work", *SECRETS)
        between_turns.append(crash_at(turn))
        with suppress(CrashError):
            database.delete_sessions(store.owner, ["work"])
            break
        assert found(store, "walrus") == ["a walrus"]
        assert found(store, SECRETS[-1]) == []
        database.expire_sessions(before=0)
        database.check()
        assert b"zq9zq" not in bytes_on_disk()
    assert turn > 3


def test_what_others_write_during_a_deletion_is_kept_and_found(database, store, between_turns, either_way):
    put(store, "kept", " ".join(map(str, range(40_000))))
    put(store, "work", *SECRETS)
    written = []

    def write():
        # A job that builds the index goes on until it has caught up.
        for _ in range(3 * (len(written) < 54)):
            written.append(f"walrus {len(written)}")
            put(store, "other", written[-1])

    between_turns.append(write)
    database.delete_sessions(store.owner, ["work"])
    assert found(store, "walrus") == sorted(written)
    assert b"zq9zq" not in bytes_on_disk()


@pytest.mark.parametrize("turn", range(4))
def test_a_text_that_comes_again_while_it_is_removed_is_kept(
    database, store, between_turns, either_way, turn
):
    refs, turns = put(store, "work", *SECRETS), count()
    between_turns.append(lambda: next(turns) == turn and put(store, "again", *SECRETS))
    database.delete_sessions(store.owner, ["work"])
    assert sorted(store.read_texts(refs).values()) == sorted(SECRETS)
    assert [found(store, text[:15].strip()) for text in SECRETS] == [[text] for text in SECRETS]


def test_a_write_outlasts_sweeps_that_take_what_it_wrote_ahead(database, store, between_turns, monkeypatch):
    lock = database.connections.lock_sweeping
    sweeper = open_database()
    monkeypatch.setattr(database.connections, "lock_sweeping", lambda: between_turns.clear() or lock())
    between_turns.append(lambda: sweeper.expire_sessions(before=0))

    refs = put(store, "work", *SECRETS, version=version())
    assert not between_turns
    assert sorted(store.read_texts(refs).values()) == sorted(SECRETS)


def test_two_calls_that_write_the_same_texts_at_once_store_them_once(database, store, between_turns):
    turns = count()
    between_turns.append(lambda: next(turns) == 1 and put(store, "other", *SECRETS))
    put(store, "work", *SECRETS)
    assert database.find_damage() == []
    database.delete_sessions(store.owner, ["work", "other"])
    assert list_indexed_words(database) == set()


def test_a_session_that_changes_during_gc_is_kept(database, store, between_turns):
    put(store, "work", "a walrus")
    before = database.list_sessions()[0].updated_at + 1e-6
    between_turns.append(lambda: put(store, "work", "a heron"))
    assert database.expire_sessions(before) == 0


def test_a_later_page_reads_only_its_own_pieces(database, store):
    (ref,) = put(store, "work", SECRETS[0] * 3)
    with database.connections.write() as connection:
        connection.execute("UPDATE pieces SET body = x'00' WHERE number = 1")
    assert store.read_slice(ref, 200_000, 200_050).text == (SECRETS[0] * 3)[200_000:200_050]
    assert store.read_slice(ref, 50, 100) is None
