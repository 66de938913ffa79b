"""The older HTTP transport: replies flow down one event stream, and requests are posted beside it.

The SDK's own can neither put a refusal on the stream, where a client waits, nor finish calls on shutdown.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from hermes_mcp.server.connection import Connection
from hermes_mcp.server.screening import Accepted, Refused
from hermes_mcp.store.access import get_subject

MESSAGES_PATH = "/messages/"


class SseTransport:
    def __init__(self, server: Server[Any], stopping: anyio.Event) -> None:
        self._server, self._stopping = server, stopping
        self._connections: dict[tuple[str, str], Connection] = {}

    async def stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, connection = secrets.token_hex(16), Connection(self._server)
        key = (_get_credential(Request(scope)), name)
        self._connections[key] = connection
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(connection.run)
                tasks.start_soon(self._finish_on_shutdown, connection)
                await EventSourceResponse(_stream_events(connection, name))(scope, receive, send)
                tasks.cancel_scope.cancel()
        finally:
            del self._connections[key]

    async def post(self, request: Request, verdict: Accepted | Refused) -> Response:
        if connection := self._find_connection(request):
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await connection.deliver(verdict, request)
                return Response(status_code=202)
        raise HTTPException(404, "There is no such stream. Open one at /sse.")

    def hang_up(self, request: Request) -> None:
        if connection := self._find_connection(request):
            connection.hang_up()

    def _find_connection(self, request: Request) -> Connection | None:
        return self._connections.get((_get_credential(request), request.query_params.get("session_id", "")))

    async def _finish_on_shutdown(self, connection: Connection) -> None:
        await self._stopping.wait()
        await connection.finish()


async def _stream_events(connection: Connection, name: str) -> AsyncIterator[dict[str, str]]:
    yield {"event": "endpoint", "data": f"{MESSAGES_PATH}?session_id={name}"}
    async for reply in connection.stream_replies():
        yield {"event": "message", "data": reply.message.model_dump_json(by_alias=True, exclude_unset=True)}


def _get_credential(request: Request) -> str:
    """Return what a stream answers to: the static token that opened it, or a subject, whose JWTs change."""
    owner = request.scope.get("user")
    if isinstance(owner, str) and get_subject(owner):
        return f"\n{owner}"  # which no header can hold
    return request.headers.get("authorization", "")
