"""Summarize, the third stage and the only one that waits: write the version that a plan describes."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hermes_mcp import telemetry
from hermes_mcp.engine.update import Drafted, Update
from hermes_mcp.errors import SummarizerError
from hermes_mcp.events.log import Logged, follow_events
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import Backlog, Ledger, Memory, make_outline, trim_narrative
from hermes_mcp.model.versions import read_marker
from hermes_mcp.results import Notice, Usage
from hermes_mcp.store.protocol import NewVersion
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies, Summarizer, Written
from hermes_mcp.summarizers.extractive import extract
from hermes_mcp.summarizers.llm.chat import UnansweredError
from hermes_mcp.summarizers.notes import apply_notes
from hermes_mcp.summarizers.spending import QuotaSpentError
from hermes_mcp.summary.dates import date_steps
from hermes_mcp.summary.files import update_files
from hermes_mcp.summary.index import update_terms
from hermes_mcp.summary.render import Rendered, render_summary
from hermes_mcp.summary.words import update_quotes, update_relayed
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.redaction import redact, redact_step
from hermes_mcp.text.tokens import TokenCounter

_FALLBACK = "The narrative was extracted instead, and the next call that reaches the model will upgrade it."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelAccess:
    """The configured model, and the terms on which one call may use it."""

    summarizer: Summarizer
    progress: Progress
    deadline: float
    """On the event loop's clock."""
    falls_back: bool
    """Extraction stands in if the model fails. Otherwise the call fails. It always does for a spent quota."""
    may_extract: bool = True
    """False for a host that would rather compact by itself than take an extracted narrative."""
    runs_on_any_loop: bool = False
    """A caller's function may be tied to the caller's event loop."""


@dataclass(frozen=True)
class Draft:
    """A version that is written but not stored. `finish` may still discard it."""

    new: NewVersion
    warnings: Sequence[Notice]
    usage: Usage | None = None


async def summarize(
    update: Update, counter: TokenCounter, model: ModelAccess | None, replies: SavedReplies
) -> Draft:
    """Write a draft: the ledger by code, and the narrative from notes, by the model or by extraction."""
    if not (model and update.asks_model):
        return await asyncio.to_thread(summarize_without_model, update, counter)
    if update.drafted:
        return await asyncio.to_thread(_complete_draft, update, update.drafted, counter)
    memory, assignment = await asyncio.to_thread(_read_steps, update)
    written = await ask_model(update, assignment, model, replies)
    if isinstance(written, Failed):
        is_quota = isinstance(written.error, QuotaSpentError)
        if not (model.may_extract and (is_quota or model.falls_back)):
            raise written.error
        _log.warning(
            "The summarizer %s: %s %s",
            "was not asked" if is_quota else "failed",
            written.error.for_log,
            _FALLBACK,
        )
        draft = await asyncio.to_thread(_fall_back, update, memory, assignment, counter, written.error)
        return replace(draft, usage=written.usage)
    memory = replace(memory, narrative=trim_narrative(written.narrative), backlog=None)
    return replace(await asyncio.to_thread(_render, update, memory, counter), usage=written.usage)


async def ask_model(
    update: Update, assignment: Assignment, model: ModelAccess, replies: SavedReplies
) -> Written | Failed:
    whole = await asyncio.to_thread(_add_backlog, assignment, update)
    with telemetry.open_span("hermes_mcp.summarize", passes=UnansweredError) as span:
        written = await model.summarizer.summarize(whole, replies, model.progress, model.deadline)
        if written.usage:
            telemetry.describe_usage(span, written.usage)
        if isinstance(written, Failed):
            telemetry.mark_failed(span, type(written.error).__name__)
    return written


def summarize_without_model(update: Update, counter: TokenCounter) -> Draft:
    """Write a draft from notes or by extraction. This is pure."""
    memory, assignment = _read_steps(update)
    memory = apply_notes(memory, update.notes) if update.notes else _extract(update, memory, assignment)
    return _render(update, memory, counter)


def make_assignment(update: Update) -> Assignment:
    """Redact the new steps, and say what the narrative's author is to do."""
    steps, previous = [redact_step(step) for step in update.steps], update.memory.narrative
    tail = [redact_step(step) for step in update.tail] if steps and not update.notes else []
    numbered = list(enumerate([*steps, *tail], update.first_step))
    return Assignment(
        previous=previous,
        steps=steps,
        first_step=update.first_step,
        latest_request=redact(update.latest_request),
        focus=redact(update.focus),
        budget=update.budget // 2,  # the rest is the ledger's
        tail=tail,
        events=list(follow_events(numbered, previous.present.jobs.values() if previous.present else ())),
        dates=date_steps(numbered, update.memory.ledger.date or update.system_date),
    )


def _read_steps(update: Update) -> tuple[Memory, Assignment]:
    """Make the assignment, and enter its steps in the ledger."""
    assignment = make_assignment(update)
    numbered = list(enumerate(assignment.steps, update.first_step))
    events = [logged for logged in assignment.events if logged[0] < update.first_step + len(numbered)]
    ledger = _update_ledger(update.memory.ledger, numbered, events, assignment.dates)
    return replace(update.memory, ledger=ledger), assignment


def _update_ledger(
    ledger: Ledger, steps: Sequence[tuple[int, Step]], events: Sequence[Logged], dates: Mapping[int, str]
) -> Ledger:
    quotes, messages = update_quotes(ledger.quotes, steps, dates)
    terms, errors = update_terms(ledger.terms, steps, events)
    return Ledger(
        quotes=quotes,
        files=update_files(ledger.files, events),
        terms=terms,
        user_messages=ledger.user_messages + messages,
        errors=ledger.errors + errors,
        relayed=update_relayed(ledger.relayed, events),
        date=dates[steps[-1][0]] if steps else ledger.date,
    )


def _add_backlog(assignment: Assignment, update: Update) -> Assignment:
    """Have the model start from where it last succeeded, and so replace what was extracted since."""
    backlog = update.memory.backlog
    if backlog is None:
        return assignment
    steps = [*map(redact_step, update.backlog), *assignment.steps]
    return replace(assignment, previous=backlog.narrative, steps=steps, first_step=backlog.first_step)


def _complete_draft(update: Update, drafted: Drafted, counter: TokenCounter) -> Draft:
    """Take the model's narrative. Steps that it has not read are extracted, and become the backlog."""
    memory, assignment = _read_steps(update)
    narrative, first = trim_narrative(drafted.narrative), update.first_step + drafted.steps
    if not (unread := update.steps[drafted.steps :]):
        return _render(update, replace(memory, narrative=narrative, backlog=None), counter)
    events = [logged for logged in assignment.events if logged[0] >= first]
    steps = assignment.steps[drafted.steps :]
    assignment = replace(assignment, previous=narrative, steps=steps, first_step=first, events=events)
    notice = Notice(
        "partly_extracted",
        f"The model's draft ends at step {first - 1}, and extraction went on to step "
        f"{first + len(unread) - 1}. The model will read those steps for the next compaction.",
    )
    update = replace(update, steps=unread, warnings=[*update.warnings, notice])
    memory = replace(memory, backlog=Backlog(narrative, first, ()))
    return _render(update, _extract(update, memory, assignment), counter)


def _fall_back(
    update: Update, memory: Memory, assignment: Assignment, counter: TokenCounter, error: SummarizerError
) -> Draft:
    """Extract the narrative, and keep the steps as a backlog for the model."""
    memory = replace(memory, backlog=memory.backlog or Backlog(memory.narrative, update.first_step, ()))
    message = f"{error} {_FALLBACK}"
    is_quota = isinstance(error, QuotaSpentError)
    notice = Notice("summarizer_quota", message) if is_quota else Notice("summarizer_failed", message)
    update = replace(
        update, header=replace(update.header, method="extractive"), warnings=[*update.warnings, notice]
    )
    return _render(update, _extract(update, memory, assignment), counter)


def _extract(update: Update, memory: Memory, assignment: Assignment) -> Memory:
    if not update.steps:
        return memory
    if backlog := memory.backlog:
        # Outlines hold offsets into the archive, so they are made from the steps before redaction.
        backlog = replace(backlog, steps=(*backlog.steps, *map(make_outline, update.steps)))
    return replace(memory, narrative=trim_narrative(extract(assignment)), backlog=backlog)


def _render(update: Update, memory: Memory, counter: TokenCounter) -> Draft:
    def render(budget: int) -> Rendered:
        return render_summary(
            memory,
            update.session_id,
            update.header.number,
            budget,
            counter,
            update.tail_text,
            update.repeated,
        )

    rendered = render(update.budget)
    if update.short_budget and counter.count(rendered.text) >= update.short_budget[0]:
        shorter = render(update.short_budget[1])
        if shorter.essentials >= rendered.essentials:  # or else the history is better left as it is
            rendered = shorter
    marker = read_marker(rendered.text)
    assert marker
    version = replace(update.header, digest=marker.digest, shown=rendered.shown)
    goals = memory.narrative.get_section("goal") or memory.narrative.items
    goal = fit_line(goals[0].text, 160) if goals else ""
    return Draft(NewVersion(version, rendered.text, memory, goal), update.warnings)
