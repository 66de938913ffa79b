"""What is particular to PostgreSQL. The contract has the rest."""

import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from bench.postgres import PASSWORD, find_free_port, scratch_postgres
from hermes_mcp import Compactor, SettingsError, StoreError, SyncCompactor
from hermes_mcp.model.figures import Figures
from hermes_mcp.settings import find_database_path, load_settings
from hermes_mcp.store import open_database
from hermes_mcp.store.postgres import connections, drafts, migrations, watchdog
from hermes_mcp.store.protocol import Session, StoredDraft
from tests.support.command_line import run
from tests.support.stored import found, put, version

external = pytest.mark.external


@pytest.fixture
def use(monkeypatch):
    def open_url(url):
        monkeypatch.setenv("HERMES_MCP_STORE__URL", url)
        return open_database()

    return open_url


@pytest.fixture
def database(postgres_url, use):
    return use(postgres_url)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ada:hunter2@{server}/db",
        "postgresql://ada@{server}/db?password=hunter2",
        "postgresql://ada:x@hunter2@{server}/db",
        "postgresql://ada:x/hunter2@{server}/db",
        "postgresql://ada:x?hunter2@{server}/db",
        "postgresql://ada:x#hunter2@{server}/db",
        "postgresql://ada:%zzhunter2@{server}/db",
        "postgresql://ada:%ffhunter2@{server}/db",
        "postgresql://ada:x hunter2@{server}/db",
        "postgresql://ada@{server}/db?password=x&hunter2",
        "postgresql://ada:hunter2@{server}/db?sslmod=require",
        "postgresql://ada:hunter2/db",
        "postgresql+psycopg://ada:hunter2@{server}/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_error_shows_the_password(use, url, caplog):
    url = url.format(server=f"127.0.0.1:{find_free_port()}")
    with pytest.raises((SettingsError, StoreError), match=r"store\.url") as failure:
        use(url).check()
    shown = [*traceback.format_exception(failure.value), caplog.text]
    shown += [
        run(*command).output for command in (["sessions", "list"], ["stats"], ["store", "copy"], ["doctor"])
    ]
    assert "hunter2" not in "".join(shown)


@pytest.mark.parametrize("before", [[], ["hermes.db"]])
def test_a_url_that_is_given_to_copy_is_not_shown(before):
    env = {"HERMES_MCP_STORE__URL": "postgresql://127.0.0.1/unused"}
    ran = run("store", "copy", *before, "postgresql://ada:hunter2@127.0.0.1/db", env=env)
    assert ran.exit_code == 2 and "store.url" in ran.stderr and "hunter2" not in ran.output


def test_doctor_notes_a_variable_that_lacks_an_underscore():
    report = run("doctor", env={"HERMES_MCP_STORE_URL": "postgresql://ada:hunter2@127.0.0.1/db"}).stdout
    assert "HERMES_MCP_STORE__URL" in report and "hunter2" not in report


def test_the_settings_do_not_show_the_url():
    assert "hunter2" not in repr(
        load_settings(overrides={"store": {"url": "postgres://a:hunter2@localhost"}})
    )


def test_without_the_extra_sqlite_works_and_a_url_says_what_to_install():
    script = """import sys; sys.modules["psycopg"] = None
from hermes_mcp import SyncCompactor
print(SyncCompactor().compress_context(notes="Begun.").status)
SyncCompactor(settings={"store": {"url": "postgresql://localhost/db"}})"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout == "saved\n" and "the extra `postgres`" in ran.stderr


@external
def test_a_wrong_password_and_a_missing_database_are_named(postgres, use):
    for url, cause in [
        (postgres.url().replace(PASSWORD, "hunter2"), "password auth"),
        (postgres.url("typo"), "exist"),
    ]:
        with pytest.raises(StoreError, match=cause) as failure:
            use(url).check()
        assert "hunter2" not in str(failure.value)


@external
def test_a_database_that_cannot_hold_every_text_is_refused(postgres, use):
    with pytest.raises(StoreError, match="Create it as UTF8"):
        use(postgres.create_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")).check()


@external
def test_it_leaves_no_file_and_doctor_names_it(database):
    SyncCompactor().compress_context(notes="Begun.")
    report = run("doctor").stdout
    assert f"ok     store           {database.location}" in report and PASSWORD not in report
    assert not find_database_path().parent.exists()


@external
@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_replicas_that_start_together_migrate_once(postgres, postgres_url, isolation, monkeypatch):
    postgres.run(
        f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET default_transaction_isolation = '{isolation}'"
    )

    def start(_):
        replica = connections.Connections(postgres_url, 1)
        with replica.read() as transaction:
            numbers = transaction.run("SELECT number FROM migrations ORDER BY 1")
        replica.close()
        return len(numbers)

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(start, range(12))) == {len(migrations.MIGRATIONS)}
        monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, "CREATE TABLE later ()"))
        assert set(pool.map(start, range(12))) == {len(migrations.MIGRATIONS)}


@external
def test_a_migration_that_fails_leaves_nothing(database, postgres, postgres_url, monkeypatch):
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, "SELECT 1 / 0"))
    with pytest.raises(StoreError):
        database.check()
    assert postgres.run("SELECT FROM pg_namespace WHERE nspname = 'hermes_mcp'", postgres_url) == []


@external
def test_a_running_replica_stops_using_a_database_that_a_newer_one_has_migrated(
    store, postgres, postgres_url
):
    put(store, "work", "text")
    postgres.run("INSERT INTO hermes_mcp.migrations VALUES (99, 0)", postgres_url)
    with pytest.raises(StoreError, match=r"schema version 99.*Upgrade"):
        put(store, "work", "more")


@external
def test_a_role_needs_only_its_schema_and_other_tables_are_left_alone(postgres, postgres_url, use):
    postgres.run(
        f"CREATE ROLE modest LOGIN PASSWORD '{PASSWORD}'; CREATE TABLE sessions (theirs int)", postgres_url
    )
    store = use(postgres_url.replace("hermes:", "modest:")).open_store()
    with pytest.raises(StoreError, match="must own the schema hermes_mcp"):
        put(store, "work", "a walrus")
    postgres.run("CREATE SCHEMA hermes_mcp AUTHORIZATION modest", postgres_url)
    put(store, "work", "a walrus")
    assert (found(store, "walrus"), postgres.run("TABLE public.sessions", postgres_url)) == (["a walrus"], [])


@external
def test_a_write_is_synced_even_where_that_is_turned_off(database, postgres, postgres_url):
    postgres.run(f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET synchronous_commit = off")
    with database.connections.write() as transaction:
        assert transaction.get("SELECT current_setting('synchronous_commit')") == "on"


@external
def test_a_call_fails_with_the_cause_during_an_outage_and_none_does_after_it(use):
    with scratch_postgres() as postgres, ThreadPoolExecutor(8) as pool:
        store = use(postgres.url()).open_store()
        list(pool.map(lambda number: put(store, f"s{number}", "a walrus"), range(40)))
        postgres.crash()
        postgres.start()
        assert all(pool.map(lambda number: store.read_session(f"s{number}").exists, range(40)))

        postgres.crash()
        for _ in range(3):
            with pytest.raises(StoreError, match=r"Connection refused.*safe to repeat"):
                put(store, "work", "a heron")
        postgres.start()
        put(store, "work", "a heron")
        connections.close_connections()


@external
def test_a_server_that_freezes_fails_a_call_and_a_slow_statement_does_not(use, monkeypatch):
    monkeypatch.setattr(watchdog, "_SUSPECT_SECONDS", 0.1)
    with scratch_postgres() as postgres:
        database = use(f"{postgres.url()}?connect_timeout=2")
        with database.connections.read() as transaction:
            assert transaction.get("SELECT 1 FROM pg_sleep(0.5)")
        with postgres.freeze(), pytest.raises(StoreError, match="timeout"):
            database.check()
        with (
            pytest.raises(StoreError, match="safe to repeat"),
            database.connections.write() as transaction,
            postgres.freeze(),
        ):
            transaction.get("SELECT 1")
        database.check()
        connections.close_connections()


@external
def test_any_number_of_compactors_share_a_pool_of_the_size_that_is_set(postgres, postgres_url):
    settings = {"store": {"url": postgres_url, "pool_size": 2}}
    stores = [Compactor(settings=settings, owner=f"user {number}").store for number in range(30)]
    stores[0].list_sessions()
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda store: put(store, "work", "text"), stores))
    query = (
        "SELECT FROM pg_stat_activity WHERE application_name = 'hermes-mcp' AND datname = current_database()"
    )
    assert 1 <= len(postgres.run(query, postgres_url)) <= 2


@external
def test_a_forked_child_leaves_its_parents_connections_alone(database):
    script = """import os, sys
from hermes_mcp.store import open_database
def find_backend():
    with open_database().connections.read() as transaction:
        return transaction.get("SELECT pg_backend_pid()")
before = find_backend()
if not os.fork():
    sys.exit(find_backend() == before)
print(os.wait()[1], find_backend() == before)"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert (ran.stdout, ran.returncode) == ("0 True\n", 0), ran.stderr


@external
def test_a_claim_lapses_unless_it_is_renewed(store, monkeypatch):
    monkeypatch.setattr(drafts, "STALLED_SECONDS", 1.0)
    claim = store.claim_draft("work", StoredDraft(token="a1"), Session())
    time.sleep(1.1)
    assert not store.read_drafts("work")[0].is_running
    for _ in range(200):
        claim.renew()
        if is_running := store.read_drafts("work")[0].is_running:
            break
        time.sleep(0.02)
    claim.release()
    assert is_running


@external
def test_deleting_leaves_no_row_but_nameless_figures(database, store, postgres, postgres_url):
    refs = put(store, "work", "a walrus", version=version(), figures=Figures(compactions=1))
    store.save_reply("work", "key", "half done")
    store.save_vectors("small", {refs[0]: b"one"})
    store.claim_draft("work", StoredDraft(token="a1"), replace(Session(), versions=[None])).release()

    database.delete_sessions(store.owner, ["work"])

    tables = postgres.run("SELECT tablename FROM pg_tables WHERE schemaname = 'hermes_mcp'", postgres_url)
    left = {name for (name,) in tables if postgres.run(f"TABLE hermes_mcp.{name}", postgres_url)}
    assert left == {"migrations", "figures"}
