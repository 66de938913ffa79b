"""Everything that a summary is rendered from, carried from each version to the next."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from hermes_mcp.compaction.ledger import Ledger
from hermes_mcp.compaction.markdown import parse_narrative
from hermes_mcp.compaction.narrative import CUMULATIVE, WRITTEN_WEIGHT, Item, Narrative, Section
from hermes_mcp.compaction.outline import StepOutline
from hermes_mcp.compaction.sentences import comparable

NEW_NOTES_WEIGHT = WRITTEN_WEIGHT + 5
_AGED_WEIGHTS: dict[Section, float] = {"done": WRITTEN_WEIGHT - 0.5, "decisions": WRITTEN_WEIGHT + 1}
_KEPT_CHARS = 80_000


@dataclass(frozen=True)
class Backlog:
    """What a model has yet to read, because it failed and extraction stood in."""

    narrative: Narrative
    """The narrative before those steps."""
    first_step: int
    steps: tuple[StepOutline, ...]


@dataclass(frozen=True)
class Memory:
    narrative: Narrative = field(default_factory=Narrative)
    ledger: Ledger = field(default_factory=Ledger)
    pins: tuple[str, ...] = ()
    compressed_tokens: int = 0
    backlog: Backlog | None = None
    tail: tuple[StepOutline, ...] = ()
    """The steps that stayed in the history. If that never comes back, the next summary reads them."""


def with_notes(stored: Narrative, notes: str, *, replaces_all: bool) -> Narrative:
    """Notes add to the sections that record the past, and replace the others that they name."""
    parsed = parse_narrative(notes)
    new = [replace(item, weight=NEW_NOTES_WEIGHT) for item in parsed.narrative.items]
    if replaces_all:
        return Narrative(tuple(new), parsed.narrative.file_notes)
    restated = {comparable(item.text) for item in new}
    kept = [
        _aged(item)
        for item in stored.items
        if (
            item.section in CUMULATIVE
            or (item.section not in parsed.named - parsed.unchanged and not _is_extracted_status(item))
        )
        and comparable(item.text) not in restated
    ]
    return Narrative((*kept, *new), {**stored.file_notes, **parsed.narrative.file_notes})


def bounded(narrative: Narrative) -> Narrative:
    """Without the lightest items beyond twice what the largest summary can show."""
    room, kept = _KEPT_CHARS, set()
    for position in by_weight(narrative.items):
        if len(narrative.items[position].text) <= room:
            room -= len(narrative.items[position].text) + 20
            kept.add(position)
    items = tuple(item for position, item in enumerate(narrative.items) if position in kept)
    return Narrative(items, dict(list(narrative.file_notes.items())[-300:]))


def by_weight(items: Sequence[Item]) -> list[int]:
    """Positions, heaviest first. Among equals the later goes first, but new notes are read from the top."""
    return sorted(
        range(len(items)),
        key=lambda at: (-items[at].weight, at if items[at].weight == NEW_NOTES_WEIGHT else -at),
    )


def changed_pins(pins: Sequence[str], pin: Iterable[str], unpin: Iterable[str]) -> tuple[str, ...]:
    removed = set(unpin)
    return tuple(dict.fromkeys([*(text for text in pins if text not in removed), *pin]))


def _aged(item: Item) -> Item:
    if item.weight < NEW_NOTES_WEIGHT or item.section not in CUMULATIVE:
        return item
    return replace(item, weight=_AGED_WEIGHTS.get(item.section, WRITTEN_WEIGHT))


def _is_extracted_status(item: Item) -> bool:
    """The caller knows where the work stands better than extraction did."""
    return item.step > 0 and item.section != "goal"
