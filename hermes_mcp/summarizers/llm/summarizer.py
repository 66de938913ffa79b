"""The summarizer that asks the configured model."""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from hermes_mcp.errors import SummarizerError
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Written
from hermes_mcp.summarizers.llm.chat import Prompt
from hermes_mcp.summarizers.llm.effort import Effort
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.requests import Bill, Requests, Slots, open_requests
from hermes_mcp.summarizers.llm.window import write_within_window
from hermes_mcp.summarizers.llm.writing import Tally


class ModelSummarizer:
    def __init__(self, endpoint: Endpoint, settings: SummarizerSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._slots = Slots(settings.max_concurrent_requests)
        self._effort = Effort(settings.effort)

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        tally, bill = Tally(progress), Bill(self._endpoint)
        connect = partial(self._open_requests, bill, deadline)
        try:
            narrative = await write_within_window(assignment, connect, replies, tally, self._settings)
            return Written(narrative, bill.usage)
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

    def _open_requests(self, bill: Bill, deadline: float) -> AbstractAsyncContextManager[Requests]:
        return open_requests(self._endpoint, self._slots, self._effort, bill, deadline)

    def _explain_timeout(self, advice: str = "") -> SummarizerError:
        return SummarizerError(
            f"{self._endpoint} did not finish within the deadline of {self._settings.deadline_seconds:g} s "
            f"(summarizer.deadline_seconds). {advice}".rstrip()
        )
