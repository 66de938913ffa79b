"""Reading back a summary that the store does not know, so that nothing in it is dropped."""

import re
from dataclasses import replace

from hermes_mcp.compaction.ledger.words import quotes_of
from hermes_mcp.compaction.memory import Memory, changed_pins, with_notes
from hermes_mcp.compaction.summary import PREAMBLE
from hermes_mcp.conversation import Passage

_LEDGER_SECTION = re.compile(r"^## (Pinned|User's Words|Index)\n(.*?)(?=^## |\Z)", re.DOTALL | re.MULTILINE)
_SCAFFOLD = re.compile(r"</?context_summary[^>\n]*>|^\(\d+ more \w+: .*\)$|(?<=^- )\[\d+\] ", re.MULTILINE)


def with_carried(memory: Memory, summary: Passage) -> Memory:
    text = _SCAFFOLD.sub("", summary.text.replace(PREAMBLE, ""))
    entries = {
        heading: [entry.strip() for entry in re.split(r"(?:^|\n)- ", body) if entry.strip()]
        for heading, body in _LEDGER_SECTION.findall(text)
    }
    typed = entries.get("User's Words", [])
    quotes = [
        replace(quote, step=-number)  # distinct for each message, and not a step of this conversation
        for number, entry in enumerate(typed, 1)
        for quote in quotes_of(entry, 0, summary.ref)
    ]
    ledger = memory.ledger
    if any(quote.ref == summary.ref for quote in ledger.quotes):
        quotes, typed = [], []
    return replace(
        memory,
        narrative=with_notes(memory.narrative, _LEDGER_SECTION.sub("", text), replaces_all=False),
        ledger=replace(
            ledger, quotes=(*ledger.quotes, *quotes), user_messages=ledger.user_messages + len(typed)
        ),
        pins=changed_pins(memory.pins, entries.get("Pinned", []), []),
    )
