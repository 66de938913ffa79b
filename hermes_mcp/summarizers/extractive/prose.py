"""What the assistant said: its reports, its decisions with their reasons, and its findings."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from hermes_mcp.compaction.narrative import Item, Section
from hermes_mcp.summarizers.extractive.plain import in_parts, joined, statements
from hermes_mcp.summarizers.extractive.statement import Statement
from hermes_mcp.summarizers.extractive.stretch import Stretch

_THOROUGH = 10
_WORTH_SAYING, _WORTH_THINKING = 0.9, 1.9


def read(stretch: Stretch) -> Iterator[Item]:
    reports = [number for number, speech in stretch.speeches.items() if speech.closes_turn]
    thorough = [number for number in reports if len(stretch.speeches[number].said) > _THOROUGH]
    latest = {*reports[-1:], *thorough[-1:]}
    for number, step in stretch.steps.items():
        yield from _chosen_by_the_user(step.request, number)
    for number, speech in stretch.speeches.items():
        said, thought = (
            [statement for statement in text if statement not in stretch.quoted]
            for text in (speech.said, speech.thought)
        )
        if speech.closes_turn:
            yield from _report(said, number, is_latest=number in latest)
        else:
            yield from _remarks(said, number, in_thought=False)
        yield from _remarks(thought, number, in_thought=True)


def _chosen_by_the_user(request: str, step: int) -> Iterator[Item]:
    """User's Words has these too, so they take only spare room. A long message is mostly pasted."""
    for statement in map(Statement, statements(request) if len(request) < 1_000 else ()):
        if statement.is_decision:
            yield Item("decisions", f'The user: "{statement}"', 2.4, step)


def _report(said: list[Statement], step: int, *, is_latest: bool) -> Iterator[Item]:
    """A report leads with its outcome, so each later part weighs less."""
    reasoned = said[1:] if len(said) > 3 else said
    decisions = [
        statement for statement in reasoned if statement.is_decision and len(statement.encode()) > 40
    ]
    for rank, decision in enumerate(sorted(decisions, key=lambda statement: -statement.worth)):
        yield Item("decisions", str(decision), 2.5 + min(decision.worth, 3.5) - min(rank, 6) * 0.4, step)
    for position, part in enumerate(in_parts(rest for rest in said if rest not in decisions)):
        worth = sum(statement.worth for statement in part) / len(part)
        weight = 3.4 + min(worth, 2) + 1.5 * is_latest - min(position, 6) * (0.6 - 0.2 * is_latest)
        yield Item("done" if position < 2 else "context", joined(part), weight, step)


def _remarks(said: list[Statement], step: int, *, in_thought: bool) -> Iterator[Item]:
    """Runs of telling statements. A decision's neighbours come with it: they say why, or what came of it."""
    least = _WORTH_THINKING if in_thought else _WORTH_SAYING
    telling = {statement for statement in said if statement.worth >= least}
    for first, second in pairwise(said):
        if first in telling and second.worth > 0.3 and (first.is_decision or second.is_decision):
            telling.add(second)
        elif second in telling and second.is_decision and first.worth > 0.5:
            telling.add(first)
    for is_telling, run in groupby(said, telling.__contains__):
        for part in in_parts(run) if is_telling else ():
            section: Section = "decisions" if any(statement.is_decision for statement in part) else "context"
            worth = max(statement.worth for statement in part)
            yield Item(section, joined(part), 2 + min(worth, 3.5) - 1.5 * in_thought, step)
