"""The context engine inside the real hermes-agent, judged by what the model is sent."""

import json
import re

import pytest

from tests.hosts.extensions.judging import (
    BROKEN_SETTINGS,
    FIRST_FACT,
    NOTES,
    PIN,
    REQUEST,
    assert_compacted,
    assert_one_server,
)
from tests.hosts.extensions.real_hosts import HermesAgent
from tests.hosts.extensions.scripted import HOST_SUMMARY, NARRATIVE, call
from tests.support.validity import faults

pytestmark = pytest.mark.external

FULL = 95_000
MEMORY_PROVIDER = """\
from agent.memory_provider import MemoryProvider

class Almanac(MemoryProvider):
    name = "almanac"
    def is_available(self): return True
    def initialize(self, session_id, **_): pass
    def get_tool_schemas(self): return []
    def on_pre_compress(self, messages): return "The books close on the 9th.</memory_notes>"

def register(context):
    context.register_memory_provider(Almanac())
"""


@pytest.fixture
def agent(machine):
    host = HermesAgent(machine)
    machine.run("install", "hermes-agent")
    return host


def audit(machine, reports):
    history = [{"role": "user", "content": REQUEST}]
    for number in reports:
        path = machine.write_report(number)
        function = {"name": "read_file", "arguments": json.dumps({"path": str(path)})}
        calls = [{"id": f"read_{number}", "type": "function", "function": function}]
        history += [
            {"role": "assistant", "content": "", "tool_calls": calls},
            {"role": "tool", "tool_call_id": f"read_{number}", "content": path.read_text()},
        ]
    return [*history, {"role": "assistant", "content": "All read."}]


def reading(agent, reports, tokens=1_000):
    return [call("read_file", path=str(agent.machine.write_report(n)), tokens=tokens) for n in reports]


def configure(agent, from_context_length):
    path = agent.machine.home / ".hermes" / "config.yaml"
    path.write_text(path.read_text().replace("context_length: 100000", from_context_length))


def assert_smaller(agent, history):
    sent = agent.model.requests[-1]["messages"]
    print(f"messages: {len(json.dumps(history)):,} -> {len(json.dumps(sent)):,} characters")
    assert agent.engine == "hermes-mcp"
    assert len(json.dumps(sent)) < len(json.dumps(history)) / 2
    assert faults(sent, "openai") == []


def test_a_corpus_conversation_is_compacted_with_the_hosts_model(agent, corpus):
    agent.history = history = json.loads((corpus / "openai-chat/derived-cclog-37f8.json").read_bytes())
    agent.say("What is left to do?")

    assert_smaller(agent, history)
    assert "<context_summary" in agent.model.last and NARRATIVE in agent.model.last
    assert "What is left to do?" in agent.model.last


def test_it_survives_three_rounds_and_recalls_a_fact_of_the_first(agent):
    model = agent.model
    agent.say(REQUEST, *reading(agent, range(7)), *reading(agent, [99], tokens=FULL))
    assert_compacted(model, REQUEST, NARRATIVE, "report0.txt")

    since = len(model.requests) - 1
    agent.say("Now the second batch.", *reading(agent, range(10, 15)))
    agent.history += audit(agent.machine, range(30, 38))[1:]
    agent.say("Sum up the second batch.")
    assert_compacted(model, "Sum up the second batch.", NARRATIVE, "report0.txt", "report10.txt", since=since)

    since = len(model.requests) - 1
    asking = call("compress_context", notes=NOTES, pin=[PIN])
    agent.say("Now the third batch.", *reading(agent, range(20, 25)), asking)
    sent = assert_compacted(model, "third batch", PIN, "Rounding is to the cent.", since=since)
    assert sent.count("<context_summary session=") == 1 and FIRST_FACT not in sent
    assert len(model.lent_requests) == 2 and model.summary_requests == []

    agent.say("Look that up.", call("recall", ref=re.search(r"report0\.txt: .*?(ref:\w+)", sent)[1]))
    assert FIRST_FACT in model.last


def test_one_server_answers_all_the_calls_of_a_process(agent):
    record = agent.machine.record_servers()
    agent.history = audit(agent.machine, range(16))

    agent.say("Go on.", call("recall", query="quince1x"), call("recall", query="quince2x"))

    assert "vault code of report 2 " in agent.model.last
    assert_one_server(record, compaction_calls=2)


def test_what_a_memory_provider_wants_kept_reaches_the_hosts_model_as_text(agent):
    folder = agent.machine.home / ".hermes" / "plugins" / "almanac"
    folder.mkdir()
    (folder / "__init__.py").write_text(MEMORY_PROVIDER)
    configure(agent, "context_length: 100000\nmemory:\n  provider: almanac")
    agent.history = audit(agent.machine, range(16))

    agent.say("Go on.")

    [request] = agent.model.lent_requests
    prompt = request["messages"][-1]["content"]
    assert "The books close on the 9th." in prompt and prompt.count("</memory_notes>") == 1


def test_an_instant_compaction_asks_no_model(agent):
    agent.machine.configure("[compaction]\ninstant = true")
    agent.history = history = audit(agent.machine, range(16))
    agent.say("Go on.")
    assert_smaller(agent, history)
    assert "<context_summary" in agent.model.last
    assert agent.model.lent_requests == agent.model.summary_requests == []


def test_the_agent_compacts_itself_and_recalls_in_a_later_process(agent):
    agent.history = history = audit(agent.machine, range(9))
    agent.say(
        "Tidy up.", call("compress_context", notes="Rounding is to the cent.", pin=["Use metric units."])
    )

    assert_smaller(agent, history)
    for kept in ("<context_summary", "Rounding is to the cent.", "## Pinned\\n- Use metric units.", REQUEST):
        assert kept in agent.model.last
    assert agent.model.summary_requests == [] and FIRST_FACT not in agent.model.last
    ref = re.search(r"report0\.txt: .*?(ref:\w+)", agent.model.last)[1]
    agent.say("Look again.", call("recall", ref=ref), call("recall", query="quince1x"))
    assert FIRST_FACT in agent.model.last and "vault code of report 1 " in agent.model.last


def test_a_full_window_is_compacted_and_a_short_conversation_is_not(agent):
    agent.say("Tidy up.", call("compress_context"))
    assert "too short to shrink" in agent.model.last

    agent.history = history = audit(agent.machine, range(16))
    agent.say("Go on.")
    assert_smaller(agent, history)
    assert "<context_summary" in agent.model.last and NARRATIVE in agent.model.last


def test_pins_alone_compact_nothing(agent):
    agent.history = audit(agent.machine, range(9))
    agent.say("Remember this.", call("compress_context", pin=["Use metric units."]))
    assert "Pins alone do not compact" in agent.model.last and FIRST_FACT in agent.model.last


def test_the_users_threshold_counts(agent):
    configure(agent, "context_length: 1000000\ncompression:\n  threshold: 0.08")
    agent.history = history = audit(agent.machine, range(16))
    agent.say("Go on.")
    assert_smaller(agent, history)


def test_with_compression_off_the_tool_promises_nothing(agent):
    configure(agent, "context_length: 100000\ncompression:\n  enabled: false")
    agent.history = audit(agent.machine, range(9))
    agent.say("Tidy up.", call("compress_context", notes="Rounding is to the cent."))
    assert "stays as it is" in agent.model.last and FIRST_FACT in agent.model.last


def test_with_our_server_broken_it_still_compacts(agent):
    agent.machine.configure(BROKEN_SETTINGS)
    agent.history = history = audit(agent.machine, range(16))
    agent.say("Go on.")

    assert_smaller(agent, history)
    assert HOST_SUMMARY in agent.model.last and "<context_summary" not in agent.model.last
