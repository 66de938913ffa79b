"""The later messages that correct a hit or take it up.

Code cannot tell a correction from a second mention, so a page says only that the message came later.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

from hermes_mcp.search import weights
from hermes_mcp.search.excerpts import Excerpt
from hermes_mcp.search.hits import Hit
from hermes_mcp.search.marks import Mark, Statement, read_statement, spell, weigh_marks
from hermes_mcp.search.query import Query
from hermes_mcp.search.scope import WRITTEN, Scope
from hermes_mcp.store.protocol import Entry
from hermes_mcp.text.language import find_cues, split_sentences

_QUOTED_CHARS, _OPENING_CHARS, _READ_CHARS = 260, 50, 6_000
_MOST_JUDGED, _MOST_SHOWN = 6, 3
_MOST_HOLDERS = 25
_NEXT_MESSAGES = 3
_TAKES_BACK = frozenset({"reversal", "withdrawal"})


class LaterMessages:
    """Finds them in the prose of a hit's session."""

    def __init__(self, query: Query, scope: Scope) -> None:
        self._subjects = [word.text for word in query.words]
        self._scope = scope
        self._sessions: dict[str, _Prose] = {}

    def find(self, hit: Hit) -> list[Hit]:
        """Find the messages that return to a hit, and then to those. One with no quote is only named."""
        session_id = hit.entry.session_id
        if session_id not in self._sessions:
            written = [entry for entry in self._scope.list_entries(session_id) if entry.kind in WRITTEN]
            self._sessions[session_id] = _Prose(self._scope.skim(reversed(written)), self._subjects)
        prose = self._sessions[session_id]
        chain = prose.find_returns(hit, weights.TO_QUOTE)
        while chain and chain[-1].quote and len(chain) < _MOST_JUDGED:
            further = [each for each in prose.find_returns(chain[-1], weights.TO_GO_ON) if each.quote]
            if not further:
                break
            chain += further
        return chain if len(chain) <= _MOST_SHOWN else [chain[0], *chain[1 - _MOST_SHOWN :]]


class _Prose:
    """A session's messages in order, joined so that one scan finds all that have a mark."""

    def __init__(self, texts: Mapping[Entry, str], subjects: list[str]) -> None:
        self._texts, self._subjects = texts, subjects
        self._entries = sorted(texts, key=lambda entry: entry.step)
        self._steps = [entry.step for entry in self._entries]
        spelled = [spell(texts[entry][:_READ_CHARS]) for entry in self._entries]
        self._joined, self._ends = "".join(spelled), list(accumulate(map(len, spelled)))
        self._holders: dict[str, list[int]] = {}

    def find_returns(self, hit: Hit, enough: float) -> list[Hit]:
        """Find the message that most clearly returns to a hit, and the last for which there is `enough`."""
        statement = read_statement(_cut_statement(hit), self._subjects)
        first = bisect_right(self._steps, hit.entry.step)
        shared: defaultdict[int, list[Mark]] = defaultdict(list)
        for mark in statement.marks:
            holders = self._find_holders(mark)
            for at in holders[bisect_right(holders, first - 1) :]:
                shared[at].append(mark.among(len(holders)))
        worths = {at: weigh_marks(marks) for at, marks in shared.items()}
        likely = sorted(
            (at for at in worths if worths[at] >= weights.TO_JUDGE), key=lambda at: (worths[at], at)
        )
        following = self._list_following(hit.entry, first)
        judged = [
            self._judge(hit.entry, statement, self._entries[at], shared[at], is_next=at in following)
            for at in sorted({*likely[-_MOST_JUDGED:], *following})
        ]
        if clear := [each for each in judged if each.score >= enough]:
            best = max(reversed(clear), key=lambda each: each.score)
            return [best] if best is clear[-1] else [best, clear[-1]]
        faint = [each for each in judged if each.score >= weights.TO_POINT]
        return [replace(faint[-1], excerpt=Excerpt(0, 0))] if faint else []

    def _find_holders(self, mark: Mark) -> list[int]:
        """Find the messages that have a mark. One that many have says nothing, and has none."""
        if mark.text not in self._holders:
            holders: list[int] = []
            at = self._joined.find(mark.text)
            while at >= 0 and len(holders) <= _MOST_HOLDERS:
                holders.append(bisect_right(self._ends, at))
                at = self._joined.find(mark.text, self._ends[holders[-1]])
            self._holders[mark.text] = holders if len(holders) <= _MOST_HOLDERS else []
        holders = self._holders[mark.text]
        if mark.sort == "opening" and any(mark.text[1:] in self._texts[self._entries[at]] for at in holders):
            return []  # it is also written without its capital
        return holders

    def _list_following(self, entry: Entry, first: int) -> list[int]:
        """List the next message of the same author, and of the user, if little was said in between."""
        if entry.kind not in WRITTEN:
            return []
        soon = range(first, min(first + _NEXT_MESSAGES, len(self._entries)))
        nearest = ([at for at in soon if self._entries[at].kind == kind][:1] for kind in {entry.kind, "user"})
        return [at for found in nearest for at in found]

    def _judge(
        self, origin: Entry, earlier: Statement, entry: Entry, marks: list[Mark], *, is_next: bool
    ) -> Hit:
        """Score the sentences of a message that say most about an earlier statement."""
        text = self._texts[entry]
        is_reply = entry.kind != origin.kind and entry.step - origin.step <= 1
        # To repeat what was just said, or what a tool printed, is no news.
        must_reverse = is_reply or origin.kind not in WRITTEN
        best = Hit(entry, text, Excerpt(0, 0))
        for excerpt in _list_windows(text):
            window = text[excerpt.start : excerpt.end]
            opens_next = is_next and excerpt.start == 0
            score = _weigh_return(earlier, marks, window, opens_next=opens_next, must_reverse=must_reverse)
            if score > best.score:
                best = Hit(entry, text, excerpt, score)
            if not marks:
                break
        return best


def _weigh_return(
    earlier: Statement, marks: list[Mark], text: str, *, opens_next: bool, must_reverse: bool
) -> float:
    """Weigh the evidence that a text returns to an earlier statement."""
    spelled = spell(text)
    marks = [mark for mark in marks if mark.text in spelled and not earlier.has_other_unit(mark, spelled)]
    if not (marks or opens_next):
        return 0
    cues, opening = find_cues(text), find_cues(text[:_OPENING_CHARS])
    sorts = {mark.sort for mark in marks}
    is_anchored = not sorts.isdisjoint(("figure", "name", "opening"))
    has_new_figure = earlier.lacks_a_figure_of(spelled)
    amends = opens_next and bool("amendment" in opening or (cues & _TAKES_BACK and has_new_figure))
    # "Sorry" is mostly sympathy, and "instead" is in many a sentence that shares a word by chance.
    reverses = amends or bool(
        opening & _TAKES_BACK
        or (cues & _TAKES_BACK and (is_anchored or "subject" in sorts))
        or ("amendment" in cues and has_new_figure)
    )
    figure = weights.NEW_FIGURE * has_new_figure
    if reverses:
        score = weigh_marks(marks) + weights.REVERSES + weights.AT_ONCE * amends + figure
        return score if is_anchored or score >= weights.TO_QUOTE else 0
    if must_reverse or not (is_anchored or ("subject" in sorts and has_new_figure)):
        return 0
    firm = weigh_marks(mark for mark in marks if mark.sort != "word")
    return firm + weights.CHANGES * ("change" in cues) + figure


def _list_windows(text: str) -> Iterator[Excerpt]:
    """Yield a short text whole, and else each sentence with those after it that fit in a quote."""
    if len(text) <= _QUOTED_CHARS:
        yield Excerpt(0, len(text))
        return
    bounds = [0, *accumulate(map(len, split_sentences(text[:_READ_CHARS], _QUOTED_CHARS)))]
    for start in bounds[:-1]:
        end = bounds[bisect_right(bounds, start + _QUOTED_CHARS) - 1]
        yield Excerpt(start, end, start)
        if end == bounds[-1]:
            return


def _cut_statement(hit: Hit) -> str:
    """Cut out what a hit says about the query: a short quote, or else the sentences from the match on."""
    match = hit.excerpt.match - hit.excerpt.start
    window = max(_list_windows(hit.quote), key=lambda window: (window.start <= match, window.start))
    return hit.quote[window.start : window.end]
