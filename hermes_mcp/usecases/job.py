"""A call to `compress_context`, placed in its session: its budgets, its base version and its pins."""

from dataclasses import dataclass, field
from functools import cached_property

from hermes_mcp.arguments import CompressArguments
from hermes_mcp.compaction.lineage import Position, hash_step, locate
from hermes_mcp.errors import NotFoundError
from hermes_mcp.model.conversation import Message, Step, fingerprint
from hermes_mcp.model.memory import Memory, change_pins, list_refs, rebuild_step
from hermes_mcp.results import Notice
from hermes_mcp.text.redaction import redact
from hermes_mcp.usecases.assembly import Layout, assemble
from hermes_mcp.usecases.budgets import Budgets
from hermes_mcp.usecases.context import Context
from hermes_mcp.usecases.reading import Reading


@dataclass(frozen=True, kw_only=True)
class Job:
    """A call, with all that the store knows about it."""

    context: Context
    arguments: CompressArguments
    reading: Reading
    position: Position
    budgets: Budgets
    memory: Memory
    """Of the version that this call builds on."""
    stored_pins: tuple[str, ...]
    pins: tuple[str, ...]
    notes: str
    """Empty if these same notes are already part of that version."""
    warnings: list[Notice] = field(default_factory=list)

    @property
    def brings_news(self) -> bool:
        """Whether there is something to store even if no step is summarized."""
        return bool(self.notes) or self.pins != self.stored_pins

    @property
    def repeats_anchor(self) -> bool:
        """Whether the anchor was made from just this history, with these budgets."""
        coverage = self.position.anchor and self.position.anchor.coverage
        return bool(
            coverage and (coverage.edge.end, coverage.budgets) == (self.position.end, str(self.budgets))
        )

    @property
    def joins_other_work(self) -> bool:
        """Whether the stored summary tells of turns that this history neither holds nor sums up."""
        return not (self.position.anchor or self.reading.marked) and bool(self.memory.narrative.items)

    @cached_property
    def left_behind(self) -> list[Step]:
        """The last summary's tail, if this history goes on without it: only the new turns, or a new chat."""
        if self.position.anchor or self.reading.source == "log" or not self.memory.tail:
            return []
        sent = set(map(hash_step, self.reading.steps))
        originals = self.context.store.texts(list_refs(self.memory.tail))
        steps = (rebuild_step(outline, originals) for outline in self.memory.tail)
        return [step for step in steps if hash_step(step) not in sent]

    @property
    def first_unread(self) -> int:
        """The session-wide number of the first step that no summary has read."""
        return max(1, self.position.number_of(self.position.start) - len(self.left_behind))

    def unread(self, cut: int) -> list[Step]:
        return [*self.left_behind, *self.reading.steps[self.position.start : cut]]

    def assemble(self, layout: Layout, summary: str | None) -> list[Message]:
        return assemble(self.reading, layout, summary, self.context.settings.compaction)

    def tokens(self, messages: list[Message]) -> int:
        return self.reading.counter.messages(messages)


def given_notes(arguments: CompressArguments) -> str:
    return (arguments.get("notes") or "").strip()


def job_for(context: Context, arguments: CompressArguments, reading: Reading) -> Job:
    tail = arguments.get("tail_tokens")
    budgets = Budgets(
        context.settings.compaction.tail_tokens if tail is None else tail,
        arguments.get("summary_tokens"),
        arguments.get("target_tokens"),
    )
    versions = reading.session.versions
    if (arguments.get("base_version") or 0) > len(versions):
        raise NotFoundError(
            f"`base_version` is {arguments['base_version']}, "
            f"but session {reading.session_id!r} has {len(versions)} versions."
        )
    position = _locate(reading, budgets, arguments.get("focus"))
    base = position.base
    memory = context.store.memory(reading.session_id, base.number) if base else Memory()
    # Pins belong to the session, so they outlive a rewind.
    newest = (
        memory
        if not versions or base is versions[-1]
        else context.store.memory(reading.session_id, len(versions))
    )
    pin, unpin = (
        [redact(text.strip()) for text in texts or () if text.strip()]
        for texts in (arguments.get("pin"), arguments.get("unpin"))
    )
    notes = given_notes(arguments)
    warnings = list(reading.history.faults)
    if position.diverged:
        start = f"version {base.number}" if base else "its start"
        warnings.append(
            Notice("history_diverged", f"The history was rewound or edited. It continues from {start}.")
        )
    if missing := [text for text in unpin if text not in newest.pins]:
        warnings.append(
            Notice(
                "not_pinned", f"Not pinned, so not removed: {missing[0][:200]!r}. Give a pin's exact text."
            )
        )
    replaces_all = arguments.get("base_version") == len(versions)
    return Job(
        context=context,
        arguments=arguments,
        reading=reading,
        position=position,
        budgets=budgets,
        memory=memory,
        stored_pins=newest.pins,
        pins=change_pins(newest.pins, pin, unpin),
        notes="" if base and base.notes == fingerprint(notes) and not replaces_all else notes,
        warnings=warnings,
    )


def _locate(reading: Reading, budgets: Budgets, focus: str | None) -> Position:
    versions = reading.session.versions
    position = locate(reading.steps, reading.source, versions, reading.marked, str(budgets))
    last = position.anchor
    if not (focus and last and last.coverage and last is versions[-1]) or reading.marked or last.notes:
        return position
    if last.coverage.edge.end == position.end and last.focus != fingerprint(focus):
        # The same steps with another focus are read again, in place of that version.
        return locate(reading.steps, reading.source, versions[:-1], None, str(budgets))
    return position
