"""The server and the hooks inside the real Codex, judged by what the model is sent."""

import json

import pytest

from tests.hosts.extensions.real_hosts import Codex
from tests.hosts.extensions.scripted import HOST_SUMMARY, call

pytestmark = pytest.mark.external

PIN = "Use metric units."
FULL = call("exec_command", cmd="true", tokens=60_000)


@pytest.fixture
def codex(machine):
    host = Codex(machine)
    machine.run("install", "codex")
    with host.running():
        host.trust_hooks()
        yield host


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


def test_the_first_request_after_its_compaction_holds_the_pins_words_and_files(codex):
    thread = codex.new_thread()
    reads = [call("exec_command", cmd=f"cat {codex.machine.write_report(number)}") for number in range(14)]
    codex.say(thread, "Never touch the vendor folder.", call("mcp__hermes.compress_context", pin=[PIN]))
    codex.say(thread, "Audit the reports.", *reads, FULL)

    old, new = codex.model.requests[-2:]
    print(f"request: {len(json.dumps(old)):,} -> {len(json.dumps(new)):,} characters")
    assert HOST_SUMMARY in codex.model.last and "row 3 of report 13" not in codex.model.last
    for kept in (f"## Pinned\n- {PIN}", "Never touch the vendor folder.", "report13.txt", "`recall`"):
        assert kept in reminder_in(codex)
    ref = reminder_in(codex).partition("report13.txt")[2].partition("\n")[0].split()[-1]
    codex.say(thread, "What did the last one say?", call("mcp__hermes.recall", ref=ref))
    assert "row 3 of report 13" in codex.model.last
    assert "trust" not in codex.machine.run("doctor")


def test_a_full_reminder_in_japanese_is_not_cut(codex):
    thread = codex.new_thread()
    rules = [
        f"規則{number}：第{number}倉庫の在庫表は、担当者の確認なしに変更しないでください。"
        for number in range(300)
    ]
    codex.say(thread, "\n".join(rules), FULL)

    assert 6_000 < len(reminder_in(codex).encode()) <= 9_000
    assert "truncated" not in reminder_in(codex)
