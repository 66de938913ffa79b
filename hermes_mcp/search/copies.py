"""Near-copies among hits, which are shown once."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from hermes_mcp.search.hits import Hit
from hermes_mcp.search.scope import WRITTEN
from hermes_mcp.text.language import normalize, split_words

_SAME_SHARE = 0.8
_FEW_VERSIONS = 3
_WITH_DIGIT = re.compile(r"\b[^\W\d]*\d\w*")
_TIME = re.compile(r"\d\d:\d\d:\d\d[.,\d]*")


@dataclass
class _Group:
    """Hits that resemble the first of them."""

    words: set[str]
    hits: list[Hit] = field(default_factory=list)


def merge_copies(ranked: Iterable[Hit]) -> list[Hit]:
    """Show each group of near-copies in the place of its best, by the newest that matches as well.

    In prose one word can turn the sense, so only a message with the very same words is a copy.
    """
    order = {hit: place for place, hit in enumerate(ranked)}
    said: dict[tuple[object, ...], list[Hit]] = {}
    printed: list[_Group] = []
    for hit in order:
        if hit.entry.kind in WRITTEN:
            said.setdefault((hit.entry.kind, hit.entry.source, normalize(hit.quote)), []).append(hit)
            continue
        words = set(split_words(_WITH_DIGIT.sub("0", hit.quote)))
        group = next((group for group in printed if _resembles(group, hit, words)), None)
        if group is None:
            printed.append(group := _Group(words))
        group.hits.append(hit)
    groups = [*said.values(), *(version for group in printed for version in _split_versions(group.hits))]
    return [_represent(group) for group in sorted(groups, key=lambda group: order[group[0]])]


def _resembles(group: _Group, hit: Hit, words: set[str]) -> bool:
    shared = len(group.words & words)
    is_alike = shared >= _SAME_SHARE * (len(group.words) + len(words) - shared)
    return (
        is_alike
        and group.hits[0].exactness == hit.exactness
        and bool(words or hit.quote == group.hits[0].quote)
    )


def _split_versions(hits: list[Hit]) -> Iterator[list[Hit]]:
    """Keep apart the versions of the matching line, if they are few: a value that changed is no copy."""
    versions: dict[str, list[Hit]] = {}
    for hit in hits:
        start = max(hit.text.rfind("\n", 0, hit.excerpt.match) + 1, hit.excerpt.start)
        line = hit.text[start : hit.excerpt.end].partition("\n")[0]
        versions.setdefault(_TIME.sub("", line).strip(), []).append(hit)
    yield from versions.values() if len(versions) <= _FEW_VERSIONS else [hits]


def _represent(group: list[Hit]) -> Hit:
    best = group[0]
    peers = (
        hit
        for hit in group
        if hit.entry.session_id == best.entry.session_id and hit.score >= 0.9 * best.score
    )
    shown = max(peers, key=lambda hit: hit.entry.step)
    return replace(shown, score=best.score, copies=[hit.entry for hit in group if hit is not shown])
