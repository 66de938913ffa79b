"""Calls with their results, and the envelopes that hosts put around a program's output."""

import json

from hermes_mcp.events.event import read_event
from hermes_mcp.formats.passages import read_call
from hermes_mcp.model.conversation import Result


class Flagged(str):
    """A result that its format marks as an error."""


def make_pair(tool, arguments, text):
    result = Result(kind="result", text=str(text), ref="ref:r", call=0, flagged=isinstance(text, Flagged))
    return read_call(tool, "", arguments, None), None if text is None else result


def use(tool, arguments, text):
    return read_event(*make_pair(tool, arguments, text))


def run(line, text, tool="bash"):
    return use(tool, {"command": line}, text)


def list_touches(event):
    return [f"{action} {path}" for path, action in event.touches]


def codex(code, text=""):
    return f"Chunk ID: 5e1f\nWall time: 0.2 seconds\nProcess exited with code {code}\nOutput:\n{text}"


def hermes(code, text="", **more):
    return json.dumps({"output": text, "exit_code": code, "error": None, **more})


def gemini(code, text):
    return (
        f"Command: make\nDirectory: (root)\nOutput: {text}\nError: (none)\nExit Code: {code}\n"
        "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 4242"
    )


def openhands(code, text):
    return (
        f"{text}\n[The command completed with exit code {code}.]\n[Current working directory: /w]\n"
        f"[Command finished with exit code {code}]"
    )


def script(state, text=""):
    return f"Script {state}\nWall time 0.1 seconds\nOutput:\n{text}"
