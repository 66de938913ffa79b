"""One owner's sessions, versions and originals in SQLite."""

import json
import re
import sqlite3
import time
from collections.abc import Collection, Sequence
from typing import Any

from hermes_mcp.errors import NotFoundError, StoreError
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.store.protocol import (
    Candidate,
    Commit,
    Matches,
    NewVersion,
    Session,
    SessionListing,
    VersionConflictError,
    explain_unknown_session,
)
from hermes_mcp.store.sqlite.connections import Connections
from hermes_mcp.store.sqlite.encoding import decode_record, encode_record, pack_version, unpack, unpack_memory
from hermes_mcp.store.sqlite.originals import BY_REFS, Scope, add_originals, hold_originals, prepare_originals

_CANDIDATES = 60


class SqliteStore:
    """A `Store` in SQLite."""

    def __init__(self, connections: Connections, owner: str) -> None:
        self._connections = connections
        self.owner = owner

    def read_session(self, session_id: str) -> Session:
        with self._connections.read() as connection:
            key = find_session_key(connection, self.owner, session_id)
            if key is None:
                return Session()
            pruning = connection.execute("SELECT pruning FROM sessions WHERE id = ?", [key]).fetchone()[0]
            headers = connection.execute(
                "SELECT header FROM versions WHERE session = ? ORDER BY number", [key]
            )
            refs = connection.execute(
                "SELECT ref FROM appearances JOIN originals ON id = original WHERE session = ?", [key]
            )
            return Session(
                exists=True,
                versions=[decode_record(Version, row[0]) for row in headers],
                pruning=decode_record(Pruning, pruning) if pruning else None,
                refs={row[0] for row in refs},
            )

    def list_sessions(self, limit: int | None = None) -> list[SessionListing]:
        query = """SELECT name, goal, (SELECT count(*) FROM versions WHERE session = id) AS count, updated_at
            FROM sessions WHERE owner = ? AND count > 0 ORDER BY updated_at DESC LIMIT ?"""
        with self._connections.read() as connection:
            rows = connection.execute(query, [self.owner, -1 if limit is None else limit])
            return [SessionListing(*row) for row in rows]

    def read_summary(self, session_id: str, number: int) -> str:
        return unpack(self._read_blobs(session_id, number)[0])

    def read_version(self, session_id: str, number: int) -> tuple[str, Memory]:
        summary, memory = self._read_blobs(session_id, number)
        text = unpack(summary)
        return text, unpack_memory(memory, text)

    def read_texts(self, refs: Collection[str]) -> dict[str, str]:
        return {ref: unpack(body) for ref, body in self._read_originals("body", refs)}

    def read_token_counts(self, refs: Collection[str]) -> dict[str, int]:
        return dict(self._read_originals("tokens", refs))

    def commit(self, session_id: str, commit: Commit) -> None:
        originals = prepare_originals(commit.originals)
        new = commit.version
        blobs = pack_version(new.summary, new.memory) if new else None
        shown = re.findall(REF_PATTERN, new.summary) if new else []
        with self._connections.write() as connection:
            key = self._touch(connection, session_id)
            _require_refs(connection, key, commit.known_refs)
            if new and blobs:
                _insert_version(connection, key, new, blobs)
            if new or commit.pruning:
                pruning = encode_record(commit.pruning) if commit.pruning else None
                connection.execute("UPDATE sessions SET pruning = ? WHERE id = ?", [pruning, key])
            add_originals(connection, self.owner, key, originals)
            hold_originals(connection, self.owner, key, {*commit.mentioned, *shown})

    def read_reply(self, session_id: str, key: str) -> str | None:
        with self._connections.read() as connection:
            query = "SELECT text FROM drafts WHERE session = ? AND key = ?"
            row = connection.execute(
                query, [find_session_key(connection, self.owner, session_id), key]
            ).fetchone()
        return row[0] if row else None

    def save_reply(self, session_id: str, key: str, text: str) -> None:
        with self._connections.write() as connection:
            session = self._touch(connection, session_id)
            connection.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", [session, key, text])

    def search(self, terms: Sequence[str], session_id: str | None) -> Matches:
        with self._connections.read() as connection:
            key = None if session_id is None else require_session_key(connection, self.owner, session_id)
            rows, rarity = Scope(connection, self.owner, key).find_best(terms, _CANDIDATES)
            return Matches(_read_candidates(connection, rows, key), rarity)

    def find_containing(self, fragment: str, session_id: str) -> list[Candidate]:
        query = """SELECT id, body FROM appearances JOIN originals ON id = original
            WHERE session = ? AND searchable ORDER BY id DESC"""
        with self._connections.read() as connection:
            key = require_session_key(connection, self.owner, session_id)
            rows = [
                row
                for row, body in connection.execute(query, [key])
                if fragment.lower() in unpack(body).lower()
            ]
            return _read_candidates(connection, rows[:_CANDIDATES], key)

    def find_at_step(self, step: int, session_id: str) -> list[Candidate]:
        query = """SELECT id FROM appearances JOIN originals ON id = original
            WHERE session = ? AND step = ? AND searchable ORDER BY id"""
        with self._connections.read() as connection:
            key = require_session_key(connection, self.owner, session_id)
            return _read_candidates(
                connection, [row[0] for row in connection.execute(query, [key, step])], key
            )

    def _touch(self, connection: sqlite3.Connection, session_id: str) -> int:
        connection.execute(
            """INSERT INTO sessions (owner, name, created_at, updated_at) VALUES (:owner, :name, :now, :now)
            ON CONFLICT (owner, name) DO UPDATE SET updated_at = :now""",
            {"owner": self.owner, "name": session_id, "now": time.time()},
        )
        return require_session_key(connection, self.owner, session_id)

    def _read_blobs(self, session_id: str, number: int) -> tuple[bytes, bytes]:
        with self._connections.read() as connection:
            query = "SELECT summary, memory FROM versions WHERE session = ? AND number = ?"
            row = connection.execute(
                query, [require_session_key(connection, self.owner, session_id), number]
            ).fetchone()
        if row is None:
            raise NotFoundError(f"Session {session_id!r} has no version {number}.")
        return row[0], row[1]

    def _read_originals(self, column: str, refs: Collection[str]) -> list[tuple[str, Any]]:
        if not refs:
            return []
        with self._connections.read() as connection:
            return connection.execute(
                f"SELECT ref, {column} {BY_REFS}", [self.owner, json.dumps(list(refs))]
            ).fetchall()


def find_session_key(connection: sqlite3.Connection, owner: str, session_id: str) -> int | None:
    query = "SELECT id FROM sessions WHERE owner = ? AND name = ?"
    row = connection.execute(query, [owner, session_id]).fetchone()
    return row[0] if row else None


def require_session_key(connection: sqlite3.Connection, owner: str, session_id: str) -> int:
    key = find_session_key(connection, owner, session_id)
    if key is None:
        raise explain_unknown_session(session_id)
    return key


def _require_refs(connection: sqlite3.Connection, key: int, count: int) -> None:
    """Fail if refs have gone since the call read the session, for it left out those that it found stored."""
    if connection.execute("SELECT count(*) FROM appearances WHERE session = ?", [key]).fetchone()[0] < count:
        raise StoreError("The session was deleted during this call, and nothing was stored. Call again.")


def _insert_version(
    connection: sqlite3.Connection, key: int, new: NewVersion, blobs: tuple[bytes, bytes]
) -> None:
    stored = connection.execute("SELECT count(*) FROM versions WHERE session = ?", [key]).fetchone()[0]
    if stored != new.version.number - 1:
        raise VersionConflictError
    connection.execute(
        "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)",
        [key, new.version.number, encode_record(new.version), time.time(), *blobs],
    )
    connection.execute("UPDATE sessions SET goal = ? WHERE id = ?", [new.goal, key])
    if new.version.method == "model":  # so the saved replies have served
        connection.execute("DELETE FROM drafts WHERE session = ?", [key])


def _read_candidates(connection: sqlite3.Connection, rows: list[int], session: int | None) -> list[Candidate]:
    query = """SELECT ref, body, kind, source, step, name FROM originals
        CROSS JOIN appearances ON original = originals.id CROSS JOIN sessions ON sessions.id = session
        WHERE originals.id = :row AND session BETWEEN coalesce(:session, 0) AND coalesce(:session, 1 << 62)
        ORDER BY session DESC LIMIT 1"""
    found = (record for row in rows for record in connection.execute(query, {"row": row, "session": session}))
    return [Candidate(ref, unpack(body), *rest) for ref, body, *rest in found]
