"""An owner's originals: each stored once, indexed for search, and kept while any session holds it."""

import heapq
import json
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from hermes_mcp.model.conversation import Original
from hermes_mcp.store.sqlite.encoding import pack, unpack
from hermes_mcp.text.language import CJK

BY_REFS = "FROM originals WHERE owner = ? AND ref IN (SELECT value FROM json_each(?))"


_HUMP = re.compile(r"([A-Z])(?<=[a-z][A-Z])")
_UNSPACED = re.compile(f"([{CJK}])")
_ROWS_PER_TERM = 400
_RUN_GAP = 500


@dataclass(frozen=True, slots=True)
class Prepared:
    """An original that is compressed before the write lock is taken, since other processes wait for that."""

    original: Original
    body: bytes
    words: str | None


def prepare_originals(originals: Iterable[Original]) -> list[Prepared]:
    return [
        Prepared(
            original,
            pack(original.text),
            None if original.kind == "media" else make_searchable(original.text),
        )
        for original in originals
    ]


def add_originals(
    connection: sqlite3.Connection, owner: str, session: int, entries: Iterable[Prepared]
) -> None:
    for entry in entries:
        original = entry.original
        connection.execute(
            "INSERT OR IGNORE INTO appearances VALUES (?, ?, ?, ?, ?)",
            [
                session,
                _insert_original(connection, owner, entry),
                original.kind,
                original.source,
                original.step,
            ],
        )


def hold_originals(connection: sqlite3.Connection, owner: str, session: int, refs: Collection[str]) -> None:
    """Keep originals that the session only points to, whatever becomes of the session that stored them."""
    connection.execute(
        f"""INSERT OR IGNORE INTO appearances SELECT ?, original, kind, source, step FROM appearances
        WHERE original IN (SELECT id {BY_REFS})""",
        [session, owner, json.dumps(list(refs))],
    )


def remove_unheld(connection: sqlite3.Connection) -> None:
    unheld = "FROM originals WHERE id NOT IN (SELECT original FROM appearances)"
    for row, body in connection.execute(f"SELECT id, body {unheld} AND searchable"):
        # A contentless index forgets a row only when told the words that it held.
        connection.execute(
            "INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)",
            [row, make_searchable(unpack(body))],
        )
    connection.execute(f"DELETE {unheld}")


def _insert_original(connection: sqlite3.Connection, owner: str, entry: Prepared) -> int:
    ref, tokens = entry.original.ref, entry.original.tokens
    found = connection.execute(
        "SELECT id FROM originals WHERE owner = ? AND ref = ?", [owner, ref]
    ).fetchone()
    if found:
        return int(found[0])
    row = connection.execute(
        "INSERT INTO originals (owner, ref, tokens, searchable, body) VALUES (?, ?, ?, ?, ?)",
        [owner, ref, tokens, entry.words is not None, entry.body],
    ).lastrowid
    assert row is not None
    if entry.words is not None:
        connection.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", [row, entry.words])
    return row


def make_searchable(text: str) -> str:
    """Split camelCase and make each CJK character a word, so that a phrase in the index finds any run.

    Removing a row from the index needs the very text that went in: a change here needs a migration.
    """
    parts = _HUMP.split(text)
    parts[1::2] = [f" {capital}" for capital in parts[1::2]]
    text = "".join(parts)
    return text if text.isascii() else " ".join(_UNSPACED.split(text))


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
        self.ids: list[int] | None = None
        if session is not None:
            rows = connection.execute(
                "SELECT original FROM appearances WHERE session = ? ORDER BY 1", [session]
            )
            self.ids = [row[0] for row in rows]

    def find_best(self, terms: Sequence[str], limit: int) -> tuple[list[int], dict[str, float]]:
        """Find the originals that hold the most of the rarest terms, and each term's rarity."""
        size = len(self.ids) if self.ids is not None else 4 * _ROWS_PER_TERM
        scores: defaultdict[int, float] = defaultdict(float)
        rarity: dict[str, float] = {}
        for term in terms:
            if rows := self._match(_quote_phrase(term)):
                rarity[term] = math.log(1 + size / len(rows))
                for row in rows:
                    scores[row] += rarity[term]
        if (
            self.ids is None and len(rarity) > 1
        ):  # common terms were cut short above, and may meet further back
            scores.update(dict.fromkeys(self._match(" ".join(map(_quote_phrase, rarity))), math.inf))
        return heapq.nlargest(limit, scores, key=lambda row: (scores[row], row)), rarity

    def _match(self, expression: str) -> list[int]:
        if self.ids is None:
            query = """SELECT search.rowid FROM search CROSS JOIN originals ON originals.id = search.rowid
                WHERE search MATCH ? AND owner = ? ORDER BY search.rowid DESC LIMIT ?"""
            return [
                row[0] for row in self._connection.execute(query, [expression, self._owner, _ROWS_PER_TERM])
            ]
        query = "SELECT rowid FROM search WHERE search MATCH ? AND rowid BETWEEN ? AND ?"
        found = {
            row[0]
            for run in _split_runs(self.ids)
            for row in self._connection.execute(query, [expression, *run])
        }
        return list(found.intersection(self.ids))


def _split_runs(ids: list[int]) -> Iterator[tuple[int, int]]:
    """Split a session's ids into a few ranges, so that the index can skip from one to the next."""
    start = 0
    for end in range(1, len(ids) + 1):
        if end == len(ids) or ids[end] - ids[end - 1] > _RUN_GAP:
            yield ids[start], ids[end - 1]
            start = end
