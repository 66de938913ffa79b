import pytest

from hermes_mcp.store import open_database


@pytest.fixture
def database():
    return open_database()


@pytest.fixture
def store(database):
    return database.open_store()
