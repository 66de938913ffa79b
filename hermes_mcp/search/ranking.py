"""Putting originals in order: by their words, their meaning, their surroundings and who wrote them."""

import heapq
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from hermes_mcp.events.calls import OUR_PAGE, is_our_tool
from hermes_mcp.events.known import split_name
from hermes_mcp.search import weights
from hermes_mcp.search.chunks import Nearness
from hermes_mcp.search.copies import merge_copies
from hermes_mcp.search.excerpts import cut_around, cut_typed, find_densest, lower_in_place
from hermes_mcp.search.hits import Exactness, Hit
from hermes_mcp.search.matching import Matches, find_containing
from hermes_mcp.search.query import Query
from hermes_mcp.search.scope import MOST_PLACES, SPOKEN, Scope
from hermes_mcp.search.surroundings import share_scores
from hermes_mcp.store.protocol import Entry

_SCORED, _GIVERS, _READ = 300, 100, 50
"""How many originals are placed in their sessions, pass on their scores, and are read for an excerpt."""
_BARE_NAME = re.compile(r'\{"name": "[^"]*"\}')
"""All that is left over of a message with a named speaker."""
_EXACT_FIRST = 3
"""How many hits go first for an identifier that is only a part of the query."""
_FEW, _WEAK_SHARE = 6, 0.25
"""A hit under this share of the best one's score is noise, but for the first few with a word of the query."""


@dataclass(frozen=True)
class Ranking:
    """What a search found."""

    hits: list[Hit]
    damaged: list[str]
    """The refs that would be hits, were they sound."""
    has_words: bool
    """False if all the hits are by meaning alone."""


def rank(query: Query, scope: Scope, matches: Matches, nearness: Mapping[str, Nearness]) -> Ranking:
    scorer = _Scorer(query, matches, nearness)
    chosen = scorer.choose(scope)
    texts = scope.read(chosen)
    hits = scorer.make_hits(texts)
    is_fragment = len(query.text.split()) == 1 or not scorer.by_words
    if scope.session_id is not None and is_fragment and not any(query.text in hit.text for hit in hits):
        hits += scorer.make_hits(
            scope.read(each for each in find_containing(query.text, scope) if each not in texts)
        )
    unread = [entry.ref for entry in chosen if entry not in texts]
    has_words = any(hit.entry.ref in scorer.by_words or hit.exactness for hit in hits)
    return Ranking(
        _order(hits, scorer.by_words), sorted(scope.store.find_damaged(unread)), has_words or not nearness
    )


def _order(hits: Iterable[Hit], with_words: Container[str]) -> list[Hit]:
    ranked = merge_copies(sorted(hits, key=lambda hit: (-hit.score, -hit.entry.step)))
    whole = [hit for hit in ranked if hit.exactness > Exactness.AN_IDENTIFIER]
    named = [hit for hit in ranked if hit.exactness == Exactness.AN_IDENTIFIER]
    first = sorted(whole, key=lambda hit: -hit.exactness) + named[:_EXACT_FIRST]
    others = [hit for hit in ranked if hit not in first]
    least = _WEAK_SHARE * max((hit.score for hit in ranked), default=0)
    return first + [
        hit
        for place, hit in enumerate(others, len(first))
        if hit.score >= least or (place < _FEW and hit.entry.ref in with_words)
    ]


class _Scorer:
    """Scores originals in two rounds: many by the index alone, and the best of those by their texts."""

    def __init__(self, query: Query, matches: Matches, nearness: Mapping[str, Nearness]) -> None:
        self._query, self._matches, self._nearness = query, matches, nearness
        self.by_words = matches.add_up()
        self._by_meaning = {
            ref: weights.MEANING * (near.deviations - weights.LEAST_DEVIATIONS)
            for ref, near in nearness.items()
            if near.deviations > weights.LEAST_DEVIATIONS
        }
        self._shares: dict[Entry, float] = {}

    def choose(self, scope: Scope) -> list[Entry]:
        """Choose the originals that are worth reading."""
        refs = {*self.by_words, *self._by_meaning}
        if scope.session_id is None:
            refs = set(heapq.nlargest(_SCORED, refs, lambda ref: (self._score_ref(ref), ref)))
        entries = [
            entry for entry in scope.find_entries(refs | self._matches.verbatim) if not _is_our_call(entry)
        ]
        givers = self._take_best(_GIVERS, entries)
        self._shares = share_scores({entry: self._score_alone(entry) for entry in givers}, scope)
        if self._query.is_literal:  # the message beside a name is not about it
            self._shares = {entry: share for entry, share in self._shares.items() if entry.kind == "result"}
        verbatim = self._take_best(_READ, (entry for entry in entries if entry.ref in self._matches.verbatim))
        return list(dict.fromkeys([*self._take_best(_READ, {*entries, *self._shares}), *verbatim]))

    def make_hits(self, texts: Mapping[Entry, str]) -> list[Hit]:
        return [
            self._make_hit(entry, text)
            for entry, text in texts.items()
            if not (_is_our_call(entry) or _is_our_page(entry, text))
            and not (entry.kind == "host" and _BARE_NAME.fullmatch(text))
        ]

    def _take_best(self, count: int, entries: Iterable[Entry]) -> list[Entry]:
        def estimate(entry: Entry) -> tuple[float, int, str]:
            score = self._score_alone(entry) + self._shares.get(entry, 0)
            return score * self._weigh_author(entry), entry.step, entry.ref

        best: list[Entry] = []
        places: Counter[str] = Counter()
        for entry in sorted(entries, key=estimate, reverse=True):
            places[entry.ref] += 1
            if places[entry.ref] <= MOST_PLACES:
                best.append(entry)
                if len(best) == count:
                    break
        return best

    def _score_ref(self, ref: str) -> float:
        return self.by_words.get(ref, 0) + self._by_meaning.get(ref, 0)

    def _score_alone(self, entry: Entry) -> float:
        return self._score_ref(entry.ref) * weights.weigh_length(entry.tokens)

    def _weigh_author(self, entry: Entry) -> float:
        is_named = entry.kind in self._query.roles or (
            entry.kind in SPOKEN and entry.source in self._matches.speakers
        )
        return weights.KINDS.get(entry.kind, weights.KINDS["host"]) * (
            weights.NAMED_SPEAKER if is_named else 1
        )

    def _make_hit(self, entry: Entry, text: str) -> Hit:
        ref, lowered = entry.ref, lower_in_place(text)
        worths = {word: earned[ref] for word, earned in self._matches.earnings.items() if ref in earned}
        excerpt, density = find_densest(text, lowered, worths)
        by_words, by_meaning = density * self.by_words.get(ref, 0), self._by_meaning.get(ref, 0)
        if by_meaning > by_words:
            excerpt = cut_around(text, *self._nearness[ref].span)
        if (verbatim := _find_verbatim(self._query, text, lowered)) is not None:
            excerpt = cut_around(text, verbatim, verbatim + len(self._query.text))
            by_words = max(by_words, weights.VERBATIM)
        name = next((name for name in self._query.identifiers if name in text), "")
        if name and verbatim is None and name not in text[excerpt.start : excerpt.end]:
            excerpt = cut_around(text, text.find(name), text.find(name) + len(name))
        if verbatim is not None and self._query.is_exact:
            exactness = (
                Exactness.AS_WRITTEN if text.startswith(self._query.text, verbatim) else Exactness.IN_ANY_CASE
            )
        else:
            exactness = Exactness.AN_IDENTIFIER if name else Exactness.NONE
        score = (by_words + by_meaning) * weights.weigh_length(entry.tokens) + self._shares.get(entry, 0)
        author = _find_author(entry, text, excerpt.match)
        return Hit(author, text, excerpt, score * self._weigh_author(author), exactness)


def _find_verbatim(query: Query, text: str, lowered: str) -> int | None:
    """Find the query as it was written, or else in another case."""
    at = text.find(query.text)
    at = lowered.find(lower_in_place(query.text)) if at < 0 else at
    return None if at < 0 else at


def _find_author(entry: Entry, text: str, match: int) -> Entry:
    """Give a match to the host if it lies in what the host added to the user's message."""
    line = text[match : match + 80].partition("\n")[0].partition("<")[0].strip()
    return entry if line in cut_typed(entry, text) else entry._replace(kind="host", source="")


def _is_our_call(entry: Entry) -> bool:
    """Tell whether an original is a call of `recall`, such as this very one."""
    is_call = entry.kind == "call" and entry.tool.endswith("recall")
    return is_call and (is_our_tool(entry.tool) or split_name(entry.tool) == ("recall",))


def _is_our_page(entry: Entry, text: str) -> bool:
    """Tell whether an original is what an earlier call of `recall` answered."""
    is_result = entry.kind == "result" and entry.tool.endswith("recall")
    return is_result and (is_our_tool(entry.tool) or "(ref=" in entry.source or bool(OUR_PAGE.match(text)))
