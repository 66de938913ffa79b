"""The hand-over: Goal, In Progress, Blocked and Next Steps, written anew each round from the present."""

from collections.abc import Iterator, Sequence

from hermes_mcp.events.calls import describe_call, shorten_command
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.output import extract_opening
from hermes_mcp.model.memory import Item, Narrative, Section
from hermes_mcp.model.present import Failure, Present, Request, Todo, TodoStatus, Unverified
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.runs import describe_failure, name_error
from hermes_mcp.summarizers.extractive.stretch import Moment, join_file_names
from hermes_mcp.summarizers.extractive.unverified import PROSE_FILE

_LAST_STEPS, _MOST_CALLS, _ANSWER_CHARS = 3, 4, 160
_BUILT_ON, _LATEST, _REPLIED = (
    "Earlier request, which later ones build on: ",
    "Latest request: ",
    " (replied to at [",
)
_TODO_SECTIONS: dict[TodoStatus, Section] = {
    "in_progress": "in_progress",
    "blocked": "blocked",
    "pending": "next_steps",
}


def write_goal(present: Present, *, has_written_goal: bool) -> Iterator[Item]:
    """Yield the request that set the task, and the latest one."""
    task, latest = present.task, present.latest
    if task and latest and not has_written_goal:
        yield _describe_request(task, _BUILT_ON, "goal:task")
    if task:
        label = _LATEST if latest or has_written_goal else ""
        yield _describe_request(latest or task, label, "goal:latest" if latest else "goal:task")


def _describe_request(request: Request, label: str, topic: str) -> Item:
    answers = f' – in reply to: "{request.answers}"' if request.answers else ""
    replied = f"{_REPLIED}{request.replied_at}])" if request.replied_at else ""
    return Item("goal", f"{label}{request.text}{answers}{replied}", weights.GOAL, request.step, topic)


def write_open_work(present: Present, last: int) -> Iterator[Item]:
    """Yield what is running, blocked or left to do. Each has a topic, by which the tail can overtake it."""

    def entry(section: Section, text: str, step: int, topic: object) -> Item:
        return Item(section, text, weights.PRESENT, step, f"open:{topic}")

    for job in present.jobs.values():
        what = shorten_command(
            job.arguments.get("command") or job.arguments.get("description", ""), _ANSWER_CHARS
        )
        yield entry(
            "in_progress",
            f"Job {job.handle} was running when last seen: {job.tool}({what})",
            job.step,
            job.handle,
        )
    for subject, failure, text in _describe_blocks(present, last):
        yield entry("blocked", text, failure.step, (subject, failure.step))
    for key, todo in present.todos.items():
        if todo.status != "done":
            yield entry(_TODO_SECTIONS[todo.status], f"To-do: {todo.text}", todo.step, (key, todo.status))
    if plan := present.plan:
        yield entry(
            "next_steps", f"Carry out what is left of the approved plan {plan.text}", plan.step, plan.step
        )
    if outline := present.outline:
        progress = ", and has been acted on in part or in full" * (present.request.changed_at >= outline.step)
        yield entry(
            "next_steps", f"This plan was stated{progress}: {outline.text}", outline.step, outline.step
        )
    untested, uncommitted = present.untested, present.uncommitted
    if not untested.since:  # with no check at all, the user may have tried the earlier turns' work
        untested = Unverified(paths=[path for path in untested.paths if path in present.request.paths])
    if untested.paths and (untested.since or not present.is_idle):
        text = _describe_unverified(untested, f"run of {untested.name}" if untested.since else "check")
        yield entry("next_steps", f"Untested: {text}", last, ("untested", untested.since))
    if uncommitted.paths and present.uses_git:
        text = _describe_unverified(uncommitted, "commit")
        yield entry(
            "next_steps",
            f"Uncommitted, as far as the calls show: {text}",
            last,
            ("uncommitted", uncommitted.since),
        )


def _describe_blocks(present: Present, last: int) -> Iterator[tuple[str, Failure, str]]:
    """Describe each failure that stands in the way, after its subject. No error is quoted twice."""
    told: dict[str, int] = {}
    for subject, failure in present.failures.items():
        is_new = failure.step >= last - 1 and not failure.changed and not present.is_idle
        if not (failure.blocks or is_new or (failure.outcome == "cancelled" and not failure.is_slip)):
            continue
        text, error = describe_failure(failure), name_error(failure)
        if failure.outcome == "failed":
            if error in told:
                text = text.replace(failure.error, f"the same error as at [{told[error]}]")
            if failure.changed and not failure.is_slip:
                text += f" Changed since, with no new run: {join_file_names(failure.changed)}."
            if error:
                told.setdefault(error, failure.step)
        yield subject, failure, text


def _describe_unverified(files: Unverified, event: str) -> str:
    since = f"since the last {event} [{files.since}]" if files.since else f"with no {event} seen since"
    return f"{join_file_names(reversed(files.paths))}, changed {since}"


def write_turn(present: Present, moments: Sequence[Moment], last: int) -> Iterator[Item]:
    """Yield how the turn stands, and what that asks of the next agent. Only `moments` may be told."""

    def entry(section: Section, text: str, step: int) -> Item:
        return Item(section, text, weights.GOAL, step, "now")

    request, intent = present.request, present.intent
    if question := present.question:
        label = "Awaits the user's answer" if question.asks else "The last reply leaves open"
        yield entry("next_steps", f'{label}: "{question.text}"', question.step)
    if present.is_idle or (
        moments and (moments[-1].closes_turn or moments[-1].is_aside) and not request.step
    ):
        return
    newest = [
        m for m in moments[-_LAST_STEPS:] if m.number >= max(request.step, intent.step if intent else 0)
    ]
    events = [event for moment in newest for event in moment.events if event.kind != "todos"]
    if moments and request.paths:
        text = f"Changed so far for the open request: {join_file_names(reversed(request.paths))}"
        yield entry("in_progress", text, request.changed_at)
    if present.aim and present.aim != intent:
        yield entry("next_steps", f'Announced, and not yet begun: "{present.aim.text}"', present.aim.step)
    calls, step = _describe_calls(events), _choose_next_step(present, events[-1] if events else None, last)
    if intent and not (events and events[-1].outcome == "done" and events[-1].has_effect):
        since = f" Since then: {calls}." if calls else ""
        yield entry("next_steps", f'Last stated intent: "{intent.text}"{since} {step}'.strip(), intent.step)
    else:
        done = f"The last calls: {calls}. " if calls else ""
        yield entry(
            "next_steps",
            done + (step or "Go on with the request under Goal, which has no final reply yet."),
            last,
        )


def _choose_next_step(present: Present, event: ToolEvent | None, last: int) -> str:
    """Say what follows from the last call and from what is still open."""
    failures = (
        f for f in reversed(present.failures.values()) if (f.blocks and not f.is_slip) or f.step >= last - 1
    )
    failure = next((failure for failure in failures if failure.outcome == "failed"), None)
    if failure and failure.changed:
        return f"Next: finish the fix, and run again what failed at [{failure.step}]."
    if failure and last - failure.step <= _LAST_STEPS:
        return f"Next: act on the failure at [{failure.step}]: mend it, try another way, or report it."
    if event is None:
        return ""
    if event.outcome == "running":
        return f"Next: wait for the job {event.job}".strip() + "."
    if event.outcome not in ("done", "unknown"):
        return "Next: find another way, or ask."
    if event.kind == "agent":  # what it changed is not seen
        return "Next: go on from what the agents reported."
    if event.changed and all(map(PROSE_FILE.fullmatch, event.changed)):
        return "Next: go on from that text, or put it to the user."
    if event.changed:
        return "Next: make any edits that go with these, and check them."
    if not (event.has_effect or event.is_check):
        doing = [todo.text for todo in present.todos.values() if todo.status == "in_progress"]
        if not (doing or present.request.changed_at):
            return "No change for this request is seen yet. Next: finish looking, then act or answer."
        work = f'the to-do "{doing[0]}"' if doing else "the request"
        return f"Next: use what that showed to finish {work}."
    if present.plan or present.outline or present.todos:
        return "Next: go on with the plan."
    commit = ", commit," if present.uncommitted.paths and present.uncommitted.since else ""
    return f"Next: do whatever of the request is left{commit} and report to the user."


def _describe_calls(events: Sequence[ToolEvent]) -> str:
    parts = []
    for event in list({id(event.call): event for event in events}.values())[-_MOST_CALLS:]:
        if event.touches and not (event.has_effect or event.tally):
            parts.append(
                f"{event.touches[-1].action} {join_file_names(touch.path for touch in event.touches)}"
            )
        elif event.outcome not in ("done", "unknown"):
            parts.append(f"{describe_call(event.call)}, {event.outcome}")
        else:
            is_telling = event.result and (len(event.output.text) < _ANSWER_CHARS or not event.only_looks)
            answer = event.tally or extract_opening(event.output.text, _ANSWER_CHARS) or "no output"
            parts.append(
                describe_call(event.call) + f" → {answer}" * bool(is_telling and not event.has_effect)
            )
    return "; ".join(dict.fromkeys(parts))


def adopt_entries(narrative: Narrative) -> Present:
    """Make the present of a narrative that has only entries: from database 1, or after notes."""
    present, statuses = Present(), {section: status for status, section in _TODO_SECTIONS.items()}
    for item in narrative.items:
        kind, _, key = item.topic.partition(":")
        if kind == "goal":
            text, is_replied, _ = item.text.removeprefix(_BUILT_ON).removeprefix(_LATEST).partition(_REPLIED)
            has_reply = is_replied or key.endswith(":answered")
            request = Request(item.step, text, replied_at=item.step + 1 if has_reply else 0)
            present.task, present.latest = (present.task, request) if present.task else (request, None)
        elif kind == "plan" and item.section in statuses:
            present.todos[key] = Todo(item.step, item.text, statuses[item.section])
        elif kind == "failure" and item.section == "blocked":
            present.failures[key] = Failure(item.step, item.text, blocks=True)
    return present
