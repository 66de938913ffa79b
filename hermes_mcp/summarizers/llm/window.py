"""Writing within a model's window: if a request is too large, the writing starts again with a smaller one."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from hermes_mcp.errors import SummarizerError
from hermes_mcp.model.memory import Narrative
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Written
from hermes_mcp.summarizers.llm.chat import Sender
from hermes_mcp.summarizers.llm.failures import WindowError
from hermes_mcp.summarizers.llm.prompting import Prompter
from hermes_mcp.summarizers.llm.requests import Bill
from hermes_mcp.summarizers.llm.writing import Tally, Writing
from hermes_mcp.summarizers.spending import book_usage

_SMALLEST_WINDOW = 1_000
_log = logging.getLogger(__name__)


async def write_within_window(
    assignment: Assignment,
    open_sender: Callable[[], AbstractAsyncContextManager[Sender]],
    replies: SavedReplies,
    progress: Progress,
    settings: SummarizerSettings,
    *,
    author: str,
    bill: Bill,
    fills_room: bool = True,
) -> Written | Failed:
    """Write the narrative, or say why `author` did not. `bill` is the one that the sender adds to."""
    tally = Tally(progress)
    try:
        narrative = await _write(assignment, open_sender, replies, tally, settings, fills_room=fills_room)
        return Written(narrative, bill.usage)
    except TimeoutError:
        error = explain_timeout(author, settings, tally.advice)
    except SummarizerError as cause:
        error = SummarizerError(str(cause), for_log=cause.for_log)
    finally:
        await book_usage(bill.usage, replies)
    return Failed(error, bill.usage if bill.usage.requests else None)


def explain_timeout(author: str, settings: SummarizerSettings, advice: str = "") -> SummarizerError:
    return SummarizerError(
        f"{author} did not finish within the deadline of {settings.deadline_seconds:g} s "
        f"(summarizer.deadline_seconds). {advice}".rstrip()
    )


async def _write(
    assignment: Assignment,
    open_sender: Callable[[], AbstractAsyncContextManager[Sender]],
    replies: SavedReplies,
    tally: Tally,
    settings: SummarizerSettings,
    *,
    fills_room: bool,
) -> Narrative:
    window, is_guess = settings.context_tokens, False
    while True:
        try:
            async with open_sender() as sender:
                prompter = await asyncio.to_thread(Prompter, window, assignment.focus)
                job = Writing(assignment, prompter, sender, replies, tally)
                # To fill a window that is only a guess would invite another refusal.
                return await job.write(settings, fills_room=fills_room and not is_guess)
        except WindowError as error:
            window = _shrink_window(window, error)
            is_guess = window != error.stated_window
            if window < _SMALLEST_WINDOW:
                raise
        _log.info("A request was too large. Trying as if summarizer.context_tokens were %d.", window)
        tally.planned = tally.finished + 1  # progress never goes back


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
