"""The narrative written through a caller's function, which stands for any model."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio.to_thread

from hermes_mcp.errors import SummarizerError
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Written
from hermes_mcp.summarizers.llm.chat import Prompt, Reply, Tokens
from hermes_mcp.summarizers.llm.failures import RequestError, WindowError
from hermes_mcp.summarizers.llm.prompting import measure_request
from hermes_mcp.summarizers.llm.requests import Bill, Slots
from hermes_mcp.summarizers.llm.window import write_within_window
from hermes_mcp.text.language import fit_line, replace_surrogates
from hermes_mcp.text.redaction import redact
from hermes_mcp.text.tokens import count_tokens

Ask = Callable[[str, str, int], str | Reply | Awaitable[str | Reply]]
"""Takes a system prompt, a prompt and the most tokens for the reply. A `Reply` also tells how it ended."""

_CAUSE_CHARS = 300


class FunctionSummarizer:
    """Gives a function the prompts, chunks and checks that a configured model gets. Retries are its own."""

    def __init__(
        self, ask: Ask, settings: SummarizerSettings, *, name: str = "", fills_room: bool = True
    ) -> None:
        self._name = name or getattr(ask, "__name__", type(ask).__name__)
        self._ask, self._settings, self._fills_room = ask, settings, fills_room
        self._slots = Slots(settings.max_concurrent_requests)

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        calls = _Calls(self._ask, self._name, self._slots)
        return await write_within_window(
            assignment,
            partial(calls.open, deadline),
            replies,
            progress,
            self._settings,
            author="The summarizer",
            bill=calls.bill,
            fills_room=self._fills_room,
        )


class _Calls:
    """The calls of the function for one narrative, and their sizes by our count."""

    def __init__(self, ask: Ask, name: str, slots: Slots) -> None:
        self.model, self._ask, self._slots = name, ask, slots
        self.bill = Bill("function", self.model)

    @asynccontextmanager
    async def open(self, deadline: float) -> AsyncIterator["_Calls"]:
        async with asyncio.timeout_at(deadline):
            yield self

    async def send(self, prompt: Prompt) -> Reply:
        async with self._slots.take():
            try:
                answer = await self._call(prompt)
            except Exception as error:
                raise _explain(error, prompt) from error
        reply = Reply(answer, "complete", 0, 0) if isinstance(answer, str) else answer
        if not isinstance(reply, Reply):
            raise SummarizerError(f"The summarizer returned a {type(answer).__name__}, not the reply's text.")
        self.bill.add(await asyncio.to_thread(_measure, prompt, reply))
        return reply

    async def _call(self, prompt: Prompt) -> object:
        # Not asyncio's threads: a function that hangs would keep one from compaction, and the process alive.
        answer = await anyio.to_thread.run_sync(
            self._ask, prompt.instructions, prompt.material, prompt.max_tokens, abandon_on_cancel=True
        )
        return await answer if inspect.isawaitable(answer) else answer


def _measure(prompt: Prompt, reply: Reply) -> Tokens:
    read = count_tokens(prompt.instructions) + count_tokens(prompt.material)
    return Tokens(read, count_tokens(replace_surrogates(reply.text)))


def _explain(error: Exception, prompt: Prompt) -> SummarizerError:
    """Say what the function raised. Its words may quote the conversation, so the log gets only its class."""
    raised = f"The summarizer raised {type(error).__name__}"
    words = fit_line(redact(replace_surrogates(str(error))), _CAUSE_CHARS).rstrip(".")
    failure = SummarizerError(f"{raised}{words and f': {words}'}.", for_log=f"{raised}.")
    refusal = RequestError(str(error), 500)  # with no status to go by, only plain words mean an overflow
    if refusal.kind == "overflow":
        return WindowError(failure, measure_request(prompt), refusal.stated_window)
    return failure
