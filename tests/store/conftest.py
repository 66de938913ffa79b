import pytest

from hermes_mcp.settings import database_path
from hermes_mcp.store import Store


@pytest.fixture
def store():
    return Store(database_path())
