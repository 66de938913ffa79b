"""One web app for a team: streamable HTTP at /mcp, SSE at /sse, and /healthz."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from inspect import signature
from typing import Any

import anyio
import uvicorn
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette.sse import AppStatus
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import InputError, StoreError
from hermes_mcp.server import app
from hermes_mcp.server.cancelling import Cancellations
from hermes_mcp.server.guard import Guard
from hermes_mcp.server.issuer_keys import IssuerError
from hermes_mcp.server.screening import Accepted, Frame, Refused, screen
from hermes_mcp.server.sign_in import NotSignedInError, SignIn
from hermes_mcp.server.sse import MESSAGES_PATH, SseTransport
from hermes_mcp.server.threads import HUGE_BYTES, mark_heavy_calls
from hermes_mcp.store import open_database
from hermes_mcp.store.protocol import Database

logger = logging.getLogger("hermes_mcp")

_SHUTDOWN_MARGIN_SECONDS = 30
_STALL_SECONDS = 3
_KEEP_ALIVE_SECONDS = 130
"""Longer than clients and proxies keep an idle connection, so that none sends on one that is just closing."""
_CANCELLING: dict[str, Any] = {
    name: True
    for name in signature(StreamableHTTPSessionManager).parameters
    if name == "json_cancel_on_disconnect"
}
"""A client of the newest protocol cancels by hanging up. Before 2.4 the SDK notices that only on a stream."""


async def serve_http(compactor: Compactor, host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT, after which the calls in flight are finished."""
    stopping = anyio.Event()
    database, oauth = open_database(settings=compactor.settings.store), compactor.settings.oauth
    sign_in = SignIn(oauth) if oauth.issuer else None
    config = uvicorn.Config(
        _Site(compactor, database, sign_in, host, stopping).build_application(),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(compactor.settings.summarizer.deadline_seconds)
        + _SHUTDOWN_MARGIN_SECONDS,
    )
    AppStatus.enable_automatic_graceful_drain = False  # it would cut every event stream at the signal
    with _listen(host, port) as listener, database.keep_open():
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logger.info("serving %s/mcp and %s/sse", address, address)
        logger.info("the store is %s", database.location)
        if sign_in:
            with suppress(IssuerError):  # it is logged now, and the issuer may be back for the first caller
                await sign_in.keys.find(None)
        elif not database.list_tokens():
            logger.warning("there is no token, so any program on this machine can read every local session")
        await _Uvicorn(config, stopping).serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {host!r}, port {port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits for an ACK
    return listener


class _Uvicorn(uvicorn.Server):
    should_exit: bool

    def __init__(self, config: uvicorn.Config, stopping: anyio.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: object) -> None:
        """Begin to stop.

        A second signal ends the waiting. Unlike uvicorn's own, this lets the process exit with 0.
        """
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        logger.info("stopping once the calls in flight are answered")
        self._stopping.set()
        await super().shutdown(sockets)


class _Site:
    def __init__(
        self,
        compactor: Compactor,
        database: Database,
        sign_in: SignIn | None,
        host: str,
        stopping: anyio.Event,
    ) -> None:
        server = app.create_server(compactor, _get_owner)
        server.middleware.append(mark_heavy_calls)
        self._limits = compactor.settings.limits
        self._database, self._sign_in = database, sign_in
        self._guard = Guard(database, compactor.settings.server, host, sign_in)
        self._sse = SseTransport(server, stopping)
        self._cancellations = Cancellations()
        # Stateless, so there is no transport session to leak, to take over or to lose in a restart.
        # Mending can triple the bytes that `screen` let through.
        self._streaming, self._plain = (
            StreamableHTTPSessionManager(
                server,
                stateless=True,
                json_response=plain,
                max_request_body_size=3 * self._limits.max_request_bytes,
                **_CANCELLING,
            )
            for plain in (False, True)
        )

    def build_application(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/mcp", _Guarded(self._guard, self._route_mcp), methods=["POST"]),
                Route("/sse", _Guarded(self._guard, self._route_stream), methods=["GET"]),
                Route(MESSAGES_PATH, _Guarded(self._guard, self._route_message), methods=["POST"]),
                Route("/healthz", self._check_health),
                *(self._sign_in.list_routes() if self._sign_in else ()),
            ],
            exception_handlers={
                HTTPException: self._answer_refusal,
                NotSignedInError: self._answer_challenge,
                StoreError: _answer_store_failure,
                IssuerError: _answer_issuer_failure,
                ClientDisconnect: _answer_disconnect,
            },
            lifespan=self._run_managers,
        )

    @asynccontextmanager
    async def _run_managers(self, _: Starlette) -> AsyncIterator[None]:
        async with self._streaming.run(), self._plain.run():
            yield

    async def _check_health(self, request: Request) -> Response:
        self._guard.check_address(request)
        await asyncio.to_thread(self._database.list_tokens)
        return PlainTextResponse("ok\n")

    async def _route_mcp(self, request: Request) -> ASGIApp:
        verdict = await self._read_and_screen(request)
        if isinstance(verdict, Refused):
            # Older clients read no body after an error status, and wait on.
            status = (413 if verdict.reply.id is None else 200) if verdict.over_limit else 400
            return _respond_json(verdict.reply, status)
        # Clients cap the size of an event but not of a body, so only a caller who wants progress gets events.
        manager = self._streaming if _wants_progress(verdict.message) else self._plain
        respond = _replay_body(verdict.data, manager.handle_request)
        return self._cancellations.wrap(respond, request, verdict.message)

    async def _route_stream(self, request: Request) -> ASGIApp:
        return self._sse.stream

    async def _route_message(self, request: Request) -> ASGIApp:
        return await self._sse.post(request, await self._read_and_screen(request))

    async def _answer_refusal(self, request: Request, refusal: Exception) -> Response:
        assert isinstance(refusal, HTTPException)
        self._sse.hang_up(request)  # or a client whose token was revoked would wait on its stream for a reply
        if refusal.status_code != 405:  # which is how a client learns that /mcp has no standing stream
            logger.warning("refused status=%d: %s", refusal.status_code, refusal.detail)
        response = _respond_error(refusal.status_code, refusal.detail)
        response.headers.update(refusal.headers or {})
        return response

    async def _answer_challenge(self, request: Request, refusal: Exception) -> Any:
        """Answer with the SDK's challenge, an ASGI app that Starlette runs as it does a response."""
        assert isinstance(refusal, NotSignedInError)
        self._sse.hang_up(request)
        return refusal.challenge

    async def _read_and_screen(self, request: Request) -> Accepted | Refused:
        """Read a request's body, and accept or refuse it.

        A body over the limit is read while it flows: a client listens only once it has sent all.
        """
        frame = Frame(self._limits)
        declared = int(request.headers.get("content-length", 0))
        with anyio.CancelScope() as reading:
            chunks = request.stream()
            while True:
                if max(declared, frame.size) > self._limits.max_request_bytes:
                    reading.deadline = anyio.current_time() + _STALL_SECONDS
                if not (chunk := await anext(chunks, b"")):
                    break
                frame.add(chunk)
        frame.size = max(declared, frame.size)
        request.state.is_huge = frame.size > HUGE_BYTES
        return await anyio.to_thread.run_sync(screen, frame) if request.state.is_huge else screen(frame)


class _Guarded:
    """An endpoint that only a permitted caller reaches. It learns the owner from `request.user`."""

    def __init__(self, guard: Guard, endpoint: Callable[[Request], Awaitable[ASGIApp]]) -> None:
        self._guard, self._endpoint = guard, endpoint

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._guard.check_address(request)
        scope["user"] = await self._guard.identify(request)
        respond = await self._endpoint(request)
        await respond(scope, receive, send)


def _get_owner(call: app.Request) -> str:
    assert isinstance(call.request, Request)
    return str(call.request.user)


def _wants_progress(message: types.JSONRPCMessage) -> bool:
    meta = (message.params or {}).get("_meta") if isinstance(message, types.JSONRPCRequest) else None
    return isinstance(meta, dict) and "progressToken" in meta


def _replay_body(body: bytes, handler: ASGIApp) -> ASGIApp:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await handler(scope, replay, send)

    return handle


def _respond_json(reply: types.JSONRPCError, status: int) -> Response:
    return Response(reply.model_dump_json(exclude_unset=True), status, media_type="application/json")


def _respond_error(status: int, reason: str) -> Response:
    error = types.ErrorData(
        code=types.INTERNAL_ERROR if status >= 500 else types.INVALID_REQUEST, message=reason
    )
    return _respond_json(types.JSONRPCError(jsonrpc="2.0", id=None, error=error), status)


async def _answer_store_failure(request: Request, error: Exception) -> Response:
    logger.error("%s", error)
    return _respond_error(503, "The server cannot read its store. Its log says why. Try again.")


async def _answer_issuer_failure(request: Request, error: Exception) -> Response:
    return _respond_error(
        503, "The server cannot get the keys to check the token. Its log says why. Try again."
    )


async def _answer_disconnect(request: Request, error: Exception) -> Response:
    return Response(status_code=400)
