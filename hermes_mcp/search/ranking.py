"""Turning a query into terms, and the originals that match into ranked excerpts."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hermes_mcp.text.language import CJK, load_common_words

_UNSPACED_RUN = re.compile(f"[{CJK}]{{3,}}")
_WINDOW_CHARS = 520
_MOST_TERMS = 32


@dataclass(frozen=True)
class Excerpt:
    """A window of an original, and how well it answers a query."""

    score: float
    start: int
    end: int


def split_query(query: str) -> list[str]:
    """List a query's terms: the whole, its words, and the parts of paths and of unspaced scripts."""
    whole = query.strip()
    words = [word.strip("\"'`?!,;:.()[]{}¿¡？。、").removesuffix("'s") for word in whole.split()]
    words = [word for word in words if word and word.lower() not in load_common_words()] or words
    parts = [part for word in words for part in re.split(r"[/\\:=(),]+", word) if len(part) > 2]
    pairs = [run[at : at + 2] for run in _UNSPACED_RUN.findall(whole) for at in range(len(run) - 1)]
    return [term for term in dict.fromkeys([whole, *words, *parts, *pairs]) if re.search(r"[^\W_]", term)][
        :_MOST_TERMS
    ]


def find_best_excerpt(text: str, query: str, rarity: Mapping[str, float]) -> Excerpt:
    """Find the window that holds the most of the rarest terms. The query as it was written beats them all."""
    lowered = text.replace("İ", "i").lower()  # the one letter that grows, which would shift every offset
    total = sum(rarity.values()) or 1
    for bonus, haystack, needle in ((3, text, query), (2, lowered, query.lower())):
        if (at := haystack.find(needle)) >= 0:
            return _cut_around(text, at, at + len(needle), bonus * total)
    found = sorted((at, term) for term in rarity for at in _find_occurrences(lowered, term))
    best, first = Excerpt(0, 0, min(len(text), _WINDOW_CHARS)), 0
    for last, (at, _) in enumerate(found):
        while at - found[first][0] > _WINDOW_CHARS * 0.7:
            first += 1
        score = sum(rarity[term] for term in {term for _, term in found[first : last + 1]})
        if score > best.score:
            best = _cut_around(text, found[first][0], at + 20, score)
    elsewhere = sum(rarity[term] for term in {term for _, term in found}) - best.score
    return Excerpt(best.score + elsewhere / math.log(len(text) + 20), best.start, best.end)


def _find_occurrences(lowered: str, term: str, limit: int = 25) -> Iterator[int]:
    """Find where a term occurs, by its stem, since the index matches other forms of a word."""
    needle = term.lower()
    if needle.isalpha() and len(needle) > 4:
        needle = re.sub(r"(?<=\w{4})(?:ations?|ions?|ing|ies|ied|ed|es|e|s|y)$", "", needle)
    elif needle not in lowered:
        needle = max(re.findall(r"[^\W_]+", needle), key=len, default=needle) if " " not in needle else needle
    at = lowered.find(needle)
    while at >= 0 and limit:
        yield at
        at, limit = lowered.find(needle, at + _WINDOW_CHARS // 8), limit - 1


def _cut_around(text: str, start: int, end: int, score: float) -> Excerpt:
    margin = max(40, (_WINDOW_CHARS - (end - start)) // 2)
    low = max(0, start - margin)
    line_start = text.find("\n", low, start) + 1 if low else 0
    return Excerpt(score, line_start or low, min(len(text), end + margin))
