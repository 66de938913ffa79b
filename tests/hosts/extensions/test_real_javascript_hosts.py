"""The plugins inside the real Pi, OpenCode, OpenClaw and Cline, judged by what the model is sent."""

import re
from dataclasses import replace

import pytest

from tests.hosts.extensions.javascript_hosts import WINDOW, Cline, OldOpenCode, OpenClaw, OpenCode, Pi
from tests.hosts.extensions.judging import (
    BROKEN_SETTINGS,
    FIRST_FACT,
    NOTES,
    PIN,
    REQUEST,
    assert_compacted,
    assert_one_server,
)
from tests.hosts.extensions.scripted import HOST_SUMMARY, NARRATIVE, Reply, call

pytestmark = pytest.mark.external

OURS = "<context_summary session="
HOSTS = [Pi, OpenCode, OpenClaw, Cline]


@pytest.fixture(params=HOSTS, ids=lambda kind: kind.name)
def host(request, machine):
    return request.param(machine)


def test_it_survives_three_rounds_and_recalls_a_fact_of_the_first(host):
    model, record = host.model, host.machine.record_servers()
    host.say(REQUEST, *host.read(range(6)), *host.fill_mid_turn(), call("recall", query="vault"), Reply())
    assert_one_server(record, compaction_calls=2)
    assert assert_compacted(model, REQUEST, NARRATIVE, "report0.txt").count(OURS) == 1
    assert {"compress_context", "recall", "get_summary"} <= set(model.tools)
    assert len(model.lent_requests) == 1

    since = len(model.requests) - 1
    host.say("Now the second batch.", *host.read(range(10, 15)), *host.fill_at_end())
    host.say("Sum up the second batch.", Reply())
    sent = assert_compacted(model, "second batch", NARRATIVE, "report0.txt", "report10.txt", since=since)
    assert sent.count(OURS) == 1 and "Sum up the second batch." in model.last

    since, lent = len(model.requests) - 1, len(model.lent_requests)
    asking = call("compress_context", notes=NOTES, pin=[PIN])
    host.say("Now the third batch.", *host.read(range(20, 24)), asking, Reply())
    host.say("What is left?", Reply())
    sent = assert_compacted(model, "third batch", PIN, "Rounding is to the cent.", "report0.txt", since=since)
    assert sent.count(OURS) == 1 and len(model.lent_requests) == lent

    assert FIRST_FACT not in model.last
    ref = re.search(r"report0\.txt: .*?(ref:\w+)", sent)[1]
    host.say("Look that up.", call("recall", ref=ref), Reply())
    assert FIRST_FACT in model.last and model.last.count(OURS) == 1
    assert model.summary_requests == []


@pytest.mark.parametrize("kind", [Pi, Cline], ids=lambda kind: kind.name)
def test_near_the_limit_a_draft_is_written_which_the_compaction_uses(machine, kind):
    host = kind(machine)

    def go_on_until_drafted(_):
        if host.model.lent_requests:
            return host.fill_mid_turn()[0]
        assert len(host.model.requests) < 40
        host.model.script.appendleft(go_on_until_drafted)
        return replace(
            host.run_command(f"sleep 0.{50 + len(host.model.requests)}"), tokens=WINDOW * 72 // 100
        )

    host.say(REQUEST, *host.read(range(5)), go_on_until_drafted, Reply())

    assert assert_compacted(host.model, REQUEST, NARRATIVE, "report0.txt").count(OURS) == 1
    assert len(host.model.lent_requests) == 1


def test_with_our_server_dead_it_goes_on(host):
    host.machine.configure(BROKEN_SETTINGS)
    host.say(REQUEST, call("recall", query="vault"), *host.read(range(13)), *host.fill_mid_turn(), Reply())
    assert "The server stopped" in str(host.model.requests[1])
    assert OURS not in host.model.last and HOST_SUMMARY in host.model.last


@pytest.mark.parametrize("kind", HOSTS, ids=lambda kind: kind.name)
def test_the_users_own_command_compacts_at_once_if_instant_and_states_what_was_done(machine, kind):
    machine.configure("[compaction]\ninstant = true")
    host = kind(machine)
    for name in ("rates.py", "limits.py"):
        (machine.project / name).write_text("RATE = 1\n")
    work = [
        host.edit_file(str(machine.project / "rates.py"), "RATE = 1", "RATE = 2"),
        host.edit_file(str(machine.project / "limits.py"), "LIMIT = 1", "LIMIT = 2"),
        host.run_command("python3 -m no_such_module"),
    ]
    host.say(REQUEST, *work, *host.read(range(6)), Reply())
    host.compact_and_say("Go on with it.")
    sent = assert_compacted(host.model, OURS, "report0.txt: read", "rates.py: edited", "Go on with it.")
    assert "limits.py: edited" not in sent and "No module named no_such_module" in sent
    assert host.model.lent_requests == host.model.summary_requests == []
    assert "fault" not in machine.run("doctor")


def test_a_subagent_of_cline_stays_out_of_its_parents_session(machine):
    host = Cline(machine)
    delegate = call("spawn_agent", systemPrompt="Help.", task="Read the reports.")
    subagent = [call("compress_context", pin=[PIN]), *host.read(range(11)), Reply("All read.")]
    host.say(REQUEST, delegate, *subagent, call("get_summary"), Reply())
    assert "Nothing was saved or compacted" in str(host.model.requests[2])
    assert OURS not in str(host.model.requests) and PIN not in host.model.last


def test_opencode_cuts_its_tail_down_so_the_summary_covers_it(machine):
    machine.configure("[compaction]\ninstant = true")
    host = OpenCode(machine)
    failing = host.run_command("seq 3000; python3 -m no_such_module")
    host.say(REQUEST, *host.read(range(6)), failing, call("compress_context"), Reply())
    summary, _, recent = assert_compacted(host.model).partition("<recent-context>")
    assert "No module named no_such_module" in summary and "seq 3000" in recent


def test_the_first_version_of_opencode_keeps_the_tools_of_its_entry(machine):
    host = OldOpenCode(machine)
    host.say(REQUEST, call("hermes_compress_context", notes=NOTES, session_id="audit"), Reply())
    assert "Rounding is to the cent." in machine.run("summary", "audit")
    assert "compress_context" not in host.model.tools
