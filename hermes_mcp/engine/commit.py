"""Commit, the last stage and the only one that writes the store.

It keeps the rule that nothing leaves the context unless it is archived. No earlier stage says what left:
this one compares the messages that go back with those that came, before the caller sees them.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hermes_mcp import telemetry
from hermes_mcp.engine.figures import count_figures
from hermes_mcp.engine.load import History, State
from hermes_mcp.engine.request import Request
from hermes_mcp.engine.rewrite import Source
from hermes_mcp.engine.stubs import describe_without_secrets
from hermes_mcp.formats import ParsedMessages, read_messages
from hermes_mcp.formats.base import ReadTexts, to_text
from hermes_mcp.model.conversation import (
    REF_PATTERN,
    Call,
    Message,
    Original,
    Passage,
    Repeat,
    Result,
    Step,
    make_passage,
    make_ref,
)
from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.model.versions import Pruning
from hermes_mcp.results import CompactionResult
from hermes_mcp.store.protocol import Commit, NewVersion, Store, StoredDraft
from hermes_mcp.summarizers.llm.chat import Prompt

_REPEATED = ("user", "assistant", "call", "result")
_LEFTOVERS = "other fields of a message"
"""The source of an original that holds, as JSON, what a message had beyond its passages."""


@dataclass(frozen=True)
class Cut:
    """Where a summary ends, for a host that takes no messages back."""

    first_kept: int
    """The index of the tail's first message."""
    request: str
    """The person's latest words, if they lie before it."""


@dataclass(frozen=True)
class Outcome:
    """A call's result, and what must be stored with it beyond the history's own originals."""

    result: CompactionResult
    version: NewVersion | None = None
    pruning: Pruning | None = None
    extra: Sequence[Passage] = ()
    """Notes, and the arguments that stubs point to."""
    summarized: int | None = 0
    """How many of the history's first steps the new version has read. None for all."""
    mends: bool = False
    """Originals that are stored already are checked again. A replay on every turn cannot afford that."""
    cut: Cut | None = None
    sources: Sequence[Source] = ()
    """Where each message of a smaller history came from."""
    prompts: Sequence[Prompt] = ()
    """What a host's model must be asked before anything can be done."""
    spent_drafts: Sequence[StoredDraft] = ()
    """The drafts that the new version uses or outdates. The result's `usage` accounts for them."""


def commit(outcome: Outcome, request: Request, history: History, state: State, store: Store) -> None:
    """Store an outcome and the history's originals, all or nothing. Raises `VersionConflictError`."""
    result = outcome.result
    if result.status == "unchanged" and not state.is_named:
        # Nothing left, and no later call will look for this session.
        _commit_figures(count_figures(result), state, store)
        return
    leftovers = [] if result.messages is None else list(_list_leftovers(history.sent, result.messages))
    more = [*outcome.extra, *(passage for _, passage in leftovers)]
    archive = _Archive(history, state, _find_worn(history, more, state, store) if outcome.mends else ())
    if request.archives_all:
        archive.add_steps()
    elif result.status != "unchanged":
        archive.add_what_leaves(outcome.summarized, result.messages)
    for passage in outcome.extra:
        archive.add(passage, len(history.steps) - 1)
    for index, passage in leftovers:
        archive.add(passage, history.positions.get(index, 0), _LEFTOVERS)
    changes = replace(
        archive.to_commit(),
        version=outcome.version,
        pruning=outcome.pruning,
        adopts_shown=not request.is_confined,
        spent_drafts=[draft.token for draft in outcome.spent_drafts],
        figures=count_figures(result),
    )
    if changes.originals or changes.repeats or changes.mentioned or changes.version or changes.pruning:
        state.require_room()
        store.commit(state.session_id, changes)
        telemetry.count(changes.figures)
    else:
        _commit_figures(changes.figures, state, store)


def commit_originals(history: History, state: State, store: Store) -> None:
    """Store a history's originals alone, and create its session if need be."""
    archive = _Archive(history, state)
    archive.add_steps()
    changes = archive.to_commit()
    if changes.originals or not state.session.exists:
        state.require_room()
    store.commit(state.session_id, changes)


def _commit_figures(figures: Figures, state: State, store: Store) -> None:
    if figures:
        store.add_figures(state.session_id, name_day(), figures)
        telemetry.count(figures)


def _find_worn(history: History, more: Iterable[Passage], state: State, store: Store) -> set[str]:
    """Find the held originals that the store should be handed again, which mends them.

    A new summary or stub must not point to a dead ref. Database 3 and older stored no speakers' names.
    """
    passages = [*(passage for step in history.steps for passage in step.passages), *more]
    held = {passage.ref for passage in passages}.intersection(state.session.refs)
    return store.find_damaged(held) | {passage.ref for passage in passages if passage.speaker}


class _Archive:
    """Collects the originals that the session does not hold yet, and those that it needs `again`."""

    def __init__(self, history: History, state: State, again: Collection[str] = ()) -> None:
        self._history, self._position, self._held = history, state.position, state.session.refs
        self._skipped = {*self._held}.difference(again)
        self._last_steps = state.session.last_steps
        self._new: dict[str, Original] = {}
        self._repeats: list[Repeat] = []
        self._labels: dict[int, str] = {}

    def add(self, passage: Passage, position: int, source: Call | str | None = None) -> None:
        """Add a passage of the step at `position`. Its source is the call that it is or answers."""
        if passage.ref in self._skipped or passage.ref in self._new:
            return
        if passage.text or isinstance(passage, Result):
            source = None if passage.ref in self._held else source  # the session has its label already
            self._new[passage.ref] = Original(
                passage.ref,
                passage.text,
                self._history.counter.count_passage(passage),
                passage.kind,
                self._label(passage, source),
                self._number(position),
                make_ref(passage.as_sent) if passage.kind == "call" else "",
            )

    def _add_or_repeat(self, passage: Passage, position: int, call: Call | None) -> None:
        """Add a passage of a step and, if its text came before, this place too.

        Only a step that is new to the session can repeat, or every history that is sent again would.
        """
        is_known = passage.ref in self._held or passage.ref in self._new
        is_carried = position < self._position.first_chained  # over a cut, and so not said again
        if is_known and not is_carried and passage.kind in _REPEATED:
            step = self._number(position)
            if step > self._last_steps.get(passage.kind, -1):
                self._repeats.append(Repeat(passage.ref, passage.kind, self._label(passage, call), step))
        self.add(passage, position, call)

    def _number(self, position: int) -> int:
        return max(self._position.number_step(position), 0)

    def add_steps(self) -> None:
        skipped, last_steps = self._skipped, self._last_steps
        for position, step in enumerate(self._history.steps):
            number = self._position.number_step(position)
            for passage in step.passages:
                is_stored = passage.ref in skipped and number <= last_steps.get(passage.kind, -1)
                if not is_stored:
                    self._add_or_repeat(passage, position, step.find_call(passage))

    def add_what_leaves(self, summarized: int | None, returned: Sequence[Message] | None) -> None:
        """Add the steps that a summary has read, and any other passage that does not go back whole."""
        kept = read_messages(returned or [], self._history.sent.format).steps
        staying = {passage.ref for step in kept for passage in step.passages}
        shown = set(re.findall(REF_PATTERN, "\n".join(p.as_sent for step in kept for p in step.passages)))
        for position, step in enumerate(self._history.steps):
            is_read = summarized is None or position < summarized
            for passage, call in step.walk_passages():
                if is_read or passage.ref not in staying or passage.ref in shown:
                    self._add_or_repeat(passage, position, call)

    def _label(self, passage: Passage, source: Call | str | None) -> str:
        if not isinstance(source, Call):
            return source or passage.speaker
        if id(source) not in self._labels:  # a call and its result have the same
            self._labels[id(source)] = describe_without_secrets(source, 60)
        return self._labels[id(source)]

    def to_commit(self) -> Commit:
        mentioned = self._history.mentioned.difference(self._held)
        return Commit(list(self._new.values()), mentioned, known_refs=len(self._held), repeats=self._repeats)


def _list_leftovers(sent: ParsedMessages, returned: Iterable[Message]) -> Iterator[tuple[int, Passage]]:
    """Yield whatever no passage holds of each message that does not go back untouched, after its index."""
    untouched = set(map(id, returned))
    if not (gone := {index for index, message in enumerate(sent.messages) if id(message) not in untouched}):
        return
    unread = gone.difference(*(step.messages for step in sent.steps))
    for step in (*sent.steps, *(Step("fixed", (), (index,)) for index in unread)):
        if not gone.isdisjoint(step.messages):
            yield from (found for found in _find_leftovers(sent, step).items() if found[0] in gone)


def _find_leftovers(sent: ParsedMessages, step: Step) -> Mapping[int, Passage]:
    """Find, by message, what a step's messages hold beyond its stored texts."""
    if (found := step.derived.get(_find_leftovers)) is None:
        # All but a fixed step's texts are stored: as originals, behind stubs, or as a version's summary.
        read = ReadTexts() if step.role == "fixed" else ReadTexts(step)
        rests = {index: sent.format.find_leftovers(sent.messages[index], read) for index in step.messages}
        found = {index: make_passage("host", to_text(rest)) for index, rest in rests.items() if rest}
        step.derived[_find_leftovers] = found
    return found
