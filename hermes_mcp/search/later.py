"""The later messages that correct a hit or take it up.

Code cannot tell a correction from a second mention, so a page says only that the message came later.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

from hermes_mcp.search import weights
from hermes_mcp.search.excerpts import Excerpt, cut_typed
from hermes_mcp.search.hits import Hit
from hermes_mcp.search.marks import Mark, Statement, read_statement, spell, weigh_marks
from hermes_mcp.search.query import Query
from hermes_mcp.search.scope import WRITTEN, Scope
from hermes_mcp.store.protocol import Entry
from hermes_mcp.text.language import find_cues, split_sentences

_QUOTED_CHARS, _OPENING_CHARS, _READ_CHARS = 260, 50, 6_000
_MOST_JUDGED, _MOST_WINDOWS, _MOST_SHOWN = 5, 2, 3
_MOST_SESSIONS = 5
"""In a search of all, the hits of only so many sessions of a page are followed up."""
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
            if len(self._sessions) == _MOST_SESSIONS:
                return []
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
        self._texts = {entry: cut_typed(entry, text) or text for entry, text in texts.items()}
        self._subjects = subjects
        self._entries = sorted(texts, key=lambda entry: entry.step)
        self._steps = [entry.step for entry in self._entries]
        spelled = [spell(self._texts[entry][:_READ_CHARS]) for entry in self._entries]
        self._joined, self._ends = "".join(spelled), list(accumulate(map(len, spelled)))
        self._holders: dict[str, list[int]] = {}
        self._sentences: dict[Entry, _Sentences] = {}

    def find_returns(self, hit: Hit, enough: float) -> list[Hit]:
        """Find the message that most clearly returns to a hit, and the last for which there is `enough`."""
        statement = read_statement(_cut_statement(hit), self._subjects)
        first = bisect_right(self._steps, hit.entry.step)
        shared: defaultdict[int, list[Mark]] = defaultdict(list)
        for mark in statement.marks:
            holders = self._find_holders(mark)
            for at in holders[bisect_left(holders, first) :]:
                # The assistant speaks of its tools' output all the time.
                if hit.entry.kind in WRITTEN or self._entries[at].kind != "assistant":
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
        if mark.sort == "opening" and any(
            mark.text.strip() in self._texts[self._entries[at]] for at in holders
        ):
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
        if entry not in self._sentences:
            self._sentences[entry] = _Sentences(text[:_READ_CHARS])
        sentences = self._sentences[entry]
        best = Hit(entry, text, Excerpt(0, 0))
        for first in dict.fromkeys([0] * is_next + sentences.find_starts(marks)):
            window, spelled = sentences.cut_window(first)
            shared = [
                mark for mark in marks if mark.text in spelled and not earlier.has_other_unit(mark, spelled)
            ]
            score = _weigh_return(
                earlier,
                text[window.start : window.end],
                shared,
                opens_next=is_next and window.start == 0,
                must_reverse=must_reverse,
                is_assistant=entry.kind == "assistant",
            )
            if score > best.score:
                best = Hit(entry, text, window, score)
        return best


def _weigh_return(
    earlier: Statement,
    text: str,
    marks: list[Mark],
    *,
    opens_next: bool,
    must_reverse: bool,
    is_assistant: bool,
) -> float:
    """Weigh the evidence that a text returns to an earlier statement, with which it shares `marks`."""
    cues, opening = find_cues(text), find_cues(text[:_OPENING_CHARS])
    sorts = {mark.sort for mark in marks}
    is_named = not sorts.isdisjoint(("name", "opening"))
    is_anchored, has_new_figure = is_named or "figure" in sorts, earlier.lacks_a_figure_of(spell(text))
    amends = opens_next and bool("amendment" in opening or (cues & _TAKES_BACK and has_new_figure))
    # "Sorry" is mostly sympathy, and "instead" is in many a sentence that shares a word by chance.
    reverses = amends or bool(
        opening & _TAKES_BACK
        or (cues & _TAKES_BACK and (is_anchored or "subject" in sorts))
        or ("amendment" in cues and has_new_figure)
    )
    score = weights.NEW_VALUE * (has_new_figure or (is_named and earlier.lacks_a_name_of(text)))
    if is_assistant and not (has_new_figure and "figure" in sorts) and "amendment" not in cues:
        score -= weights.NARRATION
    if reverses:
        score += weigh_marks(marks) + weights.REVERSES + weights.AT_ONCE * amends
        return score if is_anchored or score >= weights.TO_QUOTE else 0
    if must_reverse or not (is_anchored or ("subject" in sorts and has_new_figure)):
        return 0
    return (
        score
        + weigh_marks(mark for mark in marks if mark.sort != "word")
        + weights.CHANGES * ("change" in cues)
    )


class _Sentences:
    """A message's sentences, from which quotes are cut."""

    def __init__(self, text: str) -> None:
        sentences = [text] if len(text) <= _QUOTED_CHARS else list(split_sentences(text, _QUOTED_CHARS))
        self._spelled = [spell(sentence) for sentence in sentences]
        self._bounds = [0, *accumulate(map(len, sentences))]

    def find_starts(self, marks: list[Mark]) -> list[int]:
        """Find where to quote from: the sentences with the most of these marks, and the one before."""
        held: defaultdict[int, list[Mark]] = defaultdict(list)
        for mark in marks:
            for at in [at for at, spelled in enumerate(self._spelled) if mark.text in spelled]:
                held[at].append(mark)
        best = sorted(held, key=lambda at: (-weigh_marks(held[at]), at))[:_MOST_WINDOWS]
        return best + [at - 1 for at in best[:1] if at]

    def cut_window(self, first: int) -> tuple[Excerpt, str]:
        """Cut out a sentence with those after it that fit in a quote, and spell them."""
        start = self._bounds[first]
        last = bisect_right(self._bounds, start + _QUOTED_CHARS) - 1
        return Excerpt(start, self._bounds[last], start), "".join(self._spelled[first:last])


def _cut_statement(hit: Hit) -> str:
    """Cut out what a hit says about the query: a short quote, or else the sentences from the match on."""
    if len(hit.quote) <= _QUOTED_CHARS:
        return hit.quote
    starts = accumulate(map(len, split_sentences(hit.quote, _QUOTED_CHARS)))
    start = max((at for at in starts if at <= hit.excerpt.match - hit.excerpt.start), default=0)
    return hit.quote[start : start + _QUOTED_CHARS]
