import pytest

from hermes_mcp import Compactor
from tests.support.histories import FORMATS
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture
def compactor():
    return Compactor()


@pytest.fixture
def compress(compactor):
    """With a short tail, so that a short history is enough."""
    return lambda messages=None, **arguments: compactor.compress_context(
        messages=messages, **{"tail_tokens": 1_000, **arguments}
    )


@pytest.fixture
def prune(compactor):
    return lambda messages, **arguments: compactor.prune_tool_outputs(
        messages=messages, **{"tail_tokens": 0, **arguments}
    )


@pytest.fixture
def model(monkeypatch):
    """Name it before `compactor`, which then summarizes through it."""
    with ScriptedModel() as server:
        for key, value in server.settings().items():
            monkeypatch.setenv(f"HERMES_MCP_SUMMARIZER__{key.upper()}", value)
        yield server
