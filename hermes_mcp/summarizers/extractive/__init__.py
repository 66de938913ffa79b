"""The narrative without a model: chosen from what was said and done, never invented.

Each module reads the new steps for one kind of item. Old items stay until news on their topic replaces them.
"""

from collections.abc import Iterable
from dataclasses import replace

from hermes_mcp.compaction.narrative import WRITTEN_WEIGHT, Item, Narrative
from hermes_mcp.compaction.sentences import comparable, words
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive import edits, effects, goal, plans, prose, runs, sources, status
from hermes_mcp.summarizers.extractive.stretch import Stretch

_READERS = (goal.read, plans.read, runs.read, effects.read, status.read, edits.read, sources.read, prose.read)
"""In this order, since each leaves out what those before it have quoted."""
_RECENCY = 1.5
_FOCUS = 3.0
_HEAVIEST = WRITTEN_WEIGHT - 0.6


def extract(assignment: Assignment) -> Narrative:
    stretch = Stretch(assignment)
    found = [item for read in _READERS for item in read(stretch)]
    replaced = stretch.retired | {item.topic for item in found if item.topic}
    before, last = max(1, assignment.first_step - 1), stretch.last
    kept = [
        replace(item, weight=item.weight + _RECENCY * item.step * (1 / last - 1 / before))
        for item in assignment.previous.items
        if item.topic not in replaced
    ]
    focus = {word for word in words(assignment.focus) if len(word) > 3 or not word.isascii()}
    new = [_weighed(item, last, focus) for item in found]
    new += status.next_step_if_none([*kept, *new])
    notes = {**edits.file_notes(stretch), **assignment.previous.file_notes}
    return Narrative(tuple(sorted(_distinct([*kept, *new]), key=lambda item: item.step)), notes)


def _weighed(item: Item, last: int, focus: set[str]) -> Item:
    matches = len(focus.intersection(words(item.text))) if focus else 0
    weight = item.weight + _RECENCY * item.step / last + _FOCUS * min(matches, 2)
    return replace(item, weight=round(min(weight, _HEAVIEST), 2))


def _distinct(items: Iterable[Item]) -> list[Item]:
    """Of items that say the same, a written one stays, or else the latest."""
    chosen: dict[tuple[str, str], Item] = {}
    for item in items:
        key = item.section, comparable(item.text)
        if key not in chosen or chosen[key].step:
            chosen[key] = item
    return list(chosen.values())
