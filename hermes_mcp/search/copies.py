"""Near-copies among hits, which are shown once."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

from hermes_mcp.search.hits import Hit
from hermes_mcp.search.scope import WRITTEN
from hermes_mcp.text.language import split_words

_SAME_SHARE = 0.8
_FEW_VERSIONS = 3
_NEAR_WORDS, _NEAR_CHARS = 25, 500
_AS_WELL_SAID, _AS_WELL_PRINTED = 0.65, 0.9
"""The share of the best score with which a copy matches as well. Neighbours sway a message's more."""
_WITH_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")
_TIME = re.compile(r"\d\d:\d\d:\d\d[.,\d]*")


@dataclass
class _Group:
    """Hits that resemble the first of them."""

    words: set[str]
    hits: list[Hit] = field(default_factory=list)


def merge_copies(ranked: Iterable[Hit]) -> list[Hit]:
    """Show each group of near-copies in the place of its best, by the newest that matches as well.

    In prose one word or sign can turn the sense, so a message is a copy only if its author said just that.
    """
    order = {hit: place for place, hit in enumerate(ranked)}
    said = _group_by(_identify_saying, (hit for hit in order if hit.entry.kind in WRITTEN))
    printed: list[_Group] = []
    for hit in (hit for hit in order if hit.entry.kind not in WRITTEN):
        words = set(_split_masked(hit.quote))
        group = next((group for group in printed if _resembles(group, hit, words)), None)
        if group is None:
            printed.append(group := _Group(words))
        group.hits.append(hit)
    groups = [*said, *(version for group in printed for version in _split_versions(group.hits))]
    return [_represent(group) for group in sorted(groups, key=lambda group: order[group[0]])]


def _identify_saying(hit: Hit) -> Hashable:
    sentence = " ".join(hit.quote.lower().rstrip(".! \n").split())
    return hit.entry.kind, hit.entry.source, hit.exactness, sentence


def _resembles(group: _Group, hit: Hit, words: set[str]) -> bool:
    shared = len(group.words & words)
    is_alike = shared >= _SAME_SHARE * (len(group.words) + len(words) - shared)
    return (
        is_alike
        and group.hits[0].exactness == hit.exactness
        and bool(words or hit.quote == group.hits[0].quote)
    )


def _split_masked(text: str) -> list[str]:
    return split_words(_WITH_DIGIT.sub("0", text))


def _split_versions(hits: list[Hit]) -> list[list[Hit]]:
    """Keep a few versions apart: a value or an outcome that changed is no copy. Many are boilerplate."""
    if len(hits) > 1:
        near = {hit: _list_near_words(hit) for hit in hits}
        for describe in (lambda hit: (_cut_line(hit), near[hit]), near.get):
            if len(versions := _group_by(describe, hits)) <= _FEW_VERSIONS:
                return versions
    return [hits]


def _group_by(describe: Callable[[Hit], Hashable], hits: Iterable[Hit]) -> list[list[Hit]]:
    groups: dict[Hashable, list[Hit]] = {}
    for hit in hits:
        groups.setdefault(describe(hit), []).append(hit)
    return list(groups.values())


def _cut_line(hit: Hit) -> str:
    """Cut out the matching line, without its times."""
    start = max(hit.text.rfind("\n", 0, hit.excerpt.match) + 1, hit.excerpt.start)
    return _TIME.sub("", hit.text[start : hit.excerpt.end].partition("\n")[0]).strip()


def _list_near_words(hit: Hit) -> tuple[str, ...]:
    """List the words around the match. They are counted from it, so a window's edges do not matter."""
    at = hit.excerpt.match
    before, after = hit.text[max(0, at - _NEAR_CHARS) : at], hit.text[at : at + _NEAR_CHARS]
    return (*_split_masked(before)[-_NEAR_WORDS:], *_split_masked(after)[:_NEAR_WORDS])


def _represent(group: list[Hit]) -> Hit:
    best = group[0]
    own = (hit for hit in group if hit.entry.session_id == best.entry.session_id)
    share = _AS_WELL_SAID if best.entry.kind in WRITTEN else _AS_WELL_PRINTED
    shown = max((hit for hit in own if hit.score >= share * best.score), key=lambda hit: hit.entry.step)
    return replace(shown, score=best.score, copies=[hit for hit in group if hit is not shown])
