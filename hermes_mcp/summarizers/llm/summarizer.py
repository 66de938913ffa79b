"""The summarizer that asks the configured model.

If the server finds a request too large, the writing starts again with a smaller window.
"""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager

from hermes_mcp.errors import SummarizerError
from hermes_mcp.model.memory import Narrative
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Written
from hermes_mcp.summarizers.llm.chat import Prompt
from hermes_mcp.summarizers.llm.effort import Effort
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.failures import WindowError
from hermes_mcp.summarizers.llm.prompting import Prompter
from hermes_mcp.summarizers.llm.requests import Bill, Requests, Slots, open_requests
from hermes_mcp.summarizers.llm.writing import Tally, Writing

_SMALLEST_WINDOW = 1_000
_log = logging.getLogger(__name__)


class ModelSummarizer:
    def __init__(self, endpoint: Endpoint, settings: SummarizerSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._slots = Slots(settings.max_concurrent_requests)
        self._effort = Effort(settings.effort)

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        tally, bill = Tally(progress), Bill(self._endpoint)
        try:
            return Written(await self._write(assignment, replies, tally, bill, deadline), bill.usage)
        except TimeoutError:
            error = self._explain_timeout(tally.advice)
        except SummarizerError as cause:
            error = SummarizerError(str(cause), for_log=cause.for_log)
        return Failed(error, bill.usage if bill.usage.requests else None)

    async def ping(self) -> None:
        deadline = asyncio.get_running_loop().time() + self._settings.deadline_seconds
        try:
            async with self._open_requests(Bill(self._endpoint), deadline) as requests:
                await requests.send(Prompt("Answer in one word.", "Say OK.", max_tokens=64))
        except TimeoutError:
            raise self._explain_timeout() from None

    async def _write(
        self, assignment: Assignment, replies: SavedReplies, tally: Tally, bill: Bill, deadline: float
    ) -> Narrative:
        window, is_guess = self._settings.context_tokens, False
        while True:
            try:
                async with self._open_requests(bill, deadline) as requests:
                    prompter = await asyncio.to_thread(Prompter, window, assignment.focus)
                    job = Writing(assignment, prompter, requests, replies, tally)
                    # To fill a window that is only a guess would invite another refusal.
                    return await job.write(self._settings, fills_room=not is_guess)
            except WindowError as error:
                window = _shrink_window(window, error)
                is_guess = window != error.stated_window
                if window < _SMALLEST_WINDOW:
                    raise
            _log.info("A request was too large. Trying as if summarizer.context_tokens were %d.", window)
            tally.planned = tally.finished + 1  # progress never goes back

    def _open_requests(self, bill: Bill, deadline: float) -> AbstractAsyncContextManager[Requests]:
        return open_requests(self._endpoint, self._slots, self._effort, bill, deadline)

    def _explain_timeout(self, advice: str = "") -> SummarizerError:
        return SummarizerError(
            f"{self._endpoint} did not finish within the deadline of {self._settings.deadline_seconds:g} s "
            f"(summarizer.deadline_seconds). {advice}".rstrip()
        )


def _shrink_window(window: int, error: WindowError) -> int:
    """Return a window that the refused request would not have fitted.

    It is the server's own, or one of the same few halves, so that a repeated call finds its stored parts.
    """
    if error.stated_window and error.stated_window < min(window, error.request_tokens):
        return error.stated_window
    window //= 2
    while window >= error.request_tokens:
        window //= 2
    return window
