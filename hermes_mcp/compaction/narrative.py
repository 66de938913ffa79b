"""The written half of a summary, whoever writes it: a model, the caller's notes, or extraction."""

from dataclasses import dataclass, field
from typing import Literal

Section = Literal["goal", "done", "in_progress", "blocked", "decisions", "next_steps", "context"]

HEADINGS: dict[Section, str] = {
    "goal": "Goal",
    "done": "Done",
    "in_progress": "In Progress",
    "blocked": "Blocked",
    "decisions": "Key Decisions",
    "next_steps": "Next Steps",
    "context": "Critical Context",
}
CUMULATIVE: frozenset[Section] = frozenset({"done", "decisions", "context"})
"""Sections that record the past. The others describe the present, so an update replaces them."""
WRITTEN_WEIGHT = 10.0
"""The weight of an item that a model or a caller wrote. Extracted items weigh less."""


@dataclass(frozen=True, slots=True)
class Item:
    """One entry of a section. It stays or leaves whole."""

    section: Section
    text: str
    weight: float = WRITTEN_WEIGHT
    """Lighter items leave first."""
    step: int = 0
    """The step that an extracted item came from. 0 for a written one."""
    topic: str = ""
    """Names what an extracted item tracks, such as one failing command, so that news can replace it."""


@dataclass(frozen=True, slots=True)
class Narrative:
    items: tuple[Item, ...] = ()
    file_notes: dict[str, str] = field(default_factory=dict)

    def section(self, section: Section) -> list[Item]:
        return [item for item in self.items if item.section == section]
