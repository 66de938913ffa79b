"""The requests of one call: their deadline, retries, cap on concurrency and usage."""

import asyncio
import importlib
import random
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import replace

from hermes_mcp.errors import SummarizerError
from hermes_mcp.results import Usage
from hermes_mcp.summarizers.llm.chat import Chat, Prompt, Reply, Tokens
from hermes_mcp.summarizers.llm.effort import Effort
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.failures import (
    RequestError,
    WindowError,
    explain_failure,
    explain_wrong_format,
)
from hermes_mcp.summarizers.llm.prompting import measure_request
from hermes_mcp.summarizers.llm.responses import MISSHAPEN, WrongFormatError

_ATTEMPTS = 3
_FIRST_WAIT_SECONDS = 0.5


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


class Bill:
    """What the responses of one call cost, whether or not they were of use."""

    def __init__(self, provider: str, model: str) -> None:
        self._provider, self._model = provider, model
        self._items: list[Tokens] = []

    def add(self, tokens: Tokens | None) -> None:
        if tokens:
            self._items.append(tokens)

    @property
    def usage(self) -> Usage:
        return Usage(
            provider=self._provider,
            model=self._model,
            input_tokens=sum(tokens.read for tokens in self._items),
            output_tokens=sum(tokens.written for tokens in self._items),
            requests=len(self._items),
        )


class Requests:
    def __init__(
        self, chat: Chat, endpoint: Endpoint, slots: Slots, effort: Effort, bill: Bill, deadline: float
    ) -> None:
        self.model = endpoint.model
        self._chat, self._endpoint, self._deadline = chat, endpoint, deadline
        self._shared_slots, self._effort, self._bill = slots, effort, bill
        # A long job queues only this many at a time, so that another caller's request gets a turn.
        self._own_slots = asyncio.Semaphore(slots.count)
        self._failure: SummarizerError | None = None

    async def send(self, prompt: Prompt) -> Reply:
        """Get a reply. Once a request has failed for good, no other is sent."""
        prompt = replace(prompt, material=self._endpoint.redact_key(prompt.material))
        async with self._own_slots:
            try:
                return await self._send_with_retries(prompt)
            except SummarizerError as error:
                self._failure = error  # the next in the queue wakes before it can be cancelled
                raise

    async def _send_with_retries(self, prompt: Prompt) -> Reply:
        attempt, effort, was_refused = 1, self._effort.level, False
        while True:
            try:
                reply = await self._send_once(prompt, effort)
            except RequestError as error:
                may_omit = bool(effort) and self._effort.is_optional
                if may_omit and error.may_concern_effort:
                    effort, was_refused = None, True
                    continue
                await asyncio.sleep(self._choose_wait(error, attempt, prompt, effort))
                attempt += 1
                if may_omit and attempt == _ATTEMPTS and error.status == 500:
                    effort = None  # a server may crash on a parameter instead of refusing it
            else:
                if was_refused:
                    self._effort.give_up()
                return reply

    def _choose_wait(self, error: RequestError, attempt: int, prompt: Prompt, effort: str | None) -> float:
        """Return the seconds until the next attempt, or raise the failure if there is to be none."""
        wait = error.retry_after
        if wait is None:
            wait = _FIRST_WAIT_SECONDS * attempt**2 * random.uniform(0.5, 1)
        time_left = self._deadline - asyncio.get_running_loop().time()
        # Half the time stays for the request itself.
        if error.kind == "passing" and attempt < _ATTEMPTS and wait <= time_left / 2:
            return wait
        failure = explain_failure(error, self._endpoint, effort)
        if error.kind == "overflow":
            failure = WindowError(failure, measure_request(prompt), error.stated_window)
        raise failure from None

    async def _send_once(self, prompt: Prompt, effort: str | None) -> Reply:
        async with self._shared_slots.take():
            if self._failure:
                raise self._failure
            try:
                reply = await self._chat.send(prompt, effort)
            except RequestError as error:
                self._bill.add(error.billed)
                raise
            except WrongFormatError as error:
                self._bill.add(error.billed)
                raise explain_wrong_format(self._endpoint, str(error)) from None
            except MISSHAPEN:  # an SDK reads an error's body before we do
                raise explain_wrong_format(self._endpoint, "") from None
        self._bill.add(Tokens(reply.input_tokens, reply.output_tokens))
        return reply


@asynccontextmanager
async def open_requests(
    endpoint: Endpoint, slots: Slots, effort: Effort, bill: Bill, deadline: float
) -> AsyncIterator[Requests]:
    """Connect to the endpoint.

    Whatever runs inside ends at `deadline`, on the event loop's clock, with a `TimeoutError`.
    """
    endpoint.check_key()
    async with asyncio.timeout_at(deadline):
        chat = await asyncio.to_thread(_connect, endpoint)  # importing an SDK takes seconds
        try:
            yield Requests(chat, endpoint, slots, effort, bill, deadline)
        finally:
            await chat.close()


def _connect(endpoint: Endpoint) -> Chat:
    module = importlib.import_module(f"{__package__}.{endpoint.provider}")
    try:
        chat: Chat = module.connect(endpoint)
    except Exception as error:  # a bad URL, proxy or certificate file: each has its own class
        raise SummarizerError(
            f"Cannot set up a client for {endpoint}: {endpoint.redact_error(str(error))}. "
            "Check summarizer.base_url, and the environment's proxy and certificate variables."
        ) from None
    return chat
