"""The server and the hooks inside the real Codex, judged by what the model is sent."""

import json
import re

import pytest

from tests.hosts.extensions.judging import BROKEN_SETTINGS, PIN, REQUEST, RULE, assert_compacted
from tests.hosts.extensions.real_hosts import Codex
from tests.hosts.extensions.scripted import HOST_SUMMARY, Reply, call

pytestmark = pytest.mark.external

FIRST_FACT = "row 74 of report 0:"
"""Codex cuts the middle out of a long output."""
FULL = call("exec_command", cmd="true", tokens=60_000)


@pytest.fixture
def installed(machine):
    host = Codex(machine)
    machine.run("install", "codex")
    with host.running():
        host.trust_hooks()
    return host


@pytest.fixture
def codex(installed):
    with installed.running():
        yield installed


def reading(codex, reports):
    return [call("exec_command", cmd=f"cat {codex.machine.write_report(number)}") for number in reports]


def reminder_in(codex):
    items = codex.model.requests[-1]["input"]
    texts = [block["text"] for item in items for block in item.get("content", [])]
    (found,) = [text for text in texts if "Kept exactly from before" in text]
    return found


def test_a_call_with_no_arguments_saves_the_conversation_that_made_it(codex):
    orchard, harbour = codex.new_thread(), codex.new_thread()
    codex.say(orchard, "Count the pear trees in the orchard.")
    codex.say(harbour, "List the boats in the harbour.")
    codex.say(orchard, "Save this.", call("mcp__hermes.compress_context"))

    assert f"continue {orchard}" in codex.model.last
    saved = codex.machine.run("summary", orchard)
    assert "pear trees" in saved and "boats" not in saved


def test_it_survives_three_rounds_and_a_resume_and_recalls_a_fact_of_the_first(installed):
    codex, model = installed, installed.model
    with codex.running():
        thread = codex.new_thread()
        codex.say(
            thread, REQUEST, call("mcp__hermes.compress_context", pin=[PIN]), *reading(codex, range(8)), FULL
        )
        assert_compacted(model, REQUEST, HOST_SUMMARY)
        for kept in (f"## Pinned\n- {PIN}", RULE, "report0.txt", "`recall`"):
            assert kept in reminder_in(codex)

        since = len(model.requests) - 1
        codex.say(thread, "Now the second batch.", *reading(codex, range(10, 18)), Reply(tokens=FULL.tokens))
        codex.say(thread, "Sum up the second batch.")
        assert_compacted(model, "Sum up the second batch.", PIN, "report0.txt", "report10.txt", since=since)

    with codex.running():
        codex.resume(thread)
        since = len(model.requests) - 1
        codex.say(thread, "Now the third batch.", *reading(codex, range(20, 28)), FULL)
        assert FIRST_FACT not in assert_compacted(
            model, "Now the third batch.", PIN, "report20.txt", since=since
        )

        ref = re.search(r"report0\.txt: .*?(ref:\w+)", reminder_in(codex))[1]
        codex.say(thread, "Look that up.", call("mcp__hermes.recall", ref=ref))
    assert FIRST_FACT in model.last
    assert "trust" not in codex.machine.run("doctor")


def test_with_our_server_dead_it_goes_on(codex):
    codex.machine.configure(BROKEN_SETTINGS)
    codex.say(codex.new_thread(), REQUEST, *reading(codex, range(8)), FULL)
    assert codex.server_status == "failed"
    assert "Kept exactly from before" not in assert_compacted(codex.model, REQUEST, HOST_SUMMARY)


def test_the_first_turn_has_the_tools_of_a_server_that_is_slow_to_start(machine):
    codex = Codex(machine)
    machine.run("install", "codex")
    path = machine.home / ".codex/config.toml"
    slow = r'command = "sh"\nargs = ["-c", "sleep 4; exec \\"$0\\" \\"$@\\"", \1, '
    text, count = re.subn(r"command = (.*)\nargs = \[", slow, path.read_text())
    path.write_text(text)
    with codex.running():
        codex.say(codex.new_thread(), "Begin.")
    assert count == 1 and "compress_context" in json.dumps(codex.model.requests[0]["tools"])


def test_a_full_reminder_in_japanese_is_not_cut(codex):
    thread = codex.new_thread()
    rules = [
        f"規則{number}：第{number}倉庫の在庫表は、担当者の確認なしに変更しないでください。"
        for number in range(300)
    ]
    codex.say(thread, "\n".join(rules), FULL)

    assert 6_000 < len(reminder_in(codex).encode()) <= 9_000
    assert "truncated" not in reminder_in(codex)
