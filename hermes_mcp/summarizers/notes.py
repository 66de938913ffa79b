"""Narratives that arrive as text: the caller's notes, and a summary that the store does not know."""

import re
from dataclasses import dataclass, replace

from hermes_mcp.model.conversation import Passage
from hermes_mcp.model.memory import (
    CUMULATIVE,
    NEW_NOTES_WEIGHT,
    WRITTEN_WEIGHT,
    Item,
    Memory,
    Narrative,
    Section,
    change_pins,
    trim_narrative,
)
from hermes_mcp.summary.render import PREAMBLE
from hermes_mcp.summary.words import split_quotes, trim_quotes
from hermes_mcp.text.language import normalize
from hermes_mcp.text.markdown import SUMMARY_CHARS, parse_narrative
from hermes_mcp.text.redaction import redact

_AGED_WEIGHTS: dict[Section, float] = {"done": WRITTEN_WEIGHT - 0.5, "decisions": WRITTEN_WEIGHT + 1}


_LEDGER_SECTION = re.compile(r"^## (Pinned|User's Words|Index)\n(.*?)(?=^## |\Z)", re.DOTALL | re.MULTILINE)
_SCAFFOLD = re.compile(r"</?context_summary[^<>\n]*>|^\(\d+ more \w+: .*\)$|(?<=^- )\[\d+\] ", re.MULTILINE)


@dataclass(frozen=True)
class Notes:
    """A caller's own hand-off, which stands in for a summarizer."""

    text: str
    """Empty if the narrative already has them."""
    replaces_all: bool
    drops_extracted: bool


def apply_notes(memory: Memory, notes: Notes) -> Memory:
    """Put notes into the narrative, and into the one that a model will build on once it answers."""
    stored, backlog = memory.narrative, memory.backlog
    if notes.drops_extracted:
        stored = replace(stored, items=tuple(item for item in stored.items if not item.step))
    if not notes.text:
        return replace(memory, narrative=stored)
    text = redact(notes.text.removeprefix("\ufeff"))
    if notes.replaces_all:
        backlog = None
    elif backlog:
        backlog = replace(backlog, narrative=_merge_notes(backlog.narrative, text, replaces_all=False))
    narrative = trim_narrative(_merge_notes(stored, text, replaces_all=notes.replaces_all))
    return replace(memory, narrative=narrative, backlog=backlog)


def _merge_notes(stored: Narrative, notes: str, *, replaces_all: bool) -> Narrative:
    """Add notes to the sections that record the past, and replace the others that they name."""
    parsed = parse_narrative(notes)
    new = [replace(item, weight=NEW_NOTES_WEIGHT) for item in parsed.narrative.items]
    if replaces_all:
        return Narrative(tuple(new), parsed.narrative.file_notes)
    restated = {normalize(item.text) for item in new}
    kept = [
        _age(item)
        for item in stored.items
        if (
            item.section in CUMULATIVE
            or (item.section not in parsed.named - parsed.unchanged and not _is_extracted_status(item))
        )
        and normalize(item.text) not in restated
    ]
    return Narrative((*kept, *new), {**stored.file_notes, **parsed.narrative.file_notes})


def _age(item: Item) -> Item:
    if item.weight < NEW_NOTES_WEIGHT or item.section not in CUMULATIVE:
        return item
    return replace(item, weight=_AGED_WEIGHTS.get(item.section, WRITTEN_WEIGHT))


def _is_extracted_status(item: Item) -> bool:
    """Tell whether an item is extraction's view of where the work stands, which notes know better."""
    return item.step > 0 and item.section != "goal"


def absorb_summary(memory: Memory, summary: Passage) -> Memory:
    """Take in a summary that the store does not know, so that nothing in it is dropped."""
    text = _SCAFFOLD.sub("", summary.text[:SUMMARY_CHARS].replace(PREAMBLE, ""))
    entries = {
        heading: [entry.strip() for entry in re.split(r"(?:^|\n)- ", body) if entry.strip()]
        for heading, body in _LEDGER_SECTION.findall(text)
    }
    typed = entries.get("User's Words", [])
    quotes = [
        replace(quote, step=-number)  # distinct for each message, and not a step of this conversation
        for number, entry in enumerate(typed, 1)
        for quote in split_quotes(entry, 0, summary.ref)
    ]
    ledger = memory.ledger
    if any(quote.ref == summary.ref for quote in ledger.quotes):
        quotes, typed = [], []
    narrative = _merge_notes(memory.narrative, _LEDGER_SECTION.sub("", text), replaces_all=False)
    # Trimmed at once, or each of many summaries would go through all that those before it said.
    return replace(
        memory,
        narrative=trim_narrative(narrative),
        ledger=replace(
            ledger,
            quotes=trim_quotes([*ledger.quotes, *quotes]),
            user_messages=ledger.user_messages + len(typed),
        ),
        pins=change_pins(memory.pins, entries.get("Pinned", []), []),
    )
