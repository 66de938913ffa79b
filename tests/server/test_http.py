import asyncio
import json
import re
import socket
import subprocess
import threading
from contextlib import AsyncExitStack
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx2
import pytest
from mcp import MCPError

from bench.serving import COMMAND, history, http_server
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.store import open_database
from hermes_mcp.store.access import issue_token, revoke_token
from tests.support.command_line import run
from tests.support.scripted_model import ScriptedModel, summary

CLIENTS = [("http", "auto"), ("http", "legacy"), ("sse", "legacy")]
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
every_client = pytest.mark.parametrize(("transport", "mode"), CLIENTS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("team"), {"limits.max_request_mb": "1"}) as running:
        yield running


@pytest.fixture
def database(server):
    return open_database(server.log.parent)


@pytest.fixture
def name(tmp_path):
    return tmp_path.name.lower()


@pytest.fixture
def token(database, name):
    return issue_token(database, name)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def text_of(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


@every_client
async def test_one_tokens_holder_learns_nothing_of_anothers(server, database, name, token, transport, mode):
    async def all_that_bob_can_see():
        with pytest.raises(MCPError) as unread:
            await bob.read_resource("hermes://summary/work")
        return [
            str(unread.value),
            (await bob.list_resources()).resources,
            await text_of(bob, "get_summary", session_id="work"),
            await text_of(bob, "get_summary", session_id="*"),
            await text_of(bob, "recall", ref=ref),
            await text_of(bob, "recall", query="walrus", session_id="work"),
            await text_of(bob, "recall", query="walrus", session_id="*"),
            await text_of(bob, "compress_context", session_id="work", unpin=["walrus"]),
            await text_of(
                bob,
                "compress_context",
                messages=planned["messages"] + history("b", 3),
                tail_tokens=0,
                dry_run=True,
            ),
        ]

    arguments = {"session_id": "work", "messages": history("walrus", 4), "tail_tokens": 0}
    async with (
        server.client(transport, token, mode) as ada,
        server.client(transport, issue_token(database, f"{name}-bob"), mode) as bob,
    ):
        planned = (await ada.call_tool("compress_context", {**arguments, "dry_run": True})).structured_content
        ref = re.findall(REF_PATTERN, planned["summary"])[0]
        before = await all_that_bob_can_see()

        stored = (await ada.call_tool("compress_context", arguments)).structured_content
        assert stored["messages"] == planned["messages"]
        assert "walrus" in await text_of(ada, "recall", ref=ref)
        assert await all_that_bob_can_see() == before

        await bob.call_tool("compress_context", {"session_id": "work", "notes": "Bob's own heron."})
        assert await text_of(ada, "get_summary", session_id="work") == stored["summary"]
        assert "walrus" not in await text_of(bob, "get_summary", session_id="work")
    assert "walrus" not in server.log.read_text()
    assert token not in server.log.read_text()


@every_client
async def test_a_clients_calls_at_once_each_get_their_own_answer(server, token, transport, mode):
    names = [f"session-{number}" for number in range(5)]
    async with server.client(transport, token, mode) as client:
        calls = (client.call_tool("compress_context", {"session_id": name, "notes": name}) for name in names)
        assert [result.structured_content["session_id"] for result in await asyncio.gather(*calls)] == names


async def test_no_tool_reads_the_servers_files(server, token, tmp_path):
    (tmp_path / "chat.json").write_text(json.dumps(history("a", 4)))
    async with server.client(token=token) as client:
        assert "reads no files" in await text_of(
            client, "compress_context", transcript=str(tmp_path / "chat.json")
        )


@every_client
async def test_a_request_past_a_limit_is_refused_and_the_next_is_served(server, token, transport, mode):
    nested = []
    for _ in range(220):
        nested = [nested]
    async with server.client(transport, token, mode) as client:
        for content, limit in [("x" * 3 * 2**20, "max_request_mb"), (nested, "max_depth")]:
            with pytest.raises(MCPError, match=limit):
                await client.call_tool(
                    "compress_context", {"messages": [{"role": "user", "content": content}]}
                )
        assert await text_of(client, "get_summary") == "No summaries are stored."


def test_a_body_that_is_declared_too_large_need_not_arrive(server, token):
    address = urlsplit(server.url)
    headers = {"Host": "localhost", "Content-Length": 10**10, **bearer(token)}
    head = "\r\n".join(
        ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "\r\n"]
    )
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_half_an_emoji_is_mended(server, token):
    arguments = {"messages": [{"role": "user", "content": "cut \ud83d"}]}
    call = {**PING, "method": "tools/call", "params": {"name": "prune_tool_outputs", "arguments": arguments}}
    headers = {**bearer(token), "Content-Type": "application/json"}
    reply = httpx2.post(f"{server.url}/mcp", content=json.dumps(call), headers=headers, timeout=60).json()
    assert reply["result"]["structuredContent"]["messages"][0]["content"] == "cut \ufffd"


@pytest.mark.parametrize(("method", "path"), [("POST", "/mcp"), ("GET", "/sse"), ("POST", "/messages/")])
def test_every_route_checks_token_host_and_origin(server, token, method, path):
    attempts = {
        401: bearer("hmcp_unknown"),
        421: {**bearer(token), "Host": "other.example"},
        403: {**bearer(token), "Origin": "https://other.example"},
    }
    with httpx2.Client(base_url=server.url) as http:
        assert [http.request(method, path, headers=each).status_code for each in attempts.values()] == [
            *attempts
        ]
        assert http.request(method, path).headers["WWW-Authenticate"].startswith("Bearer")
        assert http.get("/healthz").text == "ok\n"


def test_a_stream_serves_only_its_own_token_and_ends_when_that_is_revoked(server, database, name, token):
    with (
        httpx2.Client(base_url=server.url, timeout=60) as http,
        http.stream("GET", "/sse", headers=bearer(token)) as stream,
    ):
        data = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
        endpoint = next(data)

        def status_with(token):
            return http.post(endpoint, json=PING, headers=bearer(token)).status_code

        assert status_with(issue_token(database, f"{name}-bob")) == 404
        assert status_with(token) == 202
        assert json.loads(next(data))["id"] == 1
        revoke_token(database, name)
        assert status_with(issue_token(database, name)) == 404
        assert status_with(token) == 401
        assert list(data) == []


def test_a_port_that_is_taken_is_one_clear_line(server):
    command = [*COMMAND, "serve", "--transport", "sse", "--port", str(urlsplit(server.url).port)]
    failed = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert failed.returncode == 1
    assert re.fullmatch(r"Error: Cannot listen on .*in use.*\n", failed.stderr)


def test_an_address_without_a_transport_is_not_ignored():
    assert "need --transport http" in run("serve", "--port", 9000).stderr


async def test_sigterm_finishes_the_calls_in_flight_and_then_ends_the_process(tmp_path):
    release = threading.Event()

    async def ignore_progress(*_):
        pass

    async def compress(transport, mode, progress=None):
        async with server.client(transport, mode=mode) as client:
            await client.list_tools()  # or the client would ask after the call, when the server has gone
            arguments = {"messages": history("a", 4), "tail_tokens": 0}
            result = await client.call_tool("compress_context", arguments, progress_callback=progress)
        return result.structured_content["method"]

    async def until(condition):
        while not condition():
            await asyncio.sleep(0.02)

    clients = [*CLIENTS, ("http", "legacy", ignore_progress)]
    with ScriptedModel(lambda _: release.wait(120) and summary()) as model:
        settings = {f"summarizer.{key}": value for key, value in model.settings().items()}
        with http_server(tmp_path / "open", settings) as server:
            async with asyncio.timeout(120), server.client("sse"):  # an idle stream must not hold it up
                calls = asyncio.gather(*(compress(*client) for client in clients))
                await until(lambda: model.in_flight == len(clients))
                server.process.terminate()
                await until(lambda: "stopping" in server.log.read_text())
                await asyncio.sleep(1)  # time for a server that cuts its streams to do so
                release.set()
                assert await calls == ["model"] * len(clients)
                assert await asyncio.to_thread(server.process.wait) == 0
    assert "ERROR" not in server.log.read_text()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_cancelling_stops_that_clients_call_and_no_other(tmp_path, mode):
    if mode == "auto" and version("mcp").startswith("2.3."):
        pytest.skip("it notices a hang-up only on a stream")
    release = threading.Event()

    async def ignore_progress(*_):
        pass

    def answer(request):
        while not (release.is_set() or request.abandoned):
            request.stall(0.05)
        return summary()

    async def until(condition):
        while not condition():
            await asyncio.sleep(0.02)

    with ScriptedModel(answer) as model:
        settings = {f"summarizer.{key}": value for key, value in model.settings().items()}
        with http_server(tmp_path / "open", settings) as server:
            async with asyncio.timeout(120), AsyncExitStack() as stack:
                calls = []
                for progress in (None, ignore_progress, None):  # each client's call has the same id
                    client = await stack.enter_async_context(server.client("http", mode=mode))
                    arguments = {"messages": history("a", 4), "tail_tokens": 0}
                    call = client.call_tool("compress_context", arguments, progress_callback=progress)
                    calls.append(asyncio.create_task(call))
                await until(lambda: model.in_flight == 3)
                calls[0].cancel()
                calls[1].cancel()
                await until(lambda: model.in_flight == 1)
                release.set()
                assert (await calls[2]).structured_content["method"] == "model"
    assert server.log.read_text().count("status=cancelled") == 2
    assert "ERROR" not in server.log.read_text()
