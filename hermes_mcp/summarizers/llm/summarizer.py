"""The summarizer that asks the configured model."""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Written
from hermes_mcp.summarizers.llm.chat import Prompt
from hermes_mcp.summarizers.llm.effort import Effort
from hermes_mcp.summarizers.llm.endpoint import Endpoint
from hermes_mcp.summarizers.llm.requests import Bill, Requests, Slots, open_requests
from hermes_mcp.summarizers.llm.window import explain_timeout, write_within_window


class ModelSummarizer:
    def __init__(self, endpoint: Endpoint, settings: SummarizerSettings) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._slots = Slots(settings.max_concurrent_requests)
        self._effort = Effort(settings.effort)

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        bill = self._open_bill()
        connect = partial(self._open_requests, bill, deadline)
        return await write_within_window(
            assignment, connect, replies, progress, self._settings, author=str(self._endpoint), bill=bill
        )

    async def ping(self) -> None:
        deadline = asyncio.get_running_loop().time() + self._settings.deadline_seconds
        try:
            async with self._open_requests(self._open_bill(), deadline) as requests:
                await requests.send(Prompt("Answer in one word.", "Say OK.", max_tokens=64))
        except TimeoutError:
            raise explain_timeout(str(self._endpoint), self._settings) from None

    def _open_requests(self, bill: Bill, deadline: float) -> AbstractAsyncContextManager[Requests]:
        return open_requests(self._endpoint, self._slots, self._effort, bill, deadline)

    def _open_bill(self) -> Bill:
        return Bill(self._endpoint.provider, self._endpoint.model)
