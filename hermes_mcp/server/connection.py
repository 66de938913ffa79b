"""One client's lasting link to the server, over stdio or SSE. It knows which requests await an answer."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from hermes_mcp.server.screening import Accepted, Refused

_POLL_SECONDS = 0.02


class Connection:
    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._to_server, self._incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        self._outgoing, self._to_client = anyio.create_memory_object_stream[SessionMessage]()
        self._unanswered: set[types.RequestId | None] = set()

    async def run(self) -> None:
        with self._to_server, self._incoming, self._outgoing:
            await self._server.run(
                self._incoming, self._outgoing, self._server.create_initialization_options()
            )

    async def deliver(self, verdict: Accepted | Refused, http_request: object = None) -> None:
        if isinstance(verdict, Refused):
            await self._outgoing.send(SessionMessage(verdict.reply))
            return
        metadata = ServerMessageMetadata(request_context=http_request)
        if isinstance(verdict.message, types.JSONRPCRequest):
            self._unanswered.add(verdict.message.id)
            metadata.on_request_unanswered = partial(self._settle, verdict.message.id)
        await self._to_server.send(SessionMessage(verdict.message, metadata))

    async def stream_replies(self) -> AsyncIterator[SessionMessage]:
        with self._to_client:
            async for item in self._to_client:
                yield item
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    await self._settle(item.message.id)

    async def finish(self, patience_seconds: float | None = None) -> None:
        """Hang up once the calls in flight are answered."""
        with anyio.move_on_after(patience_seconds):
            while self._unanswered:
                await anyio.sleep(_POLL_SECONDS)
        self.hang_up()

    def hang_up(self) -> None:
        """Cancel the calls in flight, after which `run` and `stream_replies` end."""
        self._to_server.close()

    async def _settle(self, request_id: types.RequestId | None) -> None:
        self._unanswered.discard(request_id)
