"""Each part of a summary as a queue of entries, best first, and the lines for those that were chosen."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Generic, TypeVar

from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.ledger.files import FileEntry, same_file
from hermes_mcp.compaction.ledger.index import COMMANDS, ERRORS, Term
from hermes_mcp.compaction.ledger.words import Quote
from hermes_mcp.compaction.markdown import FILE_NOTE_CHARS
from hermes_mcp.compaction.marker import inert
from hermes_mcp.compaction.narrative import Item

Entry = TypeVar("Entry")
_MISSES_BEFORE_FULL = 12
_LONG_PATH_CHARS = 48


class Shelf(Generic[Entry]):
    """Entries that wait for room. One that is too large is passed over, and may fit a later share."""

    def __init__(
        self,
        waiting: Sequence[Entry],
        cost: Callable[[Entry], int],
        group: Callable[[Entry], tuple[str, int]] | None = None,
    ) -> None:
        """`group` names the line that an entry shares with others, and what opening that line costs."""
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


def pin_line(pin: str) -> str:
    return f"- {inert(pin)}"


def item_line(item: Item) -> str:
    return "- " + inert(f"[{item.step}] {item.text}" if item.step else item.text)


def quote_lines(quotes: Collection[Quote], order: Sequence[Quote]) -> Iterator[str]:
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
        yield f"- {label}{inert(text)}" + ("" if is_whole else f" (whole message: {ref})")


def common_folder(files: Sequence[FileEntry]) -> str:
    """The folder that it pays most to name once instead of on every line."""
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


def file_line(entry: FileEntry, folder: str, notes: Mapping[str, str]) -> str:
    note = next((note for path, note in notes.items() if same_file(entry.path, path)), "")
    facts = f"{entry.action} [{entry.step}] {entry.ref}" if entry.ref else entry.action
    return inert(
        f"- {one_line(entry.path.removeprefix(folder), 500)}: {facts}"
        + (f" – {one_line(note, FILE_NOTE_CHARS)}" if note else "")
    )


def term_text(term: Term, folder: str) -> str:
    text = term.text.removeprefix(folder) if folder else term.text
    if len(text) > _LONG_PATH_CHARS and text.endswith(f"/{term.key}"):
        return inert(f"…/{term.key}")
    return inert(text if len(text) >= len(term.key) else term.key)


def term_lines(terms: Sequence[Term], folder: str) -> Iterator[str]:
    groups: dict[str, list[Term]] = {}
    for term in terms:
        groups.setdefault(term.source, []).append(term)
    for source, members in sorted(groups.items(), key=lambda group: group[0] not in (COMMANDS, ERRORS)):
        separator = " | " if source in (COMMANDS, ERRORS) else ", "
        yield f"- {inert(source)}: {separator.join(term_text(term, folder) for term in members)}"
