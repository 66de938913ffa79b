"""Making a session's next version: the ledger, the narrative, and the text that fits the budget."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hermes_mcp.errors import InputError
from hermes_mcp.model.conversation import Message, Step, fingerprint
from hermes_mcp.model.memory import Ledger, Memory, change_pins, make_outline
from hermes_mcp.model.versions import Coverage, Edge, Version, read_marker
from hermes_mcp.results import Notice, Usage
from hermes_mcp.store.records import NewVersion
from hermes_mcp.summarizers.notes import absorb_summary
from hermes_mcp.summary.files import update_files
from hermes_mcp.summary.index import update_terms
from hermes_mcp.summary.render import Rendered, count_items, count_pins, render_summary
from hermes_mcp.summary.words import update_quotes
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.markdown import parse_narrative
from hermes_mcp.text.redaction import redact_step
from hermes_mcp.usecases.assembly import Layout
from hermes_mcp.usecases.budgets import least_summary, summary_budget
from hermes_mcp.usecases.job import Job, given_notes
from hermes_mcp.usecases.narrate import Narrated, narrate

_SHRUNK_SHARE = 0.8


@dataclass(frozen=True)
class Revision:
    new: NewVersion
    messages: list[Message] | None
    """The history with the new summary in it, if there is one to hand back."""
    usage: Usage | None
    warnings: list[Notice]


@dataclass(frozen=True)
class _Draft:
    memory: Memory
    steps: list[Step]
    budget: int
    room: int | None
    """Tokens that the summary replaces."""
    warnings: list[Notice]


async def revise(job: Job, layout: Layout | None, deadline: float) -> Revision:
    """Without a layout, only notes and pins are stored."""
    draft = await asyncio.to_thread(_prepare, job, layout)
    narrated = await narrate(job, draft.memory, draft.steps, draft.budget, deadline)
    return await asyncio.to_thread(_finish, job, layout, draft, narrated)


def _prepare(job: Job, layout: Layout | None) -> _Draft:
    reading, start = job.reading, job.position.start
    cut = max(layout.cut, start) if layout else start
    steps = [redact_step(step) for step in job.unread(cut)] if layout else []
    memory = replace(job.memory, pins=job.stored_pins)
    carried = {passage.ref for passage in reading.carried}
    for summary in (passage for step in steps for passage in step.passages if passage.ref in carried):
        memory = absorb_summary(memory, summary)
    memory = replace(
        memory,
        ledger=_update_ledger(memory.ledger, steps, job.first_unread),
        tail=tuple(map(make_outline, reading.steps[cut:])) if layout else memory.tail,
        pins=change_pins(memory.pins, job.pins, set(job.stored_pins).difference(job.pins)),
        compressed_tokens=memory.compressed_tokens
        + sum(reading.step_costs[start:cut] + reading.pruned[start:cut]),
    )
    budget, warnings = _budget(job, memory)
    room = None
    if layout and reading.source == "messages":
        rest = job.tokens(job.assemble(layout, ""))
        room = reading.tokens - rest
        if job.budgets.target is not None:
            budget = max(
                least_summary(count_pins(memory.pins, reading.counter)),
                min(budget, job.budgets.target - rest),
            )
    return _Draft(memory, steps, budget, room, warnings)


def _budget(job: Job, memory: Memory) -> tuple[int, list[Notice]]:
    counter, base = job.reading.counter, job.position.base
    notes_tokens = 0
    if job.notes or (base and base.method == "notes"):
        new = parse_narrative(job.notes).narrative
        written = [item for item in memory.narrative.items if not item.step]
        files = {**memory.narrative.file_notes, **new.file_notes}
        notes_tokens = count_items([*written, *new.items], counter)
        notes_tokens += sum(counter.count(f"- {path}: noted; {note}\n") for path, note in files.items())
    budget = summary_budget(
        job.budgets.summary, memory.compressed_tokens, notes_tokens, job.context.settings.compaction
    )
    pinned = count_pins(memory.pins, counter)
    if pinned <= budget // 2:
        return budget, []
    if not set(job.pins) <= set(job.stored_pins):
        raise InputError(
            f"The pins would take {pinned:,} tokens, over half of the summary's budget of {budget:,}. "
            "Shorten them, `unpin` some, or raise `summary_tokens`."
        )
    return 2 * pinned, [
        Notice("budget_raised", f"The pins take {pinned:,} tokens, so the budget was raised to twice that.")
    ]


def _finish(job: Job, layout: Layout | None, draft: _Draft, narrated: Narrated) -> Revision:
    reading, base = job.reading, job.position.base
    number = len(reading.session.versions) + 1
    memory = replace(draft.memory, narrative=narrated.narrative, backlog=narrated.backlog)
    rendered = _render(job, layout, draft, memory, number)
    marker = read_marker(rendered.text)
    assert marker
    last_sent = job.position.number_of(len(reading.steps) - 1) if layout else 0
    notes = given_notes(job.arguments)
    version = Version(
        number=number,
        parent=base.number if base else None,
        digest=marker.digest,
        method=narrated.method,
        steps=max(last_sent, base.steps if base else 0),
        coverage=_coverage(job, layout, number) if layout else None,
        notes=fingerprint(notes) if notes else base.notes if base and not draft.steps else "",
        focus=fingerprint(job.arguments.get("focus") or ""),
        shown=rendered.shown,
    )
    goals = memory.narrative.get_section("goal") or memory.narrative.items
    new = NewVersion(version, rendered.text, memory, fit_line(goals[0].text, 160) if goals else "")
    messages = job.assemble(layout, rendered.text) if layout and reading.source == "messages" else None
    return Revision(new, messages, narrated.usage, [*draft.warnings, *narrated.warnings])


def _render(job: Job, layout: Layout | None, draft: _Draft, memory: Memory, number: int) -> Rendered:
    reading = job.reading
    kept = reading.steps[layout.cut :] if layout else []
    if layout and layout.excerpt:
        kept = kept[:-1]
    tail = "\n".join(
        passage.text
        for step in kept
        for passage in step.passages
        if passage.kind not in ("media", "thinking")
    )
    rendered = render_summary(memory, reading.session_id, number, draft.budget, reading.counter, tail)
    if (
        draft.room is None
        or not draft.steps
        or job.notes
        or reading.counter.count(rendered.text) < draft.room
    ):
        return rendered
    # A short history: a summary as long as what it replaces would be no use.
    shrunk = int(draft.room * _SHRUNK_SHARE)
    if job.joins_other_work and job.position.base:
        stored = job.context.store.summary(reading.session_id, job.position.base.number)
        if shrunk < reading.counter.count(stored):
            return rendered  # but the session's summary must not dwindle for the sake of a short chat
    return render_summary(memory, reading.session_id, number, shrunk, reading.counter, tail)


def _coverage(job: Job, layout: Layout, number: int) -> Coverage:
    reading, position = job.reading, job.position
    cut = layout.cut
    if reading.source == "log" and cut > 1 and reading.steps[-1].role == "assistant":
        cut -= 1  # the host is still writing that step, so the next call reads it again
    thread = position.anchor.coverage if position.anchor else None
    return Coverage(
        source=reading.source,
        thread=thread.thread if thread else number,
        chain=position.chain_at(cut),
        steps=position.number_of(cut - 1),
        edge=Edge(end=position.end, excerpt=layout.excerpt),
        request="" if layout.request is None else fingerprint(reading.steps[layout.request].request),
        budgets=str(job.budgets),
        opening=() if thread else position.opening,
    )


def _update_ledger(ledger: Ledger, steps: Sequence[Step], first_step: int) -> Ledger:
    numbered = list(enumerate(steps, first_step))
    quotes, messages = update_quotes(ledger.quotes, numbered)
    terms, errors = update_terms(ledger.terms, numbered)
    files = update_files(ledger.files, numbered)
    return Ledger(quotes, files, terms, ledger.user_messages + messages, ledger.errors + errors)
