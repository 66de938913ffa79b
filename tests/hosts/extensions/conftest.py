import pytest

from tests.hosts.extensions.real_hosts import Machine


@pytest.fixture
def machine(tmp_path, home):
    return Machine(tmp_path, home)
