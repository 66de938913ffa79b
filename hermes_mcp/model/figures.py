"""What calls saved and spent, as the store counts it by owner, day and session."""

import time
from dataclasses import astuple, dataclass, fields
from operator import add


@dataclass(frozen=True)
class Figures:
    """Counts that add up. It is true if any is not zero."""

    compactions: int = 0
    prunings: int = 0
    saves: int = 0
    """Summaries that were stored without shrinking a context."""
    fallbacks: int = 0
    """Narratives that were extracted because the model failed or its quota was spent."""
    tokens_removed: int = 0
    summarizer_input_tokens: int = 0
    summarizer_output_tokens: int = 0
    summarizer_requests: int = 0

    def __add__(self, other: "Figures") -> "Figures":
        return Figures(*map(add, astuple(self), astuple(other)))

    def __bool__(self) -> bool:
        return any(vars(self).values())

    @property
    def summarizer_tokens(self) -> int:
        return self.summarizer_input_tokens + self.summarizer_output_tokens


FIGURE_NAMES = tuple(field.name for field in fields(Figures))
"""These are the names of their columns too."""


@dataclass(frozen=True)
class DayFigures:
    """The figures of one session on one day."""

    owner: str
    day: str
    session_id: str | None
    """None for all of the owner's sessions that were deleted, or never stored."""
    figures: Figures


def name_day(days_ago: int = 0) -> str:
    """Name a day as in 2031-04-17. Days are UTC's, so that replicas agree on them."""
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() - days_ago * 86_400))
