"""What a model costs an owner: booking it, and holding it to the daily quota."""

import asyncio
import logging
from dataclasses import dataclass

from hermes_mcp import telemetry
from hermes_mcp.errors import StoreError, SummarizerError
from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.results import Usage
from hermes_mcp.store.protocol import Commit
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Summarizer, Written

_log = logging.getLogger(__name__)


class QuotaSpentError(SummarizerError):
    """The model was not asked, because the owner has spent the day's tokens."""


@dataclass(frozen=True)
class RationedSummarizer:
    """Asks a model only while the owner has tokens left. A narrative that was begun is finished."""

    summarizer: Summarizer
    tokens_per_day: int

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        spent = await asyncio.to_thread(replies.store.count_summarizer_tokens, name_day())
        if spent < self.tokens_per_day:
            return await self.summarizer.summarize(assignment, replies, progress, deadline)
        return Failed(
            QuotaSpentError(
                f"The summarizer has used {spent:,} tokens for you today, and the quota is "
                f"{self.tokens_per_day:,} (quotas.summarizer_tokens_per_day). It starts again at 00:00 UTC.",
                for_log="An owner has spent the day's quota. `hermes-mcp stats --days 1` shows who.",
            )
        )


async def book_usage(usage: Usage, replies: SavedReplies) -> None:
    """Add what a model was paid to the session's figures, even if the call is being cancelled."""
    if usage.requests:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, _book, usage, replies))


def _book(usage: Usage, replies: SavedReplies) -> None:
    figures = Figures(
        summarizer_input_tokens=usage.input_tokens,
        summarizer_output_tokens=usage.output_tokens,
        summarizer_requests=usage.requests,
    )
    telemetry.count(figures)
    try:
        if replies.draft:  # which must not bring a deleted session back
            replies.store.add_figures(replies.session_id, name_day(), figures)
        else:  # the session may not be stored yet
            replies.store.commit(replies.session_id, Commit(figures=figures))
    except StoreError as error:  # the narrative is paid for, and may yet be stored
        _log.warning("%d summarizer tokens were not counted. %s", figures.summarizer_tokens, error)
