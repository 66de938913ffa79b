"""Where data goes, with which key, and what `doctor` says of it."""

import logging
import re
import subprocess
import sys

import anthropic
import openai
import pytest

from hermes_mcp.errors import SummarizerError
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm import check_summarizer, create_summarizer
from hermes_mcp.summarizers.llm.endpoint import choose_endpoint
from tests.summarizers.histories import assert_fell_back, assistant, exchange, turns, user, warning_of
from tests.support.scripted_model import Fail, ScriptedModel, summary


async def test_only_the_configured_endpoint_and_key_are_used(model, compress, provider, monkeypatch):
    with ScriptedModel() as other:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE"):
            monkeypatch.setenv(f"{provider.upper()}_{name}", "unrelated")
        monkeypatch.setenv(
            f"{provider.upper()}_CUSTOM_HEADERS", "x-gate: unrelated\nauthorization: unrelated"
        )
        monkeypatch.setenv("MY_KEY", " dummy-key\n")
        result = await compress(turns(1), provider, {"api_key_env": "MY_KEY"})

    [request] = model.requests
    assert (result.method, other.requests) == ("model", [])
    assert request.headers["authorization"] == "Bearer dummy-key"
    assert "unrelated" not in str(request.headers)
    own = {"system", "output_config"} if provider == "anthropic" else {"reasoning_effort"}
    assert request.body.keys() == {"model", "messages", "max_tokens", *own}


async def test_a_local_server_needs_no_key_and_gets_no_other_providers(
    model, compress, provider, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY" if provider == "anthropic" else "ANTHROPIC_API_KEY", "unrelated")
    assert (await compress(turns(1), provider)).method == "model"
    assert not {"authorization", "x-api-key"} & model.requests[0].headers.keys()


async def test_the_key_travels_as_the_sdk_itself_would_send_it(model, compress, provider, monkeypatch):
    if provider == "anthropic" and anthropic.__version__ < "2":
        pytest.skip("older SDKs use the API's other header, `x-api-key`")
    monkeypatch.setenv("MY_KEY", "dummy-key")
    await compress(turns(1), provider, {"api_key_env": "MY_KEY"})
    sdk = {"anthropic": anthropic.Anthropic, "openai": openai.OpenAI}[provider]
    with sdk(api_key="dummy-key", base_url=model.settings(provider)["base_url"]) as client:
        api = client.messages if provider == "anthropic" else client.chat.completions
        api.create(model="scripted", max_tokens=9, messages=[user("Hello")])

    ours, theirs = ({k: v for k, v in r.headers.items() if "dummy-key" in v} for r in model.requests)
    assert ours == theirs != {}


async def test_a_redirect_is_not_followed(model, compress, provider):
    with ScriptedModel() as other:
        model.script = lambda request: Fail(307, headers={"location": other.url + request.path})
        assert_fell_back(await compress(turns(1), provider), "HTTP 307")
    assert not other.requests


async def test_a_server_that_wants_the_newer_name_of_the_limit_gets_it(model, compress):
    refusal = Fail(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens'.")
    model.script = lambda request: refusal if "max_tokens" in request.body else summary()
    assert (await compress(turns(1))).method == "model"


async def test_the_summarizers_own_key_is_hidden_whatever_its_shape(model, compress, provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", "plainwordsonly")
    model.script = lambda request: Fail(401, "plainwordsonly is revoked")
    history = [*turns(1), *exchange("terminal", {"command": "env"}, "plainwordsonly"), assistant("Seen.")]
    result = await compress(history, provider, {"api_key_env": "MY_KEY"})
    assert "[redacted] is revoked" in warning_of(result)
    assert "plainwordsonly" not in model.requests[0].material


@pytest.mark.parametrize(("key", "cause"), [("", "set MY_KEY"), ("“dummy”", "Copy the key again")])
async def test_a_missing_or_mangled_key_sends_nothing(model, compress, monkeypatch, key, cause):
    monkeypatch.setenv("MY_KEY", key)
    assert_fell_back(await compress(turns(1), settings={"api_key_env": "MY_KEY"}), cause)
    assert not model.requests


async def test_a_url_that_cannot_be_parsed_is_named(compress, provider):
    result = await compress(turns(1), provider, {"base_url": "http://127.0.0.1:port"})
    assert_fell_back(result, "Check summarizer.base_url")


def test_auto_takes_anthropic_only_if_its_key_is_set(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    assert create_summarizer(SummarizerSettings()) is None
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert choose_endpoint(SummarizerSettings()).provider == "anthropic"
    assert create_summarizer(SummarizerSettings(provider="extractive")) is None


def test_making_a_summarizer_imports_no_sdk():
    program = (
        "import sys, hermes_mcp; hermes_mcp.Compactor(settings={'summarizer': {'provider': 'openai'}});"
        "print({'openai', 'anthropic'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


async def test_the_check_makes_one_tiny_request(model, provider):
    settings = SummarizerSettings(**model.settings(provider))
    assert (
        await check_summarizer(settings)
        == f"{provider}: scripted at {settings.base_url} answered, with no key."
    )
    assert [request.prompt_tokens < 20 for request in model.requests] == [True]


async def test_the_check_says_what_to_mend(model):
    with pytest.raises(SummarizerError, match=r"HTTP 404.*summarizer\.base_url"):
        await check_summarizer(SummarizerSettings(**model.settings(base_url=model.url)))
    assert "set ANTHROPIC_API_KEY" in await check_summarizer(SummarizerSettings())


@pytest.mark.parametrize("path", ["/team/v1", "/team/v1/"])
async def test_a_query_is_kept_on_every_request(model, compress, provider, path):
    model.prefix, query = "/team", "api-version=2025-01-01&tag=a%2Fb&tag=c&flag"
    settings = {"base_url": f"{model.url}{path}?{query}", "context_tokens": 8_000}
    assert (await compress(turns(3), provider, settings)).method == "model"
    route = "messages" if provider == "anthropic" else "chat/completions"
    assert len(model.requests) > 1
    assert {request.path for request in model.requests} == {f"/team/v1/{route}?{query}"}


@pytest.mark.parametrize("name", ["key", "k"])
async def test_a_key_in_the_query_is_shown_nowhere(model, compress, provider, caplog, name):
    caplog.set_level(logging.DEBUG)
    settings = model.settings(provider, base_url=f"{model.url}/v1?{name}=plain%2Bwords")
    model.script = lambda request: Fail(401, f"plain+words may not POST {request.path}")
    result = await compress(turns(1), provider, {"base_url": settings["base_url"]})
    with pytest.raises(SummarizerError) as failure:
        await check_summarizer(SummarizerSettings(**settings))
    model.script = lambda request: "OK"
    verdict = await check_summarizer(SummarizerSettings(**settings))

    assert "[redacted] may not POST /v1/" in warning_of(result)
    assert "HTTP Request: POST" in caplog.text
    for shown in (warning_of(result), str(failure.value), verdict, caplog.text):
        assert not re.search(r"plain\W\w*words", shown)
