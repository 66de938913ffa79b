import pytest

from tests.hosts.extensions.real_hosts import Machine

pytest.register_assert_rewrite("tests.hosts.extensions.judging")


@pytest.fixture
def machine(tmp_path, home):
    return Machine(tmp_path, home)
