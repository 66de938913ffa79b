"""What a summarizer is given and what it returns."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import Narrative
from hermes_mcp.results import Usage

Progress = Callable[[int, int], Awaitable[None]]
"""Told how many requests have finished, and how many there will be."""


@dataclass(frozen=True)
class Assignment:
    """Bring a narrative up to date. Every text in here is an original, already redacted."""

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


@dataclass(frozen=True)
class Written:
    narrative: Narrative
    usage: Usage | None = None


class Drafts(Protocol):
    """Finished parts of a long job, kept so that a repeated call resumes it."""

    async def get(self, key: str) -> str | None: ...

    async def put(self, key: str, text: str) -> None: ...


class Summarizer(Protocol):
    async def summarize(
        self, assignment: Assignment, drafts: Drafts, progress: Progress, deadline: float
    ) -> Written:
        """Return the whole updated narrative, redacted, or raise `SummarizerError`.

        Either happens by `deadline`, which is on the event loop's clock.
        """
        ...
