"""What the first release wrote must open whole in every later one."""

import json
import shutil

import pytest

from bench.serving import history
from hermes_mcp import Compactor
from hermes_mcp.store import upkeep
from hermes_mcp.store.access import Tokens
from hermes_mcp.store.transfer import export_session, import_session
from tests.store.make_golden import GOLDEN, PIN, SESSION
from tests.support.stored import bytes_on_disk

EXPORT = GOLDEN / "session-v1.json"


def from_store(store):
    store.database.path.parent.mkdir()
    shutil.copyfile(GOLDEN / "store-v1.db", store.database.path)


def from_export(store):
    import_session(store.database, store.owner, EXPORT.read_bytes())


@pytest.fixture(params=[from_store, from_export])
def opened(request, store):
    request.param(store)
    return store


def test_no_field_is_lost(opened):
    opened.check()
    assert json.loads(export_session(opened.database, opened.owner, SESSION)) == json.loads(
        EXPORT.read_bytes()
    )


async def test_it_can_be_searched_and_continued(opened):
    compactor = Compactor()
    assert "lease 4711 expired" in await compactor.recall(query="LeaseError", session_id=SESSION)
    result = await compactor.compress_context(session_id=SESSION, messages=history("d", 4), tail_tokens=0)
    assert (result.version, result.parent_version) == (4, 3)
    assert PIN in result.summary


def test_its_words_can_still_be_taken_out_of_the_index(opened):
    upkeep.delete(opened.database, opened.owner, [SESSION])
    with opened.database.connection() as connection:
        connection.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search, row)")
        assert connection.execute("SELECT term FROM words").fetchall() == []
    assert "設".encode() not in bytes_on_disk(opened)


def test_its_server_stays_closed(store):
    from_store(store)
    assert [(token.name, token.revoked) for token in Tokens(store.database).listing()] == [("ada", True)]
