"""The server as a child of the host: started when it is first needed, and kept until the host ends.

This runs in the host's Python, on the standard library alone.
"""

import itertools
import json
import os
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

_START_SECONDS, _CALL_SECONDS = 30, 300
_MOST_ROUNDS, _AT_ONCE = 8, 4
_HOSTS_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
_STOPPED = "The server stopped. `hermes-mcp doctor` says why."

_starting = threading.Lock()
_running: "_Server | None" = None


class ServerError(Exception):
    """The server did not start, stopped, or refused the call."""


def read_json(name: str) -> Any:
    return json.loads(Path(__file__).with_name(name).read_bytes())


def call(tool: str, arguments: dict[str, Any], session_id: str | None = None) -> str:
    """Return a tool's text. `session_id` is the conversation that is calling. Any thread may call."""
    global _running
    with _starting:
        if not (_running and _running.is_alive):
            _running = _Server()
        server = _running
    params = {"name": tool, "arguments": arguments, "_meta": {"hermes-mcp/sessionId": session_id}}
    result = server.ask("tools/call", params, _CALL_SECONDS)
    text: str = result["content"][0]["text"]
    if result.get("isError"):
        raise ServerError(text)
    return text


def compact(
    arguments: dict[str, Any], window_tokens: int, complete: Callable[[dict[str, Any]], dict[str, Any]]
) -> dict[str, Any] | None:
    """Return the new context, or None if it would be no smaller. `complete` lends the host's model."""
    replies: dict[str, dict[str, Any]] = {}
    host = {"lends_model": True, "window_tokens": window_tokens or None, "replies": replies}
    for _ in range(_MOST_ROUNDS):
        answer: dict[str, Any] = json.loads(call("compress_context", arguments | {"host": host}))
        if not (requests := answer["requests"]):
            return answer if answer["line"] else None
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            # A lone request stays on this thread, where the host keeps the session's own settings.
            written = (threads.map if requests[1:] else map)(complete, requests)
            replies.update(zip((request["id"] for request in requests), written, strict=True))
    raise ServerError("The summary needed too many requests.")


class _Server:
    """One process, which ends when the host does, since its input then closes."""

    def __init__(self) -> None:
        inherited = {name: value for name, value in os.environ.items() if name not in _HOSTS_PYTHON}
        try:
            launch = read_json("launch.json")
            self._process = subprocess.Popen(
                [launch["command"], *launch["args"]],
                env=inherited | launch["env"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        except (OSError, ValueError) as error:
            raise ServerError(f"Cannot start the server: {error}") from error
        self.is_alive = True
        self._ids, self._writing = itertools.count(1), threading.Lock()
        self._waiting: dict[int, Future[Any]] = {}
        threading.Thread(target=self._read, name="hermes-mcp", daemon=True).start()
        client = {"name": "hermes-agent", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.ask("initialize", hello, _START_SECONDS)
        self._send({"method": "notifications/initialized"})

    def ask(self, method: str, params: dict[str, Any], seconds: float) -> Any:
        number = next(self._ids)
        answer = self._waiting[number] = Future()
        # Killing it also frees a write that is stuck in a full pipe.
        watchdog = threading.Timer(seconds, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._send({"id": number, "method": method, "params": params})
            reply = answer.result() if self.is_alive else None
        finally:
            watchdog.cancel()
            self._waiting.pop(number, None)
        if reply is None or "error" in reply:
            raise ServerError(reply["error"]["message"] if reply else _STOPPED)
        return reply["result"]

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, default=str)
        with self._writing, suppress(OSError):  # the reader finds that it has stopped
            self._process.stdin.write(line.encode(errors="replace") + b"\n")
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with suppress(ValueError, AttributeError):  # not our server's output
            for reply in map(json.loads, self._process.stdout):
                if answer := self._waiting.pop(reply.get("id"), None):
                    answer.set_result(reply)
        self.is_alive = False
        for answer in list(self._waiting.values()):
            answer.set_result(None)
        self._process.kill()
        self._process.wait()
