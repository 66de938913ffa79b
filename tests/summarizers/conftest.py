import importlib

import pytest

from hermes_mcp import Compactor
from tests.support.scripted_model import PROVIDERS, ScriptedModel


@pytest.fixture
def model():
    for name in PROVIDERS:  # so that a short deadline is not spent on an import
        importlib.import_module(f"hermes_mcp.summarizers.llm.{name}")
    with ScriptedModel() as server:
        yield server


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture
def compactor_for(model):
    def compactor(provider="openai", **more):
        unhurried = {"deadline_seconds": 600, **more}  # so that a busy machine changes no outcome
        return Compactor(settings={"summarizer": model.settings(provider, **unhurried)})

    return compactor


@pytest.fixture
def compress(compactor_for):
    """Compact a whole history through the scripted model. `settings` are the summarizer's."""

    def run(messages, provider="openai", settings=None, **arguments):
        arguments = {"session_id": "audit", "tail_tokens": 0, **arguments}
        return compactor_for(provider, **settings or {}).compress_context(messages=messages, **arguments)

    return run
