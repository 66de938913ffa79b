"""Rendering a memory as the summary message, within a budget that code enforces."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from hermes_mcp.compaction import sections
from hermes_mcp.compaction.ledger import terms
from hermes_mcp.compaction.ledger.files import FileEntry, importance, same_file
from hermes_mcp.compaction.ledger.index import ERRORS
from hermes_mcp.compaction.ledger.words import FILLER_WEIGHT, RULE_WEIGHT, by_importance
from hermes_mcp.compaction.marker import inert, wrapped
from hermes_mcp.compaction.memory import NEW_NOTES_WEIGHT, Memory, by_weight
from hermes_mcp.compaction.narrative import HEADINGS, Item, Section
from hermes_mcp.compaction.sections import Shelf
from hermes_mcp.tokens import TokenCounter

PREAMBLE = (
    "This is a record of earlier turns, not a new request; work goes on from the latest request. "
    "Turns that follow it may have overtaken it. A number in brackets is a step of the conversation. "
    "The `recall` tool returns the original of any ref, and searches all originals by query."
)
_MESSAGE_TOKENS = 12
"""What a provider's message adds around the text."""

_RULES, _NARRATIVE, _WORDS, _FILES, _READ_FILES, _INDEX = 0.45, 0.5, 0.2, 0.16, 0.07, 0.26
_MAJOR_WEIGHT = 4
"""Lighter items get only the room that the ledger leaves."""
_INDEX_SLACK = 20


@dataclass(frozen=True)
class Shown:
    """What a summary holds in full, for the report."""

    user_messages: int = 0
    files: int = 0
    errors: int = 0


@dataclass(frozen=True)
class Rendered:
    text: str
    shown: Shown


def pins_cost(pins: Iterable[str], counter: TokenCounter) -> int:
    return sum(counter.text(f"{sections.pin_line(pin)}\n") for pin in pins)


def narrative_cost(items: Iterable[Item], counter: TokenCounter) -> int:
    return sum(counter.text(sections.item_line(item)) + 1 for item in items)


def render(
    memory: Memory, session_id: str, version: int, budget: int, counter: TokenCounter, tail: str = ""
) -> Rendered:
    """Only pins can take the text past `budget`. The Index leaves out what `tail` still shows."""
    page = _Page(memory, counter)
    room = budget - _MESSAGE_TOKENS - counter.text(wrapped(page.body(), session_id, version))
    while True:
        page.fill(max(room, 0), budget, tail)
        text = wrapped(page.body(), session_id, version)
        excess = counter.text(text) + _MESSAGE_TOKENS - budget
        if excess <= 0 or room <= 0:
            return Rendered(text, page.shown())
        room -= excess + room // 200 + 1  # entries are priced alone, and may cost more when joined
        page = _Page(memory, counter)


class _Page:
    def __init__(self, memory: Memory, counter: TokenCounter) -> None:
        self.memory, self.counter = memory, counter
        narrative, ledger, count = memory.narrative, memory.ledger, counter.text
        self.folder = sections.common_folder(ledger.files)
        self.items = Shelf(
            by_weight(narrative.items), lambda at: narrative_cost([narrative.items[at]], counter)
        )
        self.quotes = Shelf(
            by_importance(ledger.quotes),
            lambda quote: count(quote.text) + (quote.parts > 1),
            lambda quote: (f"{quote.step}{quote.ref}", 6 if quote.parts == 1 else 20),
        )
        self.files = Shelf(
            sorted(self._all_files(), key=importance, reverse=True),
            lambda entry: count(self._file_line(entry)) + 1,
        )
        self.terms = Shelf(
            ledger.terms,
            lambda term: count(" " + sections.term_text(term, self.folder)) + 1,
            lambda term: (term.source, count(term.source) + 2),
        )

    def fill(self, room: int, budget: int, tail: str) -> None:
        """Each part claims a share in turn. What one leaves, the later ones may take."""
        items, whole = self.memory.narrative.items, room
        room -= self.items.fill(min(room, int(budget * _NARRATIVE)), lambda at: not items[at].step)
        room -= self.quotes.fill(min(room, int(whole * _RULES)), lambda quote: quote.weight >= RULE_WEIGHT)
        room -= self.items.fill(room, lambda at: items[at].weight >= NEW_NOTES_WEIGHT)
        room -= self.files.fill(room, lambda entry: entry.action == "noted")
        reserved = min(int(whole * _INDEX), room // 3)
        room -= reserved
        room -= self.quotes.fill(min(room // 3, int(whole * _WORDS) - self.quotes.spent * 2 // 3))
        room -= self.files.fill(min(room // 2, int(whole * _FILES)), lambda entry: entry.action != "read")
        room -= self.files.fill(min(room // 4, int(whole * _READ_FILES)))
        room -= self.items.fill(room, lambda at: items[at].weight >= _MAJOR_WEIGHT)
        room -= self.files.fill(room, lambda entry: entry.action != "read")
        room -= self.quotes.fill(room // 2, lambda quote: quote.weight > FILLER_WEIGHT)
        room -= self.files.fill(room)
        is_shown = terms.mentioned_in(f"{self.body()}\n{tail}")
        room += reserved
        room -= self.terms.fill(
            min(room, budget // 3 - _INDEX_SLACK),
            lambda term: " = " in term.text or not is_shown(term.key),
        )
        room -= self.items.fill(room, lambda at: items[at].weight >= _MAJOR_WEIGHT)
        room -= self.files.fill(room)
        room -= self.quotes.fill(room)
        self.items.fill(room)

    def body(self) -> str:
        ledger = self.memory.ledger
        files = [self._file_line(entry) for entry in sorted(self.files.chosen, key=lambda entry: entry.path)]
        if files and self.folder:
            files.insert(0, inert(f"Relative to {self.folder}"))
        quotes = list(sections.quote_lines(self.quotes.chosen, ledger.quotes))
        lines = [
            PREAMBLE,
            *_optional("Pinned", [sections.pin_line(pin) for pin in self.memory.pins]),
            *self._narrative("##", "goal"),
            "## Progress",
            *self._narrative("###", "done", "in_progress", "blocked"),
            *self._narrative("##", "decisions"),
            "## Relevant Files",
            *(files + _left_out(len(self.files.waiting), "files") or ["None."]),
            *self._narrative("##", "next_steps", "context"),
            *_optional("User's Words", quotes + _left_out(ledger.user_messages - len(quotes), "messages")),
            *_optional("Index", list(sections.term_lines(self.terms.chosen, self.folder))),
        ]
        return "\n".join(lines)

    def shown(self) -> Shown:
        parts = [(quote.step, quote.ref, quote.parts) for quote in self.quotes.chosen]
        narrative = "\n".join(self.memory.narrative.items[at].text for at in self.items.chosen)
        listed = {term.key for term in self.terms.chosen}
        errors = [term.key for term in self.memory.ledger.terms if term.source == ERRORS]
        return Shown(
            user_messages=sum(count == message[2] for message, count in Counter(parts).items()),
            files=sum(bool(entry.ref) for entry in self.files.chosen),
            errors=sum(error in listed or error[:100] in narrative for error in errors),
        )

    def _narrative(self, level: str, *wanted: Section) -> list[str]:
        items, lines = self.memory.narrative.items, []
        for section in wanted:
            chosen = [items[at] for at in sorted(self.items.chosen) if items[at].section == section]
            missing = sum(items[at].section == section for at in self.items.waiting)
            entries = [*map(sections.item_line, chosen), *_left_out(missing, "items")]
            lines += [f"{level} {HEADINGS[section]}", *(entries or ["None."])]
        return lines

    def _all_files(self) -> list[FileEntry]:
        """The ledger's files, and those that only the narrative's author knows of."""
        files = self.memory.ledger.files
        noted = [
            path
            for path in self.memory.narrative.file_notes
            if not any(same_file(e.path, path) for e in files)
        ]
        return [*files, *(FileEntry(path, "noted", "", 10**9) for path in noted)]

    def _file_line(self, entry: FileEntry) -> str:
        return sections.file_line(entry, self.folder, self.memory.narrative.file_notes)


def _optional(heading: str, lines: list[str]) -> list[str]:
    return [f"## {heading}", *lines] if lines else []


def _left_out(count: int, what: str) -> list[str]:
    return [f"({count} more {what}: `recall` by query)"] if count > 0 else []
