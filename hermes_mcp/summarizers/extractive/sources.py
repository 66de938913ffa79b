"""Critical Context from what was only read: quoted and attributed, since a tool's text has no authority."""

import re
from collections.abc import Iterator

from hermes_mcp.compaction import actions, outputs
from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.ledger import terms
from hermes_mcp.compaction.markdown import parse_narrative
from hermes_mcp.compaction.marker import SUMMARY_OPENING
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.conversation import Result
from hermes_mcp.summarizers.extractive.plain import in_parts, joined, statements
from hermes_mcp.summarizers.extractive.plans import is_planning
from hermes_mcp.summarizers.extractive.statement import Statement
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch

_BRIEF_PARTS, _PART_CHARS = 4, 800
_ANSWER_CHARS = 420
_MOST_ANSWERS = 80
_DOCUMENT = re.compile(r"\.(?:mdx?|txt|rst|adoc)\b")
_LINE_NUMBER = re.compile(r"^ *\d+[→\t|:] ?", re.MULTILINE)


def read(stretch: Stretch) -> Iterator[Item]:
    yield from _opening_summary(stretch)
    answered = [
        (exchange, exchange.result)
        for exchange in stretch.exchanges
        if exchange.result
        and not (exchange.failed or exchange.changed or exchange.call.ref in stretch.quoted)
    ]
    named = _named_in_requests(stretch)
    briefs = {
        exchange.call.ref: (exchange, result)
        for exchange, result in answered
        if _is_named(exchange, named) and _is_prose(result)
    }
    for position, (exchange, result) in enumerate(briefs.values()):
        # The first one says what the work is for, and the last what is being done now.
        yield from _brief(exchange, result, 6.5 if position in (0, len(briefs) - 1) else 3.5)
    spoken = " ".join(statement for speech in stretch.speeches.values() for statement in speech.said)
    latest = {exchange.call.ref: (exchange, result) for exchange, result in answered}  # of a repeated call
    others = [pair for ref, pair in latest.items() if ref not in briefs and _is_an_answer(pair[0])]
    yield from filter(
        None, (_answer(exchange, result, spoken) for exchange, result in others[-_MOST_ANSWERS:])
    )


def _named_in_requests(stretch: Stretch) -> set[str]:
    requests = [step.request[:2_000] for step in stretch.steps.values() if step.request]
    text = "\n".join([*(item.text for item in stretch.earlier("goal:")), *requests[:3], *requests[-10:]])
    return terms.keys_in(text) | set(re.findall(r"#(\d\d+)", text))


def _is_named(exchange: Exchange, named: set[str]) -> bool:
    """The name ends an argument, or has a child's number after it. A folder of that name is not meant."""
    target = actions.describe(exchange.call, 300)
    if actions.shows_content(exchange.call) and not any(map(_DOCUMENT.search, exchange.read)):
        return False
    return any(name in target and not re.search(rf"{re.escape(name)}[/\w-]", target) for name in named)


def _text(result: Result) -> str:
    return _LINE_NUMBER.sub("", outputs.unframed(result, _BRIEF_PARTS * _PART_CHARS * 2))


def _is_prose(result: Result) -> bool:
    text = _text(result)[:1_500]
    signs, sentence_ends = (
        len(re.findall(r"[{};=()<>]", text)),
        len(re.findall(r"\w\w\w\. +[A-Z]|\w\.\n|。", text)),
    )
    return signs < len(text) / 50 and sentence_ends > len(text) / 800 and text.count("/") < len(text) / 40


def _brief(exchange: Exchange, result: Result, weight: float) -> Iterator[Item]:
    """A ticket or document that a request names is part of that request."""
    source = actions.describe(exchange.call, 60)
    for position, part in enumerate(in_parts(statements(_text(result)), _PART_CHARS)[:_BRIEF_PARTS]):
        text = (
            f'{source} goes on: "{joined(part)}"'
            if position
            else f'{source} returned: "{joined(part)}" ({result.ref})'
        )
        yield Item("context", text, weight - 2 * bool(position) - position * 0.7, exchange.step)


def _is_an_answer(exchange: Exchange) -> bool:
    if exchange.command:
        return not actions.shows_content(exchange.call)
    return exchange.is_service and not is_planning(exchange.call)


def _answer(exchange: Exchange, result: Result, spoken: str) -> Item | None:
    """A record, a report or a program's output. It weighs more if the assistant went on to speak of it."""
    text = _text(result).strip()
    if text.startswith(("{", "[")):
        quoted = one_line(re.sub(r'"|(?<=:) ', "", text), _ANSWER_CHARS)
    elif "prompt" in exchange.call.fields or (not exchange.command and _is_prose(result)):
        found = statements(text)
        best = in_parts(sorted(found, key=lambda text: -Statement(text).worth), _ANSWER_CHARS * 3 // 2)[:1]
        quoted = joined([statement for statement in found if best and statement in best[0]])
    else:
        quoted = exchange.tally or outputs.opening(result, _ANSWER_CHARS * 2 // 3)
    if len(quoted) < 12 or result.typed:
        return None
    echoes = sum(key in spoken for key in terms.keys_in(f"{exchange.call.text[:300]} {quoted}"))
    weight = (0.8 if exchange.command else 2.6) + 0.6 * min(echoes, 3)
    return Item(
        "context",
        f'{actions.describe(exchange.call, 80)} returned: "{quoted}" ({result.ref})',
        weight,
        exchange.step,
    )


def _opening_summary(stretch: Stretch) -> Iterator[Item]:
    """A host's own summary is all there is of what came before, unless those steps were read too."""
    for number, step in stretch.steps.items():
        if stretch.assignment.first_step > 1 or step.role == "assistant":
            return
        for passage in step.passages:
            if passage.kind == "summary" and not passage.text.startswith(SUMMARY_OPENING):
                for position, item in enumerate(parse_narrative(passage.text).narrative.items):
                    if found := statements(item.text):
                        text = f"From the host's summary: {one_line(joined(found), 600)}"
                        yield Item("context", text, max(3, 6.5 - position / 10), number)
