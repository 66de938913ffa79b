"""Real server processes on a scratch store, clients for them, and invented histories of any size."""

import random
import re
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client as open_stdio
from mcp.client.streamable_http import streamable_http_client

Message = dict[str, Any]

COMMAND = [sys.executable, "-m", "hermes_mcp"]
_PATIENCE_SECONDS = 300
_WORDS = ("queue", "worker", "retry", "lease", "shard", "cursor", "batch", "commit", "offset", "schema")


def environment(home: Path, settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """Nothing is inherited, so no real key or config is met. A setting is named as `limits.max_depth`."""
    named = {f"HERMES_MCP_{key.replace('.', '__').upper()}": value for key, value in (settings or {}).items()}
    return {
        "HOME": str(home),
        "HERMES_MCP_HOME": str(home),
        "HERMES_MCP_SEARCH__BY_MEANING": "false",
        **named,
    }


# Before 2.4 the client has no limit to lift.
_ANY_EVENT_SIZE = (
    {"max_sse_event_size": None} if "max_sse_event_size" in signature(sse_client).parameters else {}
)


@dataclass(frozen=True)
class HttpServer:
    process: subprocess.Popen[bytes]
    url: str
    log: Path

    @asynccontextmanager
    async def client(
        self, transport: str = "http", token: str = "", mode: str = "auto"
    ) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with httpx2.AsyncClient(headers=headers, timeout=_PATIENCE_SECONDS) as http:
            streams = (
                sse_client(f"{self.url}/sse", headers, _PATIENCE_SECONDS, **_ANY_EVENT_SIZE)
                if transport == "sse"
                else streamable_http_client(f"{self.url}/mcp", http_client=http)
            )
            async with Client(streams, mode=mode, read_timeout_seconds=_PATIENCE_SECONDS) as client:
                yield client


@contextmanager
def http_server(home: Path, settings: Mapping[str, str] | None = None) -> Iterator[HttpServer]:
    home.mkdir(exist_ok=True)
    log = home / "server.log"
    command = [*COMMAND, "serve", "--transport", "http", "--port", "0"]
    with (
        log.open("wb") as stderr,
        subprocess.Popen(command, env=environment(home, settings), stderr=stderr) as process,
    ):
        try:
            while not (announced := re.search(r"serving (\S+)/mcp", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"The server did not start: {log.read_text()}")
                time.sleep(0.02)
            yield HttpServer(process, announced[1], log)
        finally:
            process.kill()


@asynccontextmanager
async def stdio_client(
    home: Path, settings: Mapping[str, str] | None = None
) -> AsyncIterator[Callable[..., Awaitable[Any]]]:
    """Start a server, and yield a function that calls its tools through the SDK's client."""
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=environment(home, settings)
    )
    with (home / "server.log").open("w") as log:
        async with Client(open_stdio(server, log), read_timeout_seconds=_PATIENCE_SECONDS) as client:

            async def call(tool: str, **arguments: Any) -> Any:
                result = await client.call_tool(tool, arguments)
                if result.is_error:
                    raise ValueError(result.content[0].text)
                return result.structured_content

            yield call


def turn(label: str, result_chars: int = 3_000) -> list[Message]:
    """A request, a call, its result and a reply. No two labels share any text."""
    choose = random.Random(label)
    lines = (
        f"{label}:{number} {' '.join(choose.choices(_WORDS, k=7))} {choose.getrandbits(32):08x}"
        for number in range(result_chars // 60 + 1)
    )
    function = {"name": "read_file", "arguments": f'{{"path": "src/{label}.py"}}'}
    return [
        {"role": "user", "content": f"Find out why job {label} stalls."},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "\n".join(lines)},
        {"role": "assistant", "content": f"Job {label} stalls because its lease is never renewed."},
    ]


def history(label: str, turns: int, result_chars: int = 3_000) -> list[Message]:
    return [message for number in range(turns) for message in turn(f"{label}-{number}", result_chars)]


def history_of(label: str, megabytes: float) -> list[Message]:
    return history(label, round(megabytes * 2**20 / 8_000), 8_000)
