"""In Progress and Next Steps: where the work stood at the last step. Each round replaces these."""

from collections.abc import Iterator
from itertools import takewhile

from hermes_mcp.compaction import actions
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.summarizers.extractive.effects import commit_message
from hermes_mcp.summarizers.extractive.plans import is_planning
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch, file_names

_NOW = "now"
_LAST_STEPS = 4
_PLAN_STEPS = 30


def read(stretch: Stretch) -> Iterator[Item]:
    if stretch.speeches:
        stretch.retired.add(_NOW)
        yield from _unverified_changes(stretch)
        yield from _intentions(stretch)
        yield from _last_steps(stretch)
    last = stretch.steps[stretch.last]
    if last.request:
        text = f"Not yet answered at this step: {actions.one_line(last.request, 200)}"
        yield Item("in_progress", text, 6, stretch.last, _NOW)


def next_step_if_none(items: list[Item]) -> list[Item]:
    """With nothing planned beyond them, the open task and the open failure are what comes next."""
    if any(item.section == "next_steps" for item in items):
        return []
    tasks = [item for item in items if item.section == "in_progress" and item.topic.startswith("plan:")]
    failures = [item for item in items if item.section == "blocked" and item.step]
    return [
        *(Item("next_steps", f"Finish: {task.text}", 6, task.step, _NOW) for task in tasks[:1]),
        *(
            Item("next_steps", "Deal with the failure under Blocked.", 6, last.step, _NOW)
            for last in failures[-1:]
        ),
    ]


def _unverified_changes(stretch: Stretch) -> Iterator[Item]:
    commits = [exchange.step for exchange in stretch.exchanges if commit_message(exchange)]
    tests = [exchange.step for exchange in stretch.exchanges if exchange.tally]
    for event, steps in (("commit", commits), ("test run", tests)):
        old = stretch.earlier(f"since {event}:")
        if steps:
            stretch.retired |= {item.topic for item in old}
        edits = [e for e in stretch.exchanges if e.changed and e.step > max(steps, default=0)]
        if edits and (steps or old or event == "commit"):
            since = f"since the last {event} [{steps[-1]}]" if steps else f"with no {event} seen after"
            names = file_names([path for edit in reversed(edits) for path in edit.changed], 12)
            topic = f"since {event}:{stretch.last}"
            yield Item("in_progress", f"Changed {since}: {names}", 6.5, edits[-1].step, topic)


def _last_steps(stretch: Stretch) -> Iterator[Item]:
    """The turn's newest steps, unless it has ended."""
    for age, number in enumerate(sorted(stretch.speeches, reverse=True)[:_LAST_STEPS]):
        speech = stretch.speeches[number]
        if speech.closes_turn:
            return
        calls = [e for e in stretch.exchanges if e.step == number and e.call.ref not in stretch.quoted]
        said = stretch.quote(speech.said or speech.thought[-2:], 300)
        briefs = (_in_brief(e, 160 if age < 2 else 60) for e in calls[:3] if not is_planning(e.call))
        did = "; ".join(dict.fromkeys(briefs))
        if said or did:
            yield Item("in_progress", f"{said} {did}".strip(), 7.5 - age, number, _NOW)


def _in_brief(exchange: Exchange, limit: int) -> str:
    result = exchange.result
    if exchange.changed:
        return f"(changed {file_names(exchange.changed)})"
    if result and actions.path_of(exchange.call) and "pattern" not in exchange.call.fields:
        return f"(read {file_names([actions.path_of(exchange.call)])})"
    answer = "no result yet" if result is None else actions.one_line(result.text[len(result.lead) :], limit)
    return f"{actions.describe(exchange.call, 90)} → {answer or 'no output'}"


def _intentions(stretch: Stretch) -> Iterator[Item]:
    """What the last report leaves open or, in the middle of a turn, the latest plan that was spelt out."""
    for number in sorted(stretch.speeches, reverse=True)[:_PLAN_STEPS]:
        speech = stretch.speeches[number]
        if speech.closes_turn:
            if any(step.request for later, step in stretch.steps.items() if later > number):
                return  # the person has since said what comes next
            start = next((at for at, said in enumerate(speech.said) if said.is_next_step), None)
            asked = [said for said in speech.said[-3:] if said.is_question]
            if left := stretch.quote(asked if start is None else speech.said[start:], 700):
                yield Item("next_steps", left, 7, number, _NOW)
            return
        for text in (speech.said, speech.thought):
            if starts := [at for at, statement in enumerate(text) if statement.is_plan]:
                plan = [text[starts[-1]], *takewhile(lambda more: more[0].isdigit(), text[starts[-1] + 1 :])]
                yield Item("next_steps", f"Plan at that step: {stretch.quote(plan, 800)}", 6.5, number, _NOW)
                return
    yield from _last_announcement(stretch)


def _last_announcement(stretch: Stretch) -> Iterator[Item]:
    for number in sorted(stretch.speeches, reverse=True)[:_LAST_STEPS]:
        if intents := [said for said in stretch.speeches[number].said if said.is_intent]:
            yield Item("next_steps", f"Last announced: {intents[-1]}", 5, number, _NOW)
            return
