"""Rendering a memory as the summary's text, within a budget."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from hermes_mcp.events.shell import get_base_name, is_absolute
from hermes_mcp.model.memory import (
    CUMULATIVE,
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
from hermes_mcp.summary.dates import add_date
from hermes_mcp.summary.files import is_same_file, rank_file
from hermes_mcp.summary.index import COMMANDS, ERRORS, choose_terms, make_mention_test
from hermes_mcp.summary.words import FILLER_WEIGHT, RULE_WEIGHT, describe_relayed, rank_quotes, ration_quotes
from hermes_mcp.text.language import ANSI, fit_line
from hermes_mcp.text.markdown import FILE_NOTE_CHARS
from hermes_mcp.text.tokens import TokenCounter

PREAMBLE = (
    "This is a record of earlier turns, not a new request; work goes on from the latest request. "
    "Turns that follow it may have overtaken it. A number in brackets is a step of the conversation. "
    "The `recall` tool returns the original of any ref, and searches all originals by query."
)
_MESSAGE_TOKENS = 12
"""What a provider's message adds around the text."""

_NARRATIVE, _PRESENT, _RULES, _WORDS, _FILES, _READ_FILES, _INDEX = 0.5, 0.55, 0.45, 0.2, 0.16, 0.07, 0.24
"""The share of a summary that each tier gets before the later ones have theirs."""
_MOST_INDEX, _INDEX_SLACK = 0.29, 20
"""With a tail, which itself tells the next agent much, the Index may take a third."""
_READ_WITH_TAIL, _READ_IN_TASK, _READ_WHEN_IDLE = 40, 20, 8
"""How many of the files that were only read are listed. Beside a tail, their lines are a small cost."""
_MAJOR_WEIGHT = 6
"""Lighter items about the past come after the notes on files."""
_SEARCHED_TAIL_CHARS = 2_000_000
"""The Index may repeat a name that the tail shows only before its last so many."""


Entry = TypeVar("Entry")
_MISSES_BEFORE_FULL = 12
_LONG_PATH_CHARS = 48

_SEPARATOR = re.compile(r"[/\\]")
_STRUCTURE = re.compile(r"^([ \t]*)(#{2,3}[ \t])", re.MULTILINE)
_TAG = re.compile(r"<(?=\s*+/?\s*+context_summary)", re.IGNORECASE)
_OTHER_LINE_BREAKS = re.compile(r"[\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029](?=[ \t]*#)")


@dataclass(frozen=True)
class Rendered:
    """A summary's text, and how much of the ledger it shows."""

    text: str
    shown: Shown
    essentials: int
    """How many goals and rules of the user it shows."""


def render_summary(
    memory: Memory,
    session_id: str,
    version: int,
    budget: int,
    counter: TokenCounter,
    tail: str = "",
    repeated: str = "",
) -> Rendered:
    """Render a memory as a summary with its marker.

    Only pins can take the text past `budget`. The Index leaves out what `tail` still shows, and User's
    Words most of the request whose ref is `repeated`.
    """
    page = _Page(memory, counter, repeated, has_tail=bool(tail))
    room = budget - _MESSAGE_TOKENS - counter.count(add_marker(page.render_body(), session_id, version))
    while True:
        page.fill(max(room, 0), budget, tail[-_SEARCHED_TAIL_CHARS:])
        text = add_marker(page.render_body(), session_id, version)
        excess = counter.count(text) + _MESSAGE_TOKENS - budget
        if excess <= 0 or room <= 0:
            return Rendered(text, page.count_shown(), page.count_essentials())
        room -= excess + room // 200 + 1  # entries are priced alone, and may cost more when joined
        page = _Page(memory, counter, repeated, has_tail=bool(tail))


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

    def __init__(self, memory: Memory, counter: TokenCounter, repeated: str, *, has_tail: bool) -> None:
        self.memory, self.counter = memory, counter
        narrative, ledger, count = memory.narrative, memory.ledger, counter.count
        self.folder = find_common_folder(ledger.files)
        self.items = Shelf(
            rank_items(narrative.items), lambda at: count(self._render_item(narrative.items[at])) + 1
        )
        self.relayed = Shelf(ledger.relayed[::-1], lambda quote: count(_render_relayed(quote)) + 1)
        self.quotes = Shelf(
            list(ration_quotes(rank_quotes(ledger.quotes), repeated)),
            lambda quote: count(quote.text) + (quote.parts > 1),
            lambda quote: (
                f"{quote.step}{quote.ref}",
                (6 if quote.parts == 1 else 20) + count(f"{quote.speaker}{quote.date}"),
            ),
        )
        files = sorted(self._list_files(), key=rank_file, reverse=True)
        read = [entry for entry in files if entry.action == "read"]
        is_idle = bool(narrative.present and narrative.present.is_idle)
        most = _READ_WITH_TAIL if has_tail else _READ_WHEN_IDLE if is_idle else _READ_IN_TASK
        self.unlisted = len(read[most:])
        self.files = Shelf(
            files[: len(files) - self.unlisted], lambda entry: count(render_file(entry, self.folder)) + 1
        )
        self.notes: Shelf[tuple[FileEntry, str]] = Shelf([], lambda noted: count(_render_note(noted[1])))
        self.terms = Shelf(
            choose_terms(ledger.terms, has_tail=has_tail, is_idle=is_idle),
            lambda term: count(" " + render_term(term, self.folder)) + (" " in term.text),
            lambda term: (_name_group(term), count(_name_group(term)) + 2),
        )

    def fill(self, room: int, budget: int, tail: str) -> None:
        """Fill the tiers in order, each up to its share. What one leaves, the later ones may take."""
        items, whole = self.memory.narrative.items, room

        def is_present(at: int) -> bool:
            return items[at].section not in CUMULATIVE

        room -= self.items.fill(min(room, int(budget * _NARRATIVE)), lambda at: not items[at].step)
        room -= self.items.fill(min(room, int(whole * _PRESENT)), is_present)
        room -= self.quotes.fill(min(room, int(whole * _RULES)), lambda quote: quote.weight >= RULE_WEIGHT)
        room -= self.items.fill(room, lambda at: items[at].weight >= NEW_NOTES_WEIGHT or is_present(at))
        room -= self.relayed.fill(room // 2)
        room -= self.files.fill(room, lambda entry: entry.action == "noted")
        room -= self._fill_notes(room)
        reserved = min(int(whole * _INDEX), room // 4)
        room -= reserved
        room -= self.quotes.fill(min(room // 3, int(whole * _WORDS) - self.quotes.spent * 2 // 3))
        room -= self.files.fill(min(room // 2, int(whole * _FILES)), lambda entry: entry.action != "read")
        room -= self.items.fill(
            room // 2, lambda at: items[at].section == "decisions" or items[at].weight >= _MAJOR_WEIGHT
        )
        room -= self._fill_notes(room // 3)
        room -= self.files.fill(min(room // 4, int(whole * _READ_FILES)))
        room -= self.items.fill(room)
        room -= self.files.fill(room, lambda entry: entry.action != "read")
        room -= self.quotes.fill(room // 2, lambda quote: quote.weight > FILLER_WEIGHT)
        room -= self.files.fill(room)
        room -= self._fill_notes(room)
        is_shown = make_mention_test(f"{self.render_body()}\n{tail}")
        room += reserved
        room -= self.terms.fill(
            min(room, budget // 3 - _INDEX_SLACK if tail else int(budget * _MOST_INDEX)),
            lambda term: " = " in term.text or not is_shown(term.key),
        )
        room -= self.items.fill(room)
        room -= self.files.fill(room)
        room -= self.quotes.fill(room)
        self._fill_notes(room)

    def _fill_notes(self, room: int) -> int:
        """Choose notes for the files that are shown."""
        notes, done = self.memory.narrative.file_notes, dict(self.notes.chosen)
        by_name = {get_base_name(path) for path in notes}
        self.notes.waiting = [
            (entry, note)
            for entry in self.files.chosen
            if entry not in done and get_base_name(entry.path) in by_name
            if (note := next((note for path, note in notes.items() if is_same_file(entry.path, path)), ""))
        ]
        return self.notes.fill(room)

    def render_body(self) -> str:
        ledger, notes = self.memory.ledger, dict(self.notes.chosen)
        files = [
            render_file(entry, self.folder) + _render_note(notes.get(entry, ""))
            for entry in sorted(self.files.chosen, key=lambda entry: entry.path)
        ]
        if self.folder:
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
            *(files + _note_left_out(len(self.files.waiting) + self.unlisted, "files") or ["None."]),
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

    def count_essentials(self) -> int:
        goals = sum(self.memory.narrative.items[at].section == "goal" for at in self.items.chosen)
        return goals + sum(quote.weight >= RULE_WEIGHT for quote in self.quotes.chosen)

    def _render_narrative(self, level: str, *wanted: Section) -> list[str]:
        items, lines = self.memory.narrative.items, []
        for section in wanted:
            chosen = [items[at] for at in sorted(self.items.chosen) if items[at].section == section]
            missing = sum(items[at].section == section for at in self.items.waiting)
            relayed = map(_render_relayed, self.relayed.chosen[::-1] if section == "context" else ())
            entries = [*map(self._render_item, chosen), *relayed, *_note_left_out(missing, "items")]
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

    def _render_item(self, item: Item) -> str:
        """Render an entry. An extracted one leaves out the folder that Relevant Files names."""
        return render_item(item).replace(self.folder, "") if item.step and self.folder else render_item(item)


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
    date = ""
    for (step, ref), grouped in groupby(shown, key=lambda quote: (quote.step, quote.ref)):
        parts = list(grouped)
        text, expected = "", 0
        for quote in parts:
            text = text + quote.text if quote.part == expected else f"{text.rstrip()} […] {quote.text}"
            expected = quote.part + 1
        text = text.strip() + (" […]" if expected < parts[0].parts else "")
        is_whole = len(parts) == parts[0].parts
        label = f"[{step}] " if step > 0 else ""
        if (
            parts[0].date
            and parts[0].date not in text
            and (parts[0].date != date or add_date(text, "?") != text)
        ):
            label += f"({parts[0].date}) "
        date = parts[0].date
        label += f"{parts[0].speaker}: " if parts[0].speaker else ""
        yield f"- {escape_structure(label)}{escape_structure(ANSI.sub('', text))}" + (
            "" if is_whole else f" (whole message: {ref})"
        )


def find_common_folder(files: Sequence[FileEntry]) -> str:
    """Find the folder that it pays most to name once instead of on every line."""
    # A relative path that was cut short could not be told from one that was not.
    paths = [entry.path for entry in files if is_absolute(entry.path) and not entry.path.startswith("/tmp/")]
    folders = Counter(path[: at.end()] for path in paths for at in _SEPARATOR.finditer(path))
    worthwhile = [folder for folder, count in folders.items() if count >= 3 and len(folder) > 12]
    return max(worthwhile, key=lambda folder: len(folder) * folders[folder] ** 2, default="")


def render_file(entry: FileEntry, folder: str) -> str:
    facts = f"{entry.action} [{entry.step}] {entry.ref}" if entry.ref else entry.action
    return escape_structure(f"- {fit_line(entry.path.removeprefix(folder), 500)}: {facts}")


def _render_note(note: str) -> str:
    return escape_structure(f" – {fit_line(note, FILE_NOTE_CHARS)}") if note else ""


def _render_relayed(quote: Quote) -> str:
    return escape_structure(
        f"- [{quote.step}] The result of {quote.speaker} {describe_relayed(quote.text)} ({quote.ref})"
    )


def render_term(term: Term, folder: str) -> str:
    text = term.text.removeprefix(folder) if folder else term.text
    if len(text) > _LONG_PATH_CHARS and text.endswith(f"/{term.key}"):
        return escape_structure(f"…/{term.key}")
    return escape_structure(text if len(text) >= len(term.key) else term.key)


def _name_group(term: Term) -> str:
    return "paths" if term.key.endswith(term.source) else term.source


def render_terms(terms: Sequence[Term], folder: str) -> Iterator[str]:
    groups: dict[str, list[Term]] = {}
    for term in terms:
        groups.setdefault(_name_group(term), []).append(term)
    for source, members in sorted(groups.items(), key=lambda group: group[0] not in (COMMANDS, ERRORS)):
        texts = [render_term(term, folder) for term in members]
        # A comma between names would cost a quarter of the Index.
        phrases = [
            *(text for text in texts if " " in text),
            " ".join(text for text in texts if " " not in text),
        ]
        yield f"- {escape_structure(source)}: {' | '.join(filter(None, phrases))}"


def escape_structure(text: str) -> str:
    """Escape quoted text, so that it can neither close the summary nor open a section of it."""
    if "#" in text:
        text = _STRUCTURE.sub(r"\1\\\2", _OTHER_LINE_BREAKS.sub("\n", text))
    return _TAG.sub("&lt;", text)
