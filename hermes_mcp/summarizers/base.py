"""What a summarizer is given and what it returns."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hermes_mcp.errors import SummarizerError
from hermes_mcp.events.log import Logged
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import Narrative
from hermes_mcp.results import Usage
from hermes_mcp.store.protocol import Store

Progress = Callable[[int, int], Awaitable[None]]
"""Told how many requests have finished, and how many there will be."""


@dataclass(frozen=True)
class Assignment:
    """What an author needs to bring a narrative up to date. Every text in it is already redacted."""

    previous: Narrative
    steps: Sequence[Step]
    """Only what `previous` does not cover yet."""
    first_step: int
    """The number of `steps[0]` in the whole conversation, from 1."""
    latest_request: str
    """What the person asked last. It may lie after `steps`, in the tail."""
    focus: str
    budget: int
    """Tokens for the narrative."""
    tail: Sequence[Step] = ()
    """The steps after `steps`, which stay in the history. They may have overtaken what was open."""
    events: Sequence[Logged] = ()
    """Those of `steps` and `tail`."""
    dates: Mapping[int, str] = field(default_factory=dict)
    """The day of each step, where the conversation tells it."""


@dataclass(frozen=True)
class Written:
    """The narrative that a model wrote, and what that cost."""

    narrative: Narrative
    usage: Usage | None = None


@dataclass(frozen=True)
class Failed:
    """Why a model wrote no narrative, and what its replies cost all the same."""

    error: SummarizerError
    usage: Usage | None = None


@dataclass(frozen=True)
class SavedReplies:
    """A cache of a model's replies in one session, so that a call that was cut short can be resumed.

    It holds no state of the session: losing it costs only requests.
    """

    store: Store
    session_id: str
    draft: str | None = None
    """The token of the draft that they are for, if any."""

    async def get(self, key: str) -> str | None:
        return await asyncio.to_thread(self.store.read_reply, self.session_id, key)

    async def put(self, key: str, text: str) -> None:
        await asyncio.to_thread(self.store.save_reply, self.session_id, key, text, self.draft)


class Summarizer(Protocol):
    """A model that writes narratives."""

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Written | Failed:
        """Return the whole updated narrative, redacted, or the reason why there is none.

        Either happens by `deadline`, which is on the event loop's clock.
        """
        ...
