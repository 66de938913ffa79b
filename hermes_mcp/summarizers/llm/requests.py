"""The requests of one call: their deadline, retries, cap on concurrency and usage."""

import asyncio
import importlib
import random
import re
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace

from hermes_mcp.errors import SummarizerError
from hermes_mcp.results import Usage
from hermes_mcp.summarizers.llm.chat import Chat, Prompt, Reply, RequestError
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.redaction import redact

_ATTEMPTS = 3
_FIRST_WAIT_SECONDS = 0.5
_OVERFLOW = re.compile(r"context[ _](?:size|length|window)|too long|too large|too many tokens", re.IGNORECASE)
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading a body of the wrong shape raises. The SDKs validate nothing."""


class Slots:
    """A first-come semaphore. Unlike asyncio's, it serves callers on any thread and event loop."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._lock = threading.Lock()
        self._queue: list[Future[None]] = []
        """The first `count` hold the slots."""

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        turn: Future[None] = Future()
        turn.set_running_or_notify_cancel()  # so that a cancelled waiter cannot race with its admission
        with self._lock:
            self._queue.append(turn)
            self._admit()
        try:
            await asyncio.wrap_future(turn)
            yield
        finally:
            with self._lock:
                self._queue.remove(turn)
                self._admit()

    def _admit(self) -> None:
        for turn in self._queue[: self.count]:
            if not turn.done():
                turn.set_result(None)


class Requests:
    def __init__(self, chat: Chat, endpoint: Endpoint, slots: Slots, deadline: float) -> None:
        self._chat, self._endpoint, self._deadline = chat, endpoint, deadline
        self._shared_slots = slots
        # A long job queues only this many at a time, so that another caller's request gets a turn.
        self._own_slots = asyncio.Semaphore(slots.count)
        self._replies: list[Reply] = []

    @property
    def usage(self) -> Usage:
        return Usage(
            provider=self._endpoint.provider,
            model=self._endpoint.model,
            input_tokens=sum(reply.input_tokens for reply in self._replies),
            output_tokens=sum(reply.output_tokens for reply in self._replies),
            requests=len(self._replies),
        )

    async def send(self, prompt: Prompt) -> Reply:
        attempt, prompt = 1, replace(prompt, material=self._endpoint.redact_key(prompt.material))
        async with self._own_slots:
            while True:
                try:
                    return await self._send_once(prompt)
                except RequestError as error:
                    wait = error.retry_after
                    if wait is None:
                        wait = _FIRST_WAIT_SECONDS * attempt**2 * random.uniform(0.5, 1)
                    time_left = self._deadline - asyncio.get_running_loop().time()
                    # Half the time stays for the request itself.
                    if not error.may_pass or attempt == _ATTEMPTS or wait > time_left / 2:
                        raise SummarizerError(_explain_failure(error, self._endpoint)) from None
                await asyncio.sleep(wait)
                attempt += 1

    async def _send_once(self, prompt: Prompt) -> Reply:
        async with self._shared_slots.take():
            try:
                reply = await self._chat.send(prompt)
            except _MISSHAPEN:
                raise SummarizerError(
                    f"The answer of {self._endpoint} is not in the {self._endpoint.provider} API's format. "
                    "Check summarizer.provider and summarizer.base_url."
                ) from None
        self._replies.append(reply)
        return reply


@asynccontextmanager
async def open_requests(endpoint: Endpoint, slots: Slots, deadline: float) -> AsyncIterator[Requests]:
    """Connect to the endpoint for one call.

    Whatever runs inside ends at `deadline`, on the event loop's clock, with a `TimeoutError`.
    """
    endpoint.check_key()
    async with asyncio.timeout_at(deadline):
        chat = await asyncio.to_thread(_connect, endpoint)  # importing an SDK takes seconds
        try:
            yield Requests(chat, endpoint, slots, deadline)
        finally:
            await chat.close()


def _connect(endpoint: Endpoint) -> Chat:
    module = importlib.import_module(f"{__package__}.{endpoint.provider}")
    try:
        chat: Chat = module.connect(endpoint)
    except Exception as error:  # a bad URL, proxy or certificate file: each has its own class
        raise SummarizerError(
            f"Cannot set up a client for {endpoint}: {redact(str(error))}. "
            "Check summarizer.base_url, and the environment's proxy and certificate variables."
        ) from None
    return chat


def _explain_failure(error: RequestError, endpoint: Endpoint) -> str:
    detail = fit_line(redact(endpoint.redact_key(str(error))), 300).rstrip(".")
    detail = detail.encode(errors="replace").decode()
    outcome = "gave no answer" if error.status is None else f"answered HTTP {error.status}"
    return f"{endpoint} {outcome}: {detail}. {_suggest_remedy(error, endpoint)}".rstrip()


def _suggest_remedy(error: RequestError, endpoint: Endpoint) -> str:
    if error.status == 413 or _OVERFLOW.search(str(error)):
        return "Lower summarizer.context_tokens."
    if error.status is None:
        return "Check summarizer.base_url, and that the server is running."
    if error.status in (401, 403):
        return f"Check the key in {endpoint.key_variable}."
    if error.status == 404 or 300 <= error.status < 400:
        return "Check summarizer.model and summarizer.base_url."
    return "If this is frequent, lower summarizer.max_concurrent_requests." if error.status == 429 else ""
