"""Cancellation on the stateless /mcp, for clients that cancel by a notification and not by hanging up.

The notification is a request of its own, and request ids repeat between clients. So each client is given a
session id to tell it apart. Nothing is kept under that id but its calls in flight, and it never expires.
"""

import secrets

import anyio
from mcp import types
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADER = "mcp-session-id"


class Cancellations:
    def __init__(self) -> None:
        self._in_flight: dict[tuple[str, str, str], anyio.CancelScope] = {}

    def wrap(self, respond: ASGIApp, request: Request, message: types.JSONRPCMessage) -> ASGIApp:
        client = (str(request.user), request.headers.get(_HEADER, ""))
        if isinstance(message, types.JSONRPCRequest) and message.method == "initialize":
            return _name_client(respond)
        if not client[1]:
            return respond
        if isinstance(message, types.JSONRPCRequest):
            return self._make_cancellable(respond, (*client, str(message.id)))
        if isinstance(message, types.JSONRPCNotification) and message.method == "notifications/cancelled":
            call = self._in_flight.get((*client, str((message.params or {}).get("requestId"))))
            if call:
                call.cancel()
        return respond

    def _make_cancellable(self, respond: ASGIApp, key: tuple[str, str, str]) -> ASGIApp:
        async def handle(scope: Scope, receive: Receive, send: Send) -> None:
            sent: list[Message] = []

            async def note(message: Message) -> None:
                sent[:] = [message]
                await send(message)

            with anyio.CancelScope() as call:
                self._in_flight[key] = call
                try:
                    await respond(scope, receive, note)
                finally:
                    self._in_flight.pop(key, None)
            if call.cancelled_caught and not sent:
                await Response(status_code=202)(scope, receive, send)
            elif call.cancelled_caught and sent[0].get("more_body", "status" in sent[0]):
                await send({"type": "http.response.body"})

        return handle


def _name_client(respond: ASGIApp) -> ASGIApp:
    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_name(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (_HEADER.encode(), secrets.token_hex(16).encode())]
            await send(message)

        await respond(scope, receive, add_name)

    return handle
