"""Serving one client on stdin and stdout."""

import io
import sys

import anyio
from mcp.server.stdio import stdio_server

from hermes_mcp.compactor import Compactor
from hermes_mcp.server.app import create_server
from hermes_mcp.server.connection import Connection
from hermes_mcp.server.screening import Accepted, Frame, Refused, screen
from hermes_mcp.settings import LimitSettings

_CHUNK_BYTES = 2**20
_LAST_CALLS_SECONDS = 3
"""Enough for a script that pipes requests in to get its answers, but no wait for a model."""


async def serve_stdio(compactor: Compactor) -> None:
    """Serve until stdin ends."""
    connection = Connection(create_server(compactor))
    # The SDK only writes, and keeps stray output off stdout. It would read a line of any length.
    no_input = anyio.wrap_file(io.StringIO())
    async with stdio_server(stdin=no_input) as (_, stdout), stdout, anyio.create_task_group() as tasks:
        tasks.start_soon(connection.run)
        tasks.start_soon(_read, connection, compactor.settings.limits)
        async for reply in connection.stream_replies():
            await stdout.send(reply)


async def _read(connection: Connection, limits: LimitSettings) -> None:
    while verdict := await anyio.to_thread.run_sync(_read_line, limits, abandon_on_cancel=True):
        await connection.deliver(verdict)
    await connection.finish(_LAST_CALLS_SECONDS)


def _read_line(limits: LimitSettings) -> Accepted | Refused | None:
    """Read and screen the next message. It is None once stdin ends."""
    frame = Frame(limits)
    while chunk := sys.stdin.buffer.readline(_CHUNK_BYTES):
        if frame.size or not chunk.isspace():
            frame.add(chunk)
            if chunk.endswith(b"\n"):
                break
    return screen(frame) if frame.size else None
