"""A poll, or a host's notice, joins the call that started its job."""

import json

import pytest

from hermes_mcp.events.log import follow_events, make_job
from hermes_mcp.model.conversation import Step, make_passage
from tests.events.exchanges import Flagged, codex, hermes, make_pair, script

LINE = "npm publish"
STILL = "Chunk ID: 1\nWall time: 1 seconds\nProcess running with session ID 41\nOutput:\n"
CODEX = ("exec_command", {"cmd": LINE}, STILL)
CELL = ("exec", f"text(await tools.exec_command({{cmd: '{LINE}'}}))", script("running with cell ID 7"))
CLAUDE = ("Bash", {"command": LINE}, "Command running in background with ID: b1. Output is in /tmp/b1")
HERMES = ("terminal", {"command": LINE}, hermes(0, "Background process started", session_id="proc_1"))


def stdin(text, chars=""):
    return "write_stdin", {"session_id": 41, "chars": chars}, text


def process(action, **answer):
    return "process", {"action": action, "session_id": "proc_1"}, json.dumps(answer)


def bash_output(status, more=""):
    return "BashOutput", {"bash_id": "b1"}, f"<status>{status}</status>\n\n{more}"


def notice(status, summary):
    tags = f"<task-id>b1</task-id>\n<status>{status}</status>\n<summary>{summary}</summary>"
    return f"<task-notification>\n{tags}\n</task-notification>"


def follow(*entries, running=()):
    steps = [
        Step("user", (make_passage("host", entry),))
        if isinstance(entry, str)
        else Step("assistant", make_pair(*entry))
        for entry in entries
    ]
    return [event for _, event in follow_events(enumerate(steps), running)]


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(
    ("start", "then", "outcome"),
    [
        (CODEX, stdin(STILL), "running"),
        (CODEX, stdin(codex(0)), "done"),
        (CODEX, stdin(codex(1, "npm error 403")), "failed"),
        (CODEX, stdin(STILL + "aborted: retrying"), "running"),
        (CELL, ("wait", {"cell_id": "7"}, script("completed", hermes(0, "+ a@1"))), "done"),
        (CELL, ("wait", {"cell_id": "7"}, script("terminated")), "cancelled"),
        (CLAUDE, bash_output("running", "<stdout>\nerror: retrying\n</stdout>"), "running"),
        (CLAUDE, bash_output("completed", "<exit_code>0</exit_code>"), "done"),
        (CLAUDE, bash_output("failed", "<exit_code>1</exit_code>"), "failed"),
        (CLAUDE, bash_output("killed"), "cancelled"),
        (CLAUDE, ("TaskOutput", {"task_id": "b1"}, Flagged("[Request interrupted by user]")), "running"),
        (CLAUDE, ("TaskOutput", {"task_id": "b1"}, Flagged("No task found with ID: b1")), "unknown"),
        (CLAUDE, ("KillShell", {"shell_id": "b1"}, '{"message": "Successfully killed shell"}'), "cancelled"),
        (CLAUDE, notice("completed", "Command completed (exit code 0)"), "done"),
        (CLAUDE, notice("failed", "Command failed with exit code 1"), "failed"),
        (CLAUDE, notice("killed", "Command was stopped (exit code 137)"), "cancelled"),
        (HERMES, process("poll", status="running", output_preview="…"), "running"),
        (HERMES, process("wait", status="timeout", output=""), "running"),
        (HERMES, process("wait", status="interrupted", output=""), "running"),
        (HERMES, process("submit", status="ok", bytes_written=2), "running"),
        (HERMES, process("wait", status="exited", command="x" * 700, exit_code=1, output=""), "failed"),
        (HERMES, process("wait", status="exited", exit_code=0, output=""), "done"),
        (HERMES, process("log", session_id="proc_1", status="exited", output=""), "unknown"),
        (HERMES, process("poll", status="not_found", error="No process with ID proc_1"), "unknown"),
        (HERMES, process("kill", status="killed"), "cancelled"),
        (HERMES, process("kill", status="already_exited", exit_code=0, output=""), "done"),
        (
            HERMES,
            "[IMPORTANT: Background process proc_1 completed normally (exit code 0).\nOutput:\n]",
            "done",
        ),
    ],
)
def test_what_follows_a_start_is_the_starter_s_outcome(start, then, outcome, is_stored):
    [started] = follow(start)
    assert started.outcome == "running"
    event = (follow(then, running=[make_job(0, started)]) if is_stored else follow(start, then))[-1]
    assert (event.outcome, event.job) == (outcome, started.job)
    assert [command.text for command in event.commands] == [LINE]
    assert bool(event.succeeded) == (outcome == "done")


@pytest.mark.parametrize(
    "text",
    [
        '[IMPORTANT: Background process proc_1 matched watch pattern "x".\nOutput:\nchild exit code 0]',
        "[IMPORTANT: Background process proc_2 exited (exit code 0).\nCommand: tail proc_1]",
        "Is proc_1 over, with exit code 0?",
    ],
)
def test_other_notices_leave_a_job_running(text):
    assert [event.outcome for event in follow(HERMES, text)] == ["running"]


def test_a_notice_proves_no_more_than_a_clean_exit_would():
    start = ("Bash", {"command": "make || rm a.py"}, CLAUDE[2])
    assert follow(start, notice("completed", "Done (exit code 0)"))[-1].changed == []


def test_a_poll_of_an_unknown_job_stays_a_poll():
    assert [event.kind for event in follow(stdin(codex(0)))] == ["poll"]


def test_a_job_ends_once():
    end = process("poll", status="exited", exit_code=0, output_preview="")
    assert [event.kind for event in follow(HERMES, end, end)] == ["shell", "shell", "poll"]
