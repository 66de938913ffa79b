"""What is worth quoting: the assistant's reports and decisions, and the sources that it read.

A source is quoted with its name, since a tool's text has no authority.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from hermes_mcp.events.calls import describe_call, shows_content
from hermes_mcp.events.outcomes import extract_opening, strip_framing
from hermes_mcp.model.conversation import Result
from hermes_mcp.model.memory import Item, Section
from hermes_mcp.model.versions import SUMMARY_OPENING
from hermes_mcp.summarizers.extractive.stretch import (
    Exchange,
    Statement,
    Stretch,
    group_statements,
    is_planning,
    join_statements,
    split_statements,
)
from hermes_mcp.summary.index import find_keys
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.markdown import SUMMARY_CHARS, parse_narrative

_THOROUGH = 10
_WORTH_SAYING, _WORTH_THINKING = 0.9, 1.9


_BRIEF_PARTS, _PART_CHARS = 4, 800
_ANSWER_CHARS = 420
_MOST_ANSWERS = 80
_DOCUMENT = re.compile(r"\.(?:mdx?|txt|rst|adoc)\b")
_LINE_NUMBER = re.compile(r"^ *\d+[→\t|:] ?", re.MULTILINE)


def read_prose(stretch: Stretch) -> Iterator[Item]:
    """Yield what the assistant said: its reports, its decisions with their reasons, and its findings."""
    reports = [number for number, speech in stretch.speeches.items() if speech.closes_turn]
    thorough = [number for number in reports if len(stretch.speeches[number].said) > _THOROUGH]
    latest = {*reports[-1:], *thorough[-1:]}
    for number, step in stretch.steps.items():
        yield from _read_user_decisions(step.request, number)
    for number, speech in stretch.speeches.items():
        said, thought = (
            [statement for statement in text if statement not in stretch.quoted]
            for text in (speech.said, speech.thought)
        )
        if speech.closes_turn:
            yield from _read_report(said, number, is_latest=number in latest)
        else:
            yield from _read_remarks(said, number, in_thought=False)
        yield from _read_remarks(thought, number, in_thought=True)


def _read_user_decisions(request: str, step: int) -> Iterator[Item]:
    """Yield the decisions in a short request.

    User's Words has these too, so they take only spare room. A long message is mostly pasted.
    """
    for statement in map(Statement, split_statements(request) if len(request) < 1_000 else ()):
        if statement.is_decision:
            yield Item("decisions", f'The user: "{statement}"', 2.4, step)


def _read_report(said: list[Statement], step: int, *, is_latest: bool) -> Iterator[Item]:
    """Yield a closing report in parts. It leads with its outcome, so each later part weighs less."""
    reasoned = said[1:] if len(said) > 3 else said
    decisions = [
        statement for statement in reasoned if statement.is_decision and len(statement.encode()) > 40
    ]
    for rank, decision in enumerate(sorted(decisions, key=lambda statement: -statement.worth)):
        yield Item("decisions", str(decision), 2.5 + min(decision.worth, 3.5) - min(rank, 6) * 0.4, step)
    for position, part in enumerate(group_statements(rest for rest in said if rest not in decisions)):
        worth = sum(statement.worth for statement in part) / len(part)
        weight = 3.4 + min(worth, 2) + 1.5 * is_latest - min(position, 6) * (0.6 - 0.2 * is_latest)
        yield Item("done" if position < 2 else "context", join_statements(part), weight, step)


def _read_remarks(said: list[Statement], step: int, *, in_thought: bool) -> Iterator[Item]:
    """Yield runs of telling statements. A decision's neighbours come with it, since they often say why."""
    least = _WORTH_THINKING if in_thought else _WORTH_SAYING
    telling = {statement for statement in said if statement.worth >= least}
    for first, second in pairwise(said):
        if first in telling and second.worth > 0.3 and (first.is_decision or second.is_decision):
            telling.add(second)
        elif second in telling and second.is_decision and first.worth > 0.5:
            telling.add(first)
    for is_telling, run in groupby(said, telling.__contains__):
        for part in group_statements(run) if is_telling else ():
            section: Section = "decisions" if any(statement.is_decision for statement in part) else "context"
            worth = max(statement.worth for statement in part)
            yield Item(section, join_statements(part), 2 + min(worth, 3.5) - 1.5 * in_thought, step)


def read_sources(stretch: Stretch) -> Iterator[Item]:
    """Yield Critical Context from what was only read."""
    yield from _read_host_summary(stretch)
    answered = [
        (exchange, exchange.result)
        for exchange in stretch.exchanges
        if exchange.result
        and not (exchange.failed or exchange.changed or exchange.call.ref in stretch.quoted)
    ]
    named = _find_requested_names(stretch)
    briefs = {
        exchange.call.ref: (exchange, result)
        for exchange, result in answered
        if _is_named(exchange, named) and _is_prose(result)
    }
    for position, (exchange, result) in enumerate(briefs.values()):
        # The first one says what the work is for, and the last what is being done now.
        yield from _quote_brief(exchange, result, 6.5 if position in (0, len(briefs) - 1) else 3.5)
    spoken = " ".join(statement for speech in stretch.speeches.values() for statement in speech.said)
    latest = {exchange.call.ref: (exchange, result) for exchange, result in answered}  # of a repeated call
    others = [pair for ref, pair in latest.items() if ref not in briefs and _is_an_answer(pair[0])]
    yield from filter(
        None, (_quote_answer(exchange, result, spoken) for exchange, result in others[-_MOST_ANSWERS:])
    )


def _find_requested_names(stretch: Stretch) -> set[str]:
    requests = [step.request[:2_000] for step in stretch.steps.values() if step.request]
    text = "\n".join([*(item.text for item in stretch.find_earlier("goal:")), *requests[:3], *requests[-10:]])
    return find_keys(text) | set(re.findall(r"#(\d\d+)", text))


def _is_named(exchange: Exchange, named: set[str]) -> bool:
    """Tell whether a call fetched something that a request names.

    The name ends an argument, or has a child's number after it. A folder of that name is not meant.
    """
    target = describe_call(exchange.call, 300)
    if shows_content(exchange.call) and not any(map(_DOCUMENT.search, exchange.read)):
        return False
    return any(name in target and not re.search(rf"{re.escape(name)}[/\w-]", target) for name in named)


def _extract_text(result: Result) -> str:
    return _LINE_NUMBER.sub("", strip_framing(result, _BRIEF_PARTS * _PART_CHARS * 2))


def _is_prose(result: Result) -> bool:
    text = _extract_text(result)[:1_500]
    signs, sentence_ends = (
        len(re.findall(r"[{};=()<>]", text)),
        len(re.findall(r"\w\w\w\. +[A-Z]|\w\.\n|。", text)),
    )
    return signs < len(text) / 50 and sentence_ends > len(text) / 800 and text.count("/") < len(text) / 40


def _quote_brief(exchange: Exchange, result: Result, weight: float) -> Iterator[Item]:
    """Quote a ticket or document that a request names, since it is part of that request."""
    source = describe_call(exchange.call, 60)
    for position, part in enumerate(
        group_statements(split_statements(_extract_text(result)), _PART_CHARS)[:_BRIEF_PARTS]
    ):
        text = (
            f'{source} goes on: "{join_statements(part)}"'
            if position
            else f'{source} returned: "{join_statements(part)}" ({result.ref})'
        )
        yield Item("context", text, weight - 2 * bool(position) - position * 0.7, exchange.step)


def _is_an_answer(exchange: Exchange) -> bool:
    if exchange.command:
        return not shows_content(exchange.call)
    return exchange.is_service and not is_planning(exchange.call)


def _quote_answer(exchange: Exchange, result: Result, spoken: str) -> Item | None:
    """Quote a record, a report or a program's output.

    It weighs more if the assistant went on to speak of it.
    """
    text = _extract_text(result).strip()
    if text.startswith(("{", "[")):
        quoted = fit_line(re.sub(r'"|(?<=:) ', "", text), _ANSWER_CHARS)
    elif "prompt" in exchange.call.fields or (not exchange.command and _is_prose(result)):
        found = split_statements(text)
        best = group_statements(
            sorted(found, key=lambda text: -Statement(text).worth), _ANSWER_CHARS * 3 // 2
        )[:1]
        quoted = join_statements([statement for statement in found if best and statement in best[0]])
    else:
        quoted = exchange.tally or extract_opening(result, _ANSWER_CHARS * 2 // 3)
    if len(quoted) < 12 or result.typed:
        return None
    echoes = sum(key in spoken for key in find_keys(f"{exchange.call.text[:300]} {quoted}"))
    weight = (0.8 if exchange.command else 2.6) + 0.6 * min(echoes, 3)
    return Item(
        "context",
        f'{describe_call(exchange.call, 80)} returned: "{quoted}" ({result.ref})',
        weight,
        exchange.step,
    )


def _read_host_summary(stretch: Stretch) -> Iterator[Item]:
    """Quote a host's own summary, unless the steps that it sums up were read too."""
    for number, step in stretch.steps.items():
        if stretch.assignment.first_step > 1 or step.role == "assistant":
            return
        for passage in step.passages:
            if passage.kind == "summary" and not passage.text.startswith(SUMMARY_OPENING):
                narrative = parse_narrative(passage.text[:SUMMARY_CHARS]).narrative
                for position, item in enumerate(narrative.items):
                    if found := split_statements(item.text):
                        text = f"From the host's summary: {fit_line(join_statements(found), 600)}"
                        yield Item("context", text, max(3, 6.5 - position / 10), number)
