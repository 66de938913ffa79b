"""Rendering a memory as the summary's text, within a budget."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from hermes_mcp.model.memory import (
    HEADINGS,
    NEW_NOTES_WEIGHT,
    FileEntry,
    Item,
    Memory,
    Quote,
    Section,
    Term,
    rank_items,
)
from hermes_mcp.model.versions import Shown, add_marker
from hermes_mcp.summary.files import is_same_file, rank_file
from hermes_mcp.summary.index import COMMANDS, ERRORS, make_mention_test
from hermes_mcp.summary.words import FILLER_WEIGHT, RULE_WEIGHT, rank_quotes
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.markdown import FILE_NOTE_CHARS
from hermes_mcp.text.tokens import TokenCounter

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
_SEARCHED_TAIL_CHARS = 2_000_000
"""The Index may repeat a name that the tail shows only before its last so many."""


Entry = TypeVar("Entry")
_MISSES_BEFORE_FULL = 12
_LONG_PATH_CHARS = 48

_STRUCTURE = re.compile(r"^([ \t]*)(#{2,3}[ \t])", re.MULTILINE)
_TAG = re.compile(r"<(?=\s*+/?\s*+context_summary)", re.IGNORECASE)
_OTHER_LINE_BREAKS = re.compile(r"[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029](?=[ \t]*#)")


@dataclass(frozen=True)
class Rendered:
    """A summary's text, and how much of the ledger it shows."""

    text: str
    shown: Shown


def render_summary(
    memory: Memory, session_id: str, version: int, budget: int, counter: TokenCounter, tail: str = ""
) -> Rendered:
    """Render a memory as a summary with its marker.

    Only pins can take the text past `budget`. The Index leaves out what `tail` still shows.
    """
    page = _Page(memory, counter)
    room = budget - _MESSAGE_TOKENS - counter.count(add_marker(page.render_body(), session_id, version))
    while True:
        page.fill(max(room, 0), budget, tail[-_SEARCHED_TAIL_CHARS:])
        text = add_marker(page.render_body(), session_id, version)
        excess = counter.count(text) + _MESSAGE_TOKENS - budget
        if excess <= 0 or room <= 0:
            return Rendered(text, page.count_shown())
        room -= excess + room // 200 + 1  # entries are priced alone, and may cost more when joined
        page = _Page(memory, counter)


def count_pins(pins: Iterable[str], counter: TokenCounter) -> int:
    return sum(counter.count(f"{render_pin(pin)}\n") for pin in pins)


def count_items(items: Iterable[Item], counter: TokenCounter) -> int:
    return sum(counter.count(render_item(item)) + 1 for item in items)


class Shelf(Generic[Entry]):
    """Entries that wait for room. One that is too large is passed over, and may fit a later share."""

    def __init__(
        self,
        waiting: Sequence[Entry],
        cost: Callable[[Entry], int],
        group: Callable[[Entry], tuple[str, int]] | None = None,
    ) -> None:
        """Queue entries. `group` names the line that one shares with others, and what opening it costs."""
        self.waiting = list(waiting)
        self.chosen: list[Entry] = []
        self.spent = 0
        self._cost, self._group = cost, group
        self._opened: set[str] = set()

    def fill(self, room: int, wanted: Callable[[Entry], bool] = lambda _: True) -> int:
        """Choose entries for up to `room` tokens, and return what they took."""
        spent, misses, left = 0, 0, []
        for entry in self.waiting:
            if misses < _MISSES_BEFORE_FULL and wanted(entry):
                group, opening = self._group(entry) if self._group else ("", 0)
                cost = self._cost(entry) + (0 if group in self._opened else opening)
                if spent + cost <= room:
                    spent += cost
                    self._opened.add(group)
                    self.chosen.append(entry)
                    continue
                misses += 1
            left.append(entry)
        self.waiting = left
        self.spent += spent
        return spent


class _Page:
    """One attempt at choosing what a summary shows."""

    def __init__(self, memory: Memory, counter: TokenCounter) -> None:
        self.memory, self.counter = memory, counter
        narrative, ledger, count = memory.narrative, memory.ledger, counter.count
        self.folder = find_common_folder(ledger.files)
        self.items = Shelf(
            rank_items(narrative.items), lambda at: count_items([narrative.items[at]], counter)
        )
        self.quotes = Shelf(
            rank_quotes(ledger.quotes),
            lambda quote: count(quote.text) + (quote.parts > 1),
            lambda quote: (f"{quote.step}{quote.ref}", 6 if quote.parts == 1 else 20),
        )
        self.files = Shelf(
            sorted(self._list_files(), key=rank_file, reverse=True),
            lambda entry: count(self._render_file(entry)) + 1,
        )
        self.terms = Shelf(
            ledger.terms,
            lambda term: count(" " + render_term(term, self.folder)) + 1,
            lambda term: (term.source, count(term.source) + 2),
        )

    def fill(self, room: int, budget: int, tail: str) -> None:
        """Give each part a share of the room in turn. What one leaves, the later ones may take."""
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
        is_shown = make_mention_test(f"{self.render_body()}\n{tail}")
        room += reserved
        room -= self.terms.fill(
            min(room, budget // 3 - _INDEX_SLACK),
            lambda term: " = " in term.text or not is_shown(term.key),
        )
        room -= self.items.fill(room, lambda at: items[at].weight >= _MAJOR_WEIGHT)
        room -= self.files.fill(room)
        room -= self.quotes.fill(room)
        self.items.fill(room)

    def render_body(self) -> str:
        ledger = self.memory.ledger
        files = [
            self._render_file(entry) for entry in sorted(self.files.chosen, key=lambda entry: entry.path)
        ]
        if files and self.folder:
            files.insert(0, escape_structure(f"Relative to {self.folder}"))
        quotes = list(render_quotes(self.quotes.chosen, ledger.quotes))
        lines = [
            PREAMBLE,
            *_render_optional("Pinned", [render_pin(pin) for pin in self.memory.pins]),
            *self._render_narrative("##", "goal"),
            "## Progress",
            *self._render_narrative("###", "done", "in_progress", "blocked"),
            *self._render_narrative("##", "decisions"),
            "## Relevant Files",
            *(files + _note_left_out(len(self.files.waiting), "files") or ["None."]),
            *self._render_narrative("##", "next_steps", "context"),
            *_render_optional(
                "User's Words", quotes + _note_left_out(ledger.user_messages - len(quotes), "messages")
            ),
            *_render_optional("Index", list(render_terms(self.terms.chosen, self.folder))),
        ]
        return "\n".join(lines)

    def count_shown(self) -> Shown:
        parts = [(quote.step, quote.ref, quote.parts) for quote in self.quotes.chosen]
        narrative = "\n".join(self.memory.narrative.items[at].text for at in self.items.chosen)
        listed = {term.key for term in self.terms.chosen}
        errors = [term.key for term in self.memory.ledger.terms if term.source == ERRORS]
        return Shown(
            user_messages=sum(count == message[2] for message, count in Counter(parts).items()),
            files=sum(bool(entry.ref) for entry in self.files.chosen),
            errors=sum(error in listed or error[:100] in narrative for error in errors),
        )

    def _render_narrative(self, level: str, *wanted: Section) -> list[str]:
        items, lines = self.memory.narrative.items, []
        for section in wanted:
            chosen = [items[at] for at in sorted(self.items.chosen) if items[at].section == section]
            missing = sum(items[at].section == section for at in self.items.waiting)
            entries = [*map(render_item, chosen), *_note_left_out(missing, "items")]
            lines += [f"{level} {HEADINGS[section]}", *(entries or ["None."])]
        return lines

    def _list_files(self) -> list[FileEntry]:
        """List the ledger's files, and those that only the narrative's author knows of."""
        files = self.memory.ledger.files
        noted = [
            path
            for path in self.memory.narrative.file_notes
            if not any(is_same_file(e.path, path) for e in files)
        ]
        return [*files, *(FileEntry(path, "noted", "", 10**9) for path in noted)]

    def _render_file(self, entry: FileEntry) -> str:
        return render_file(entry, self.folder, self.memory.narrative.file_notes)


def _render_optional(heading: str, lines: list[str]) -> list[str]:
    return [f"## {heading}", *lines] if lines else []


def _note_left_out(count: int, what: str) -> list[str]:
    return [f"({count} more {what}: `recall` by query)"] if count > 0 else []


def render_pin(pin: str) -> str:
    return f"- {escape_structure(pin)}"


def render_item(item: Item) -> str:
    return "- " + escape_structure(f"[{item.step}] {item.text}" if item.step else item.text)


def render_quotes(quotes: Collection[Quote], order: Sequence[Quote]) -> Iterator[str]:
    chosen = {(quote.ref, quote.step, quote.part) for quote in quotes}
    shown = (quote for quote in order if (quote.ref, quote.step, quote.part) in chosen)
    for (step, ref), grouped in groupby(shown, key=lambda quote: (quote.step, quote.ref)):
        parts = list(grouped)
        text, expected = "", 0
        for quote in parts:
            text = text + quote.text if quote.part == expected else f"{text.rstrip()} […] {quote.text}"
            expected = quote.part + 1
        text = text.strip() + (" […]" if expected < parts[0].parts else "")
        is_whole = len(parts) == parts[0].parts
        label = f"[{step}] " if step > 0 else ""
        yield f"- {label}{escape_structure(text)}" + ("" if is_whole else f" (whole message: {ref})")


def find_common_folder(files: Sequence[FileEntry]) -> str:
    """Find the folder that it pays most to name once instead of on every line."""
    folders = Counter(
        "/".join(parts[:depth]) + "/"
        for entry in files
        for parts in [posixpath.dirname(entry.path).split("/")]
        if entry.path.startswith("/") and not entry.path.startswith("/tmp/")
        for depth in range(2, len(parts) + 1)
    )
    most = max(folders.values(), default=0)
    worthwhile = [
        folder for folder, count in folders.items() if count >= max(6, most * 0.93) and len(folder) > 16
    ]
    return max(worthwhile, key=len, default="")


def render_file(entry: FileEntry, folder: str, notes: Mapping[str, str]) -> str:
    note = next((note for path, note in notes.items() if is_same_file(entry.path, path)), "")
    facts = f"{entry.action} [{entry.step}] {entry.ref}" if entry.ref else entry.action
    return escape_structure(
        f"- {fit_line(entry.path.removeprefix(folder), 500)}: {facts}"
        + (f" – {fit_line(note, FILE_NOTE_CHARS)}" if note else "")
    )


def render_term(term: Term, folder: str) -> str:
    text = term.text.removeprefix(folder) if folder else term.text
    if len(text) > _LONG_PATH_CHARS and text.endswith(f"/{term.key}"):
        return escape_structure(f"…/{term.key}")
    return escape_structure(text if len(text) >= len(term.key) else term.key)


def render_terms(terms: Sequence[Term], folder: str) -> Iterator[str]:
    groups: dict[str, list[Term]] = {}
    for term in terms:
        groups.setdefault(term.source, []).append(term)
    for source, members in sorted(groups.items(), key=lambda group: group[0] not in (COMMANDS, ERRORS)):
        separator = " | " if source in (COMMANDS, ERRORS) else ", "
        yield f"- {escape_structure(source)}: {separator.join(render_term(term, folder) for term in members)}"


def escape_structure(text: str) -> str:
    """Escape quoted text, so that it can neither close the summary nor open a section of it."""
    if "#" in text:
        text = _STRUCTURE.sub(r"\1\\\2", _OTHER_LINE_BREAKS.sub("\n", text))
    return _TAG.sub("&lt;", text)
