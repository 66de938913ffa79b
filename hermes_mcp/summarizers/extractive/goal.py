"""Goal: the request that set the present task, and the latest one. A finished task moves to Done."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.cues import cues_in
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.compaction.sentences import words
from hermes_mcp.summarizers.extractive.stretch import Stretch

_TASK, _LATEST, _ANSWERED = "goal:task", "goal:latest", "goal:task:answered"
_GOAL_CHARS = 420
_BUILT_ON = "Earlier request, which later ones build on: "
_GOES_ON = re.compile(r"\W*(?:no|nope|also|and|but|btw|this|that|it|where|what|why|how)\b", re.IGNORECASE)
_CANCELS = re.compile(r"\b(?:never ?mind|(?:forget|scratch|cancel|drop|stop) (?:that|it|about))\b")


def read(stretch: Stretch) -> Iterator[Item]:
    task = next(iter(stretch.earlier(_TASK)), None)
    has_written_goal = any(not item.step for item in stretch.assignment.previous.section("goal"))
    stretch.retired |= {_TASK, _ANSWERED, _LATEST}
    latest: tuple[int, str] | None = None
    for number, request in _turns(stretch):
        if not request:
            task = task and replace(task, topic=_TASK if request is None else _ANSWERED)
            continue
        latest = number, request
        is_cancelled = bool(_CANCELS.search(request[:200].lower()))
        if task and (is_cancelled or (task.topic == _ANSWERED and _stands_alone(request))):
            yield _closed(task, "withdrawn" if is_cancelled else "answered")
            task = None
        elif task and task.topic == _ANSWERED and not task.text.startswith(_BUILT_ON):
            task = replace(task, text=_BUILT_ON + task.text)
        if task is None and not has_written_goal:
            task = Item("goal", one_line(request, _GOAL_CHARS), 9, number, _TASK)
    if task:
        yield replace(task, weight=9)
    if latest and not (task and task.text == one_line(latest[1], _GOAL_CHARS)):
        yield Item("goal", f"Latest request: {one_line(latest[1], _GOAL_CHARS)}", 8.5, latest[0], _LATEST)


def _turns(stretch: Stretch) -> Iterator[tuple[int, str | None]]:
    """Each request; "" where the assistant ends a turn with no question; None where it is at work or asks."""
    last_request = ""
    for number, step in stretch.steps.items():
        if speech := stretch.speeches.get(number):
            asks = any(said.is_question for said in speech.said[-3:])
            yield number, "" if speech.closes_turn and not asks else None
        if step.request:
            last_request = step.request
            yield number, last_request
    if (latest := stretch.assignment.latest_request) and latest != last_request:
        repeated = (
            item.step
            for item in stretch.earlier("goal:")
            if item.text.endswith(one_line(latest, _GOAL_CHARS))
        )
        yield next(repeated, stretch.last + 1), latest


def _stands_alone(request: str) -> bool:
    """It is not a question, an assent, a rule or an addition to what came before."""
    length = len(words(request[:400]))
    cues = cues_in(request[:16]) | (cues_in(request) & {"assent"} if length < 10 else set())
    follows = request.endswith(("?", "？")) or _GOES_ON.match(request) or cues & {"assent", "rule"}
    return length > 2 and not follows


def _closed(task: Item, how: str) -> Item:
    """The opening request usually says what the whole conversation is for, so it stays longest."""
    is_opening = task.step <= 3
    text = one_line(task.text.removeprefix(_BUILT_ON), _GOAL_CHARS if is_opening else 120)
    return Item("done", f"Earlier request, {how}: {text}", 6 if is_opening else 1, task.step)
