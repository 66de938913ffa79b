"""The full-text index: what goes into it, and which originals a query's terms lead to."""

import heapq
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hermes_mcp.text.language import CJK

_HUMP = re.compile(r"([A-Z])(?<=[a-z][A-Z])")
_UNSPACED = re.compile(f"([{CJK}])")
_ROWS_PER_TERM = 400
_RUN_GAP = 500


def searchable(text: str) -> str:
    """Text as the index sees it: camelCase split, and each CJK character a word, so a phrase finds any run.

    Removing a row from the index needs the very text that went in: a change here needs a migration.
    """
    parts = _HUMP.split(text)
    parts[1::2] = [f" {capital}" for capital in parts[1::2]]
    text = "".join(parts)
    return text if text.isascii() else " ".join(_UNSPACED.split(text))


def _phrase(term: str) -> str:
    """Quoted, so that nothing in a query is FTS5 syntax."""
    return '"' + searchable(term).replace('"', '""').replace("\0", " ") + '"'


class Scope:
    """The originals of one session, or of all of an owner's.

    Terms are weighed within the scope, not by FTS5's bm25, whose figures span every owner and whose cost
    grows with the whole store.
    """

    def __init__(self, connection: sqlite3.Connection, owner: str, session: int | None) -> None:
        self._connection, self._owner = connection, owner
        self.ids: list[int] | None = None
        if session is not None:
            rows = connection.execute(
                "SELECT original FROM appearances WHERE session = ? ORDER BY 1", [session]
            )
            self.ids = [row[0] for row in rows]

    def best(self, terms: Sequence[str], limit: int) -> tuple[list[int], dict[str, float]]:
        """The originals that hold the most of the rarest terms, and each term's rarity."""
        size = len(self.ids) if self.ids is not None else 4 * _ROWS_PER_TERM
        scores: defaultdict[int, float] = defaultdict(float)
        rarity: dict[str, float] = {}
        for term in terms:
            if rows := self._matching(_phrase(term)):
                rarity[term] = math.log(1 + size / len(rows))
                for row in rows:
                    scores[row] += rarity[term]
        if (
            self.ids is None and len(rarity) > 1
        ):  # common terms were cut short above, and may meet further back
            scores.update(dict.fromkeys(self._matching(" ".join(map(_phrase, rarity))), math.inf))
        return heapq.nlargest(limit, scores, key=lambda row: (scores[row], row)), rarity

    def _matching(self, expression: str) -> list[int]:
        if self.ids is None:
            query = """SELECT search.rowid FROM search CROSS JOIN originals ON originals.id = search.rowid
                WHERE search MATCH ? AND owner = ? ORDER BY search.rowid DESC LIMIT ?"""
            return [
                row[0] for row in self._connection.execute(query, [expression, self._owner, _ROWS_PER_TERM])
            ]
        query = "SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?"
        found = {
            row[0] for run in _runs(self.ids) for row in self._connection.execute(query, [expression, *run])
        }
        return list(found.intersection(self.ids))


def _runs(ids: list[int]) -> Iterator[tuple[int, int]]:
    """A session's ids lie in a few ranges, and the index can skip from one to the next."""
    start = 0
    for end in range(1, len(ids) + 1):
        if end == len(ids) or ids[end] - ids[end - 1] > _RUN_GAP:
            yield ids[start], ids[end - 1]
            start = end
