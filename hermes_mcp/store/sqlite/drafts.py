"""Drafts in their table, and the lock files that show whether anyone is still writing one.

The system drops a lock the moment its process dies. The file's time shows a writer that has stalled.
"""

import os
import sqlite3
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from hermes_mcp.store.encoding import pack_record, unpack_draft
from hermes_mcp.store.protocol import STALLED_SECONDS, StoredDraft
from hermes_mcp.store.sqlite.connections import Connections


class SqliteClaim:
    """A `Claim` in SQLite. It holds its lock from the start."""

    def __init__(self, connections: Connections, token: str) -> None:
        from filelock import FileLock

        self._connections, self._token, self._path = connections, token, _name_lock(connections, token)
        self._lock = FileLock(self._path, mode=0o600, thread_local=False)
        self._lock.acquire(timeout=STALLED_SECONDS)

    def renew(self) -> None:
        with suppress(OSError):  # at worst, another call does the work again
            os.utime(self._path)

    def settle(self, draft: StoredDraft | None) -> None:
        if not self._connections.path.exists():  # work in the background must not bring a removed store back
            return
        with self._connections.write() as connection:
            if draft:
                connection.execute(
                    "UPDATE drafts SET record = ? WHERE token = ?", [pack_record(draft), self._token]
                )
            else:
                connection.execute("DELETE FROM drafts WHERE token = ?", [self._token])

    def release(self) -> None:
        self._lock.release()
        with suppress(OSError):
            self._path.unlink()


def list_tokens(connection: sqlite3.Connection, session: int) -> list[str]:
    return [row[0] for row in connection.execute("SELECT token FROM drafts WHERE session = ?", [session])]


def insert_draft(connection: sqlite3.Connection, session: int, draft: StoredDraft) -> None:
    connection.execute("INSERT INTO drafts VALUES (?, ?, ?)", [draft.token, session, pack_record(draft)])


def read_drafts(connections: Connections, connection: sqlite3.Connection, session: int) -> list[StoredDraft]:
    """Read a session's drafts, outside a transaction: a writer settles before it lets go of its lock."""
    running = {
        token for token in list_tokens(connection, session) if _is_written(_name_lock(connections, token))
    }
    return list_drafts(connection, session, running)


def list_drafts(
    connection: sqlite3.Connection, session: int, claimed: Container[str] = ()
) -> list[StoredDraft]:
    rows = connection.execute("SELECT token, record FROM drafts WHERE session = ? ORDER BY rowid", [session])
    return [unpack_draft(token, record, is_claimed=token in claimed) for token, record in rows]


def remove_dead_locks(connections: Connections) -> None:
    for path in connections.path.parent.glob(_name_lock(connections, "*").name):
        _is_written(path)


def _name_lock(connections: Connections, token: str) -> Path:
    return connections.path.with_name(f"{connections.path.name}.draft-{token}.lock")


def _is_written(path: Path) -> bool:
    """Tell whether a live writer holds a lock and keeps renewing it. A dead one's file is removed."""
    from filelock import FileLock, Timeout

    with suppress(OSError):
        age = time.time() - path.stat().st_mtime
        try:
            with FileLock(path, mode=0o600, timeout=0):
                pass
        except Timeout:
            return age < STALLED_SECONDS
        path.unlink()
    return False
