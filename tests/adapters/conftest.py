import logging

import pytest

from tests.adapters.provider import Provider


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def start(provider, tmp_path):
    """Start a framework with its adapter, by default on the first API that it speaks."""

    def start(framework, dialect=None, **options):
        return framework(
            provider, dialect or framework.dialects[0], tmp_path, **{"trigger_tokens": 6_000, **options}
        )

    return start


@pytest.fixture(autouse=True)
def warnings(caplog, request):
    """What the adapter logs. It survives any failure, so a test that does not ask for this allows none."""
    caplog.set_level(logging.DEBUG, "hermes_mcp")

    def list_warnings(when="call"):
        records = (record for record in caplog.get_records(when) if record.name.startswith("hermes_mcp"))
        return [record.getMessage() for record in records if record.levelno >= logging.WARNING]

    yield list_warnings
    assert "warnings" in request.function.__code__.co_varnames or list_warnings() == []
