"""Real clients against a real process. `.ci/clients.sh` installs those that are not ours to import."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from bench.serving import COMMAND, environment, history_of, http_server

pytestmark = pytest.mark.external

SETTINGS = {"limits.max_request_mb": "12"}
TAIL_TOKENS = 500_000
"""So that the reply is over 1 MiB too."""
ROUTES = {"http": "/mcp", "sse": "/sse"}
every_transport = pytest.mark.parametrize("transport", ["stdio", *ROUTES])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("open"), SETTINGS) as running:
        yield running


@pytest.fixture(scope="module")
def large():
    messages = history_of("large", 10)
    assert len(json.dumps(messages)) > 10 * 2**20
    return {"messages": messages, "tail_tokens": TAIL_TOKENS}


def program(name):
    return os.environ.get(f"HERMES_TEST_{name}") or pytest.fail("First run: eval $(.ci/clients.sh)")


def output_of(command, folder, input=""):
    env = {**environment(folder, SETTINGS), "PATH": os.environ["PATH"]}
    ran = subprocess.run(
        command, input=input, env=env, cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == 0, ran.stdout[-2_000:] + ran.stderr[-2_000:]
    return ran.stdout


def assert_compacted(result, large):
    assert result["status"] == "compacted"
    assert result["messages"][-500:] == large["messages"][-500:]
    assert 2**20 < len(json.dumps(result["messages"])) < 2 * 2**20


@every_transport
async def test_the_current_client_compacts_10_mb(server, large, transport, tmp_path):
    own_process = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=environment(tmp_path))
    async with Client(own_process) if transport == "stdio" else server.client(transport) as client:
        assert_compacted((await client.call_tool("compress_context", large)).structured_content, large)


@every_transport
def test_a_1_x_client_hears_a_refusal_and_then_compacts_10_mb(server, large, transport, tmp_path):
    target = COMMAND if transport == "stdio" else [server.url + ROUTES[transport]]
    command = [program("MCP_1"), Path(__file__).with_name("mcp_1_client.py"), *target]
    calls = "\n".join(map(json.dumps, [{"notes": "x" * 13 * 2**20}, large]))
    refusal, result = map(json.loads, output_of(command, tmp_path, calls).splitlines())
    assert "limits.max_request_mb" in refusal
    assert_compacted(result, large)


@every_transport
def test_the_inspector_lists_and_calls_the_tools(server, transport, tmp_path):
    def inspect(*arguments):
        return json.loads(
            output_of([program("NODE"), program("INSPECTOR"), "--cli", *target, *arguments], tmp_path)
        )

    def call(tool, *arguments):
        result = inspect(
            "--method", "tools/call", "--tool-name", tool, "--tool-arg", f"session_id={transport}", *arguments
        )
        assert not result.get("isError")
        return result["content"][0]["text"]

    if transport == "stdio":
        target = [Path(COMMAND[0]).with_name("hermes-mcp"), "-e", f"HERMES_MCP_HOME={tmp_path}"]
        target += ["-e", "HERMES_MCP_SEARCH__BY_MEANING=false"]
    else:
        target = [server.url + ROUTES[transport], "--transport", transport]
    names = [tool["name"] for tool in inspect("--method", "tools/list")["tools"]]
    assert sorted(names) == ["compress_context", "get_summary", "prune_tool_outputs", "recall"]
    assert "saved" in call("compress_context", "notes=Feed the walrus at noon.")
    assert "unchanged" in call("prune_tool_outputs", 'messages=[{"role": "user", "content": "Hello"}]')
    assert "Feed the walrus" in call("get_summary")
    assert "Feed the walrus" in call("recall", "query=walrus")


@pytest.mark.parametrize(
    "scenario",
    [
        "server-initialize",
        "ping",
        "tools-list",
        "resources-list",
        "prompts-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ],
)
def test_the_conformance_suites_general_scenarios_pass(server, scenario, tmp_path):
    suite = [program("NODE"), program("CONFORMANCE"), "server", "--url", f"{server.url}/mcp"]
    report = output_of([*suite, "--scenario", scenario], tmp_path)
    assert "0 failed, 0 warnings" in report, report
