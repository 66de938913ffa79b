import os
import re
import signal
import subprocess
import sys
import threading

import pytest

from hermes_mcp.cli.terminal import escape, escape_line
from hermes_mcp.model.conversation import make_ref
from tests.support.command_line import (
    COMMAND,
    MARKUP_AND_CODES,
    SPELLED_OUT,
    audit,
    listing,
    on_terminal,
    run,
    saved,
)
from tests.support.scripted_model import ScriptedModel, summary

NAMES = ["compress", "prune", "inspect", "summary", "recall"]
COLOUR = re.compile(r"\x1b\[(?:\d+;)*[349]\d")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and any character in a file's name")


def summarizing_with(model):
    return {f"HERMES_MCP_SUMMARIZER__{key.upper()}": value for key, value in model.settings().items()}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\tb\r\nc\n", "a\tb\nc\n"),
        ("50%\r100%\b\x7f", r"50%\r100%\x08\x7f"),
        ("\u202etxt.exe \udcff", r"\u202etxt.exe \udcff"),
        ("日本語 👩‍🔬 می‌خواهم C:\\new", "日本語 👩‍🔬 می‌خواهم C:\\new"),
        (MARKUP_AND_CODES, SPELLED_OUT),
    ],
)
def test_only_what_a_terminal_would_act_on_is_spelled_out(text, shown):
    assert escape(text) == shown


def test_a_name_stays_on_its_line():
    assert escape_line("a\nb\tc") == r"a\nb\tc"


@pytest.mark.parametrize("forced_colour", [{}, {"FORCE_COLOR": "1"}])
def test_a_conversation_is_printed_as_text(forced_colour, tmp_path):
    history = saved(tmp_path, audit(request=MARKUP_AND_CODES + " word" * 1000))
    for arguments in (
        ["compress", history, "--session", "odd", "--tail-tokens", 0, "--pin", MARKUP_AND_CODES],
        ["inspect", history],
        ["summary"],
        ["summary", "odd"],
        ["summary", "odd", "--diff"],
        ["recall", "smile"],
    ):
        printed = run(*arguments, env={"COLUMNS": "300", **forced_colour}).stdout
        assert SPELLED_OUT in re.sub(r"\x1b\[[\d;]*m", "", printed), arguments
        assert ("\x1b" in printed) == bool(forced_colour), arguments


@posix_only
def test_file_names_are_printed_as_text(tmp_path):
    name = "[bold]\x1b]0;title\x07.json"
    history = saved(tmp_path, audit(), name)
    (tmp_path / f"{name}.bad").write_text("not JSON")
    for arguments in (
        ["inspect", history],
        ["prune", history, "-o", history],
        ["prune", history, "-o", history / "below"],
        ["compress", f"{history}.missing"],
        ["compress", f"{history}.bad"],
        ["compress", history, history],
    ):
        assert r"[bold]\x1b]0;title\x07.json" in run(*arguments).output, arguments


def test_a_terminal_gets_the_summary_only_if_it_asks_and_a_pipe_unless_it_declines(tmp_path):
    command = ("compress", saved(tmp_path, audit()), "--session", "audit", "--tail-tokens", 0)
    shown = [
        on_terminal(*command),
        on_terminal(*command, "--show-summary"),
        run(*command).stdout,
        run(*command, "--brief").stdout,
    ]
    assert ["## Goal" in text for text in shown] == [False, True, True, False]
    assert ["hermes-mcp summary audit" in text for text in shown] == [True, False, False, True]


def test_a_terminal_gets_progress_and_a_pipe_does_not(tmp_path):
    history = saved(tmp_path, audit())
    with ScriptedModel() as model:
        sent = on_terminal("compress", history, "--tail-tokens", 0, **summarizing_with(model))
        piped = run("compress", history, "--tail-tokens", 0, env=summarizing_with(model))
    assert "Summarizing: 0 of 1 requests done" in sent
    assert COLOUR.search(sent)
    assert "Summarizer: scripted" in piped.stdout
    assert piped.stderr == ""


def test_a_dry_run_says_that_no_model_wrote_its_summary(tmp_path):
    with ScriptedModel() as model:
        printed = run("compress", saved(tmp_path, audit()), "--dry-run", env=summarizing_with(model))
    assert "extractive stand-in" in printed.stdout
    assert model.requests == []


def test_a_narrow_terminal_without_colour_loses_no_figure(tmp_path):
    history = saved(tmp_path, audit())
    sent = on_terminal("inspect", history, columns=50, NO_COLOR="1")
    assert not COLOUR.search(sent)
    tables = run("inspect", history).stdout.partition("Compacted")[0]
    assert re.findall(r"\d+,\d{3}", sent)[:-1] == re.findall(r"\d+,\d{3}", tables)


def test_an_original_is_spelled_out_on_a_terminal(tmp_path):
    run("prune", saved(tmp_path, audit(1, result=lambda turn: MARKUP_AND_CODES)), "--session", "odd")
    assert on_terminal("recall", make_ref(MARKUP_AND_CODES)) == f"{SPELLED_OUT}\r\n"


def test_an_encoding_without_bars_gets_plain_ones(tmp_path):
    history = saved(tmp_path, audit(request="日本語 " * 2000))
    ran = subprocess.run(
        [*COMMAND, "inspect", history], capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert b"####" in ran.stdout


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    run("prune", saved(tmp_path, audit(1)), "--session", "audit")
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    with os.fdopen(writing_end, "wb") as pipe:
        ran = subprocess.run([*COMMAND, "recall", make_ref(listing(0))], stdout=pipe, stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr) == (1, b"")


@posix_only
def test_ctrl_c_leaves_no_traceback_and_the_file_as_it_was(tmp_path):
    asked = threading.Event()

    def stall(request):
        asked.set()
        request.stall(60)
        return summary()

    history = saved(tmp_path, audit())
    before = history.read_bytes()
    command = [*COMMAND, "compress", history, "--tail-tokens", "0", "-o", history]
    with (
        ScriptedModel(stall) as model,
        subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            env={**os.environ, **summarizing_with(model)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        ) as process,
    ):
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == b"Aborted!"
    assert history.read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
def test_help_has_examples(name):
    assert f"  hermes-mcp {name} " in run(name, "--help").stdout.partition("Examples:")[2]


def test_help_does_not_wait_for_the_engine():
    modules = ", ".join(f"hermes_mcp.cli.{name}" for name in NAMES)
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True
    )
    assert {"rich", "pydantic", "tiktoken", "asyncio"}.isdisjoint(loaded.split())
