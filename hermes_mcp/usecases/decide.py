"""What a call to `compress_context` will do, decided before anything is written or any model asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_mcp.compaction import plan
from hermes_mcp.model.conversation import Message
from hermes_mcp.model.versions import Edge, Pruning, Version
from hermes_mcp.results import Notice, Reason
from hermes_mcp.summary.render import count_pins
from hermes_mcp.usecases.assembly import Layout
from hermes_mcp.usecases.budgets import least_summary, summary_layout
from hermes_mcp.usecases.job import Job
from hermes_mcp.usecases.prune import pruning_layout

_LEAST_ROOM = 200
"""Tokens of an empty summary. Replacing less than this cannot save anything."""


@dataclass(frozen=True, kw_only=True)
class Keep:
    """No new summary of the history: it goes back as it came, pruned, or as an earlier call left it."""

    messages: list[Message]
    reason: Reason
    """Why it is unchanged, should `messages` be no smaller."""
    version: Version | None = None
    summary: str | None = None
    cut: int = 0
    pruning: Pruning | None = None
    warnings: Sequence[Notice] = ()


def decide(job: Job) -> Keep | Layout:
    """A layout means that a new version is to be written for it."""
    reading, position = job.reading, job.position
    sent = list(reading.history.messages)
    if not reading.steps:
        return Keep(
            messages=sent,
            reason="already_compacted" if reading.marked else "nothing_to_compact",
            version=position.base,
        )
    size, trigger = reading.tokens, job.arguments.get("trigger_tokens")
    if trigger is not None:
        in_context = as_last_left(job, "below_trigger")
        size = min(size, job.tokens(in_context.messages))
        if size < trigger:
            return in_context
    if reading.source == "log":
        if job.repeats_anchor and _anchor_is_current(job):
            return Keep(messages=sent, reason="already_compacted", version=position.base)
        return Layout(cut=len(reading.steps), seen=len(reading.steps))
    if job.budgets.target is not None and reading.tokens <= job.budgets.target:
        return Keep(messages=sent, reason="within_target", version=reading.marked)
    if job.repeats_anchor and _anchor_is_current(job):
        return as_last_left(job, "already_compacted")
    return _shrink(job, size)


def _shrink(job: Job, size: int) -> Keep | Layout:
    """`size` is that of the caller's context, which is less than was sent if a compaction is in force."""
    reading, budgets, settings = job.reading, job.budgets, job.context.settings.compaction
    if budgets.target is not None and not job.notes:
        pruned = _pruned(job, pruning_layout(reading, budgets.tail, settings))
        if job.tokens(pruned.messages) <= budgets.target:
            return pruned
    layout = _layout_of_anchor(job) if job.repeats_anchor else _new_layout(job, size)
    if kept := _anchor_if_enough(job, layout):
        return kept
    without_summary = _pruned(job, Layout(seen=layout.seen, excerpt=layout.excerpt))
    room = job.tokens(without_summary.messages) - job.tokens(job.assemble(layout, ""))
    covers_something = layout.cut > (layout.request is not None) or reading.marked
    is_worthwhile = room > _LEAST_ROOM or job.joins_other_work
    return layout if covers_something and is_worthwhile else without_summary


def _new_layout(job: Job, size: int) -> Layout:
    reading, settings = job.reading, job.context.settings.compaction
    cut = reading.tail_start(job.budgets.tail, settings.protect_last_n, size)
    if reading.marked or size < reading.tokens:  # what has left the context does not come back
        cut = max(cut, min(job.position.cut, len(reading.steps) - 1))
    least = least_summary(count_pins(job.pins, reading.counter))
    return summary_layout(reading, cut, job.budgets, least, settings)


def _anchor_if_enough(job: Job, layout: Layout) -> Keep | None:
    """The last compaction again, if a new version would cut at the same place and say the same."""
    anchor = job.position.anchor
    if not (anchor and anchor.coverage and anchor.coverage.budgets == str(job.budgets)):
        return None
    last = _layout_of_anchor(job)
    if (layout.cut, layout.request, layout.excerpt) != (last.cut, last.request, None):
        return None
    kept, target = as_last_left(job, "nothing_to_compact"), job.budgets.target
    fits = target is None or job.tokens(kept.messages) <= target
    return kept if fits and kept.version is anchor and _anchor_is_current(job) else None


def _anchor_is_current(job: Job) -> bool:
    awaits_model = job.memory.backlog and job.context.model and "notes" not in job.arguments
    is_base = job.position.anchor is job.position.base or job.reading.source == "log"
    return is_base and not (job.notes or job.pins != job.memory.pins or awaits_model)


def _pruned(job: Job, layout: Layout) -> Keep:
    position, marked = job.position, job.reading.marked
    pruning = Pruning(
        version=marked.number if marked else None,
        chain=position.chain_at(layout.pruned_to),
        edge=Edge(end=position.end, excerpt=layout.excerpt),
    )
    return Keep(
        messages=job.assemble(layout, None), reason="nothing_to_compact", version=marked, pruning=pruning
    )


def _layout_of_anchor(job: Job) -> Layout:
    position = job.position
    assert position.anchor and position.anchor.coverage
    coverage, cut = position.anchor.coverage, max(position.cut, job.reading.first_cut)
    seen = position.chains.get(coverage.edge.end)
    return Layout(
        cut=cut,
        request=plan.latest_request(job.reading.steps[:cut]) if coverage.request else None,
        seen=len(job.reading.steps) if seen is None else seen,
        excerpt=None if seen is None else coverage.edge.excerpt,
    )


def as_last_left(job: Job, reason: Reason) -> Keep:
    """The history with the session's last compaction applied to it again."""
    reading, position, anchor = job.reading, job.position, job.position.anchor
    sent, marked, pruning = list(reading.history.messages), reading.marked, reading.session.pruning
    if reading.source == "log":
        unread = [sent[index] for step in reading.steps[position.start :] for index in step.messages]
        return Keep(messages=unread, reason=reason, version=position.base)
    if (
        pruning
        and pruning.version == (marked and marked.number)
        and {pruning.chain, pruning.edge.end} <= position.chains.keys()
    ):
        layout = Layout(
            pruned_to=position.chains[pruning.chain],
            seen=position.chains[pruning.edge.end],
            excerpt=pruning.edge.excerpt,
        )
        return Keep(messages=job.assemble(layout, None), reason=reason, version=marked)
    if not (anchor and anchor.coverage):
        return Keep(messages=sent, reason=reason, version=marked)
    has_same_cut = marked and marked.coverage and marked.coverage.chain == anchor.coverage.chain
    if has_same_cut and (marked is anchor or reason == "below_trigger"):
        return Keep(messages=sent, reason=reason, version=marked)
    layout = _layout_of_anchor(job)
    summary = job.context.store.summary(reading.session_id, anchor.number)
    return Keep(
        messages=job.assemble(layout, summary), reason=reason, version=anchor, summary=summary, cut=layout.cut
    )
