import pytest

from hermes_mcp import NotFoundError, StoreError
from hermes_mcp.model.conversation import make_ref
from hermes_mcp.store import Store, VersionConflictError, upkeep
from tests.support.stored import found, put, version


def test_what_is_committed_is_read_back_by_another_instance(store):
    text, new = "line one\r\n\0 日本語 🙂", version()
    (ref,) = put(store, "work", text, version=new)

    reopened = Store(store.database.path)
    session = reopened.session("work")
    assert (session.versions, session.refs) == ([new.version], {ref})
    assert reopened.texts([ref, make_ref("never stored")]) == {ref: text}
    assert (reopened.summary("work", 1), reopened.memory("work", 1)) == (new.summary, new.memory)


def test_a_version_whose_number_is_taken_stores_nothing(store):
    put(store, "work", version=version(summary="first"))
    with pytest.raises(VersionConflictError):
        put(store, "work", "latecomer", version=version(summary="second"))
    assert store.summary("work", 1) == "first"
    assert found(store, "latecomer") == []


def test_a_call_whose_session_was_deleted_under_it_stores_nothing(store):
    put(store, "work", "read by the call")
    upkeep.delete(store.database, store.owner, ["work"])
    with pytest.raises(StoreError, match="deleted during this call"):
        put(store, "work", "new", known_refs=1)
    assert not store.session("work").exists


def test_an_owner_sees_nothing_of_another(store):
    (ref,) = put(store, "work", "private walrus", version=version())
    store.put_draft("work", "key", "private draft")
    other = Store(store.database.path, "token:bob")
    put(other, "his", mentioned=[ref], version=version(summary=f"See {ref}."))

    assert not other.session("work").exists
    assert other.session("his").refs == set()
    assert [each.session_id for each in other.sessions()] == ["his"]
    assert (other.texts([ref]), other.token_counts([ref]), other.draft("work", "key")) == ({}, {}, None)
    assert other.search(["walrus"], None).rarity == {}
    for read in (other.summary, other.memory):
        with pytest.raises(NotFoundError):
            read("work", 1)


def test_drafts_last_until_a_model_finishes_a_version(store):
    store.put_draft("work", "part-1", "half done")
    put(store, "work", version=version(1, method="extractive"))
    assert store.draft("work", "part-1") == "half done"
    put(store, "work", version=version(2, method="model"))
    assert store.draft("work", "part-1") is None
