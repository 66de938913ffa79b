"""The thinking effort: what is sent, and what happens if a server does not take it."""

import pytest

from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm import check_summarizer
from tests.summarizers.histories import assert_fell_back, turns, warning_of
from tests.support.scripted_model import Fail, Raw, summary

REFUSALS = [
    Fail(400, "This model does not support the effort parameter."),
    Fail(400, "output_config: Extra inputs are not permitted"),
    Fail(400, "Unrecognized request argument supplied: reasoning_effort"),
    Fail(400, '"tiny" does not support thinking'),
    Fail(400, "Bad request"),
    Fail(500, "Unsupported param: reasoning_effort"),
    Fail(200, "Unknown parameter", error={"code": 400}),
    Raw('{"detail": [{"type": "extra_forbidden"}]}', status=422),
]


def list_efforts(model):
    return [request.effort for request in model.requests]


@pytest.mark.parametrize(
    ("setting", "sent"), [({}, "low"), ({"effort": "max"}, "max"), ({"effort": "omit"}, None)]
)
async def test_the_setting_decides_what_is_sent(model, compress, provider, setting, sent):
    await compress(turns(1), provider, setting)
    assert list_efforts(model) == [sent]
    parameter = "output_config" if provider == "anthropic" else "reasoning_effort"
    assert (parameter in model.requests[0].body) == bool(sent)


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_a_server_that_refuses_the_default_is_not_sent_it_again(
    model, compactor_for, provider, refusal
):
    model.script = lambda request: refusal if request.effort else summary()
    compactor = compactor_for(provider)
    for session_id in ("one", "two"):
        result = await compactor.compress_context(messages=turns(1), session_id=session_id, tail_tokens=0)
        assert (result.method, result.warnings, result.usage.requests) == ("model", [], 1)
    assert list_efforts(model) == ["low", None, None]


async def test_the_last_attempt_after_a_crash_goes_without_the_default(model, compress, provider):
    model.script = lambda request: Fail(500) if request.effort else summary()
    assert (await compress(turns(1), provider)).method == "model"


async def test_an_error_about_something_else_does_not_cost_the_default(model, compactor_for, provider):
    compactor = compactor_for(provider)
    model.script = lambda request: Fail(400, "not that")
    failed = await compactor.compress_context(messages=turns(1), session_id="one", tail_tokens=0)
    model.script = lambda request: summary()
    await compactor.compress_context(messages=turns(1), session_id="two", tail_tokens=0)
    assert "effort" not in warning_of(failed)
    assert list_efforts(model) == ["low", None, "low"]


async def test_a_chosen_effort_is_never_dropped(model, compress, provider):
    model.script = lambda request: REFUSALS[0] if request.effort else summary()
    assert_fell_back(await compress(turns(1), provider, {"effort": "low"}), "summarizer.effort")
    assert list_efforts(model) == ["low"]


async def test_the_check_passes_on_a_server_that_refuses_the_default(model, provider):
    model.script = lambda request: REFUSALS[0] if request.effort else "OK"
    assert "answered" in await check_summarizer(SummarizerSettings(**model.settings(provider)))
