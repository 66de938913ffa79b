"""Finding originals by their words, in the search index."""

import sqlite3
from collections.abc import Iterator

from hermes_mcp.store.protocol import MOST_HOLDERS, Phrase
from hermes_mcp.store.sqlite.pieces import IS_HELD
from hermes_mcp.store.words import make_searchable

_RUN_GAP = 500


def _spell(phrase: Phrase) -> str:
    """Spell a phrase for FTS5, in quotes, so that nothing in a query is syntax."""
    parts = phrase.text.split() if phrase.held == "scattered" else [phrase.text]
    quoted = ('"' + make_searchable(part).replace('"', '""').replace("\0", " ") + '"' for part in parts)
    return (" ".join(quoted) or '""') + "*" * (phrase.held == "as_start")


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
