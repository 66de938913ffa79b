import pytest

from hermes_mcp.settings import find_database_path
from hermes_mcp.store import Store


@pytest.fixture
def store():
    return Store(find_database_path())
