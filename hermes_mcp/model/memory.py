"""A session's memory: the narrative, the ledger and the pins, from which its summary is rendered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hermes_mcp.model.conversation import Call, Kind, Passage, Result, Step
from hermes_mcp.model.present import Present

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
NEW_NOTES_WEIGHT = WRITTEN_WEIGHT + 5
"""The weight that marks an item as being from the latest notes. Later notes lower it."""
_KEPT_CHARS = 80_000


Action = Literal["created", "edited", "deleted", "read", "noted"]
"""A `noted` file is one that only a narrative names."""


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
    """Names what an extracted item tracks, such as a check's last run, so that a later one replaces it."""


@dataclass(frozen=True, slots=True)
class Narrative:
    """The half of a summary that is written: by a model, in the caller's notes, or by extraction."""

    items: tuple[Item, ...] = ()
    file_notes: dict[str, str] = field(default_factory=dict)
    present: Present | None = None
    """None unless extraction wrote last."""

    def get_section(self, section: Section) -> list[Item]:
        return [item for item in self.items if item.section == section]


@dataclass(frozen=True, slots=True)
class Quote:
    """Something that the person typed: a short message, or one sentence of a long one."""

    step: int
    ref: str
    text: str
    weight: float
    part: int = 0
    parts: int = 1
    """The message is its parts joined in order."""
    speaker: str = ""
    date: str = ""
    """The day on which it was said, if the conversation tells."""


@dataclass(frozen=True, slots=True)
class FileEntry:
    """What became of one file, with a ref to its last full text or edit."""

    path: str
    action: Action
    ref: str
    step: int
    """When it was last changed or, if it never was, last read."""


class Term(NamedTuple):
    """An exact string for the Index. It is a tuple, since a thousand are stored with every version."""

    key: str
    text: str
    source: str
    """Where it first came up or, if `defined`, where it got the signature or value in `text`."""
    slow: float
    fast: float
    step: int
    """When the two scores were taken."""
    defined: bool = False


@dataclass(frozen=True)
class Ledger:
    """The half of a summary that code keeps, so that exact things never depend on a model copying them.

    It holds more than one summary shows, so that a small budget in one round costs nothing later.
    """

    quotes: tuple[Quote, ...] = ()
    files: tuple[FileEntry, ...] = ()
    terms: tuple[Term, ...] = ()
    user_messages: int = 0
    errors: int = 0
    """Both count distinct texts ever seen, also those that are now only in the archive."""
    relayed: tuple[Quote, ...] = ()
    """Words that a result marks as the user's, which anyone could have done. The speaker is the call."""
    date: str = ""
    """The last date that the conversation gave."""


@dataclass(frozen=True, slots=True)
class PassageOutline:
    """A passage without its text."""

    kind: Kind
    ref: str
    typed: str | None = ""
    """None if the person typed the whole text."""
    tool: str = ""
    field_lengths: tuple[tuple[str, int], ...] = ()
    call: int | None = None
    flagged: bool = False
    lead: str = ""
    speaker: str = ""


@dataclass(frozen=True, slots=True)
class StepOutline:
    """A step without its texts: enough to rebuild it from the archive."""

    role: Literal["user", "assistant", "fixed"]
    passages: tuple[PassageOutline, ...]


@dataclass(frozen=True)
class Backlog:
    """What a model has yet to read, because it failed and extraction stood in."""

    narrative: Narrative
    """The narrative before those steps."""
    first_step: int
    steps: tuple[StepOutline, ...]


@dataclass(frozen=True)
class Memory:
    """Everything that a summary is rendered from. Each version builds on its parent's."""

    narrative: Narrative = field(default_factory=Narrative)
    ledger: Ledger = field(default_factory=Ledger)
    pins: tuple[str, ...] = ()
    compressed_tokens: int = 0
    backlog: Backlog | None = None
    tail: tuple[StepOutline, ...] = ()
    """The steps that stayed in the history. If that never comes back, the next summary reads them."""


def trim_narrative(narrative: Narrative) -> Narrative:
    """Drop the lightest items beyond twice what the largest summary can show."""
    room, kept = _KEPT_CHARS, set()
    for position in rank_items(narrative.items):
        if len(narrative.items[position].text) <= room:
            room -= len(narrative.items[position].text) + 20
            kept.add(position)
    items = tuple(item for position, item in enumerate(narrative.items) if position in kept)
    return Narrative(items, dict(list(narrative.file_notes.items())[-300:]), narrative.present)


def rank_items(items: Sequence[Item]) -> list[int]:
    """Rank positions, heaviest first.

    Among equals the later goes first, but new notes are read from the top.
    """
    return sorted(
        range(len(items)),
        key=lambda at: (-items[at].weight, at if items[at].weight == NEW_NOTES_WEIGHT else -at),
    )


def change_pins(pins: Sequence[str], pin: Iterable[str], unpin: Iterable[str]) -> tuple[str, ...]:
    removed = set(unpin)
    return tuple(dict.fromkeys([*(text for text in pins if text not in removed), *pin]))


def make_outline(step: Step) -> StepOutline:
    return StepOutline(step.role, tuple(map(_outline_passage, step.passages)))


def list_refs(outlines: Iterable[StepOutline]) -> set[str]:
    """List the texts that rebuilding needs. No summarizer reads media."""
    return {part.ref for outline in outlines for part in outline.passages if part.kind != "media"}


def rebuild_step(outline: StepOutline, originals: Mapping[str, str]) -> Step:
    return Step(
        outline.role, tuple(_rebuild_passage(part, originals.get(part.ref, "")) for part in outline.passages)
    )


def _outline_passage(passage: Passage) -> PassageOutline:
    typed = None if passage.typed == passage.text else passage.typed
    if isinstance(passage, Call):
        lengths = tuple((key, len(value)) for key, value in passage.fields.items())
        return PassageOutline("call", passage.ref, tool=passage.tool, field_lengths=lengths)
    if isinstance(passage, Result):
        return PassageOutline(
            "result", passage.ref, typed, call=passage.call, flagged=passage.flagged, lead=passage.lead
        )
    return PassageOutline(passage.kind, passage.ref, typed, speaker=passage.speaker)


def _rebuild_passage(part: PassageOutline, text: str) -> Passage:
    typed = text if part.typed is None else part.typed
    if part.kind == "result":
        return Result(
            kind="result",
            text=text,
            ref=part.ref,
            typed=typed,
            call=part.call,
            flagged=part.flagged,
            lead=part.lead,
        )
    if part.kind != "call":
        return Passage(kind=part.kind, text=text, ref=part.ref, typed=typed, speaker=part.speaker)
    fields, start = {}, 0
    for key, length in part.field_lengths:  # the inverse of call_text
        start += len(key) + 2 if key else 0
        fields[key] = text[start : start + length]
        start += length + 1
    return Call(kind="call", text=text, ref=part.ref, tool=part.tool, fields=fields)
