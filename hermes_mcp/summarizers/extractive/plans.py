"""Plans: to-do lists, the plan that the user approved, and what the assistant says that it will do."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, takewhile

from hermes_mcp.events.todos import update_todos
from hermes_mcp.model.memory import Item
from hermes_mcp.model.present import Present, Said, Todo
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import (
    join_statements,
    split_paragraphs,
    strip_code,
    take_statements,
)
from hermes_mcp.summarizers.extractive.stretch import Moment, retire
from hermes_mcp.text.language import find_stems, fit_line

_READ_CHARS, _PLAN_CHARS, _OUTLINE_CHARS, _INTENT_CHARS = 40_000, 3_200, 700, 360
_MOST_PARTS, _REMARK_CHARS = 80, 240
_PLAN_PART = re.compile(r"^(?=#{1,4} |\d{1,2}[.)] )", re.MULTILINE)
_NUMBERED = re.compile(r"\b[2-9]\. ")
_SOME_STEPS = re.compile(r"\b(?:steps?|phases?) \d|\bfirst\b", re.IGNORECASE)


def follow_plans(present: Present, moment: Moment) -> Iterator[Item]:
    for event in (event for event in moment.events if event.outcome in ("done", "unknown")):
        if event.kind == "proposal" and event.outcome == "done" and (plan := event.call.fields.get("plan")):
            present.plan, present.outline = Said(moment.number, _condense_plan(plan, event.call.ref)), None
        elif (todos := update_todos(present.todos, event, moment.number)) is not None:
            yield from list_ticked(todo for key, todo in present.todos.items() if key not in todos)
            yield from retire(moment.number, *(f"unticked:{todo.text}" for todo in todos.values()))
            is_finished = all(todo.status == "done" for todo in todos.values())
            yield from list_ticked(todos.values() if is_finished else ())
            present.todos, present.outline = {} if is_finished else todos, None
    if 0 < len(words := moment.request) <= _REMARK_CHARS:
        _note_remark(present, words)
    if moment.closes_turn:
        yield from _read_last_reply(present, moment)
    elif moment.step.role == "assistant" and not moment.is_aside:
        _note_intent(present, moment)


def _note_remark(present: Present, words: str) -> None:
    """Show each pending to-do that the user names with what they said, since it may call it off."""
    stems = find_stems(words)
    for todo in present.todos.values():
        own = find_stems(todo.text)
        if todo.status == "pending" and len(own & stems) * 3 >= len(own) * 2 > 0:
            todo.text += f' – Later, the user said: "{fit_line(words, _REMARK_CHARS)}"'


def _condense_plan(plan: str, ref: str) -> str:
    """Write a plan on one line. If it is long, each step gets the same share, so that none is missing."""
    parts = [
        join_statements(chain.from_iterable(split_paragraphs(part))) or part.strip("# \n")
        for part in _PLAN_PART.split(strip_code(plan[:_READ_CHARS]))[:_MOST_PARTS]
    ]
    shares = range(_PLAN_CHARS, 0, -20)
    share = next(chars for chars in shares if sum(min(len(part), chars) for part in parts) <= _PLAN_CHARS)
    return f"({ref}) {join_statements(filter(None, (fit_line(part, share) for part in parts)))}"


def list_ticked(todos: Iterable[Todo]) -> Iterator[Item]:
    if ticked := [todo for todo in todos if todo.status == "done"]:
        text = f"To-dos ticked off: {join_statements(todo.text for todo in ticked)}"
        yield Item("done", text, weights.TODOS, max(todo.step for todo in ticked), f"ticked:{ticked[0].text}")


def _note_intent(present: Present, moment: Moment) -> None:
    said = list(chain.from_iterable(moment.paragraphs)) or moment.thoughts
    if listed := list(dropwhile(lambda statement: not statement.is_plan, said)):
        outline = [listed[0], *takewhile(_NUMBERED.search, listed[1:])]
        present.outline = Said(moment.number, join_statements(take_statements(outline, _OUTLINE_CHARS)))
        moment.quoted.update(outline)
        present.intent = present.aim = None
    last = take_statements((s for s in reversed(said) if s.worth or s.is_announcement), _INTENT_CHARS)
    if last and not listed:
        present.intent = Said(moment.number, join_statements(reversed(last)).removesuffix(":"))
        if any(s.is_announcement and s.worth and not s.refers_back for s in last):
            present.aim = present.intent
    if moment.has_changes:
        present.aim = None


def _read_last_reply(present: Present, moment: Moment) -> Iterator[Item]:
    """Note a plan that a reply offers, and close what it reports as done."""
    said, is_offer = moment.said, "<proposed_plan>" in moment.text
    if (is_offer or any(statement.is_plan for statement in said)) and not present.request.changed_at:
        ref = next(passage.ref for passage in moment.step.passages if passage.kind in ("assistant", "call"))
        present.offer = Said(moment.number, _condense_plan(moment.text, ref))
    reported = [s for s in said if "done" in s.cues and "failed" not in s.cues and not s.is_open_work]
    stems = find_stems(" ".join(reported))
    present.todos = {
        key: todo
        for key, todo in present.todos.items()
        if todo.status == "done" or not find_stems(todo.text) <= stems
    }
    if reported and not (
        any(statement.is_open_work for statement in said) or _SOME_STEPS.search(moment.text)
    ):
        yield from _leave_plan(present)


def _leave_plan(present: Present) -> Iterator[Item]:
    if plan := present.plan:
        text = f"The user approved this plan {fit_line(plan.text, _OUTLINE_CHARS)}"
        yield Item("decisions", text, weights.TURN, plan.step)
    present.plan = None


def leave_plans(present: Present, step: int) -> Iterator[Item]:
    """Move the plans of a task to the past, since a new task has begun."""
    yield from _leave_plan(present)
    yield from list_ticked(present.todos.values())
    if left := [todo.text for todo in present.todos.values() if todo.status != "done"]:
        text = f"To-dos that were not ticked off when this request came: {join_statements(left)}"
        yield Item("context", text, weights.TURN, step, f"unticked:{left[0]}")
    present.todos, present.outline = {}, None
