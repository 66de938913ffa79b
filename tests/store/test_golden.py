"""What a release wrote must open whole in every later one."""

import gzip
import json
import shutil
import subprocess

import pytest

from bench.serving import history
from hermes_mcp import Compactor
from hermes_mcp.model.conversation import make_ref
from hermes_mcp.store import open_database
from hermes_mcp.store.export import export_session, import_session
from hermes_mcp.store.protocol import LOCAL_OWNER
from tests.store.make_golden import (
    DRAFT,
    FIGURES,
    FITTED_SESSION,
    GOLDEN,
    LONG_SESSION,
    LONG_TEXTS,
    OPEN_SESSION,
    PIN,
    REPEATING_SESSION,
    SESSION,
    VECTORS,
    make_fitted_call,
)
from tests.support.histories import call, reply, work
from tests.support.histories import history as spell
from tests.support.stored import bytes_on_disk, found
from tests.support.summaries import section

EXPORT = GOLDEN / "session-v1.json"


def from_store(database, number=1):
    database.connections.path.parent.mkdir()
    shutil.copyfile(GOLDEN / f"store-v{number}.db", database.connections.path)


def from_second_store(database):
    from_store(database, 2)


def from_third_store(database):
    from_store(database, 3)


def from_fourth_store(database):
    from_store(database, 4)


def from_fifth_store(database):
    from_store(database, 5)


def from_sixth_store(database):
    from_store(database, 6)


def from_export(database):
    import_session(database, LOCAL_OWNER, EXPORT.read_bytes())


@pytest.fixture(
    params=[
        from_store,
        from_second_store,
        from_third_store,
        from_fourth_store,
        from_fifth_store,
        from_sixth_store,
        from_export,
    ]
)
def opened(request, database):
    request.param(database)
    return database


def test_no_field_is_lost(opened):
    opened.check()
    assert opened.find_damage() == []
    assert json.loads(export_session(opened, LOCAL_OWNER, SESSION)) == json.loads(EXPORT.read_bytes())


async def test_it_can_be_searched_and_continued(opened):
    compactor = Compactor()
    assert "lease 4711 expired" in await compactor.recall(query="LeaseError", session_id=SESSION)
    result = await compactor.compress_context(session_id=SESSION, messages=history("d", 4), tail_tokens=0)
    assert (result.version, result.parent_version) == (4, 3)
    assert PIN in section(result.summary, "Pinned")
    assert "Do not touch 設定.toml." in section(result.summary, "User's Words")


@pytest.mark.parametrize("source", ["store", "export"])
async def test_its_open_work_goes_on(database, source):
    export = (GOLDEN / "session-v3.json").read_bytes()
    from_third_store(database) if source == "store" else import_session(database, LOCAL_OWNER, export)
    assert json.loads(export_session(database, LOCAL_OWNER, OPEN_SESSION)) == json.loads(export)

    later = spell("openai", *work(12, start=50), reply("", call("bash", "9 passed", command="pytest")))
    summary = (
        await Compactor().compress_context(session_id=OPEN_SESSION, messages=later, tail_tokens=0)
    ).summary

    assert "job77" in section(summary, "In Progress")
    assert all(step in section(summary, "Next Steps") for step in ("Renew the lease", "Tell the team"))
    assert "LeaseError" in section(summary, "Done") and "Skip the docs." in section(
        summary, "Critical Context"
    )
    assert "(2031-04-17) Ines: Ship the lease fix tomorrow." in section(summary, "User's Words")


def test_its_words_can_still_be_taken_out_of_the_index(opened):
    opened.delete_sessions(LOCAL_OWNER, [each.session_id for each in opened.list_sessions()])
    with opened.connections.connect() as connection:
        connection.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search, row)")
        assert connection.execute("SELECT term FROM words").fetchall() == []
    assert "設".encode() not in bytes_on_disk()


def test_its_draft_is_whole(database, store):
    from_fifth_store(database)
    assert store.read_drafts(LONG_SESSION) == [DRAFT]


@pytest.mark.parametrize("number", [2, 4, 5, 6])
def test_its_long_texts_and_cached_replies_are_whole(database, store, number):
    from_store(database, number)
    assert sorted(store.read_texts([make_ref(text) for text in LONG_TEXTS]).values()) == sorted(LONG_TEXTS)
    assert found(store, "lastLine") == LONG_TEXTS[:1]
    assert store.read_reply(LONG_SESSION, "part") == "half done"


@pytest.mark.parametrize("source", ["store", "export"])
async def test_its_repeats_keep_their_places_and_speakers(database, source):
    export = (GOLDEN / "session-v4.json").read_bytes()
    from_fourth_store(database) if source == "store" else import_session(database, LOCAL_OWNER, export)

    assert json.loads(export_session(database, LOCAL_OWNER, REPEATING_SESSION)) == json.loads(export)
    assert '1. step 5, user "Tom"' in await Compactor().recall(
        query="Is Tom vegetarian?", session_id=REPEATING_SESSION
    )


def test_its_vectors_are_whole(database, store):
    from_fourth_store(database)
    ref = make_ref(LONG_TEXTS[1])
    assert store.read_vectors(VECTORS[0], [ref]) == {ref: VECTORS[1]}


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 6])
def test_its_server_stays_closed(database, number):
    from_store(database, number)
    assert [(token.name, token.revoked) for token in database.list_tokens()] == [("ada", True)]


@pytest.mark.parametrize("source", ["store", "export"])
async def test_its_caps_and_carried_steps_are_replayed(database, source):
    export = (GOLDEN / "session-v2.json").read_bytes()
    from_second_store(database) if source == "store" else import_session(database, LOCAL_OWNER, export)

    result = await Compactor().compress_context(**make_fitted_call())

    assert json.loads(export_session(database, LOCAL_OWNER, FITTED_SESSION)) == json.loads(export)
    assert (result.status, result.version) == ("compacted", 1)
    assert result.tokens_after <= 2_500 and result.messages[2]["call_id"] == "job"


def test_the_counts_that_it_stored_for_calls_are_not_taken_for_their_texts(opened, store):
    originals = opened.dump_session(LOCAL_OWNER, SESSION).originals
    texts = {original.ref for original in originals if original.kind not in ("call", "media")}

    assert store.read_token_counts([original.ref for original in originals]).keys() == texts
    assert len(texts) < len(originals)


def test_its_figures_are_whole(database):
    from_sixth_store(database)
    assert database.list_figures() == FIGURES


@pytest.mark.external
async def test_a_postgres_store_is_whole_and_goes_on(postgres, postgres_url, monkeypatch):
    dump = gzip.decompress((GOLDEN / "postgres-v1.sql.gz").read_bytes())
    command = [postgres.programs / "psql", "-v", "ON_ERROR_STOP=1", postgres_url]
    subprocess.run(command, input=dump, capture_output=True, check=True)
    monkeypatch.setenv("HERMES_MCP_STORE__URL", postgres_url)
    database = open_database()
    store, ref = database.open_store(), make_ref(LONG_TEXTS[1])

    for number, session in enumerate([SESSION, FITTED_SESSION, OPEN_SESSION, REPEATING_SESSION], 1):
        export = json.loads((GOLDEN / f"session-v{number}.json").read_bytes())
        assert json.loads(export_session(database, LOCAL_OWNER, session)) == export
    assert (database.find_damage(), database.list_figures()) == ([], FIGURES)
    assert [(token.name, token.revoked) for token in database.list_tokens()] == [("ada", True)]
    assert (found(store, "lastLine"), store.read_drafts(LONG_SESSION)) == (LONG_TEXTS[:1], [DRAFT])
    assert (store.read_reply(LONG_SESSION, "part"), store.read_vectors(VECTORS[0], [ref])) == (
        "half done",
        {ref: VECTORS[1]},
    )
    await test_it_can_be_searched_and_continued(database)
