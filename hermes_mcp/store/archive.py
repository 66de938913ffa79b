"""An owner's originals: each stored once, indexed, and kept while any session holds it."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hermes_mcp.model.conversation import Original
from hermes_mcp.store.records import pack, unpack
from hermes_mcp.store.search import searchable

BY_REFS = "FROM originals WHERE owner = ? AND ref IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class Prepared:
    """An original that is compressed before the write lock is taken, since other processes wait for that."""

    original: Original
    body: bytes
    words: str | None


def prepare(originals: Iterable[Original]) -> list[Prepared]:
    return [
        Prepared(
            original, pack(original.text), None if original.kind == "media" else searchable(original.text)
        )
        for original in originals
    ]


def add(connection: sqlite3.Connection, owner: str, session: int, entries: Iterable[Prepared]) -> None:
    for entry in entries:
        original = entry.original
        connection.execute(
            "INSERT OR IGNORE INTO appearances VALUES (?, ?, ?, ?, ?)",
            [session, _row_for(connection, owner, entry), original.kind, original.source, original.step],
        )


def hold(connection: sqlite3.Connection, owner: str, session: int, refs: Collection[str]) -> None:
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
            [row, searchable(unpack(body))],
        )
    connection.execute(f"DELETE {unheld}")


def _row_for(connection: sqlite3.Connection, owner: str, entry: Prepared) -> int:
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
