"""What was only read: the documents that a request names, services' answers, and a host's own summary.

A source is quoted with its name, since a tool's text has no authority.
"""

import re
from collections.abc import Iterator, Sequence

from hermes_mcp.events.calls import describe_call
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.output import extract_opening
from hermes_mcp.model.memory import Item
from hermes_mcp.model.versions import SUMMARY_OPENING
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import (
    Statement,
    join_statements,
    pick_telling,
    split_paragraphs,
    take_statements,
)
from hermes_mcp.summarizers.extractive.stretch import Moment
from hermes_mcp.summary.index import find_keys
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.markdown import SUMMARY_CHARS, parse_narrative

_BRIEF_PARTS, _PART_CHARS, _ANSWER_CHARS = 3, 800, 400
_MOST_ANSWERS, _USED_CHARS = 60, 20_000
_MOST_HITS, _HIT_CHARS = 4, 180
_HIT = re.compile(r'"(?:url|snippet)": ?"((?:[^"\\]|\\.){4,}+)"')
"""A search result's address or text."""
_LINK = re.compile(r"!?\[([^\[\]]{0,300})\]\([^()\s]*+\)")
_DOCUMENT = re.compile(r"\.(?:mdx?|txt|rst|adoc)\b")
_LINE_NUMBER = re.compile(r"^ *\d+[→\t|:] ?", re.MULTILINE)
_PAGE_FURNITURE = re.compile(
    r"(?:use|accept|all|of|manage|verwende[nt]|utili[sz]\w+(?: des)?|usamos) cookies"
    r"|cookie(?: policy| settings|を使用)"
    r"|privacy policy|our newsletter|skip to \w+ ?content|rights reserved|[!-~]{150}",
    re.I,
)


def read_sources(moments: Sequence[Moment], requests: str) -> Iterator[Item]:
    """Yield Critical Context from results. `requests` are the ones before these moments."""
    asked = [moment.request[:2_000] for moment in moments if moment.request]
    text = "\n".join([requests, *asked[:3], *asked[-10:]])
    named = find_keys(text) | set(re.findall(r"#(\d\d+)", text))
    # Of a repeated call, only the last counts.
    answered = {
        event.call.ref: (moment.number, event)
        for moment in moments
        for event in moment.events
        if event.kind in ("shell", "script", "read", "lookup", "agent") and not moment.is_aside
        if event.outcome in ("done", "unknown")
        and event.output.text
        and not (event.changed or event.has_effect)
    }
    briefs = [
        ref for ref, (_, event) in answered.items() if _is_named(event, named) and _is_prose(_strip(event))
    ]
    for ref in briefs:
        # The first one says what the work is for, and the last what is being done now.
        yield from _quote_brief(*answered.pop(ref), is_central=ref in (briefs[0], briefs[-1]))
    recent = moments[-_MOST_ANSWERS * 4 :]
    spoken = " ".join(
        text[:_USED_CHARS]
        for moment in recent
        for text in (moment.text, *(e.call.text for e in moment.events if e.has_effect or e.changed))
    )
    others = [(step, event) for step, event in answered.values() if not event.only_looks]
    for step, event in others[-_MOST_ANSWERS:]:
        if not event.is_check:
            yield from _quote_answer(step, event, spoken)


def _is_named(event: ToolEvent, named: set[str]) -> bool:
    """Tell whether a call fetched something that a request names.

    The name ends an argument, or has a child's number after it. A folder of that name is not meant.
    """
    if (
        not named
        or "offset" in event.call.fields
        or (event.only_looks and not any(_DOCUMENT.search(touch.path) for touch in event.touches))
    ):
        return False
    target = describe_call(event.call, 300)
    return any(name in target and not re.search(rf"{re.escape(name)}[/\w-]", target) for name in named)


def _strip(event: ToolEvent) -> str:
    return _LINE_NUMBER.sub("", event.output.text[: _BRIEF_PARTS * _PART_CHARS * 3])


def _is_prose(text: str) -> bool:
    start = re.sub(r"\]\([^()\s]*\)", "", text)[:1_500]
    signs, stops = (
        len(re.findall(r"[{};=()<>]", start)),
        len(re.findall(r"\w\w\w\. +[A-Z]|\w\.(?:\n|$)|。", start)),
    )
    return signs < len(start) / 50 and stops > len(start) / 800 and start.count("/") < len(start) / 40


def _read_statements(text: str) -> list[Statement]:
    return [said for part in split_paragraphs(text) for said in part if not _PAGE_FURNITURE.search(said)]


def _read_page(text: str) -> list[Statement]:
    """Read a page's sentences, which leaves out its menus, titles and links."""
    statements = _read_statements(_LINK.sub(r"\1", text))
    return [said for said in statements if said.endswith((".", "。")) or (": " in said[:-1] and "`" in said)]


def _quote_brief(step: int, event: ToolEvent, *, is_central: bool) -> Iterator[Item]:
    """Quote a ticket or document that a request names, since it is part of that request."""
    source, said = describe_call(event.call, 60), _read_statements(_strip(event))
    for position in range(_BRIEF_PARTS if is_central else 1):
        if (part := take_statements(said, _PART_CHARS)) and event.result:
            said, quoted = said[len(part) :], join_statements(part)
            text = (
                f'{source} goes on: "{quoted}"'
                if position
                else f'{source} returned: "{quoted}" ({event.result.ref})'
            )
            weight = (weights.BRIEF if is_central else weights.LOOKUP) - weights.DETAIL * position
            yield Item("context", text, weight, step)


def _quote_answer(step: int, event: ToolEvent, spoken: str) -> Iterator[Item]:
    """Quote a record, a report or a program's output. It weighs more if the assistant spoke of it."""
    text, weight = _strip(event), weights.LOOKUP
    if hits := _HIT.findall(text) if text.startswith(("{", "[")) and '"snippet"' in text else []:
        quoted, weight = (
            join_statements(fit_line(hit.replace("\\n", " "), _HIT_CHARS) for hit in hits[:_MOST_HITS]),
            weights.PAGE,
        )
    elif text.startswith(("{", "[")):
        quoted = extract_opening(event.output.text, _ANSWER_CHARS)
    elif event.call.stays_open and len(text) < _ANSWER_CHARS:  # the agent has waited for it
        quoted, weight = extract_opening(text, _ANSWER_CHARS), weights.PAGE
    elif event.kind == "agent" or (event.kind == "lookup" and len(text) > _PART_CHARS) or _is_prose(text):
        quoted, weight = (
            join_statements(
                pick_telling((_read_statements if event.kind == "agent" else _read_page)(text), _PART_CHARS)
            ),
            weights.PAGE,
        )
    else:
        quoted, weight = extract_opening(text, _ANSWER_CHARS), weights.OUTPUT if event.commands else weight
    echoes = sum(
        key in spoken for key in find_keys(f"{event.call.text[:300] * (not event.commands)} {quoted}")
    )
    if quoted and event.result:
        text = f'{describe_call(event.call, 100)} returned: "{quoted}" ({event.result.ref})'
        yield Item("context", text, weight + weights.ECHO * min(echoes, weights.MOST_ECHOES), step)


def read_host_summary(moments: Sequence[Moment]) -> Iterator[Item]:
    """Quote a host's own summary that opens the conversation, since the steps that it sums up are gone."""
    for moment in moments:
        if moment.step.role == "assistant":
            return
        for passage in moment.step.passages:
            if passage.kind == "summary" and not passage.text.startswith(SUMMARY_OPENING):
                for position, item in enumerate(
                    parse_narrative(passage.text[:SUMMARY_CHARS]).narrative.items
                ):
                    if said := _read_statements(item.text):
                        text = f"From the host's summary: {fit_line(join_statements(said), _PART_CHARS)}"
                        weight = max(
                            weights.WORTH_KEEPING, weights.HOST_SUMMARY - weights.LATER_PART * position / 2
                        )
                        yield Item("context", text, weight, moment.number)
