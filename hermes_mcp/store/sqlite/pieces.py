"""An original's text as pieces, each small enough to be stored and indexed in a short transaction.

Piece 0 is a whole text. A long text has the pieces 1, 2, ... instead, unless schema 1 stored it.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator

from hermes_mcp.model.conversation import make_ref
from hermes_mcp.recent import Recent
from hermes_mcp.store.protocol import Slice
from hermes_mcp.store.sqlite.encoding import unpack

IS_HELD = "EXISTS (SELECT 1 FROM appearances WHERE appearances.original = originals.id)"
"""An original that no session holds is not archived: it is being written, or waits to be removed."""
BY_REFS = f"FROM originals WHERE owner = ? AND ref IN (SELECT value FROM json_each(?)) AND {IS_HELD}"

_STRIDE = 65_536
_OVERLAP = 2_048
"""A piece runs on into the next by more than a query's length, so that any phrase lies whole in one."""
LONGEST_PIECE = _STRIDE + _OVERLAP
_SOUND: Recent[int, None] = Recent()
_MOST_SOUND = 50_000


def number_pieces(text: str) -> range:
    return range(1) if len(text) <= LONGEST_PIECE else range(1, (len(text) - 1) // _STRIDE + 2)


def cut_piece(text: str, number: int) -> str:
    start = (number - 1) * _STRIDE
    return text[start : start + LONGEST_PIECE] if number else text


def read_text(connection: sqlite3.Connection, original: int, ref: str) -> str | None:
    """Read an original's text, or None if it is not the one that its ref names."""
    query = "SELECT number, body FROM pieces WHERE original = ? ORDER BY number"
    rows = connection.execute(query, [original]).fetchall()
    text = unpack(rows[0][1]) if rows and rows[0][0] == 0 else _join(body for _, body in rows)
    return _check(text, ref)


def read_texts(
    connection: sqlite3.Connection, owner: str, refs: Collection[str]
) -> Iterator[tuple[str, str | None]]:
    """Yield each archived ref with what `read_text` gives. One query reads all that are in one piece."""
    query = (
        f"SELECT id, ref, (SELECT body FROM pieces WHERE original = originals.id AND number = 0) {BY_REFS}"
    )
    for original, ref, body in connection.execute(query, [owner, json.dumps(list(refs))]):
        yield ref, read_text(connection, original, ref) if body is None else _check(unpack(body), ref)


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


def _check(text: str | None, ref: str) -> str | None:
    return text if text is not None and make_ref(text) == ref else None


def read_slice(connection: sqlite3.Connection, original: int, ref: str, start: int, end: int) -> Slice | None:
    query = "SELECT min(number), max(number) FROM pieces WHERE original = ?"
    lowest, highest = connection.execute(query, [original]).fetchone()
    if not (start and lowest):
        whole = read_text(connection, original, ref)
        return None if whole is None else Slice(whole[start:end], len(whole))
    first, last = (min(position // _STRIDE + 1, highest) for position in (start, end))
    text, ending = (
        _read_run(connection, original, first, last),
        _read_run(connection, original, highest, highest),
    )
    if text is None or ending is None or len(ending) > _STRIDE:
        return None
    skipped = (first - 1) * _STRIDE
    return Slice(text[start - skipped : end - skipped], (highest - 1) * _STRIDE + len(ending))


def _read_run(connection: sqlite3.Connection, original: int, first: int, last: int) -> str | None:
    query = "SELECT body FROM pieces WHERE original = ? AND number BETWEEN ? AND ? ORDER BY number"
    bodies = [row[0] for row in connection.execute(query, [original, first, last])]
    return _join(bodies) if len(bodies) == last - first + 1 else None


def _join(bodies: Iterable[object]) -> str | None:
    parts, overlap = [], ""
    for body in bodies:
        piece = unpack(body)
        if piece is None or not piece.startswith(overlap):
            return None
        parts.append(piece[:_STRIDE])
        overlap = piece[_STRIDE:]
    return "".join([*parts, overlap])
