"""Entering pieces in the search index after the call that stored them has been answered.

A piece is listed in `unindexed` by the transaction that stores it, and struck out by the one that indexes
it. A search first indexes what is listed in its scope, so it misses nothing, whatever became of the process.
"""

import logging
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Mapping

from hermes_mcp.errors import StoreError
from hermes_mcp.store.encoding import unpack
from hermes_mcp.store.sqlite.batches import execute_over, split_batches
from hermes_mcp.store.sqlite.connections import Connections, Turns
from hermes_mcp.store.words import make_searchable

THREAD_NAME = "hermes-mcp indexing"
_DELAY_SECONDS = 1.0
"""The answer goes out first, and a program that is about to end is left alone."""
_ROWS_AT_ONCE = 50
_IN_SCOPE = """FROM unindexed CROSS JOIN pieces ON pieces.id = piece
    WHERE piece > :after AND (:owner IS NULL OR EXISTS (
        SELECT 1 FROM appearances JOIN sessions ON sessions.id = session
        WHERE appearances.original = pieces.original AND owner = :owner AND coalesce(name = :name, true)))"""

_log = logging.getLogger(__name__)
_waiting: weakref.WeakSet[Connections] = weakref.WeakSet()
_working = threading.Lock()
"""Held through a fork, since a child would inherit SQLite's record of locks that it does not have."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_working.acquire, after_in_parent=_working.release, after_in_child=_working.release
    )
    os.register_at_fork(after_in_child=_waiting.clear)


def has_unindexed(connection: sqlite3.Connection, owner: str, session_id: str | None) -> bool:
    scope = {"owner": owner, "name": session_id, "after": 0}
    return bool(connection.execute(f"SELECT 1 {_IN_SCOPE} LIMIT 1", scope).fetchall())


def index_now(connections: Connections, owner: str | None = None, session_id: str | None = None) -> None:
    """Index the listed pieces of one session, of one owner, or all."""
    with connections.connect() as connection:
        turns, words = Turns(connection), _walk_words(connection, {"owner": owner, "name": session_id})
        for batch, _ in split_batches(words, lambda row: 2 * len(row[1])):
            if batch:
                with turns.take():
                    _enter(connection, batch)


def index_later(connections: Connections) -> None:
    """Index all that is listed on a thread, unless the store is out of use by then."""
    if connections not in _waiting:
        _waiting.add(connections)
        reference = weakref.ref(connections)
        threading.Thread(target=_index_after_delay, args=(reference,), name=THREAD_NAME, daemon=True).start()


def _index_after_delay(reference: weakref.ref[Connections]) -> None:
    time.sleep(_DELAY_SECONDS)
    with _working:
        if not (connections := reference()):
            return
        _waiting.discard(connections)
        try:
            if connections.path.exists():  # a store that was removed must not come back
                index_now(connections)
        except StoreError as error:
            _log.warning("Indexing is left to the next search. %s", error)


def _walk_words(connection: sqlite3.Connection, scope: Mapping[str, str | None]) -> Iterator[tuple[int, str]]:
    """Yield the id and the words of each listed piece. A damaged one has none."""
    query, piece = f"SELECT piece, body {_IN_SCOPE} ORDER BY piece LIMIT {_ROWS_AT_ONCE}", 0
    while rows := connection.execute(query, {**scope, "after": piece}).fetchall():
        for piece, body in rows:
            yield piece, make_searchable(unpack(body) or "")


def _enter(connection: sqlite3.Connection, batch: list[tuple[int, str]]) -> None:
    """Index those of the pieces that nobody has indexed or removed meanwhile."""
    still_listed = "{rows} CROSS JOIN unindexed ON piece = column1"
    execute_over(
        connection, f"INSERT INTO search (rowid, text) SELECT piece, column2 FROM {still_listed}", batch
    )
    execute_over(connection, "DELETE FROM unindexed WHERE piece IN {rows}", [[piece] for piece, _ in batch])
