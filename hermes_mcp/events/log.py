"""The events of a run of steps, in which a poll joins the call that started its job."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from hermes_mcp.events.calls import find_argument, find_command_line
from hermes_mcp.events.event import ToolEvent, judge_event, read_event
from hermes_mcp.events.outcomes import read_status
from hermes_mcp.events.output import ERROR_CHARS, extract_opening
from hermes_mcp.model.conversation import Call, Passage, Result, Step, once_per_step
from hermes_mcp.model.present import Job

Logged = tuple[int, ToolEvent]
"""An event with the number of its step."""

_NO_CALL = Call(kind="call", text="", ref="", tool="a tool")
"""What a result answers whose call is gone."""
_NOTICE_CHARS = 2_000
_NOTICE_CODE = re.compile(r"exit code:? (-?\d+)")
_NOTICE_OPENING = re.compile(r"<[\w-]*notification>|\[(?:IMPORTANT|SYSTEM): Background", re.IGNORECASE)
_END = re.compile(r"exited|completed|failed|killed|terminated|stopped")


@once_per_step
def classify_step(step: Step) -> Mapping[tuple[int, int], ToolEvent]:
    """Classify each call of a step, by its identity and its result's, however many stubs and reports ask."""
    return {(id(call), id(result)): read_event(call, result) for call, result in step.pair_calls()}


def find_event(step: Step, call: Call | None, result: Result) -> ToolEvent:
    """Find the event of any result in a step, also of an orphan or of a call's earlier result."""
    return classify_step(step).get((id(call), id(result))) or read_event(call or _NO_CALL, result)


def follow_events(steps: Iterable[tuple[int, Step]], running: Iterable[Job] = ()) -> Iterator[Logged]:
    """Yield the steps' events. A poll, or a host's notice, that ends a job is its starter's outcome."""
    jobs = {job.handle: read_event(_restore_call(job), None) for job in running}
    for number, step in steps:
        for event in classify_step(step).values() if step.calls else ():
            if event.kind in ("poll", "stop") and event.job in jobs:
                event = _join(jobs[event.job], event)
            elif jobs and event.kind in ("lookup", "effect") and event.outcome != "running":
                event = _end_service_job(event, jobs)
            if event.outcome == "running" and event.job:
                jobs.setdefault(event.job, event)
            elif event.result and event.kind not in ("poll", "stop"):
                jobs.pop(event.job, None)
            yield number, event
        for passage in step.passages if jobs else ():
            if passage.kind == "host":
                yield from ((number, event) for event in _read_notice(passage, jobs))


def make_job(number: int, event: ToolEvent) -> Job:
    """Note of a running call what a later round needs to join a poll to it."""
    line, call = find_command_line(event.call), event.call
    line = line or "\n".join(command.text for command in event.commands)
    fields = {"command": line[:1_000], "workdir": find_argument(call, "folder")[:500]}
    if not line:
        fields = {"description": call.fields.get("description", call.text)[:200]}
    return Job(event.job, number, call.tool[:100], {key: value for key, value in fields.items() if value})


def _restore_call(job: Job) -> Call:
    return Call(kind="call", text="", ref="", tool=job.tool, fields=job.arguments)


def _join(starter: ToolEvent, poll: ToolEvent) -> ToolEvent:
    if poll.result is None or poll.outcome == "refused" or (poll.kind == "stop" and poll.outcome == "failed"):
        return poll
    output, starter = poll.output, replace(starter, job=poll.job)
    has_ended = poll.kind == "stop" or output.exit_code is not None or _END.search(output.envelope)
    outcome = poll.outcome
    if has_ended:
        if outcome not in ("running", "cancelled"):
            return judge_event(starter, poll.result)
    elif outcome in ("running", "cancelled") or not output.text:  # only the waiting was cut short
        outcome = "running"
    elif poll.result.flagged or '"error"' in output.envelope:  # the poll failed, not the job
        outcome = "unknown"
    else:
        return judge_event(starter, poll.result)
    return replace(starter, result=poll.result, outcome=outcome, output=output)


def _end_service_job(event: ToolEvent, jobs: dict[str, ToolEvent]) -> ToolEvent:
    """Join a call that names a job to its starter, if the answer has a final status."""
    handle = next((value for value in event.call.fields.values() if value in jobs), "")
    status = read_status(event.output.text) if handle else None
    if status in (None, "running") or jobs[handle].commands:
        return event
    errors = [] if status == "done" else [extract_opening(event.output.text, ERROR_CHARS)]
    return replace(
        jobs[handle], result=event.result, output=event.output, outcome=status, errors=errors, job=handle
    )


def _read_notice(notice: Passage, jobs: dict[str, ToolEvent]) -> Iterator[ToolEvent]:
    """Read a host's notice that a job has ended."""
    heading = notice.text[:_NOTICE_CHARS].partition("\nCommand: ")[0].partition("\nOutput:")[0]
    code, status = _NOTICE_CODE.search(heading), read_status(heading)
    if not _NOTICE_OPENING.search(heading) or not (code or status in ("done", "failed", "cancelled")):
        return
    exit_code = int(code[1][:9]) if code else int(status != "done")
    # A notice that shows no output does not say that there was none.
    printed = notice.text.partition("\nOutput:\n")[2].removesuffix("]") or "…"
    as_poll = Result(kind="result", text=f"Exit code: {exit_code}\nOutput:\n{printed}", ref=notice.ref)
    for handle in sorted(jobs.keys() & re.findall(r"[\w-]+", heading[:300])):
        event = replace(jobs.pop(handle), job=handle)
        if status == "cancelled":
            event = replace(event, outcome="cancelled")
        elif event.commands:
            event = judge_event(event, as_poll)
        else:
            event = replace(event, outcome="failed" if exit_code else "done")
        errors = event.errors or ([code[0]] if code and exit_code else [])
        yield replace(event, result=replace(as_poll, text=notice.text), errors=errors)
