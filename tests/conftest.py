import os
from pathlib import Path

import pytest

from bench.postgres import scratch_postgres
from hermes_mcp.engine import readings
from hermes_mcp.store.sqlite import archiving

_KEPT_VARIABLES = ("PATH", "LANG", "SYSTEMROOT", "HERMES_MCP_CORPUS")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch home and a cleared environment, so that no test meets a real key, log or config."""
    for name in list(os.environ):
        if name not in _KEPT_VARIABLES and not name.startswith(("PYTEST_", "HERMES_TEST_")):
            monkeypatch.delenv(name)
    user_home = tmp_path / "home"
    user_home.mkdir()
    monkeypatch.setenv("HOME", str(user_home))
    monkeypatch.setenv("USERPROFILE", str(user_home))
    monkeypatch.setenv("HERMES_MCP_HOME", str(tmp_path / "state"))
    # No test may download a model. Those that search by meaning turn it on, with a model of their own.
    monkeypatch.setenv("HERMES_MCP_SEARCH__BY_MEANING", "false")
    return user_home


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    """No test meets another's cache, or a thread that it left to index. Searches then do that."""
    readings._READINGS.clear()
    monkeypatch.setattr(archiving, "index_later", lambda _: None)


@pytest.fixture
def corpus():
    folder = os.environ.get("HERMES_MCP_CORPUS")
    if not folder:
        pytest.skip("HERMES_MCP_CORPUS is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    """A real server, which tests share. One that uses it is marked `external`."""
    with scratch_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database."""
    from hermes_mcp.store.postgres.connections import close_connections

    url = postgres.create_database()
    yield url
    close_connections()
    postgres.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def either_database(request, home, monkeypatch):
    """Runs a test on each database, by setting `store.url`. It gives the URL, which is empty for SQLite."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else ""
    monkeypatch.setenv("HERMES_MCP_STORE__URL", url)
    return url
