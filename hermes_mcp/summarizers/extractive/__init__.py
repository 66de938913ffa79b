"""The narrative without a model: chosen from what was said and done, never invented.

Each step is folded into the `Present`, from which the hand-over is written. What a step leaves behind becomes
an entry about the past, which stays until a later one on its topic replaces it.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace

from hermes_mcp.model.memory import Item, Narrative
from hermes_mcp.model.present import Present, Request
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive.edits import follow_edits
from hermes_mcp.summarizers.extractive.effects import follow_effects
from hermes_mcp.summarizers.extractive.handover import adopt_entries, write_goal, write_open_work, write_turn
from hermes_mcp.summarizers.extractive.past import update_past
from hermes_mcp.summarizers.extractive.plans import follow_plans, list_ticked
from hermes_mcp.summarizers.extractive.prose import read_prose
from hermes_mcp.summarizers.extractive.runs import follow_runs
from hermes_mcp.summarizers.extractive.sources import read_host_summary, read_sources
from hermes_mcp.summarizers.extractive.stretch import Moment, read_moments
from hermes_mcp.summarizers.extractive.turns import follow_turn, hear_request, quote_request
from hermes_mcp.summarizers.extractive.unverified import follow_unverified
from hermes_mcp.summarizers.extractive.written import date_file_notes
from hermes_mcp.summary.dates import add_date

_HOSTS_TASK = "The work that the host's summary tells of, under Critical Context."


def extract(assignment: Assignment) -> Narrative:
    """Bring a narrative up to date with the assignment's steps."""
    previous, count = assignment.previous, len(assignment.steps)
    present, notes = deepcopy(previous.present) or adopt_entries(previous), dict(previous.file_notes)
    requests = "\n".join(request.text for request in (present.task, present.latest) if request)
    moments = read_moments(assignment, is_idle=present.is_idle)
    read, tail = moments[:count], moments[count:]
    if previous.present is None and assignment.first_step > 1:
        notes = date_file_notes(notes, read)
    found = list(read_host_summary(read)) if assignment.first_step == 1 else []
    if found and not any(moment.request for moment in read):
        present.task = present.task or Request(found[0].step, _HOSTS_TASK)
    found += [*_fold(present, read, notes), *read_sources(read, requests)]
    past = update_past(assignment, [*found, *list_ticked(present.todos.values())], moments)
    items = (*sorted(past, key=lambda item: item.step), *_hand_over(present, read, tail, assignment))
    dated = (replace(item, text=add_date(item.text, assignment.dates.get(item.step, ""))) for item in items)
    return Narrative(tuple(dated), notes, present)


def _fold(present: Present, moments: Iterable[Moment], notes: dict[str, str]) -> Iterator[Item]:
    """Fold moments into the present. Each reader leaves out the statements that those before it quoted."""
    for moment in moments:
        yield from follow_runs(present, moment)
        follow_edits(moment, notes, present.uncommitted.paths)
        follow_unverified(present, moment)
        yield from follow_effects(present, moment)
        yield from follow_plans(present, moment)
        yield from follow_turn(present, moment)
        yield from read_prose(present, moment)
        yield from hear_request(present, moment)


def _hand_over(
    present: Present, read: Sequence[Moment], tail: Sequence[Moment], assignment: Assignment
) -> Iterator[Item]:
    """Yield the entries about the present, but none that the tail has overtaken.

    Of the tail they tell only what was asked and meant, since a rewind may undo what was done in it.
    """
    last, after = read[-1].number, deepcopy(present)
    for _ in _fold(after, tail, {}):
        pass
    has_written_goal = any(not item.step for item in assignment.previous.get_section("goal"))
    # A request from before these steps is known to the goal's author, and its step is not known here.
    if after.task is None and assignment.latest_request and not has_written_goal:
        after.task = Request(last, quote_request(assignment.latest_request))
    yield from write_goal(after, has_written_goal=has_written_goal)
    yield from write_turn(after, () if tail else read, last + len(tail))
    still_open = {item.topic for item in write_open_work(after, last + len(tail))}
    yield from (item for item in write_open_work(present, last) if item.topic in still_open)
