"""The last stage of `compress_context`: store first, then answer, so that every ref shown exists."""

from collections.abc import Iterator
from dataclasses import replace

from hermes_mcp.model.conversation import make_passage
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import CompactionResult, Notice, Status
from hermes_mcp.usecases.decide import Keep
from hermes_mcp.usecases.job import Job
from hermes_mcp.usecases.report import report
from hermes_mcp.usecases.revise import Revision


def commit_and_answer(job: Job, keep: Keep, revision: Revision | None) -> CompactionResult:
    reading, has_messages = job.reading, job.reading.source == "messages"
    tokens_after = min(job.tokens(keep.messages), reading.tokens) if has_messages else reading.tokens
    shrank = tokens_after < reading.tokens
    status = _status(job, keep, revision, shrank)
    if not job.arguments.get("dry_run"):
        _commit(job, keep, revision, status)

    version, summary, memory = keep.version, keep.summary, job.memory
    if revision and (status != "compacted" or revision.messages is not None):
        version, summary, memory = revision.new.version, revision.new.summary, revision.new.memory
    if has_messages and version and summary is None:
        summary = job.context.store.summary(reading.session_id, version.number)
    messages = keep.messages if shrank else list(reading.history.messages)
    return CompactionResult(
        status=status,
        reason=keep.reason if status == "unchanged" else None,
        next_step=_next_step(job) if status == "saved" else None,
        session_id=reading.session_id,
        version=version.number if version else None,
        parent_version=version.parent if version else None,
        method=version.method if version else None,
        messages=messages if has_messages else None,
        summary=summary if has_messages else None,
        tokens_before=reading.tokens,
        tokens_after=None if status == "saved" else tokens_after,
        usage=revision.usage if revision else None,
        report=report(
            reading,
            None if status == "saved" else messages,
            reading.steps[keep.cut :] if has_messages else [],
            memory.ledger if version else Ledger(),
            version.shown if version else Shown(),
        ),
        warnings=[
            *job.warnings,
            *keep.warnings,
            *(revision.warnings if revision else ()),
            *(_overruns(job, tokens_after) if has_messages and keep.reason != "below_trigger" else ()),
        ],
    )


def _status(job: Job, keep: Keep, revision: Revision | None, shrank: bool) -> Status:
    if shrank:
        return "compacted" if keep.summary else "pruned"
    if revision:
        return "saved"
    # The same call again gets the same receipt, though it has nothing left to store.
    is_stored = keep.version and keep.reason != "below_trigger" and job.reading.source == "log"
    is_not_in_history = (
        keep.summary
        and keep.reason == "already_compacted"
        and (not job.reading.marked or any(job.arguments.get(name) for name in ("notes", "pin", "unpin")))
    )
    return "saved" if is_stored or is_not_in_history else "unchanged"


def _commit(job: Job, keep: Keep, revision: Revision | None, status: Status) -> None:
    reading = job.reading
    if status == "unchanged" and not reading.is_named:
        return
    pruning = keep.pruning if status == "pruned" else None
    if revision and not revision.new.version.coverage:
        pruning = pruning or reading.session.pruning  # notes and pins alone leave it in force
    commit = replace(
        reading.archive(job.position.number_of(0), [make_passage("notes", job.notes)] if job.notes else []),
        version=revision.new if revision else None,
        pruning=pruning,
    )
    if commit.originals or commit.mentioned or commit.version or commit.pruning:
        job.context.store.commit(reading.session_id, commit)


def _next_step(job: Job) -> str:
    if job.arguments.get("dry_run"):
        return "Nothing was stored: call again without `dry_run` to store the summary."
    if job.reading.source == "messages":
        return "The summary is stored and the history did not shrink: go on with `messages` as they are."
    return (
        "The summary is stored, but this context is no smaller: "
        f'to go on with less, open a new chat and say "continue {job.reading.session_id}".'
    )


def _overruns(job: Job, tokens_after: int) -> Iterator[Notice]:
    target, trigger = job.budgets.target, job.arguments.get("trigger_tokens")
    if target is not None and tokens_after > target:
        yield Notice(
            "target_not_reached",
            "What must be kept (system messages, pins, the latest request and the newest step) "
            f"comes to {tokens_after:,} tokens, over the target of {target:,}.",
        )
    elif trigger and tokens_after >= trigger:
        yield Notice(
            "still_over_trigger",
            f"The result has {tokens_after:,} tokens, so the next turn will cross the trigger again. "
            "Raise `trigger_tokens`, or set `target_tokens` well below it.",
        )
