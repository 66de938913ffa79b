"""A short connection to hermes-mcp. This runs in the host's Python, on the standard library alone."""

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_DEADLINE_SECONDS = 600
_HOSTS_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


class ServerError(Exception):
    """The server did not start, stopped, or refused the call."""


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._requests = 0
        client = {"name": "hermes-agent", "version": "1"}
        self._ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self._send({"method": "notifications/initialized"})

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        """The tool's structured result, or else its text."""
        result = self._ask("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise ServerError(result["content"][0]["text"])
        return result.get("structuredContent") or result["content"][0]["text"]

    def _ask(self, method: str, params: dict[str, Any]) -> Any:
        self._requests += 1
        self._send({"id": self._requests, "method": method, "params": params})
        for line in self._output:
            reply = json.loads(line)
            if "error" in reply:
                raise ServerError(reply["error"]["message"])
            if reply.get("id") == self._requests:
                return reply["result"]
        raise ServerError("The server stopped. `hermes-mcp doctor` says why.")

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, default=str)
        self._input.write(line.encode(errors="replace") + b"\n")
        self._input.flush()


@contextmanager
def connected() -> Iterator[Server]:
    try:
        launch = json.loads(Path(__file__).with_name("launch.json").read_bytes())
        inherited = {name: value for name, value in os.environ.items() if name not in _HOSTS_PYTHON}
        with (
            subprocess.Popen(
                [launch["command"], *launch["args"]],
                env=inherited | launch["env"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as process,
            _killed_if_late(process),
        ):
            yield Server(process)
    except (OSError, ValueError) as error:
        raise ServerError(f"Cannot talk to the server: {error}") from error


@contextmanager
def _killed_if_late(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    watchdog = threading.Timer(_DEADLINE_SECONDS, process.kill)
    watchdog.daemon = True
    watchdog.start()
    try:
        yield
    finally:
        watchdog.cancel()
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=5)
        process.kill()
