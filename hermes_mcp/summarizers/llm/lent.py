"""The narrative written by a host's own model, with the host's login.

Only the host can reach that model, and it cannot be called back. So a call ends with the prompts that have
no reply yet, and the plugin repeats it with their replies. Nothing waits in the server meanwhile.
"""

import asyncio
import logging
from collections.abc import Mapping

from hermes_mcp.errors import SummarizerError
from hermes_mcp.model.conversation import fingerprint
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Summarizer, Written
from hermes_mcp.summarizers.llm.chat import Prompt, Reply, UnansweredError
from hermes_mcp.summarizers.llm.prompting import Prompter
from hermes_mcp.summarizers.llm.writing import Tally, Writing

_SMALLEST_WINDOW = 2_000
_log = logging.getLogger(__name__)


def name_prompt(prompt: Prompt) -> str:
    return fingerprint(prompt.instructions, prompt.material)


class LentSummarizer:
    """Asks the configured model if there is one, and the host's if there is none or it fails."""

    model = "the host's model"

    def __init__(
        self,
        configured: Summarizer | None,
        replies: Mapping[str, Reply | SummarizerError],
        window: int,
        settings: SummarizerSettings,
    ) -> None:
        self._configured, self._replies, self._settings = configured, replies, settings
        self._window = max(window, _SMALLEST_WINDOW)

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        """Write the narrative, or raise `UnansweredError` with what the host is to ask first."""
        if self._configured and not self._replies:  # with replies, it has already failed in this compaction
            written = await self._configured.summarize(assignment, replies, progress, deadline)
            if isinstance(written, Written):
                return written
            _log.warning("The summarizer failed, so the host's model is asked: %s", written.error.for_log)
        prompter = await asyncio.to_thread(Prompter, self._window, assignment.focus)
        writing = Writing(assignment, prompter, self, replies, Tally(progress))
        try:
            # This is the user's main model: to fill its whole window with tool output would be dear.
            return Written(await writing.write(self._settings, fills_room=False))
        except SummarizerError as error:
            return Failed(error)

    async def send(self, prompt: Prompt) -> Reply:
        reply = self._replies.get(name_prompt(prompt))
        if reply is None:
            raise UnansweredError([prompt])
        if isinstance(reply, SummarizerError):
            raise reply
        return reply
