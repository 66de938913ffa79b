"""What the store's keeper does, across owners: list sessions and delete them without a trace."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

from hermes_mcp.errors import StoreError
from hermes_mcp.store import archive
from hermes_mcp.store.database import Database
from hermes_mcp.store.store import existing_key

_SELECTED = "(:owner IS NULL OR owner = :owner) AND (:before IS NULL OR updated_at < :before)"


@dataclass(frozen=True)
class Holding:
    owner: str
    session_id: str
    goal: str
    updated_at: float
    versions: int
    originals: int


def holdings(database: Database, owner: str | None = None, before: float | None = None) -> list[Holding]:
    """Sessions, most recently changed first. With no `owner`, everybody's."""
    query = f"""SELECT owner, name, goal, updated_at,
            (SELECT count(*) FROM versions WHERE session = id),
            (SELECT count(*) FROM appearances WHERE session = id)
        FROM sessions WHERE {_SELECTED} ORDER BY updated_at DESC"""
    with database.reading() as connection:
        return [Holding(*row) for row in connection.execute(query, {"owner": owner, "before": before})]


def delete(database: Database, owner: str, session_ids: Collection[str]) -> None:
    """All of them or, if one is unknown, none."""
    with database.writing() as connection:
        _remove(connection, [existing_key(connection, owner, session_id) for session_id in session_ids])
    _scrub(database)


def expire(database: Database, before: float, owner: str | None = None) -> int:
    """Delete the sessions that last changed before a time, and say how many."""
    with database.writing() as connection:
        rows = connection.execute(
            f"SELECT id FROM sessions WHERE {_SELECTED}", {"owner": owner, "before": before}
        )
        keys = [row[0] for row in rows]
        if keys:
            _remove(connection, keys)
    _scrub(database)
    return len(keys)


def _remove(connection: sqlite3.Connection, keys: list[int]) -> None:
    connection.executemany("DELETE FROM sessions WHERE id = ?", [[key] for key in keys])
    archive.remove_unheld(connection)
    connection.execute("INSERT INTO unscrubbed DEFAULT VALUES")


def _scrub(database: Database) -> None:
    """Deleted words linger in the index's segments, in unused parts of pages and in the write-ahead log.

    This cannot be one transaction, so `unscrubbed` makes the next deletion finish an interrupted one.
    """
    try:
        with database.connection() as connection:
            newest = connection.execute("SELECT max(id) FROM unscrubbed").fetchone()[0]
            if newest is None:
                return
            connection.execute("INSERT INTO search (search) VALUES ('optimize')")
            connection.execute("VACUUM")
            blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            if blocked:
                raise StoreError("Another process kept reading it.")
            connection.execute("DELETE FROM unscrubbed WHERE id <= ?", [newest])
    except StoreError as error:
        raise StoreError(
            f"The sessions are deleted, but traces stay in the file until the next delete or gc. {error}"
        ) from error
