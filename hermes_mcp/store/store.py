"""Sessions, their versions and the archive of originals."""

import json
import re
import sqlite3
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hermes_mcp.errors import NotFoundError, StoreError
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.store import archive
from hermes_mcp.store.database import Database
from hermes_mcp.store.records import (
    Candidate,
    Commit,
    Matches,
    NewVersion,
    Session,
    SessionListing,
    from_json,
    pack_version,
    to_json,
    unpack,
    unpack_memory,
)
from hermes_mcp.store.search import Scope

LOCAL_OWNER = "local"
_CANDIDATES = 60


class VersionConflictError(Exception):
    """Another call stored the session's next version first."""


class Store:
    def __init__(self, path: Path, owner: str = LOCAL_OWNER) -> None:
        self.database = Database(path)
        self.owner = owner

    def check(self) -> None:
        with self.database.connection() as connection:
            verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
        if verdict != "ok":
            raise StoreError(f"The store at {self.database.path} is damaged: {verdict}. Restore a backup.")

    def session(self, session_id: str) -> Session:
        with self.database.reading() as connection:
            key = session_key(connection, self.owner, session_id)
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
                versions=[from_json(Version, row[0]) for row in headers],
                pruning=from_json(Pruning, pruning) if pruning else None,
                refs={row[0] for row in refs},
            )

    def sessions(self, limit: int = -1, *, summarized: bool = False) -> list[SessionListing]:
        """Most recently used first."""
        query = """SELECT name, goal, (SELECT count(*) FROM versions WHERE session = id) AS count, updated_at
            FROM sessions WHERE owner = ? AND count >= ? ORDER BY updated_at DESC LIMIT ?"""
        with self.database.reading() as connection:
            return [
                SessionListing(*row) for row in connection.execute(query, [self.owner, summarized, limit])
            ]

    def summary(self, session_id: str, number: int) -> str:
        return unpack(self._blobs(session_id, number)[0])

    def memory(self, session_id: str, number: int) -> Memory:
        summary, memory = self._blobs(session_id, number)
        return unpack_memory(memory, unpack(summary))

    def texts(self, refs: Collection[str]) -> dict[str, str]:
        return {ref: unpack(body) for ref, body in self._of_originals("body", refs)}

    def token_counts(self, refs: Collection[str]) -> dict[str, int]:
        return dict(self._of_originals("tokens", refs))

    def commit(self, session_id: str, commit: Commit) -> None:
        """Raises VersionConflictError, storing nothing, if the new version's number is taken."""
        originals = archive.prepare(commit.originals)
        new = commit.version
        blobs = pack_version(new.summary, new.memory) if new else None
        shown = re.findall(REF_PATTERN, new.summary) if new else []
        with self.database.writing() as connection:
            key = self._touch(connection, session_id)
            _require_refs(connection, key, commit.known_refs)
            if new and blobs:
                _insert_version(connection, key, new, blobs)
            if new or commit.pruning:
                pruning = to_json(commit.pruning) if commit.pruning else None
                connection.execute("UPDATE sessions SET pruning = ? WHERE id = ?", [pruning, key])
            archive.add(connection, self.owner, key, originals)
            archive.hold(connection, self.owner, key, {*commit.mentioned, *shown})

    def draft(self, session_id: str, key: str) -> str | None:
        with self.database.reading() as connection:
            query = "SELECT text FROM drafts WHERE session = ? AND key = ?"
            row = connection.execute(query, [session_key(connection, self.owner, session_id), key]).fetchone()
        return row[0] if row else None

    def put_draft(self, session_id: str, key: str, text: str) -> None:
        with self.database.writing() as connection:
            session = self._touch(connection, session_id)
            connection.execute("INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)", [session, key, text])

    def search(self, terms: Sequence[str], session_id: str | None) -> Matches:
        """The best originals for `terms`, in one session or, with None, in all of the owner's."""
        with self.database.reading() as connection:
            key = None if session_id is None else existing_key(connection, self.owner, session_id)
            rows, rarity = Scope(connection, self.owner, key).best(terms, _CANDIDATES)
            return Matches(_candidates(connection, rows, key), rarity)

    def containing(self, fragment: str, session_id: str) -> list[Candidate]:
        """A session's originals that hold `fragment`, for what the index misses: parts of words, signs."""
        query = """SELECT id, body FROM appearances JOIN originals ON id = original
            WHERE session = ? AND searchable ORDER BY id DESC"""
        with self.database.reading() as connection:
            key = existing_key(connection, self.owner, session_id)
            rows = [
                row
                for row, body in connection.execute(query, [key])
                if fragment.lower() in unpack(body).lower()
            ]
            return _candidates(connection, rows[:_CANDIDATES], key)

    def at_step(self, step: int, session_id: str) -> list[Candidate]:
        query = """SELECT id FROM appearances JOIN originals ON id = original
            WHERE session = ? AND step = ? AND searchable ORDER BY id"""
        with self.database.reading() as connection:
            key = existing_key(connection, self.owner, session_id)
            return _candidates(connection, [row[0] for row in connection.execute(query, [key, step])], key)

    def _touch(self, connection: sqlite3.Connection, session_id: str) -> int:
        connection.execute(
            """INSERT INTO sessions (owner, name, created_at, updated_at) VALUES (:owner, :name, :now, :now)
            ON CONFLICT (owner, name) DO UPDATE SET updated_at = :now""",
            {"owner": self.owner, "name": session_id, "now": time.time()},
        )
        return existing_key(connection, self.owner, session_id)

    def _blobs(self, session_id: str, number: int) -> tuple[bytes, bytes]:
        with self.database.reading() as connection:
            query = "SELECT summary, memory FROM versions WHERE session = ? AND number = ?"
            row = connection.execute(
                query, [existing_key(connection, self.owner, session_id), number]
            ).fetchone()
        if row is None:
            raise NotFoundError(f"Session {session_id!r} has no version {number}.")
        return row[0], row[1]

    def _of_originals(self, column: str, refs: Collection[str]) -> list[tuple[str, Any]]:
        if not refs:
            return []
        with self.database.reading() as connection:
            return connection.execute(
                f"SELECT ref, {column} {archive.BY_REFS}", [self.owner, json.dumps(list(refs))]
            ).fetchall()


def unknown_session(session_id: str) -> NotFoundError:
    return NotFoundError(
        f'There is no session {session_id!r}. get_summary(session_id="*") lists the stored ones.'
    )


def session_key(connection: sqlite3.Connection, owner: str, session_id: str) -> int | None:
    query = "SELECT id FROM sessions WHERE owner = ? AND name = ?"
    row = connection.execute(query, [owner, session_id]).fetchone()
    return row[0] if row else None


def existing_key(connection: sqlite3.Connection, owner: str, session_id: str) -> int:
    key = session_key(connection, owner, session_id)
    if key is None:
        raise unknown_session(session_id)
    return key


def _require_refs(connection: sqlite3.Connection, key: int, count: int) -> None:
    """A call leaves out the originals that it found stored, so it must not answer if they have gone since."""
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
        [key, new.version.number, to_json(new.version), time.time(), *blobs],
    )
    connection.execute("UPDATE sessions SET goal = ? WHERE id = ?", [new.goal, key])
    if new.version.method == "model":  # the job that the drafts were parts of is finished
        connection.execute("DELETE FROM drafts WHERE session = ?", [key])


def _candidates(connection: sqlite3.Connection, rows: list[int], session: int | None) -> list[Candidate]:
    query = """SELECT ref, body, kind, source, step, name FROM originals
        CROSS JOIN appearances ON original = originals.id CROSS JOIN sessions ON sessions.id = session
        WHERE originals.id = :row AND session BETWEEN coalesce(:session, 0) AND coalesce(:session, 1 << 62)
        ORDER BY session DESC LIMIT 1"""
    found = (record for row in rows for record in connection.execute(query, {"row": row, "session": session}))
    return [Candidate(ref, unpack(body), *rest) for ref, body, *rest in found]
