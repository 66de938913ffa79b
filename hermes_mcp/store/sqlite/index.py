"""The search index: the words that it holds of a piece, and finding originals by them."""

import re
import sqlite3
from collections.abc import Iterator

from hermes_mcp.store.protocol import MOST_HOLDERS, Phrase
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


def _spell(phrase: Phrase) -> str:
    """Spell a phrase for FTS5, in quotes, so that nothing in a query is syntax."""
    parts = phrase.text.split() if phrase.held == "scattered" else [phrase.text]
    quoted = ('"' + make_searchable(part).replace('"', '""').replace("\0", " ") + '"' for part in parts)
    return " ".join(quoted) + "*" * (phrase.held == "as_start")


class Scope:
    """The originals of one session, or of all of an owner's.

    It only finds them. FTS5's bm25 would weigh a word by every owner's texts, at a cost that grows with
    the whole store.
    """

    def __init__(self, connection: sqlite3.Connection, owner: str, session: int | None) -> None:
        self._connection, self._owner = connection, owner
        self._refs: dict[int, str] | None = None
        """The ref of each of the session's pieces, in the order of their ids."""
        if session is not None:
            query = """SELECT pieces.id, ref FROM appearances JOIN pieces USING (original)
                JOIN originals ON originals.id = original WHERE session = ? ORDER BY pieces.id"""
            self._refs = dict(connection.execute(query, [session]))
        self._runs = list(_split_runs(list(self._refs or ())))

    def find_holders(self, phrase: Phrase) -> set[str]:
        expression = _spell(phrase)
        if self._refs is None:
            query = f"""SELECT DISTINCT ref FROM search
                CROSS JOIN pieces ON pieces.id = search.rowid CROSS JOIN originals ON originals.id = original
                WHERE search MATCH ? AND owner = ? AND {IS_HELD} ORDER BY search.rowid DESC LIMIT ?"""
            rows = self._connection.execute(query, [expression, self._owner, MOST_HOLDERS])
            return {row[0] for row in rows}
        runs = self._runs
        if runs and phrase.held == "as_start":  # each query of a prefix reads all its words' rows
            runs = [(runs[0][0], runs[-1][1])]
        query = "SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?"
        found = (row[0] for run in runs for row in self._connection.execute(query, [expression, *run]))
        return {self._refs[piece] for piece in found if piece in self._refs}


def _split_runs(ids: list[int]) -> Iterator[tuple[int, int]]:
    """Split a session's ids into a few ranges, so that the index can skip from one to the next."""
    start = 0
    for end in range(1, len(ids) + 1):
        if end == len(ids) or ids[end] - ids[end - 1] > _RUN_GAP:
            yield ids[start], ids[end - 1]
            start = end
