"""Reading originals from their pieces."""

import json
import sqlite3
from collections.abc import Collection, Iterator

from hermes_mcp.recent import Recent
from hermes_mcp.store.pieces import Rows, assemble_slice, assemble_text
from hermes_mcp.store.protocol import Slice

IS_HELD = "EXISTS (SELECT 1 FROM appearances WHERE appearances.original = originals.id)"
"""An original that no session holds is not archived: it is being written, or waits to be removed."""
BY_REFS = f"FROM originals WHERE owner = ? AND ref IN (SELECT value FROM json_each(?)) AND {IS_HELD}"

_SOUND: Recent[int, None] = Recent()
_MOST_SOUND = 50_000


def read_text(connection: sqlite3.Connection, original: int, ref: str) -> str | None:
    """Read an original's text, or None if it is not the one that its ref names."""
    query = "SELECT number, body FROM pieces WHERE original = ? ORDER BY number"
    return assemble_text(connection.execute(query, [original]).fetchall(), ref)


def read_texts(
    connection: sqlite3.Connection, owner: str, refs: Collection[str]
) -> Iterator[tuple[str, str | None]]:
    """Yield each archived ref with what `read_text` gives. One query reads all that are in one piece."""
    query = (
        f"SELECT id, ref, (SELECT body FROM pieces WHERE original = originals.id AND number = 0) {BY_REFS}"
    )
    for original, ref, body in connection.execute(query, [owner, json.dumps(list(refs))]):
        yield ref, read_text(connection, original, ref) if body is None else assemble_text([(0, body)], ref)


def find_damaged(connection: sqlite3.Connection, owner: str, refs: Collection[str]) -> set[str]:
    """Find the archived refs whose text cannot be read. Bytes that were found sound are not decoded again."""
    # Each piece comes with how many there are, so that a lost one shows too.
    query = f"""SELECT CAST(ref AS BLOB), number,
            iif(number, (SELECT count(*) FROM pieces WHERE original = originals.id), 1), body
        FROM json_each(?) CROSS JOIN originals ON owner = ? AND ref = value AND {IS_HELD}
        LEFT JOIN pieces ON original = originals.id"""
    rows = connection.execute(query, [json.dumps(list(refs)), owner]).fetchall()
    unknown = [row for row in rows if hash(row) not in _SOUND]
    texts = read_texts(connection, owner, {row[0].decode() for row in unknown}) if unknown else ()
    damaged = {ref for ref, text in texts if text is None}
    for ref, number, count, body in unknown:
        if ref.decode() not in damaged:
            note_sound(ref.decode(), number, count, body)
    return damaged


def note_sound(ref: str, number: int, count: int, body: bytes) -> None:
    """Remember that these bytes are one of the `count` pieces of this ref's text."""
    _SOUND.put(hash((ref.encode(), number, count, body)), None, limit=_MOST_SOUND)


def read_slice(connection: sqlite3.Connection, original: int, ref: str, start: int, end: int) -> Slice | None:
    def read(first: int, last: int) -> Rows:
        query = "SELECT number, body FROM pieces WHERE original = ? AND number BETWEEN ? AND ? ORDER BY 1"
        return connection.execute(query, [original, first, last]).fetchall()

    query = "SELECT min(number), max(number) FROM pieces WHERE original = ?"
    return assemble_slice(read, connection.execute(query, [original]).fetchone(), ref, start, end)
