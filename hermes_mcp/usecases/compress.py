"""`compress_context`: read, decide, summarize, commit, answer."""

import asyncio
from dataclasses import replace
from pathlib import Path

from hermes_mcp.arguments import CompressArguments
from hermes_mcp.errors import InputError, StoreError
from hermes_mcp.model.memory import Memory
from hermes_mcp.results import CompactionResult
from hermes_mcp.store import VersionConflictError
from hermes_mcp.store.store import unknown_session
from hermes_mcp.transcripts import permitted_path
from hermes_mcp.usecases.answer import commit_and_answer
from hermes_mcp.usecases.assembly import Layout
from hermes_mcp.usecases.context import Context
from hermes_mcp.usecases.decide import Keep, as_last_left, decide
from hermes_mcp.usecases.job import Job, given_notes, job_for
from hermes_mcp.usecases.reading import Reading, read, read_log
from hermes_mcp.usecases.revise import Revision, revise

_ATTEMPTS = 200


async def compress(context: Context, arguments: CompressArguments) -> CompactionResult:
    deadline = asyncio.get_running_loop().time() + context.settings.summarizer.deadline_seconds
    for _ in range(_ATTEMPTS):
        job, decision = await asyncio.to_thread(_plan, context, arguments)
        keep, revision = await _carry_out(job, decision, deadline)
        try:
            return await asyncio.to_thread(commit_and_answer, job, keep, revision)
        except VersionConflictError:
            continue  # an overlapping call came first, so build on its version
    raise StoreError("Too many other calls are changing this session. Try again.")


def _plan(context: Context, arguments: CompressArguments) -> tuple[Job, Keep | Layout]:
    job = job_for(context, arguments, _read_input(context, arguments))
    return job, decide(job)


def _read_input(context: Context, arguments: CompressArguments) -> Reading:
    messages, transcript, session_id = (
        arguments.get("messages"),
        arguments.get("transcript"),
        arguments.get("session_id"),
    )
    if messages is not None:
        if transcript:
            raise InputError("Give `messages` or `transcript`, not both.")
        return read(context, messages, arguments.get("format"), session_id)
    if path := _log_path(context, transcript):
        return read_log(context, path, session_id)
    if not (given_notes(arguments) or arguments.get("pin") or arguments.get("unpin")):
        raise InputError(
            "This server cannot see your conversation. Pass `notes`: your own hand-off, with the goal, "
            "the user's rules, progress, decisions, exact names and next steps. "
            "A program passes `messages` instead."
        )
    reading = read(context, [], None, session_id, "log")
    if arguments.get("unpin") and not reading.session.exists:
        raise (
            unknown_session(session_id)
            if session_id
            else InputError("`unpin` needs the `session_id` of the pins.")
        )
    return reading


def _log_path(context: Context, transcript: str | None) -> Path | None:
    caller = context.caller
    if not transcript:
        log = caller.find_log()
        return log.path if log else None
    if caller.may_read == "nothing":
        raise InputError(
            "This server reads no files for remote callers. Pass `messages` or `notes`, not `transcript`."
        )
    if caller.may_read == "host_logs":
        return permitted_path(transcript, context.settings.transcripts.folders)
    return Path(transcript).expanduser()


async def _carry_out(job: Job, decision: Keep | Layout, deadline: float) -> tuple[Keep, Revision | None]:
    """What goes back to the caller, and the version to store with it."""
    if isinstance(decision, Keep):
        return decision, await _news_alone(job, deadline)
    revision = await revise(job, decision, deadline)
    new, sent = revision.new, list(job.reading.history.messages)
    says_more = job.brings_news or _substance(new.memory) != _substance(job.memory)
    if job.repeats_anchor and job.position.anchor is job.position.base and not says_more:
        # The model that was to upgrade the anchor has failed again.
        kept = await asyncio.to_thread(as_last_left, job, "already_compacted")
        return replace(kept, warnings=revision.warnings), None
    if revision.messages is None:
        return Keep(messages=sent, reason="already_compacted", cut=decision.cut), revision
    if job.tokens(revision.messages) < job.reading.tokens:
        keep = Keep(
            messages=revision.messages,
            reason="not_smaller",
            version=new.version,
            summary=new.summary,
            cut=decision.cut,
        )
        return keep, revision
    unchanged = Keep(messages=sent, reason="not_smaller", version=job.reading.marked)
    if job.joins_other_work or (says_more and job.reading.marked and decision.cut <= job.position.start):
        return unchanged, revision
    # That summary will not be used, so it must not count as covering anything.
    return replace(unchanged, warnings=revision.warnings), await _news_alone(job, deadline)


def _substance(memory: Memory) -> tuple[object, ...]:
    return memory.narrative, memory.pins, memory.backlog


async def _news_alone(job: Job, deadline: float) -> Revision | None:
    return await revise(job, None, deadline) if job.brings_news else None
