"""The entries about the past: their weights as time goes on, and which of them are worth their tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hermes_mcp.model.memory import CUMULATIVE, Item
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.overtaken import mark_overtaken
from hermes_mcp.summarizers.extractive.stretch import SAID, Moment
from hermes_mcp.summarizers.extractive.written import date_entry
from hermes_mcp.text.language import find_stems, split_words

_MOST_ENTRIES = 1_500
"""More than a narrative can store."""
_COMPARED = 20
_DATED = "dated"


def update_past(assignment: Assignment, found: Iterable[Item], moments: Sequence[Moment]) -> list[Item]:
    """Add new entries to the earlier ones. Of those on one topic the last stays; an empty one retires it."""
    last = assignment.first_step + len(assignment.steps) - 1
    items = [
        *_keep_earlier(assignment, last, moments[: len(assignment.steps)]),
        *_weigh(found, assignment.focus, last),
    ]
    newest = {item.topic: at for at, item in enumerate(items)}
    ends = [moment.number for moment in moments if moment.ends_work and moment.number <= last][-_COMPARED:]
    items = [
        _age(item, sum(end > item.step for end in ends))
        for at, item in enumerate(items)
        if item.text and (not (item.topic and item.step) or newest[item.topic] == at)
    ]
    worthy = [at for at, item in enumerate(items) if item.weight >= weights.WORTH_KEEPING]
    kept = sorted(worthy, key=lambda at: items[at].weight)[-_MOST_ENTRIES:]
    return _drop_repeats(mark_overtaken([items[at] for at in sorted(kept)], moments))


def _keep_earlier(assignment: Assignment, last: int, read: Sequence[Moment]) -> Iterator[Item]:
    """Yield the earlier entries that go on. What an author wrote about the present is now about the past."""
    before = max(1, assignment.first_step - 1)
    for item in assignment.previous.items:
        if item.step and item.section in CUMULATIVE:
            yield replace(
                item, weight=round(item.weight + weights.RECENCY * item.step * (1 / last - 1 / before), 2)
            )
        elif not item.step:
            stands = item.section in (*CUMULATIVE, "goal") or item.topic == _DATED
            yield item if stands else replace(item, text=date_entry(item.text, before, read), topic=_DATED)


def _weigh(items: Iterable[Item], focus: str, last: int) -> Iterator[Item]:
    wanted = {word for word in split_words(focus) if len(word) > 3 or not word.isascii()}
    for item in items:
        matches = min(len(wanted.intersection(split_words(item.text))), weights.MOST_FOCUS) if wanted else 0
        weight = (
            min(item.weight + weights.RECENCY * item.step / last, weights.PRESENT) + weights.FOCUS * matches
        )
        yield replace(item, weight=round(min(weight, weights.GOAL), 2))


def _age(item: Item, later_ends: int) -> Item:
    is_aging = later_ends and item.topic.startswith(SAID)
    return replace(item, weight=round(item.weight - weights.SETTLED * later_ends, 2)) if is_aging else item


def _drop_repeats(items: list[Item]) -> list[Item]:
    """Drop each extracted entry that a heavier one says as well."""
    holders: defaultdict[str, list[int]] = defaultdict(list)
    kept: set[int] = set()
    for at in sorted(range(len(items)), key=lambda at: (-items[at].weight, -at)):
        item, stems = items[at], find_stems(items[at].text)
        shared = Counter(other for stem in stems for other in holders[stem][-_COMPARED:])
        enough = len(stems) * (weights.SAID_BEFORE if item.topic.startswith(SAID) else 1)
        repeats = (other for other, count in shared.items() if count >= enough)
        # Two actions may be told in the same words, so they must be the same to the letter.
        if not item.step or not any(
            item.topic.startswith(SAID) or items[other].text == item.text for other in repeats
        ):
            kept.add(at)
            for stem in stems:
                holders[stem].append(at)
    return [item for at, item in enumerate(items) if at in kept]
