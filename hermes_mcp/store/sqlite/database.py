"""Administration in SQLite: checking, listing, deleting and moving sessions, and tokens."""

import sqlite3
import time
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from hermes_mcp.errors import StoreError
from hermes_mcp.model.conversation import Original
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.store.protocol import LOCAL_OWNER, DumpedVersion, OwnedSession, SessionDump, TokenListing
from hermes_mcp.store.sqlite.connections import Connections
from hermes_mcp.store.sqlite.encoding import decode_record, encode_record, pack_version, unpack, unpack_memory
from hermes_mcp.store.sqlite.originals import add_originals, prepare_originals, remove_unheld
from hermes_mcp.store.sqlite.store import SqliteStore, find_session_key, require_session_key

_SELECTED = "(:owner IS NULL OR owner = :owner) AND (:before IS NULL OR updated_at < :before)"


class SqliteDatabase:
    """A `Database` in SQLite. The file is created by the first write."""

    def __init__(self, path: Path) -> None:
        self.connections = Connections(path)

    def open_store(self, owner: str = LOCAL_OWNER) -> SqliteStore:
        return SqliteStore(self.connections, owner)

    def check(self) -> None:
        with self.connections.connect() as connection:
            verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
        if verdict != "ok":
            raise StoreError(f"The store at {self.connections.path} is damaged: {verdict}. Restore a backup.")

    def keep_open(self) -> AbstractContextManager[object]:
        # The last connection to close locks readers out while it empties the write-ahead log.
        return self.connections.connect()

    def list_sessions(self, owner: str | None = None, before: float | None = None) -> list[OwnedSession]:
        query = f"""SELECT name, goal, (SELECT count(*) FROM versions WHERE session = id), updated_at,
                owner, (SELECT count(*) FROM appearances WHERE session = id)
            FROM sessions WHERE {_SELECTED} ORDER BY updated_at DESC"""
        with self.connections.read() as connection:
            rows = connection.execute(query, {"owner": owner, "before": before})
            return [OwnedSession(*row) for row in rows]

    def delete_sessions(self, owner: str, session_ids: Collection[str]) -> None:
        with self.connections.write() as connection:
            _remove(connection, [require_session_key(connection, owner, name) for name in session_ids])
        self._scrub()

    def expire_sessions(self, before: float, owner: str | None = None) -> int:
        with self.connections.write() as connection:
            rows = connection.execute(
                f"SELECT id FROM sessions WHERE {_SELECTED}", {"owner": owner, "before": before}
            )
            keys = [row[0] for row in rows]
            if keys:
                _remove(connection, keys)
        self._scrub()
        return len(keys)

    def dump_session(self, owner: str, session_id: str) -> SessionDump:
        with self.connections.read() as connection:
            key = require_session_key(connection, owner, session_id)
            goal, created_at, pruning = connection.execute(
                "SELECT goal, created_at, pruning FROM sessions WHERE id = ?", [key]
            ).fetchone()
            versions = connection.execute(
                "SELECT header, created_at, summary, memory FROM versions WHERE session = ? ORDER BY number",
                [key],
            ).fetchall()
            originals = connection.execute(
                """SELECT ref, body, tokens, iif(searchable, kind, 'media'), source, step
                FROM appearances JOIN originals ON id = original WHERE session = ? ORDER BY step, id""",
                [key],
            ).fetchall()
        return SessionDump(
            session_id=session_id,
            goal=goal,
            created_at=created_at,
            pruning=decode_record(Pruning, pruning) if pruning else None,
            versions=[_decode_version(*row) for row in versions],
            originals=[Original(ref, unpack(body), *rest) for ref, body, *rest in originals],
        )

    def restore_session(self, owner: str, dump: SessionDump) -> bool:
        originals = prepare_originals(dump.originals)
        versions = [_encode_version(version) for version in dump.versions]
        pruning = encode_record(dump.pruning) if dump.pruning else None
        with self.connections.write() as connection:
            if find_session_key(connection, owner, dump.session_id) is not None:
                return False
            connection.execute(
                """INSERT INTO sessions (owner, name, goal, pruning, created_at, updated_at)
                VALUES (?, ?, ?, ?, ?, ?)""",
                [owner, dump.session_id, dump.goal, pruning, dump.created_at, time.time()],
            )
            key = require_session_key(connection, owner, dump.session_id)
            connection.executemany(
                "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", [(key, *row) for row in versions]
            )
            add_originals(connection, owner, key, originals)
        return True

    def add_token(self, name: str, digest: str) -> bool:
        with self.connections.write() as connection:
            added = connection.execute(
                """INSERT INTO tokens VALUES (:name, :hash, :now)
                ON CONFLICT (name) DO UPDATE SET hash = :hash, created_at = :now WHERE hash IS NULL""",
                {"name": name, "hash": digest, "now": time.time()},
            ).rowcount
        return bool(added)

    def revoke_token(self, name: str) -> None:
        with self.connections.write() as connection:
            connection.execute("UPDATE tokens SET hash = NULL WHERE name = ?", [name])

    def list_tokens(self) -> list[TokenListing]:
        with self.connections.read() as connection:
            rows = connection.execute("SELECT name, created_at, hash FROM tokens ORDER BY name")
            return [TokenListing(name, created_at, digest is None) for name, created_at, digest in rows]

    def find_token(self, digest: str) -> str | None:
        with self.connections.read() as connection:
            row = connection.execute("SELECT name FROM tokens WHERE hash = ?", [digest]).fetchone()
        return row[0] if row else None

    def _scrub(self) -> None:
        """Wipe deleted words from the index's segments, unused parts of pages and the write-ahead log.

        This cannot be one transaction, so `unscrubbed` makes the next deletion finish an interrupted one.
        """
        try:
            with self.connections.connect() as connection:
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


def _remove(connection: sqlite3.Connection, keys: list[int]) -> None:
    connection.executemany("DELETE FROM sessions WHERE id = ?", [[key] for key in keys])
    remove_unheld(connection)
    connection.execute("INSERT INTO unscrubbed DEFAULT VALUES")


def _decode_version(header: str, created_at: float, summary: bytes, memory: bytes) -> DumpedVersion:
    text = unpack(summary)
    return DumpedVersion(decode_record(Version, header), created_at, text, unpack_memory(memory, text))


def _encode_version(version: DumpedVersion) -> tuple[int, str, float, bytes, bytes]:
    header = version.header
    return (
        header.number,
        encode_record(header),
        version.created_at,
        *pack_version(version.summary, version.memory),
    )
