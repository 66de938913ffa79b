"""Logs as the real hosts write them, and the calls that they really send."""

import json
import sys

import pytest
import tomlkit

from hermes_mcp import Compactor
from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts.logs.saved import read_transcript
from hermes_mcp.settings import LimitSettings
from tests.hosts.extensions.real_hosts import ClaudeCode, Codex, Machine
from tests.hosts.extensions.scripted import Reply, call

pytestmark = pytest.mark.external


@pytest.fixture
def machine(tmp_path, home):
    return Machine(tmp_path, home)


def server_entry(machine):
    env = {"HERMES_MCP_HOME": str(machine.state)}
    return {"command": sys.executable, "args": ["-m", "hermes_mcp"], "env": env}


def save(prefix="mcp__hermes__"):
    return call(f"{prefix}compress_context")


async def test_claude_code_is_found_after_clear_and_from_a_subagent(machine):
    host = ClaudeCode(machine)
    servers = json.dumps({"mcpServers": {"hermes": server_entry(machine)}})
    with host.running("--mcp-config", servers, "--allowedTools", "mcp__hermes"):
        host.say("Plant the quince.", Reply())
        host.say("/compact")
        host.say("Save it.", save(), Reply())
        first = host.session_id
        host.say("/clear")
        delegate = call(
            "Agent", description="Pick", prompt="Pick the medlar.", subagent_type="general-purpose"
        )
        host.say("Prune the damson.", save(), delegate, save(), Reply(), Reply())
        host.say("What is stored?", call("mcp__hermes__get_summary"), Reply())
    assert "Prune the damson." in json.dumps(host.model.requests[-1]["messages"][-2:])

    (agent_log,) = machine.home.glob(".claude/projects/*/*/subagents/agent-*.jsonl")
    agent = f"{host.session_id}-{agent_log.stem.removeprefix('agent-')}"
    fruits = {first: "quince", host.session_id: "damson", agent: "medlar"}
    assert len(fruits) == 3
    for session_id, own in fruits.items():
        summary = await Compactor().get_summary(session_id=session_id)
        assert [fruit for fruit in fruits.values() if fruit in summary] == [own]


def test_a_rewind_in_claude_code_is_left_out(machine):
    host = ClaudeCode(machine)
    with host.running():
        host.say("Plant the quince.", Reply("Planted."))
        host.say("Fell the damson.", call("Bash", command="echo timber"), Reply("Felled."))
    (log,) = machine.home.glob(".claude/projects/*/*.jsonl")
    planted = next(json.loads(line) for line in log.read_text().splitlines() if '"text":"Planted."' in line)
    with host.running("--resume", host.session_id, "--resume-session-at", planted["uuid"]):
        host.say("Pick the medlar.", Reply("Picked."))

    read = json.dumps(read_transcript(log, LimitSettings()).messages)
    assert "timber" in log.read_text()
    assert [word for word in ("quince", "damson", "timber", "medlar") if word in read] == ["quince", "medlar"]


def test_each_turn_is_read_once_after_the_plugin_compacted(machine):
    machine.configure("[compaction]\ntail_tokens = 7000\n")
    machine.run("install", "claude-code")
    host = ClaudeCode(machine)
    with host.running():
        for number in range(4):
            report = call("Read", file_path=str(machine.write_report(number)))
            host.say(f"Read report {number}.", report, Reply())
        host.say("Never round the totals.", Reply())
        host.say("/compact")
        host.say("Go on.", Reply())

    (log,) = machine.home.glob(".claude/projects/*/*.jsonl")
    steps = parse_messages(read_transcript(log, LimitSettings()).messages).steps
    assert "<context_summary" in "".join(step.join_texts("summary") for step in steps)
    assert [step.typed for step in steps if step.typed] == [
        *(f"Read report {n}." for n in range(4)),
        "Never round the totals.",
        "Go on.",
    ]
    assert sum(len(step.calls) for step in steps) == sum(len(step.results) for step in steps) == 4


def codex_with_server(machine):
    host = Codex(machine)
    entry = {**server_entry(machine), "required": True}  # else a turn may start before the server has
    with (machine.home / ".codex" / "config.toml").open("a") as config:
        tomlkit.dump({"mcp_servers": {"hermes": entry}}, config)
    return host


async def test_codex_is_found_from_a_subagent(machine):
    agents = []

    def parent_or_agent(request):
        last = request["input"][-1]
        if last.get("role") == "user" and "medlar" in json.dumps(last):
            return save("mcp__hermes.")
        if "agent_id" in str(last.get("output")):
            agents.append(json.loads(last["output"])["agent_id"])
            return call("multi_agent_v1.wait_agent", targets=agents, timeout_ms=200_000)
        return Reply()

    with codex_with_server(machine).running() as host:
        spawn = call("multi_agent_v1.spawn_agent", message="Pick the medlar.")
        host.say(host.new_thread(), "Plant the quince.", spawn, *[parent_or_agent] * 4)

    summary = await Compactor().get_summary(session_id=agents[0])
    assert [fruit for fruit in ("quince", "medlar") if fruit in summary] == ["medlar"]


async def test_codex_is_found_after_a_rewind_and_in_a_fork(machine):
    with codex_with_server(machine).running() as host:
        thread = host.new_thread()
        host.say(thread, "Plant the quince.", Reply())
        host.ask("thread/compact/start", threadId=thread)
        host.wait()
        host.say(thread, "Fell the damson.", Reply())
        newest = host.ask("thread/turns/list", threadId=thread, sortDirection="desc")["data"][0]
        host.ask("thread/revert", threadId=thread, beforeTurnId=newest["id"])
        host.say(thread, "Pick the medlar.", save("mcp__hermes."), Reply())
        fork = host.ask("thread/fork", threadId=thread)["thread"]["id"]
        host.say(fork, "Graft the pear.", save("mcp__hermes."), Reply())

    for session_id, own in {thread: ["quince", "medlar"], fork: ["quince", "medlar", "pear"]}.items():
        summary = await Compactor().get_summary(session_id=session_id)
        assert [fruit for fruit in ("quince", "damson", "medlar", "pear") if fruit in summary] == own
