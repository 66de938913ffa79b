"""The part of a plan that describes the session's next version: what it reads, who writes it, its budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hermes_mcp.arguments import MIN_SUMMARY_TOKENS
from hermes_mcp.engine.layout import find_latest_request
from hermes_mcp.engine.lineage import mark_passages
from hermes_mcp.engine.load import History, State
from hermes_mcp.engine.request import CompactMessages, CompressRequest, SaveLog
from hermes_mcp.engine.rewrite import Layout, rewrite
from hermes_mcp.errors import InputError
from hermes_mcp.model.conversation import Step, fingerprint
from hermes_mcp.model.memory import Memory, Narrative, change_pins, make_outline
from hermes_mcp.model.versions import Coverage, Edge, Method, Version
from hermes_mcp.results import Notice
from hermes_mcp.summarizers.notes import Notes, absorb_summary
from hermes_mcp.summary.dates import find_told_date
from hermes_mcp.summary.render import count_items, count_pins
from hermes_mcp.text.markdown import parse_narrative
from hermes_mcp.text.redaction import redact_step
from hermes_mcp.text.tokens import TokenCounter

_WHOLE_NOTES_TOKENS = 9_000
"""Room for 8,000 tokens of notes, which are kept whole, and their formatting."""
_SHORT_HISTORY_SHARE = 0.8


@dataclass(frozen=True)
class Additions:
    """The notes and pins of a call. It is true if they give the session anything new."""

    notes: str
    """Empty if these same notes are already part of the parent version."""
    pins: tuple[str, ...]
    """All of the session's, after this call."""
    changes_pins: bool

    def __bool__(self) -> bool:
        return bool(self.notes) or self.changes_pins


@dataclass(frozen=True)
class Drafted:
    """The model's narrative of the backlog and of an update's first steps."""

    narrative: Narrative
    steps: int


@dataclass(frozen=True, kw_only=True)
class Update:
    """All that `summarize` needs to write the session's next version."""

    session_id: str
    header: Version
    """The new version, but for `digest` and `shown`, which come from its text."""
    memory: Memory
    """The parent's narrative and ledger, with all else brought up to date."""
    steps: Sequence[Step]
    """The originals that no summary has read yet."""
    first_step: int
    """The session-wide number of `steps[0]`."""
    backlog: Sequence[Step]
    """Earlier steps that only extraction has read, because the model failed."""
    notes: Notes | None
    """If given, they are the narrative, and nothing else writes it."""
    asks_model: bool
    drafted: Drafted | None = None
    """If given, the model has done its work ahead."""
    latest_request: str
    focus: str
    system_date: str
    """The date that the system prompt gives, for a conversation that gives none itself."""
    tail: Sequence[Step]
    repeated: str
    """The ref of the request that will stand right after the summary, which need not quote it again."""
    tail_text: str
    """What stays in the history, which the Index need not repeat."""
    budget: int
    short_budget: tuple[int, int] | None
    """If the summary reaches the first number of tokens, it saves nothing, and is cut to the second."""
    has_additions: bool
    is_repeat: bool
    """The same call was made before. It is worth a version only if the narrative comes out different."""
    warnings: Sequence[Notice]


def find_additions(request: CompressRequest, state: State) -> Additions:
    parent, notes = state.position.parent, request.notes or ""
    is_stored = parent and parent.notes == fingerprint(notes) and not _replaces_narrative(request, state)
    pins = change_pins(state.pins, request.pin, request.unpin)
    return Additions("" if is_stored else notes, pins, pins != state.pins)


def is_other_work(history: History, state: State) -> bool:
    """Tell whether the session's summary is of turns that this history neither holds nor sums up."""
    return not (state.position.matched or history.included) and bool(state.memory.narrative.items)


def count_least_summary(pins: Iterable[str], counter: TokenCounter) -> int:
    return MIN_SUMMARY_TOKENS + count_pins(pins, counter)


def plan_update(
    request: CompressRequest, history: History, state: State, additions: Additions, layout: Layout | None
) -> Update:
    """Describe the next version. Without a layout, it reads no steps and adds only notes and pins."""
    position, parent = state.position, state.position.parent
    cut = max(layout.cut, position.first_unread) if layout else position.first_unread
    steps = [*state.unsent_tail, *history.steps[position.first_unread : cut]] if layout else []
    memory = _carry_memory(history, state, additions, steps, cut)
    if layout:
        memory = replace(
            memory, tail=tuple(map(make_outline, history.steps[cut:] if request.archives_all else ()))
        )
    budget, warnings = _choose_budget(request, state, additions, memory, history.counter)
    short_budget = None
    if layout and isinstance(request, CompactMessages):
        rest = rewrite(history, layout, "", request.settings).tokens
        if layout.limit is not None:
            budget = max(count_least_summary(memory.pins, history.counter), min(budget, layout.limit - rest))
        if steps and not additions.notes:
            short_budget = _choose_short_budget(history, state, history.tokens - rest)
    if additions.notes and request.base_version and not _replaces_narrative(request, state):
        stale = f"Version {len(state.session.versions)} is newer than {request.base_version}"
        warnings.append(Notice("stale_base_version", f"{stale}, so the notes were added to it."))
    method: Method | None = parent.method if parent else None
    has_work = bool(steps or (request.has_model and memory.backlog and history.steps))
    if request.notes or has_work:
        method = "notes" if request.notes else "model" if request.has_model else "extractive"
    notes = Notes(
        additions.notes, _replaces_narrative(request, state), history.sent.format.notes_replace_extracts
    )
    latest = find_latest_request(history.steps)
    return Update(
        session_id=state.session_id,
        header=_make_header(request, history, state, layout, method, reads_steps=bool(steps)),
        memory=memory,
        steps=steps,
        first_step=max(1, position.number_step(position.first_unread) - len(state.unsent_tail)),
        backlog=state.backlog,
        notes=notes if request.notes else None,
        asks_model=has_work and method == "model" and not request.dry_run,
        latest_request="" if latest is None else history.steps[latest].request,
        focus=request.focus,
        system_date=find_told_date(history.sent.steps[0].join_texts("system")) if history.sent.steps else "",
        tail=history.steps[cut:] if layout else (),
        repeated=_find_repeated(history, layout) if layout and isinstance(request, CompactMessages) else "",
        tail_text=_join_tail(history, layout) if layout else "",
        budget=budget,
        short_budget=short_budget,
        has_additions=bool(additions),
        is_repeat=position.is_same_call and position.matched is parent and not additions,
        warnings=warnings,
    )


def _replaces_narrative(request: CompressRequest, state: State) -> bool:
    return request.base_version == len(state.session.versions)


def _carry_memory(
    history: History, state: State, additions: Additions, steps: Sequence[Step], cut: int
) -> Memory:
    """Take over the parent's memory, with the session's pins and any unknown summary among `steps`."""
    memory, unknown = replace(state.memory, pins=state.pins), history.unknown_summaries
    for step in steps if unknown else ():
        if any(passage.ref in unknown for passage in step.passages):
            for summary in (passage for passage in redact_step(step).passages if passage.ref in unknown):
                memory = absorb_summary(memory, summary)
    read = slice(state.position.first_unread, cut)
    compressed = sum(history.step_costs[read]) + sum(history.already_pruned[read])
    return replace(
        memory,
        pins=change_pins(memory.pins, additions.pins, set(state.pins).difference(additions.pins)),
        compressed_tokens=memory.compressed_tokens + compressed,
    )


def _choose_budget(
    request: CompressRequest, state: State, additions: Additions, memory: Memory, counter: TokenCounter
) -> tuple[int, list[Notice]]:
    """Scale the budget with all that was compressed so far. Notes get room of their own, and pins half."""
    settings, parent = request.settings, state.position.parent
    scaled = int(memory.compressed_tokens * settings.summary_ratio)
    budget = max(settings.min_summary_tokens, min(scaled, settings.max_summary_tokens))
    if additions.notes or (parent and parent.method == "notes"):
        notes_tokens = _count_notes(memory, additions.notes, counter)
        budget = max(budget, min(notes_tokens, _WHOLE_NOTES_TOKENS) + budget // 2)
    budget = request.budgets.summary or budget
    pinned = count_pins(memory.pins, counter)
    if pinned <= budget // 2:
        return budget, []
    if not set(additions.pins) <= set(state.pins):
        raise InputError(
            f"The pins would take {pinned:,} tokens, over half of the summary's budget of {budget:,}. "
            "Shorten them, `unpin` some, or raise `summary_tokens`."
        )
    return 2 * pinned, [
        Notice("budget_raised", f"The pins take {pinned:,} tokens, so the budget was raised to twice that.")
    ]


def _count_notes(memory: Memory, notes: str, counter: TokenCounter) -> int:
    """Count the new notes and all of the narrative that was written rather than extracted."""
    new = parse_narrative(notes).narrative
    written = [item for item in memory.narrative.items if not item.step]
    files = {**memory.narrative.file_notes, **new.file_notes}
    file_tokens = sum(counter.count(f"- {path}: noted; {note}\n") for path, note in files.items())
    return count_items([*written, *new.items], counter) + file_tokens


def _choose_short_budget(history: History, state: State, replaced: int) -> tuple[int, int] | None:
    """Let a short history get a short summary, unless that would cut down the summary of other work."""
    shrunk, parent = int(replaced * _SHORT_HISTORY_SHARE), state.position.parent
    if (
        parent
        and is_other_work(history, state)
        and shrunk < history.counter.count(state.summaries[parent.number])
    ):
        return None
    return replaced, shrunk


def _find_repeated(history: History, layout: Layout) -> str:
    is_whole = layout.repeated is not None and layout.caps.text_tokens is None
    passages = history.steps[layout.repeated or 0].passages if is_whole else ()
    return next((passage.ref for passage in passages if passage.kind == "user"), "")


def _join_tail(history: History, layout: Layout) -> str:
    whole = history.steps[layout.cut : -1 if layout.excerpt or layout.caps else None]
    passages = (passage for step in whole for passage in step.passages)
    return "\n".join(passage.text for passage in passages if passage.kind not in ("media", "thinking"))


def _make_header(
    request: CompressRequest,
    history: History,
    state: State,
    layout: Layout | None,
    method: Method | None,
    *,
    reads_steps: bool,
) -> Version:
    parent, number = state.position.parent, len(state.session.versions) + 1
    last_sent = state.position.number_step(len(history.steps) - 1) if layout else 0
    inherited_notes = parent.notes if parent and not reads_steps else ""
    return Version(
        number=number,
        parent=parent.number if parent else None,
        digest="",
        method=method,
        steps=max(last_sent, parent.steps if parent else 0),
        coverage=_make_coverage(request, history, state, layout, number) if layout else None,
        notes=fingerprint(request.notes) if request.notes else inherited_notes,
        focus=fingerprint(request.focus),
    )


def _make_coverage(
    request: CompressRequest, history: History, state: State, layout: Layout, number: int
) -> Coverage:
    position, cut = state.position, layout.cut
    if isinstance(request, SaveLog) and cut > 1 and history.steps[-1].role == "assistant":
        cut -= 1  # the host is still writing that step, so the next call reads it again
    earlier = position.matched.coverage if position.matched else None
    return Coverage(
        source=request.source,
        thread=earlier.thread if earlier else number,
        chain=position.get_chain(cut),
        steps=position.number_step(cut - 1),
        edge=Edge(end=position.end, excerpt=layout.excerpt, caps=layout.caps),
        carried=tuple(mark for at in sorted(layout.carried) for mark in mark_passages(history.steps[at])),
        request="" if layout.repeated is None else fingerprint(history.steps[layout.repeated].request),
        budgets=str(request.budgets),
        opening=() if earlier else position.opening,
    )
