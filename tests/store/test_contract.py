"""What every implementation of the store's protocols must do. These tests use nothing but the protocols."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hermes_mcp import NotFoundError, StoreError
from hermes_mcp.model.conversation import Repeat, make_ref
from hermes_mcp.model.figures import DayFigures, Figures, name_day
from hermes_mcp.model.memory import Item, Narrative
from hermes_mcp.model.versions import Edge, Pruning
from hermes_mcp.store import open_database
from hermes_mcp.store.encoding import pack
from hermes_mcp.store.protocol import (
    LOCAL_OWNER,
    MOST_HOLDERS,
    ROW_BYTES,
    STALLED_SECONDS,
    Commit,
    Damage,
    Entry,
    Phrase,
    Session,
    Slice,
    StoredDraft,
    TokenListing,
    VersionConflictError,
)
from tests.store.harm import HARMS, harm_postgres, harm_sqlite
from tests.support.stored import found, original, put, version

LOG = "".join(f"line {number} of the log\n" for number in range(30_000))
PRUNING = Pruning(version=None, chain="a", edge=Edge(end="b", excerpt=(9, 3)))


@pytest.fixture
def reopen(either_database):
    return open_database


@pytest.fixture
def database(reopen):
    return reopen()


@pytest.fixture(params=HARMS)
def harm(request, either_database, database):
    """Damages one record, behind the database's back."""
    harmer = harm_postgres if either_database else harm_sqlite
    return lambda *record: harmer(database, HARMS[request.param], *record)


def test_what_is_committed_is_read_back_by_another_instance(reopen, store):
    text, new = "line one\r\n\0 日本語 🙂", version()
    (ref,) = put(store, "work", text, version=new)

    reopened = reopen().open_store()
    session = reopened.read_session("work")
    assert (session.versions, session.refs) == ([new.version], {ref})
    assert reopened.read_texts([ref, make_ref("never stored")]) == {ref: text}
    assert reopened.read_summary("work", 1) == new.summary
    assert reopened.read_version("work", 1) == (new.summary, new.memory)


def test_a_version_whose_number_is_taken_stores_nothing(store):
    put(store, "work", version=version(summary="first"))
    with pytest.raises(VersionConflictError):
        put(store, "work", "latecomer", version=version(summary="second"))
    assert store.read_summary("work", 1) == "first"
    assert found(store, "latecomer") == []


def test_a_call_whose_session_was_deleted_under_it_stores_nothing(database, store):
    put(store, "work", "read by the call")
    database.delete_sessions(store.owner, ["work"])
    with pytest.raises(StoreError, match="deleted during this call"):
        put(store, "work", "new", known_refs=1)
    assert not store.read_session("work").exists


def test_an_owner_sees_nothing_of_another(database, store):
    (ref,) = put(store, "work", "private walrus", version=version())
    store.save_reply("work", "key", "private draft")
    other = database.open_store("token:bob")
    put(other, "his", mentioned=[ref], version=version(summary=f"See {ref}."))

    assert not other.read_session("work").exists
    assert other.read_session("his").refs == set()
    assert [each.session_id for each in other.list_sessions()] == ["his"]
    assert (other.read_texts([ref]), other.read_token_counts([ref]), other.read_reply("work", "key")) == (
        {},
        {},
        None,
    )
    assert other.find_holders([Phrase("walrus")], None) == {Phrase("walrus"): set()}
    assert (other.find_entries([ref], 1), other.list_entries("work"), other.list_newest_entries(9)) == (
        [],
        [],
        [],
    )
    for read in (other.read_summary, other.read_version):
        with pytest.raises(NotFoundError):
            read("work", 1)


def test_saved_replies_last_until_a_model_finishes_a_version(store):
    store.save_reply("work", "part-1", "half done")
    put(store, "work", version=version(1, method="extractive"))
    assert store.read_reply("work", "part-1") == "half done"
    put(store, "work", version=version(2, method="model"))
    assert store.read_reply("work", "part-1") is None


def test_a_draft_is_claimed_once_and_seen_running_until_it_is_released(reopen, store):
    draft, other = StoredDraft(token="a1", chain="c"), reopen().open_store()
    claim = store.claim_draft("work", draft, Session())

    assert other.claim_draft("work", StoredDraft(token="b2"), Session()) is None
    assert other.read_drafts("work") == [replace(draft, is_running=True)]
    assert reopen().open_store("token:bob").read_drafts("work") == []
    claim.release()
    for _ in range(100):  # a third of the time after which it would lapse anyway
        time.sleep(STALLED_SECONDS / 300 * other.read_drafts("work")[0].is_running)
    assert other.read_drafts("work") == [draft] and other.read_session("work").drafts == ["a1"]


def test_no_draft_is_claimed_on_a_version_that_is_no_longer_the_newest(store):
    put(store, "work", version=version())
    assert store.claim_draft("work", StoredDraft(token="a1"), Session()) is None


def test_a_settled_draft_lasts_until_a_commit_spends_it_and_does_not_come_back(store):
    written = StoredDraft(token="a1", narrative=Narrative((Item("goal", "Ship it"),)))
    claim = store.claim_draft("work", StoredDraft(token="a1"), Session())
    claim.settle(written)
    assert store.read_drafts("work") == [written]

    put(store, "work", version=version(), spent_drafts=["a1"])
    claim.settle(written)
    store.save_reply("work", "key", "late", "a1")
    claim.release()
    assert (store.read_drafts("work"), store.read_reply("work", "key")) == ([], None)


def test_refs_that_another_session_holds_or_shows_survive(database, store):
    shared, stubbed, cited, own = put(store, "old", "shared walrus", "stubbed", "cited", "own walrus")
    put(store, "new", "shared walrus", mentioned=[stubbed], version=version(summary=f"See {cited}."))
    database.delete_sessions(store.owner, ["old"])
    assert store.read_texts([shared, stubbed, cited, own]).keys() == {shared, stubbed, cited}
    assert found(store, "walrus") == ["shared walrus"]


def test_another_owners_session_of_the_same_name_and_text_survives(database, store):
    other = database.open_store("token:bob")
    for owner in (store, other):
        put(owner, "work", "same walrus")
    database.delete_sessions(store.owner, ["work"])
    assert (found(store, "walrus"), found(other, "walrus")) == ([], ["same walrus"])


def test_a_new_original_does_not_inherit_the_words_of_a_deleted_one(database, store):
    put(store, "old", "walrus")
    database.delete_sessions(store.owner, ["old"])
    put(store, "new", "heron")
    assert (found(store, "walrus"), found(store, "heron")) == ([], ["heron"])


def test_one_unknown_name_deletes_nothing(database, store):
    put(store, "work", "text")
    with pytest.raises(NotFoundError):
        database.delete_sessions(store.owner, ["work", "typo"])
    assert store.read_session("work").exists


def test_expiry_goes_by_the_last_change_and_may_be_held_to_one_owner(database, store):
    other = database.open_store("token:bob")
    for owner, session_id in [(store, "stale"), (store, "revived"), (other, "his")]:
        put(owner, session_id, "text")
    cutoff = time.time()
    put(store, "revived", "more")

    assert database.expire_sessions(cutoff, other.owner) == 1
    assert database.expire_sessions(cutoff) == 1
    assert [held.session_id for held in database.list_sessions()] == ["revived"]


def test_an_empty_database_is_sound_and_holds_nothing(database, store):
    database.check()
    with database.keep_open():
        assert (store.owner, store.read_session("work"), store.list_sessions()) == (
            LOCAL_OWNER,
            Session(),
            [],
        )
        assert (database.list_sessions(), database.list_tokens(), store.read_texts([])) == ([], [], {})
    assert (store.list_entries("work"), store.list_newest_entries(9)) == ([], [])
    with pytest.raises(NotFoundError):
        store.find_holders([], "work")


def test_of_racing_writers_of_one_version_exactly_one_succeeds(reopen, store):
    def write(name):
        try:
            put(reopen().open_store(), "work", name, version=version(summary=name))
        except VersionConflictError:
            return None
        return name

    with ThreadPoolExecutor(6) as pool:
        (winner,) = filter(None, pool.map(write, "abcdef"))
    assert (store.read_summary("work", 1), store.read_session("work").refs) == (winner, {make_ref(winner)})


def test_a_version_cannot_skip_a_number(store):
    with pytest.raises(VersionConflictError):
        put(store, "work", version=version(2))


def test_an_original_keeps_its_size_and_its_first_step(store):
    (ref,) = put(store, "work", "three short words")
    store.commit("work", Commit([replace(original("three short words"), step=7)]))

    assert store.read_token_counts([ref]) == {ref: 3}
    assert store.list_entries("work") == [Entry(ref, "work", "result", "read notes.txt", 1, 3)]


def test_a_message_gains_its_speakers_name_and_keeps_it(store):
    said = replace(original("Hello", kind="user"), source="")
    for source, step in [("", 1), ("Bob", 5), ("Ada", 1), ("Eve", 1), ("", 1)]:
        store.commit("work", Commit([replace(said, source=source, step=step)]))
    assert [entry.source for entry in store.list_entries("work")] == ["Ada"]


def test_a_repeat_is_one_more_place_of_an_original_and_moves_and_goes_with_its_session(database, store):
    ref = make_ref("No.")
    repeats = [
        Repeat(ref, "user", "Tom", 7),
        Repeat(ref, "result", original("No.").source, 1),
        Repeat(make_ref("stray"), "user", "", 9),
    ]
    for _ in range(2):
        put(store, "work", "No.", repeats=repeats)

    entries = store.list_entries("work")
    assert [(entry.kind, entry.source, entry.step) for entry in entries[1:]] == [("user", "Tom", 7)]
    assert sorted(store.find_entries([ref], 1)) == entries
    assert store.read_session("work").last_steps == {"result": 1, "user": 7}

    dump = database.dump_session(store.owner, "work")
    database.delete_sessions(store.owner, ["work"])
    put(store, "work", "No.")
    database.restore_session("token:bob", dump)
    assert (store.list_entries("work"), database.open_store("token:bob").list_entries("work")) == (
        entries[:1],
        entries,
    )


def test_entries_are_listed_in_order_and_found_in_the_newest_session(store):
    steps = {"late": 9, "early": 2, "middle": 5}
    store.commit("old", Commit([replace(original(text), step=step) for text, step in steps.items()]))
    put(store, "new", "early")

    assert [entry.step for entry in store.list_entries("old")] == [2, 5, 9]
    newest = [(entry.session_id, entry.step) for entry in store.list_newest_entries(3)]
    assert newest == [("new", 1), ("old", 9), ("old", 5)]
    placed = store.find_entries([make_ref("early"), make_ref("late"), make_ref("never stored")], 1)
    assert {(entry.session_id, entry.step) for entry in placed} == {("new", 1), ("old", 9)}
    assert {entry.session_id for entry in store.find_entries([make_ref("early")], 2)} == {"new", "old"}


def test_a_pruning_lasts_until_a_version_comes_without_it(store):
    put(store, "work", pruning=PRUNING)
    put(store, "work", "more")
    put(store, "work", version=version(1), pruning=PRUNING)
    assert store.read_session("work").pruning == PRUNING
    put(store, "work", version=version(2))
    assert store.read_session("work").pruning is None


def test_an_owner_lists_summarized_sessions_and_an_administrator_all(database, store):
    put(store, "first", "one", "two", version=version(goal="Ship"))
    put(store, "bare", "one")
    put(store, "second", version=version())
    put(database.open_store("token:bob"), "his", "one")

    assert [each.session_id for each in store.list_sessions()] == ["second", "first"]
    assert [each.session_id for each in store.list_sessions(1)] == ["second"]
    assert [each.owner for each in database.list_sessions()] == ["token:bob", *[LOCAL_OWNER] * 3]
    *_, bare, first = database.list_sessions(LOCAL_OWNER)
    assert (first.goal, first.versions, first.originals) == ("Ship", 1, 2)
    assert database.list_sessions(before=bare.updated_at) == [first]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("lease", "call renewLease now"),
        ("expiring", "it expired"),
        ("設定", "この設定ファイル"),
        ("v1.2.3", "since v1.2.3"),
        ('NEAR("a', 'so NEAR("a is text'),
    ],
)
def test_a_term_is_literal_text_and_finds_its_word(store, term, text):
    put(store, "work", text, "something else")
    assert found(store, term, "work") == found(store, term) == [text]


def test_a_search_keeps_to_its_session_and_passes_over_media(store):
    put(store, "work", "a walrus here")
    put(store, "other", "a walrus there")
    store.commit("work", Commit([original("walrus pixels", kind="media")]))

    assert found(store, "walrus", "work") == ["a walrus here"]
    assert [entry.ref for entry in store.list_entries("work")] == [make_ref("a walrus here")]
    assert store.read_texts([make_ref("walrus pixels")]) != {}


@pytest.mark.parametrize("session_id", ["work", None])
def test_a_phrase_is_held_in_a_row_as_a_start_or_scattered(store, session_id):
    in_a_row, scattered, longer = put(store, "work", "night heron", "heron, at NÍGHT", "nightjar")
    phrases = [Phrase("night heron"), Phrase("night heron", "scattered"), Phrase("night", "as_start")]

    holders = store.find_holders(phrases, session_id)

    assert list(holders.values()) == [{in_a_row}, {in_a_row, scattered}, {in_a_row, scattered, longer}]


def test_of_all_sessions_only_the_newest_holders_are_found(store):
    refs = put(store, "work", *(f"walrus {number}" for number in range(MOST_HOLDERS + 5)))
    assert list(store.find_holders([Phrase("walrus")], None).values()) == [set(refs[5:])]
    assert list(store.find_holders([Phrase("walrus")], "work").values()) == [set(refs)]


def test_vectors_belong_to_an_owner_a_model_and_an_archived_original(database, store):
    other = database.open_store("token:bob")
    (ref,) = put(store, "work", "a walrus")
    put(other, "work", "a walrus")
    store.save_vectors("small", {ref: b"\0first", make_ref("never stored"): b"stray"})
    store.save_vectors("small", {ref: b"\0second"})
    store.save_vectors("large", {ref: b""})
    (late,) = put(store, "work", "never stored")

    assert store.read_vectors("small", [ref, late]) == {ref: b"\0second"}
    assert (store.read_vectors("large", [ref]), store.find_embedded("large", [ref, late])) == (
        {ref: b""},
        {ref},
    )
    assert (other.read_vectors("small", [ref]), other.find_embedded("small", [ref])) == ({}, set())


def test_vectors_go_with_their_original_and_stay_while_a_session_holds_it(database, store):
    shared, own = put(store, "old", "shared", "own")
    put(store, "new", "shared")
    store.save_vectors("small", {shared: b"one", own: b"two"})

    database.delete_sessions(store.owner, ["old"])
    store.save_vectors("small", {own: b"late"})
    put(store, "again", "own")

    assert store.read_vectors("small", [shared, own]) == {shared: b"one"}


def test_damaged_vectors_read_as_missing(store, harm):
    (ref,) = put(store, "work", "a walrus")
    store.save_vectors("small", {ref: bytes(range(40))})
    harm("vectors", "small")
    assert store.read_vectors("small", [ref]) == {}


def test_a_dumped_session_is_restored_whole_and_never_over_another(database, store):
    put(store, "work", "a walrus", version=version(1))
    put(store, "work", "a heron\0", version=version(2), pruning=PRUNING)
    dump = database.dump_session(store.owner, "work")

    assert database.restore_session("token:bob", dump)
    assert not database.restore_session("token:bob", replace(dump, goal="Another"))
    assert database.dump_session("token:bob", "work") == dump
    assert (len(dump.versions), len(dump.originals), dump.pruning) == (2, 2, PRUNING)
    assert found(database.open_store("token:bob"), "walrus") == ["a walrus"]
    with pytest.raises(NotFoundError):
        database.dump_session("token:eve", "work")


def test_a_name_has_one_live_token_and_stays_listed_when_revoked(database):
    assert database.add_token("bob", "first") and database.add_token("ada", "hers")
    assert not database.add_token("bob", "second")
    assert (database.find_token("first"), database.find_token("second")) == ("bob", None)

    database.revoke_token("bob")
    assert [(token.name, token.revoked) for token in database.list_tokens()] == [
        ("ada", False),
        ("bob", True),
    ]
    assert database.add_token("bob", "second")
    assert (database.find_token("first"), database.find_token("second")) == (None, "bob")


def test_a_long_text_is_read_whole_and_in_any_slice(store):
    text = LOG.replace("log", "日誌🙂")
    (ref,) = put(store, "work", text)
    assert store.read_texts([ref]) == {ref: text}
    for start in (0, 1, 65_535, 65_536, 131_000, len(text) - 1, len(text), 10**9):
        for size in (1, 12_000, 200_000):
            assert store.read_slice(ref, start, start + size) == Slice(text[start : start + size], len(text))
    assert store.read_slice(make_ref("never stored"), 0, 9) is None


@pytest.mark.parametrize("term", ["renewLeaseNow", "東京本社の会議", "v1.2.3", "aB3/" * 400], ids=range(4))
def test_a_term_is_found_wherever_it_lies_in_a_long_text(store, term):
    starts = [0, 2**16 - 3, 2**16, 2**16 + 2_045, 2**17 - 3, 150_000]
    texts = [f"{LOG[:start]} {term} {LOG[start:150_000]}" for start in starts]
    put(store, "work", *texts, LOG[:150_000])
    assert found(store, term, "work") == found(store, term) == sorted(texts)


def test_the_words_around_a_blob_are_found(store):
    text = f"before {'aB3/' * 40_000}xYz9{'aB3/' * 40_000} after"
    put(store, "work", text)
    assert found(store, "before") == found(store, "after") == [text]


def test_a_large_commit_that_fails_shows_nothing(store):
    texts = [LOG, *(f"walrus {number}" for number in range(1_200))]
    with pytest.raises(VersionConflictError):
        put(store, "work", *texts, version=version(2))
    refs = [make_ref(text) for text in texts]
    put(store, "other", mentioned=refs)
    assert (store.read_texts(refs), store.read_token_counts(refs), store.find_damaged(refs)) == (
        {},
        {},
        set(),
    )
    assert (found(store, "walrus"), found(store, "log"), store.read_session("other").refs) == ([], [], set())

    put(store, "work", *texts, version=version(1))
    assert len(store.read_texts(refs)) == len(texts)


@pytest.mark.parametrize("text", ["a lost walrus", f"a lost walrus {LOG}"], ids=["short", "long"])
def test_a_damaged_original_is_named_and_left_out_until_it_comes_again(database, store, harm, text):
    lost, kept = put(store, "work", text, "a kept walrus")
    put(store, "other", mentioned=[lost])
    harm("original", lost)

    damage = [Damage(store.owner, name, "original", lost) for name in ("work", "other")]
    assert (database.find_damage(), store.find_damaged([lost, kept])) == (damage, {lost})
    assert (list(store.read_texts([lost, kept])), store.read_slice(lost, 0, 9)) == ([kept], None)
    dump = database.dump_session(store.owner, "work")
    assert (dump.damage, [each.ref for each in dump.originals]) == (damage[:1], [kept])

    put(store, "third", text)
    assert (database.find_damage(), found(store, "lost", "work")) == ([], [text])


@pytest.mark.parametrize("part", ["original", "header", "summary", "memory", "pruning", "draft"])
def test_a_session_with_any_damage_is_named_moved_and_deleted(database, store, harm, part):
    refs = put(store, "work", "a lost walrus", version=version(), pruning=PRUNING)
    store.save_reply("work", "key", "half done")
    put(store, "other", "a kept walrus")
    harm(part, refs[0] if part == "original" else 1)

    assert [(each.session_id, each.part) for each in database.find_damage()] == [("work", part)]
    assert (store.read_session("work").pruning is None) == (part == "pruning")
    assert (store.read_reply("work", "key") is None) == (part == "draft")
    dump = database.dump_session(store.owner, "work")
    assert [each.part for each in dump.damage] == ([] if part == "draft" else [part])
    assert database.restore_session("token:bob", dump)

    database.delete_sessions(store.owner, ["work"])
    assert (database.find_damage(), found(store, "walrus")) == ([], ["a kept walrus"])


@pytest.mark.parametrize(
    ("part", "summary", "pin"),
    [("header", "second", "two"), ("memory", "second", "one"), ("summary", "first", "one")],
)
def test_a_damaged_version_has_a_stand_in_with_what_is_left(store, harm, part, summary, pin):
    put(store, "work", version=version(1, "first", "one"))
    put(store, "work", version=version(2, "second", "two"))
    harm(part, 2)

    session = store.read_session("work")
    assert session.damaged_versions == {2: part}
    assert [(each.number, each.parent, each.digest) for each in session.versions] == [
        (1, None, "0" * 8),
        (2, 1, ""),
    ]
    text, memory = store.read_version("work", 2)
    assert (text, memory.pins) == (summary, (pin,))
    assert store.read_summary("work", session.find_readable_version()) == summary
    if part == "summary":
        with pytest.raises(StoreError, match="version 2 of session 'work' is damaged"):
            store.read_summary("work", 2)
    put(store, "work", version=version(3))


def test_any_text_is_stored_exactly_wherever_it_stands(database, store):
    odd = "a\0b \\x00 %s $1 '\"{,} \ufeff\U0010ffff 日本語\r\n"
    said = replace(original(odd, kind="user"), source=odd)
    repeat = Repeat(said.ref, "user", odd * 300, 7)
    store.commit(odd, Commit([said], version=version(summary=odd, goal=odd), repeats=[repeat]))
    store.save_reply(odd, "key", odd)

    dump = database.dump_session(store.owner, odd)
    assert (dump.goal, dump.originals, dump.repeats, dump.versions[0].summary) == (odd, [said], [repeat], odd)
    assert [(each.session_id, each.goal) for each in (*store.list_sessions(), *database.list_sessions())] == [
        (odd, odd)
    ] * 2
    assert (store.read_reply(odd, "key"), found(store, odd, odd), found(store, odd)) == (odd, [odd], [odd])


@pytest.mark.parametrize("session_id", ["work", None])
def test_a_phrase_without_words_finds_nothing_and_no_sign_is_syntax(store, session_id):
    (ref,) = put(store, "work", "the night heron", "?!", "")[:1]
    empty = [
        Phrase(text, held)
        for text in ("", "%", "' | !", "\\")
        for held in ("in_a_row", "as_start", "scattered")
    ]
    assert not any(store.find_holders(empty, session_id).values())
    signs = [Phrase("night_heron"), Phrase("heron & !night", "scattered"), Phrase("night her", "as_start")]
    assert list(store.find_holders([*signs, Phrase("the % heron")], session_id).values()) == [{ref}] * 3 + [
        set()
    ]


def test_a_phrase_is_found_after_any_number_of_its_words(store):
    text = "night falls, heron flies. " * 2_000 + "night heron " + "語" * 30_000 + "本"
    put(store, "work", text, text.replace("night heron", "").replace("本", ""))
    assert found(store, "night heron", "work") == found(store, "語本") == [text]


def test_a_word_of_any_length_is_stored_and_found(store):
    texts = ["я" * 1_500, "𐐨" * 1_500, f"{'ю' * 60_000} walrus"]
    put(store, "work", *texts)
    assert [found(store, term) for term in (*texts[:2], "walrus")] == [[text] for text in texts]


def test_sessions_that_store_the_same_texts_at_once_all_get_them(reopen, database, store):
    texts = [f"walrus {number}" for number in range(300)]

    def write(number):
        put(reopen().open_store(), f"s{number}", *texts[:: 1 if number % 2 else -1])
        if number % 3 == 0:
            reopen().delete_sessions(store.owner, [f"s{number}"])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(12)))
    assert [each.originals for each in database.list_sessions()] == [300] * 8
    assert found(store, "walrus") == sorted(texts)


def test_a_ref_is_archived_for_its_owner_even_when_damaged(database, store, harm):
    (ref,) = put(store, "work", "a lost walrus")
    harm("original", ref)
    assert store.find_archived([ref, make_ref("never stored")]) == {ref}
    assert database.open_store("token:bob").find_archived([ref]) == store.find_archived([]) == set()


def test_figures_add_up_by_day_and_outlive_their_session_without_its_name(database, store):
    today, spent = name_day(), Figures(summarizer_input_tokens=2**33, summarizer_output_tokens=7)
    for _ in range(2):
        put(store, "work", "text", figures=Figures(compactions=1, tokens_removed=50))
    with pytest.raises(VersionConflictError):
        put(store, "work", version=version(2), figures=Figures(compactions=1))
    store.add_figures("work", "2020-01-01", spent)
    store.add_figures("never stored", today, spent)
    database.open_store("token:bob").add_figures(None, today, spent)

    done = Figures(compactions=2, tokens_removed=100)
    assert database.list_figures(store.owner) == [
        DayFigures(store.owner, "2020-01-01", "work", spent),
        DayFigures(store.owner, today, None, spent),
        DayFigures(store.owner, today, "work", done),
    ]
    database.delete_sessions(store.owner, ["work"])
    put(store, "next", "text")
    assert database.list_figures(since=today) == [
        DayFigures(store.owner, today, None, spent + done),
        DayFigures("token:bob", today, None, spent),
    ]
    assert [store.count_summarizer_tokens(day) for day in (today, "2020-01-01", "2020-01-02")] == [
        2**33 + 7
    ] * 2 + [0]


def test_bytes_are_those_of_each_session_and_follow_every_change(database, store):
    one = ROW_BYTES + ROW_BYTES + len(original(LOG[:9_000]).source) + len(pack(LOG[:9_000]))
    sizes = [store.measure_bytes()]
    for change in (
        lambda: put(store, "first", LOG[:9_000]),
        lambda: put(store, "second", LOG[:9_000]),
        lambda: put(database.open_store("token:bob"), "his", LOG),
        lambda: store.save_reply("first", "key", "half done"),
        lambda: database.delete_sessions(store.owner, ["first"]),
    ):
        change()
        sizes.append(store.measure_bytes())
    assert sizes == [0, one, 2 * one, 2 * one, 2 * one + len(pack("half done")), one]
    put(store, "second", version=version())
    assert store.measure_bytes() > one


def test_a_sessions_belongings_are_restored_with_it(database, store):
    call = replace(original("{}", kind="call"), encoding=make_ref("{ }"))
    store.commit("work", Commit([call], figures=Figures(prunings=1)))
    store.save_reply("work", "key", "half done")
    store.save_vectors("small", {call.ref: b"\0"})
    store.claim_draft("work", StoredDraft(token="a1", chain="c"), store.read_session("work")).release()
    dump, more = database.dump_session(store.owner, "work"), database.dump_belongings(store.owner, "work")
    database.delete_sessions(store.owner, ["work"])

    assert database.restore_session(store.owner, dump, more)

    assert database.dump_belongings(store.owner, "work") == more and all(vars(more).values())
    assert store.read_token_counts([call.ref]) == {call.encoding: 1}


def test_a_restored_token_replaces_none(database):
    tokens = [TokenListing("ada", 1.5, None), TokenListing("bob", 2.5, "his")]
    for token in (*tokens, TokenListing("ada", 9, "late")):
        database.restore_token(token)
    assert (database.list_tokens(), database.find_token("his")) == (tokens, "bob")
