"""The window of an original that best answers a query."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from hermes_mcp.formats.speakers import read_user_text
from hermes_mcp.search.query import Word
from hermes_mcp.store.protocol import Entry

WINDOW_CHARS = 520
_MOST_OCCURRENCES = 25
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ies|ied|ed|es|e|s|y)$")


@dataclass(frozen=True)
class Excerpt:
    """A window of an original."""

    start: int
    end: int
    match: int = 0
    """Where the match that it was cut around begins."""


def lower_in_place(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that grows, which would shift every offset


def find_densest(text: str, lowered: str, worths: Mapping[Word, float]) -> tuple[Excerpt, float]:
    """Find the window that holds the most worth of these words, and what share of their worth that earns."""
    found = sorted(
        (at, number) for number, word in enumerate(worths) for at in _find_occurrences(lowered, word)
    )
    values = list(worths.values())
    best, most, first = cut_around(text, 0, 0), 0.0, 0
    for last, (at, _) in enumerate(found):
        while at - found[first][0] > WINDOW_CHARS * 0.7:
            first += 1
        worth = sum(values[number] for number in {number for _, number in found[first : last + 1]})
        if worth > most:
            best, most = cut_around(text, found[first][0], at + 20), worth
    if len(text) <= WINDOW_CHARS or not found:
        return best, 1
    whole = sum(values)
    return best, (most + (whole - most) / math.log(len(text))) / whole


def _find_occurrences(lowered: str, word: Word) -> Iterator[int]:
    """Find where a word occurs, in the nearest form that the text has."""
    needles = [form.text.lower() for form, _ in word.forms]
    if word.text.isalpha():
        needles += [word.stem, _ENDING.sub("", word.text)]
    elif " " not in word.text:
        needles.append(max(re.findall(r"[^\W_]+", word.text), key=len, default=""))
    needle = next((needle for needle in needles if needle and needle in lowered), None)
    if needle is None and word.stem and not (word.stem.isascii() and lowered.isascii()):
        accented = _ignore_accents(word.stem).search(lowered)
        needle = accented[0] if accented else None
    at = lowered.find(needle) if needle else -1
    for _ in range(_MOST_OCCURRENCES):
        if at < 0:
            return
        yield at
        at = lowered.find(needle or "", at + WINDOW_CHARS // 8)


def _ignore_accents(stem: str) -> re.Pattern[str]:
    bases = (unicodedata.normalize("NFD", letter)[0] for letter in stem)
    return re.compile("".join(f"[{base}{_list_accented().get(base, '')}][\u0300-\u036f]?" for base in bases))


@cache
def _list_accented() -> dict[str, str]:
    """List the accented Latin letters by their base."""
    letters: dict[str, str] = {}
    for letter in map(chr, range(0xE0, 0x250)):
        base = unicodedata.normalize("NFD", letter)[0]
        letters[base] = letters.get(base, "") + letter
    return letters


def cut_typed(entry: Entry, text: str) -> str:
    """Leave out what a host added to a user's message. Any other original stays whole."""
    if entry.kind != "user" or "<" not in text:
        return text
    return "\n".join(passage.typed for passage in read_user_text(text))


def cut_around(text: str, start: int, end: int) -> Excerpt:
    """Cut a window around a match, from the start of a line if one is near. A short text stays whole."""
    if len(text) <= WINDOW_CHARS:
        return Excerpt(0, len(text), start)
    margin = max(40, (WINDOW_CHARS - (end - start)) // 2)
    low = max(0, start - margin)
    line_start = text.find("\n", low, start) + 1 if low else 0
    return Excerpt(line_start or low, min(len(text), max(end + margin, low + WINDOW_CHARS)), start)
