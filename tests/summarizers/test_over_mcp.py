"""Progress, cancellation and a stalled model, as an MCP client sees them."""

import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from hermes_mcp.server.app import create_server
from tests.summarizers.histories import results_read, turns, until
from tests.support.scripted_model import Fail, summary

SMALL = {"context_tokens": 8_000}


def describe_server(settings):
    variables = {f"HERMES_MCP_SUMMARIZER__{key.upper()}": str(value) for key, value in settings.items()}
    return StdioServerParameters(
        command=sys.executable, args=["-m", "hermes_mcp"], env=os.environ | variables
    )


@pytest.fixture
def connect(model, compactor_for):
    def client(transport="memory", provider="openai", **settings):
        if transport == "memory":
            return Client(create_server(compactor_for(provider, **settings)))
        return Client(describe_server(model.settings(provider, **settings)))

    return client


def compress(client, messages, session_id="audit", **options):
    arguments = {"messages": messages, "session_id": session_id, "tail_tokens": 0}
    return client.call_tool("compress_context", arguments, **options)


@pytest.mark.parametrize(("transport", "provider"), [("memory", "anthropic"), ("stdio", "openai")])
async def test_progress_counts_the_requests_and_the_result_names_the_model(
    model, connect, transport, provider
):
    reports = []

    async def note(done, total, message):
        reports.append((done, total))

    async with connect(transport, provider, **SMALL) as client:
        result = await compress(client, turns(4), progress_callback=note)
        count = len(model.requests)
        await until(lambda: len(reports) > count)

    assert count > 4
    assert sorted(reports) == [(done, count) for done in range(count + 1)]
    usage = result.structured_content["usage"]
    assert (usage["provider"], usage["model"], usage["requests"]) == (provider, "scripted", count)
    assert usage["input_tokens"] == sum(request.prompt_tokens for request in model.requests)


@pytest.mark.parametrize(("transport", "provider"), [("memory", "anthropic"), ("stdio", "openai")])
async def test_a_cancelled_call_hangs_up_stores_no_version_and_resumes(model, connect, transport, provider):
    left = []

    async def note(done, total, message):
        left.append(total - done)

    async with connect(transport, provider, **SMALL) as client:
        first = await compress(client, turns(1))
        model.script = lambda request: request.stall(70 * ("RESULT-4-0" in request.material)) or summary()
        call = asyncio.create_task(compress(client, turns(6), progress_callback=note))
        await until(lambda: 2 in left)  # the stalled chunk and the merge
        [stalled] = await until(lambda: [r for r in model.requests if "RESULT-4-0" in r.material])
        call.cancel()
        await until(lambda: stalled.abandoned)

        stored = await client.call_tool("get_summary", {"session_id": "audit"})
        assert first.structured_content["summary"] in stored.content[0].text
        model.script, model.requests = lambda request: summary(), []
        again = (await compress(client, turns(6))).structured_content

    assert (again["method"], again["version"]) == ("model", 2)
    assert results_read(model.requests) == results_read([stalled])


async def test_others_are_served_while_the_model_stalls(model, connect):
    model.script = lambda request: request.stall(70 * ("RESULT-1-0" in request.material)) or summary()
    async with connect() as client:
        slow = asyncio.create_task(compress(client, turns(1), "slow"))
        await until(lambda: model.requests)
        other = await compress(client, turns(1, first=2), "other")
        assert (other.structured_content["method"], slow.done()) == ("model", False)
        slow.cancel()


async def test_on_failure_error_gives_a_tool_error_with_the_providers_words(model, connect):
    model.script = lambda request: Fail(402, "credit ran out")
    async with connect(on_failure="error") as client:
        result = await compress(client, turns(1))
    assert result.is_error
    assert "HTTP 402: credit ran out" in result.content[0].text


async def test_a_server_logs_a_fallback_once(model, provider, tmp_path):
    model.script = lambda request: Fail(503)
    with (tmp_path / "stderr").open("w") as log:
        async with Client(stdio_client(describe_server(model.settings(provider)), errlog=log)) as client:
            await compress(client, turns(1))
    [line] = [line for line in (tmp_path / "stderr").read_text().splitlines() if "HTTP 503" in line]
    assert "WARNING The summarizer failed" in line
