"""Running `hermes-mcp` as a user would: through pipes, or on a pseudo-terminal."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hermes_mcp.cli import main

COMMAND = [sys.executable, "-m", "hermes_mcp"]
MARKUP_AND_CODES = "[red]alert[/bold] :smile: **kept** <b>tag</b> \x1b]0;title\x07 \x9b2J"
SPELLED_OUT = r"[red]alert[/bold] :smile: **kept** <b>tag</b> \x1b]0;title\x07 \x9b2J"


def run(*arguments, input=None, env=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=input, env=env, catch_exceptions=False)


def result_of(*arguments, **more):
    ran = run(*arguments, "--json", **more)
    assert ran.exit_code == 0, ran.stderr
    return json.loads(ran.stdout)


def on_terminal(*arguments, columns=80, **env):
    """Everything that the command sends to its terminal."""
    controller, terminal = pytest.importorskip("pty").openpty()
    env = {**os.environ, "TERM": "xterm-256color", "COLUMNS": str(columns), "PYTHONUTF8": "1", **env}
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        sent = b""
        with (
            os.fdopen(controller, "rb", buffering=0) as screen,
            contextlib.suppress(OSError),  # how Linux signals the end
        ):
            while chunk := screen.read(65536):
                sent += chunk
    return sent.decode()


def listing(turn):
    return "".join(f"row {row} of ledger_{turn}.csv balances at {row * 37 + turn}\n" for row in range(60))


def audit(turns=12, request="Audit the ledgers and never edit the archive.", result=listing):
    """An OpenAI history: one request, then a file read on each turn."""
    messages = [{"role": "user", "content": request}]
    for turn in range(turns):
        function = {"name": "read_file", "arguments": json.dumps({"path": f"ledger_{turn}.csv"})}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": f"Checking ledger {turn}.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": result(turn)},
        ]
    return [*messages, {"role": "assistant", "content": "All ledgers balance."}]


def saved(folder, value, name="history.json"):
    path = folder / name
    path.write_text(json.dumps(value))
    return path


def codex_log(folder):
    def said(role, kind, text):
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    items = [
        said("user", "input_text", "Audit the ledgers and never edit the archive."),
        {
            "type": "function_call",
            "name": "shell",
            "call_id": "c1",
            "arguments": '{"cmd": "cat ledger_0.csv"}',
        },
        {"type": "function_call_output", "call_id": "c1", "output": listing(0)},
        said("assistant", "output_text", "All ledgers balance."),
    ]
    records = [
        {"type": "session_meta", "payload": {"id": "thread-7"}},
        *({"type": "response_item", "payload": item} for item in items),
    ]
    path = folder / "rollout.jsonl"
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path
