"""Removing the originals that no session holds, and every trace of what was deleted.

This takes many transactions, so the table `unscrubbed` makes the next sweep finish an interrupted one.
"""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from hermes_mcp.store.encoding import unpack
from hermes_mcp.store.pieces import LONGEST_PIECE
from hermes_mcp.store.sqlite.batches import execute_over, split_batches
from hermes_mcp.store.sqlite.connections import Connections, Turns, empty_log
from hermes_mcp.store.sqlite.pieces import IS_HELD, read_text
from hermes_mcp.store.sqlite.reindexing import merge_index, rebuild_index
from hermes_mcp.store.words import WORD_RULE, has_blob, make_searchable

_MOST_BYTES_TO_FORGET = 1_500_000
"""SQLite may drop all forgotten words in one step of a merge. For more, the index is built anew instead."""
_UNHELD = f"FROM originals CROSS JOIN pieces ON original = originals.id WHERE NOT {IS_HELD}"


class _Doomed(NamedTuple):
    """A piece to remove, with the words to take out of the index."""

    id: int
    size: int
    words: str | None = None

    def weigh(self) -> int:
        return self.size + len(self.words or "")


def sweep(connections: Connections) -> None:
    with connections.connect() as connection, connections.lock_sweeping():
        connection.execute("PRAGMA secure_delete = OFF")  # wiping pages is wasted on a file that is rewritten
        turns = Turns(connection)
        _remove_unheld(turns)
        query = "SELECT max(id), max(needs_new_index) FROM unscrubbed"
        newest, needs_new_index = connection.execute(query).fetchone()
        if newest is None:
            return
        if needs_new_index:
            rebuild_index(turns)
        else:
            merge_index(turns)
        with turns.take():
            connection.execute("UPDATE unscrubbed SET needs_new_index = 0 WHERE id <= ?", [newest])
        turns.pause()
        connection.execute("VACUUM")  # nothing else wipes the unused parts of pages
        turns.pause()
        empty_log(connection)
        with turns.take():
            connection.execute("DELETE FROM unscrubbed WHERE id <= ?", [newest])


def _remove_unheld(turns: Turns) -> None:
    connection = turns.connection
    connection.execute("BEGIN")
    with connection:
        # In the order of their ids, so that a batch changes few pages.
        originals = sorted(connection.execute(f"SELECT id, ref FROM originals WHERE NOT {IS_HELD}"))
        if not originals:
            return
        pieces = sorted(connection.execute(f"SELECT pieces.id, length(body), word_rule {_UNHELD}"))
        doomed = [_Doomed(piece, size) for piece, size, _ in pieces]
        is_little = sum(size for _, size, word_rule in pieces if word_rule) <= _MOST_BYTES_TO_FORGET
        can_forget = is_little and all(_has_known_words(connection, *original) for original in originals)
    removals = (_add_words(connection, piece) for piece in doomed) if can_forget else doomed
    for batch, _ in split_batches(removals, _Doomed.weigh):
        with turns.take():
            connection.execute("INSERT INTO unscrubbed (needs_new_index) VALUES (?)", [not can_forget])
            _remove_pieces(connection, batch)
    for rows, _ in split_batches(([row] for row, _ in originals), len):
        with turns.take():
            query = f"""DELETE FROM originals WHERE id IN {{rows}} AND NOT {IS_HELD}
                AND NOT EXISTS (SELECT 1 FROM pieces WHERE original = originals.id)"""
            execute_over(connection, query, rows)


def _has_known_words(connection: sqlite3.Connection, original: int, ref: str) -> bool:
    """Tell whether the index can be told an original's words, a short piece at a time."""
    if (text := read_text(connection, original, ref)) is None:
        return False
    query = "SELECT 1 FROM pieces WHERE original = ? AND word_rule NOT IN (0, ?)"
    is_old = connection.execute(query, [original, WORD_RULE]).fetchall()
    return not (is_old and (len(text) > LONGEST_PIECE or has_blob(text)))


def _add_words(connection: sqlite3.Connection, piece: _Doomed) -> _Doomed:
    row = connection.execute("SELECT body FROM pieces WHERE id = ? AND word_rule", [piece.id]).fetchone()
    text = unpack(row[0]) if row else None
    return piece if text is None else piece._replace(words=make_searchable(text))


def _remove_pieces(connection: sqlite3.Connection, batch: Sequence[_Doomed]) -> None:
    """Remove the pieces whose original no session has taken up meanwhile."""
    still_unheld = f"""{{rows}} CROSS JOIN pieces ON pieces.id = column1
        CROSS JOIN originals ON originals.id = original WHERE NOT {IS_HELD}"""
    # A contentless index forgets a row only when told the words that it held.
    execute_over(
        connection,
        f"""INSERT INTO search (search, rowid, text) SELECT 'delete', column1, column2 FROM {still_unheld}
        AND column1 NOT IN unindexed""",
        [(piece.id, piece.words) for piece in batch if piece.words is not None],
    )
    query = f"DELETE FROM pieces WHERE id IN (SELECT column1 FROM {still_unheld})"
    execute_over(connection, query, [[piece.id] for piece in batch])
