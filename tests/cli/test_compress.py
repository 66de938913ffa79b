import errno
import json
import os
import re

import pytest

from hermes_mcp.arguments import CompressArguments, PruneArguments
from hermes_mcp.cli.compress import compress
from hermes_mcp.cli.prune import prune
from hermes_mcp.settings import find_database_path
from tests.support.command_line import audit, codex_log, result_of, run, saved

SHORT_TAIL = ("--tail-tokens", 1000)
both_commands = pytest.mark.parametrize("command", ["compress", "prune"])


@pytest.fixture
def history(tmp_path):
    return saved(tmp_path, audit())


@pytest.mark.parametrize(("command", "shape"), [(compress, CompressArguments), (prune, PruneArguments)])
def test_every_argument_of_the_tool_is_a_flag(command, shape):
    flags = {parameter.name for parameter in command.params} - {
        "file",
        "conversation",
        "output",
        "as_json",
        "show_summary",
    }
    assert flags == shape.__annotations__.keys() - {"messages", "transcript"}


def test_the_summary_and_the_figures_are_those_of_the_result(history):
    arguments = ("compress", history, "--session", "audit", *SHORT_TAIL)
    printed, result = run(*arguments), result_of(*arguments)
    assert printed.stdout.startswith(result["summary"])
    assert "Compacted: session audit, version 1" in printed.stdout
    assert f"{result['tokens_before']:,} tokens" in printed.stdout
    assert f"{result['tokens_after']:,} tokens" in printed.stdout
    assert printed.stderr == ""


def test_an_unchanged_history_is_explained_and_still_written(history, tmp_path):
    printed = run("compress", history, "--trigger-tokens", 10**6, "-o", tmp_path / "out.json")
    assert "it is under --trigger-tokens" in printed.stdout
    assert json.loads((tmp_path / "out.json").read_text()) == audit()


def test_each_pin_reaches_the_summary_whole(history):
    result = result_of("compress", history, *SHORT_TAIL, "--pin", "Use euros, not dollars.", "--pin", '["a"]')
    assert '- Use euros, not dollars.\n- ["a"]\n' in result["summary"]


def test_kept_tools_are_not_pruned(history):
    assert result_of("prune", history, *SHORT_TAIL)["status"] == "pruned"
    assert result_of("prune", history, *SHORT_TAIL, "--keep-tools", "read_file")["status"] == "unchanged"


@both_commands
def test_a_request_body_comes_back_as_one_and_may_replace_its_source(command, tmp_path):
    body = saved(tmp_path, {"model": "m", "messages": audit(), "temperature": 0})
    result = result_of(command, body, *SHORT_TAIL, "-o", body)
    assert result["tokens_after"] < result["tokens_before"]
    assert json.loads(body.read_text()) == {"model": "m", "messages": result["messages"], "temperature": 0}


@both_commands
def test_as_a_filter_only_the_history_goes_to_stdout(command):
    lines = "".join(f"{json.dumps(message)}\n" for message in audit())
    printed = run(command, "-", "-o", "-", *SHORT_TAIL, input=lines)
    assert json.loads(printed.stdout.splitlines()[-1]) == audit()[-1]
    assert all("role" in json.loads(line) for line in printed.stdout.splitlines())
    assert len(printed.stdout) < len(lines) / 2
    assert "smaller" in printed.stderr


@both_commands
def test_warnings_go_to_stderr(command, tmp_path):
    orphan = {"role": "tool", "tool_call_id": "lost", "content": "?"}
    printed = run(command, saved(tmp_path, [*audit(), orphan]), *SHORT_TAIL)
    assert "Warning: The input has a result that answers no call" in printed.stderr
    assert "Warning" not in printed.stdout


@both_commands
def test_a_dry_run_stores_nothing(command, history):
    assert "Would have" in run(command, history, *SHORT_TAIL, "--dry-run").stdout
    assert not find_database_path().exists()


@both_commands
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "missing/out.json"], "Cannot write missing/out.json: No such file"),
        (["-o", "."], "not a regular file"),
        (["-o", "out.json", "--dry-run"], "--dry-run writes nothing"),
        (["-o", "-", "--json"], "both write to standard output"),
        (["--tail-tokens", "-1"], "--tail-tokens"),
        (["--format", "morse"], "`format`"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_stored(command, flags, cause, history, monkeypatch):
    monkeypatch.chdir(history.parent)
    printed = run(command, history, *SHORT_TAIL, *flags)
    assert printed.exit_code != 0
    assert cause in printed.stderr
    assert not find_database_path().exists()


def test_a_write_that_fails_half_way_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder := tmp_path / "work").mkdir()
    history = saved(folder, audit())
    monkeypatch.setattr(os, "fsync", full_disk)
    printed = run("prune", history, *SHORT_TAIL, "-o", history)
    assert printed.exit_code == 1
    assert "No space left" in printed.stderr
    assert json.loads(history.read_text()) == audit()
    assert list(folder.iterdir()) == [history]


@both_commands
def test_a_file_saved_on_windows_gives_the_same_result(command, history, tmp_path):
    windows = tmp_path / "windows.json"
    windows.write_text(f"\n{json.dumps(audit(), indent=2)}\n\n", encoding="utf-8-sig", newline="\r\n")
    flags = (*SHORT_TAIL, "--session", "audit", "--dry-run")
    assert result_of(command, windows, *flags) == result_of(command, history, *flags)


@pytest.mark.parametrize("piped", [False, True])
def test_a_log_is_saved_and_its_summary_printed(piped, tmp_path):
    log = codex_log(tmp_path)
    printed = run("compress", "-", input=log.read_bytes()) if piped else run("compress", log)
    assert printed.stdout.startswith(run("summary", "thread-7").stdout)
    assert "never edit the archive" in printed.stdout
    assert "Saved a summary: session thread-7, version 1" in printed.stdout
    assert re.search(r"\nLog .* tokens *\nSummary .* tokens", printed.stdout)


@both_commands
def test_a_log_is_never_rewritten(command, tmp_path):
    log = codex_log(tmp_path)
    before = log.read_bytes()
    assert run(command, log, "--tail-tokens", 0, "-o", log).exit_code == 2
    assert log.read_bytes() == before


def test_a_pruned_log_can_be_written_elsewhere_as_an_array(tmp_path):
    result = result_of("prune", codex_log(tmp_path), "--tail-tokens", 0, "-o", tmp_path / "out.json")
    assert (result["status"], result["session_id"]) == ("pruned", "thread-7")
    assert json.loads((tmp_path / "out.json").read_text()) == result["messages"]
