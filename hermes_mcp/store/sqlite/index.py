"""The search index: the words that it holds of a piece, and finding originals by them."""

import heapq
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hermes_mcp.store.sqlite.pieces import IS_HELD
from hermes_mcp.text.language import CJK

WORD_RULE = 2
"""The number of what `make_searchable` does. Rule 1 was the same, but kept the words of blobs."""

_BLOB_SIGN = "[A-Za-z0-9+/_-]"
_BLOB_CHARS = 2_048
"""More than a query may have, so that any key or hash that can be searched for is indexed."""
_BLOB = re.compile(f"(?<!{_BLOB_SIGN}){_BLOB_SIGN}{{{_BLOB_CHARS + 1},}}")
_HALF_BLOB = re.compile(f"{_BLOB_SIGN}{{{_BLOB_CHARS // 2}}}")
_HUMP = re.compile(r"([A-Z])(?<=[a-z][A-Z])")
_UNSPACED = re.compile(f"([{CJK}])")
_ROWS_PER_TERM = 400
_RUN_GAP = 500


def make_searchable(text: str) -> str:
    """Leave out blobs, split camelCase, and make each CJK character a word, so that a phrase finds any run.

    Removing a row from the index needs the very text that went in: a change here needs a new `WORD_RULE`.
    """
    parts = _HUMP.split(_BLOB.sub(" ", text) if has_blob(text) else text)
    parts[1::2] = [f" {capital}" for capital in parts[1::2]]
    text = "".join(parts)
    return text if text.isascii() else " ".join(_UNSPACED.split(text))


def has_blob(text: str) -> bool:
    """Tell whether a text has a long unbroken run of base64 or hex, which is millions of useless words."""
    samples = range(0, len(text), _BLOB_CHARS // 2)  # far quicker than a search, and one lies in any blob
    return any(_HALF_BLOB.match(text, at) for at in samples) and bool(_BLOB.search(text))


def _quote_phrase(term: str) -> str:
    """Quote a term, so that nothing in a query is FTS5 syntax."""
    return '"' + make_searchable(term).replace('"', '""').replace("\0", " ") + '"'


class Scope:
    """The originals of one session, or of all of an owner's.

    Terms are weighed within the scope, not by FTS5's bm25, whose figures span every owner and whose cost
    grows with the whole store.
    """

    def __init__(self, connection: sqlite3.Connection, owner: str, session: int | None) -> None:
        self._connection, self._owner = connection, owner
        self._originals: dict[int, int] | None = None
        """The original of each of the session's pieces, in the order of their ids."""
        if session is not None:
            query = """SELECT id, original FROM appearances JOIN pieces USING (original)
                WHERE session = ? ORDER BY id"""
            self._originals = dict(connection.execute(query, [session]))
        self._runs = list(_split_runs(list(self._originals or ())))

    def find_best(self, terms: Sequence[str], limit: int) -> tuple[list[int], dict[str, float]]:
        """Find the originals that hold the most of the rarest terms, and each term's rarity."""
        size = 4 * _ROWS_PER_TERM if self._originals is None else len(set(self._originals.values()))
        scores: defaultdict[int, float] = defaultdict(float)
        rarity: dict[str, float] = {}
        for term in terms:
            if rows := self._match(_quote_phrase(term)):
                rarity[term] = math.log(1 + size / len(rows))
                for row in rows:
                    scores[row] += rarity[term]
        if self._originals is None and len(rarity) > 1:
            # Common terms were cut short above, and may meet further back.
            scores.update(dict.fromkeys(self._match(" ".join(map(_quote_phrase, rarity))), math.inf))
        return heapq.nlargest(limit, scores, key=lambda row: (scores[row], row)), rarity

    def _match(self, expression: str) -> set[int]:
        if self._originals is None:
            query = f"""SELECT DISTINCT originals.id FROM search
                CROSS JOIN pieces ON pieces.id = search.rowid CROSS JOIN originals ON originals.id = original
                WHERE search MATCH ? AND owner = ? AND {IS_HELD} ORDER BY search.rowid DESC LIMIT ?"""
            rows = self._connection.execute(query, [expression, self._owner, _ROWS_PER_TERM])
            return {row[0] for row in rows}
        query = "SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?"
        found = (row[0] for run in self._runs for row in self._connection.execute(query, [expression, *run]))
        return {self._originals[piece] for piece in found if piece in self._originals}


def _split_runs(ids: list[int]) -> Iterator[tuple[int, int]]:
    """Split a session's ids into a few ranges, so that the index can skip from one to the next."""
    start = 0
    for end in range(1, len(ids) + 1):
        if end == len(ids) or ids[end] - ids[end - 1] > _RUN_GAP:
            yield ids[start], ids[end - 1]
            start = end
