"""Bringing the narrative up to date: by the caller's notes, else a model, else extraction."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hermes_mcp.compaction import plan
from hermes_mcp.errors import SummarizerError
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import (
    Backlog,
    Memory,
    Narrative,
    list_refs,
    make_outline,
    rebuild_step,
    trim_narrative,
)
from hermes_mcp.results import Method, Notice, Usage
from hermes_mcp.store import Store
from hermes_mcp.summarizers.base import Assignment, Summarizer
from hermes_mcp.summarizers.extractive import extract
from hermes_mcp.summarizers.notes import merge_notes
from hermes_mcp.text.redaction import redact, redact_step
from hermes_mcp.usecases.job import Job, given_notes

_FALLBACK = "The narrative was extracted instead, and the next call that reaches the model will upgrade it."


@dataclass(frozen=True)
class Narrated:
    narrative: Narrative
    method: Method | None
    backlog: Backlog | None = None
    usage: Usage | None = None
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class _StoredDrafts:
    store: Store
    session_id: str

    async def get(self, key: str) -> str | None:
        return await asyncio.to_thread(self.store.draft, self.session_id, key)

    async def put(self, key: str, text: str) -> None:
        await asyncio.to_thread(self.store.put_draft, self.session_id, key, text)


async def narrate(job: Job, memory: Memory, steps: Sequence[Step], budget: int, deadline: float) -> Narrated:
    """`steps` are redacted and not yet covered. `deadline` is on the event loop's clock."""
    base, model = job.position.base, job.context.model
    if given_notes(job.arguments):
        return _by_notes(job, memory)
    can_upgrade = model and memory.backlog and job.reading.steps
    if not steps and not can_upgrade:
        return Narrated(memory.narrative, base.method if base else None, memory.backlog)
    assignment = _assignment(job, memory, steps, budget)
    if model is None or job.arguments.get("dry_run"):
        extracted = await asyncio.to_thread(_by_extraction, job, assignment, memory.backlog)
        return replace(extracted, method="model") if model else extracted
    try:
        return await _by_model(job, model, assignment, memory.backlog, deadline)
    except SummarizerError as error:
        if job.context.settings.summarizer.on_failure == "error":
            raise
        backlog = memory.backlog or Backlog(memory.narrative, assignment.first_step, ())
        extracted = await asyncio.to_thread(_by_extraction, job, assignment, backlog)
        return replace(extracted, warnings=(Notice("summarizer_failed", f"{error} {_FALLBACK}"),))


def _assignment(job: Job, memory: Memory, steps: Sequence[Step], budget: int) -> Assignment:
    request = plan.latest_request(job.reading.steps)
    return Assignment(
        previous=memory.narrative,
        steps=steps,
        first_step=job.first_unread,
        latest_request="" if request is None else redact(job.reading.steps[request].request),
        focus=redact(job.arguments.get("focus") or ""),
        budget=budget // 2,  # the rest is the ledger's
    )


def _by_extraction(job: Job, assignment: Assignment, backlog: Backlog | None) -> Narrated:
    if backlog:
        # Outlines hold offsets into the archive, so they are made from the steps before redaction.
        originals = job.unread(len(job.reading.steps))[: len(assignment.steps)]
        backlog = replace(backlog, steps=(*backlog.steps, *map(make_outline, originals)))
    narrative = trim_narrative(extract(assignment)) if assignment.steps else assignment.previous
    return Narrated(narrative, "extractive", backlog)


def _by_notes(job: Job, memory: Memory) -> Narrated:
    stored, backlog = memory.narrative, memory.backlog
    if job.reading.history.format.name == "claude-code":
        # This summary replaces one that a model would have written, so it holds nothing extracted.
        stored = replace(stored, items=tuple(item for item in stored.items if not item.step))
    if not job.notes:
        return Narrated(stored, "notes", backlog)
    notes = redact(job.notes.removeprefix("\ufeff"))
    read, newest = job.arguments.get("base_version"), len(job.reading.session.versions)
    if read == newest:
        return Narrated(trim_narrative(merge_notes(stored, notes, replaces_all=True)), "notes")
    if backlog:
        backlog = replace(backlog, narrative=merge_notes(backlog.narrative, notes, replaces_all=False))
    stale = f"Version {newest} is newer than {read}, so the notes were added to it."
    warnings = (Notice("stale_base_version", stale),) if read else ()
    narrative = trim_narrative(merge_notes(stored, notes, replaces_all=False))
    return Narrated(narrative, "notes", backlog, warnings=warnings)


async def _by_model(
    job: Job, model: Summarizer, assignment: Assignment, backlog: Backlog | None, deadline: float
) -> Narrated:
    store = job.context.store
    if backlog:
        earlier = await asyncio.to_thread(_steps_from_archive, store, backlog)
        assignment = replace(
            assignment,
            previous=backlog.narrative,
            steps=[*earlier, *assignment.steps],
            first_step=backlog.first_step,
        )
    drafts = _StoredDrafts(store, job.reading.session_id)
    written = await model.summarize(assignment, drafts, job.context.caller.progress, deadline)
    return Narrated(trim_narrative(written.narrative), "model", usage=written.usage)


def _steps_from_archive(store: Store, backlog: Backlog) -> list[Step]:
    originals = store.texts(list_refs(backlog.steps))
    return [redact_step(rebuild_step(step, originals)) for step in backlog.steps]
