"""Administration in SQLite: checking, listing, deleting and moving sessions, and tokens."""

import sqlite3
import time
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from hermes_mcp.errors import StoreError
from hermes_mcp.model.conversation import Original, Repeat
from hermes_mcp.model.figures import DayFigures
from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import pack_record, unpack_record
from hermes_mcp.store.protocol import (
    LOCAL_OWNER,
    Belongings,
    Damage,
    DumpedVersion,
    OwnedSession,
    SessionDump,
    TokenListing,
)
from hermes_mcp.store.sqlite import figures, pieces, versions
from hermes_mcp.store.sqlite.archiving import archive
from hermes_mcp.store.sqlite.belongings import read_belongings, write_belongings
from hermes_mcp.store.sqlite.connections import Connections, Turns
from hermes_mcp.store.sqlite.damage import find_damage
from hermes_mcp.store.sqlite.drafts import remove_dead_locks
from hermes_mcp.store.sqlite.store import SqliteStore, find_session_key, require_session_key
from hermes_mcp.store.sqlite.sweeping import sweep
from hermes_mcp.store.versions import pack_version, unpack_content

_SELECTED = "(:owner IS NULL OR owner = :owner) AND (:before IS NULL OR updated_at < :before)"


class _NameTakenError(Exception):
    """Ends the transaction that would restore a session over another."""


class SqliteDatabase:
    """A `Database` in SQLite. The file is created by the first write."""

    def __init__(self, path: Path) -> None:
        self.connections = Connections(path)

    @property
    def location(self) -> str:
        return str(self.connections.path)

    def open_store(self, owner: str = LOCAL_OWNER) -> SqliteStore:
        return SqliteStore(self.connections, owner)

    def check(self) -> None:
        with self.connections.connect() as connection:
            verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
        if verdict != "ok":
            raise StoreError(f"The store at {self.connections.path} is damaged: {verdict}. Restore a backup.")

    def find_damage(self) -> list[Damage]:
        with self.connections.read() as connection:
            return list(find_damage(connection))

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
            for key in [require_session_key(connection, owner, name) for name in session_ids]:
                _remove_session(connection, key)
        self._sweep()

    def expire_sessions(self, before: float, owner: str | None = None) -> int:
        count = 0
        with self.connections.connect() as connection:
            turns, selection = Turns(connection), {"owner": owner, "before": before}
            query = f"SELECT id FROM sessions WHERE {_SELECTED}"
            for (key,) in connection.execute(query, selection).fetchall():
                with turns.take():
                    # It may have changed since it was listed.
                    if connection.execute(f"{query} AND id = :key", {**selection, "key": key}).fetchall():
                        _remove_session(connection, key)
                        count += 1
        self._sweep()
        return count

    def dump_session(self, owner: str, session_id: str) -> SessionDump:
        with self.connections.read() as connection:
            key = require_session_key(connection, owner, session_id)
            goal, created_at, packed_pruning = connection.execute(
                "SELECT goal, created_at, pruning FROM sessions WHERE id = ?", [key]
            ).fetchone()
            headers, damaged = versions.read_headers(connection, key, thorough=True)
            damage = [Damage(owner, session_id, part, version=number) for number, part in damaged.items()]
            times = connection.execute(
                "SELECT created_at FROM versions WHERE session = ? ORDER BY number", [key]
            )
            dumped = [
                DumpedVersion(header, stored_at, *versions.read_content(connection, key, header.number))
                for header, (stored_at,) in zip(headers, times, strict=True)
            ]
            originals = []
            for row, ref, *rest in connection.execute(
                """SELECT id, ref, tokens, iif(searchable, kind, 'media'), source, step
                FROM appearances JOIN originals ON id = original WHERE session = ? ORDER BY step, id""",
                [key],
            ):
                if (text := pieces.read_text(connection, row, ref)) is None:
                    damage.append(Damage(owner, session_id, "original", ref))
                else:
                    originals.append(Original(ref, text, *rest))
            rows = connection.execute(
                """SELECT ref, kind, source, step FROM repeats JOIN originals ON id = original
                WHERE session = ? ORDER BY step, ref, source""",
                [key],
            )
            sound = {original.ref for original in originals}
            repeats = [Repeat(*row) for row in rows if row[0] in sound]
        pruning = unpack_record(Pruning, packed_pruning)
        if pruning is None and packed_pruning is not None:
            damage.append(Damage(owner, session_id, "pruning"))
        return SessionDump(session_id, goal, created_at, pruning, dumped, originals, repeats, damage)

    def dump_belongings(self, owner: str, session_id: str) -> Belongings:
        with self.connections.read() as connection:
            return read_belongings(connection, owner, require_session_key(connection, owner, session_id))

    def restore_session(self, owner: str, dump: SessionDump, belongings: Belongings | None = None) -> bool:
        if self.open_store(owner).read_session(dump.session_id).exists:
            return False  # before any original is written ahead
        packed = [
            pack_version(each.header, each.created_at, each.summary, each.memory) for each in dump.versions
        ]
        pruning = pack_record(dump.pruning) if dump.pruning else None

        def write_session(connection: sqlite3.Connection) -> int:
            if find_session_key(connection, owner, dump.session_id) is not None:
                raise _NameTakenError
            connection.execute(
                """INSERT INTO sessions (owner, name, goal, pruning, created_at, updated_at)
                VALUES (?, ?, ?, ?, ?, ?)""",
                [owner, dump.session_id, dump.goal, pruning, dump.created_at, time.time()],
            )
            key = require_session_key(connection, owner, dump.session_id)
            versions.insert_versions(connection, key, packed)
            return key

        def finish(connection: sqlite3.Connection, key: int) -> None:
            if belongings:
                write_belongings(connection, owner, key, belongings)

        try:
            archive(self.connections, owner, dump.originals, (), dump.repeats, write_session, finish)
        except _NameTakenError:
            return False
        return True

    def list_figures(self, owner: str | None = None, since: str = "") -> list[DayFigures]:
        with self.connections.read() as connection:
            return figures.list_figures(connection, owner, since)

    def restore_token(self, token: TokenListing) -> None:
        with self.connections.write() as connection:
            values = [token.name, token.digest, token.created_at]
            connection.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?)", values)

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
            return [TokenListing(*row) for row in rows]

    def find_token(self, digest: str) -> str | None:
        with self.connections.read() as connection:
            row = connection.execute("SELECT name FROM tokens WHERE hash = ?", [digest]).fetchone()
        return row[0] if row else None

    def _sweep(self) -> None:
        unpack_content.cache_clear()
        remove_dead_locks(self.connections)
        try:
            sweep(self.connections)
        except StoreError as error:
            raise StoreError(
                f"The sessions are deleted, but traces stay in the file until the next delete or gc. {error}"
            ) from error


def _remove_session(connection: sqlite3.Connection, key: int) -> None:
    connection.execute("DELETE FROM sessions WHERE id = ?", [key])
    connection.execute("INSERT INTO unscrubbed DEFAULT VALUES")
