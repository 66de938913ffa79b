"""The narrative without a model: chosen from what was said and done, never invented.

Each module reads the new steps for one kind of item. Old items stay until news on their topic replaces them.
"""

from collections.abc import Iterable
from dataclasses import replace

from hermes_mcp.model.memory import WRITTEN_WEIGHT, Item, Narrative
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive.actions import find_file_notes, read_edits, read_effects, read_runs
from hermes_mcp.summarizers.extractive.quotes import read_prose, read_sources
from hermes_mcp.summarizers.extractive.status import infer_next_steps, read_goal, read_plans, read_status
from hermes_mcp.summarizers.extractive.stretch import Stretch
from hermes_mcp.text.language import normalize, split_words

_READERS = (read_goal, read_plans, read_runs, read_effects, read_status, read_edits, read_sources, read_prose)
"""In this order, since each leaves out what those before it have quoted."""
_RECENCY = 1.5
_FOCUS = 3.0
_HEAVIEST = WRITTEN_WEIGHT - 0.6


def extract(assignment: Assignment) -> Narrative:
    """Bring a narrative up to date with the assignment's steps."""
    stretch = Stretch(assignment)
    found = [item for read in _READERS for item in read(stretch)]
    replaced = stretch.retired | {item.topic for item in found if item.topic}
    before, last = max(1, assignment.first_step - 1), stretch.last
    kept = [
        replace(item, weight=item.weight + _RECENCY * item.step * (1 / last - 1 / before))
        for item in assignment.previous.items
        if item.topic not in replaced
    ]
    focus = {word for word in split_words(assignment.focus) if len(word) > 3 or not word.isascii()}
    new = [_weigh(item, last, focus) for item in found]
    new += infer_next_steps([*kept, *new])
    notes = {**find_file_notes(stretch), **assignment.previous.file_notes}
    return Narrative(tuple(sorted(_drop_repeats([*kept, *new]), key=lambda item: item.step)), notes)


def _weigh(item: Item, last: int, focus: set[str]) -> Item:
    matches = len(focus.intersection(split_words(item.text))) if focus else 0
    weight = item.weight + _RECENCY * item.step / last + _FOCUS * min(matches, 2)
    return replace(item, weight=round(min(weight, _HEAVIEST), 2))


def _drop_repeats(items: Iterable[Item]) -> list[Item]:
    """Keep one of the items that say the same: a written one, or else the latest."""
    chosen: dict[tuple[str, str], Item] = {}
    for item in items:
        key = item.section, normalize(item.text)
        if key not in chosen or chosen[key].step:
            chosen[key] = item
    return list(chosen.values())
