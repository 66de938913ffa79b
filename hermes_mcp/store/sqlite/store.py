"""One owner's sessions, versions and originals in SQLite."""

import json
import sqlite3
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack

from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import pack, pack_record, unpack, unpack_record
from hermes_mcp.store.protocol import (
    Claim,
    Commit,
    Entry,
    Phrase,
    Session,
    SessionListing,
    Slice,
    StoredDraft,
    VersionConflictError,
    explain_deleted_session,
    explain_unknown_session,
)
from hermes_mcp.store.sqlite import drafts, figures, indexing, pieces, vectors, versions
from hermes_mcp.store.sqlite.archiving import archive
from hermes_mcp.store.sqlite.connections import Connections
from hermes_mcp.store.sqlite.index import Scope
from hermes_mcp.store.versions import Packed, pack_version, unpack_content

_PLACE_TABLES = ("appearances", "repeats")
_PLACES = " UNION ALL ".join(
    f"SELECT original, kind, source, step FROM {table} WHERE session = :key" for table in _PLACE_TABLES
)
_LAST_STEPS = f"SELECT kind, max(step) FROM ({_PLACES}) GROUP BY kind"
_ALL_REFS = "SELECT group_concat(ref, ' ') FROM appearances JOIN originals ON id = original WHERE session = ?"
"""As one text, since every call reads them, and a row for each takes several times as long."""
_ENTRY = "ref, name, kind, source, step, tokens"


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
            headers, damaged = versions.read_headers(connection, key)
            (refs,) = connection.execute(_ALL_REFS, [key]).fetchone()
            return Session(
                exists=True,
                versions=headers,
                pruning=unpack_record(Pruning, pruning),
                refs=set((refs or "").split()),
                damaged_versions=damaged,
                last_steps=dict(connection.execute(_LAST_STEPS, {"key": key})),
                drafts=drafts.list_tokens(connection, key),
            )

    def list_sessions(self, limit: int | None = None) -> list[SessionListing]:
        query = """SELECT name, goal, (SELECT count(*) FROM versions WHERE session = id) AS count, updated_at
            FROM sessions WHERE owner = ? AND count > 0 ORDER BY updated_at DESC LIMIT ?"""
        with self._connections.read() as connection:
            rows = connection.execute(query, [self.owner, -1 if limit is None else limit])
            return [SessionListing(*row) for row in rows]

    def read_summary(self, session_id: str, number: int) -> str:
        with self._connections.read() as connection:
            key = require_session_key(connection, self.owner, session_id)
            versions.require_version(connection, key, session_id, number)
            return versions.read_summary(connection, key, session_id, number)

    def read_version(self, session_id: str, number: int) -> tuple[str, Memory]:
        with self._connections.read() as connection:
            key = require_session_key(connection, self.owner, session_id)
            versions.require_version(connection, key, session_id, number)
            return versions.read_content(connection, key, number)

    def read_texts(self, refs: Collection[str]) -> dict[str, str]:
        if not refs:
            return {}
        with self._connections.read() as connection:
            texts = pieces.read_texts(connection, self.owner, refs)
            return {ref: text for ref, text in texts if text is not None}

    def read_slice(self, ref: str, start: int, end: int) -> Slice | None:
        with self._connections.read() as connection:
            query = f"SELECT id {pieces.BY_REFS}"
            row = connection.execute(query, [self.owner, json.dumps([ref])]).fetchone()
            return pieces.read_slice(connection, row[0], ref, start, end) if row else None

    def find_archived(self, refs: Collection[str]) -> set[str]:
        if not refs:
            return set()
        with self._connections.read() as connection:
            rows = connection.execute(f"SELECT ref {pieces.BY_REFS}", [self.owner, json.dumps(list(refs))])
            return {row[0] for row in rows}

    def find_damaged(self, refs: Collection[str]) -> set[str]:
        if not refs:
            return set()
        with self._connections.read() as connection:
            return pieces.find_damaged(connection, self.owner, refs)

    def read_token_counts(self, refs: Collection[str]) -> dict[str, int]:
        if not refs:
            return {}
        with self._connections.read() as connection:
            query = f"SELECT iif(counted = '', ref, counted), tokens {pieces.BY_REFS} AND counted NOT NULL"
            return dict(connection.execute(query, [self.owner, json.dumps(list(refs))]))

    def commit(self, session_id: str, commit: Commit) -> None:
        new = commit.version
        packed = pack_version(new.version, time.time(), new.summary, new.memory) if new else None
        if packed:
            unpack_content(packed.summary, packed.memory)  # so that the next turn need not

        def write_session(connection: sqlite3.Connection) -> int:
            key = self._touch(connection, session_id)
            _require_refs(connection, key, commit.known_refs)
            if new and packed:
                _append_version(connection, key, packed)
                connection.execute("UPDATE sessions SET goal = ? WHERE id = ?", [new.goal, key])
                if new.version.method == "model":  # so the saved replies have served
                    connection.execute("DELETE FROM replies WHERE session = ?", [key])
            for token in commit.spent_drafts:
                connection.execute("DELETE FROM drafts WHERE session = ? AND token = ?", [key, token])
            if new or commit.pruning:
                pruning = pack_record(commit.pruning) if commit.pruning else None
                connection.execute("UPDATE sessions SET pruning = ? WHERE id = ?", [pruning, key])
            if commit.figures:
                figures.add_figures(connection, self.owner, name_day(), key, commit.figures)
            return key

        mentioned = commit.list_mentioned()
        archive(self._connections, self.owner, commit.originals, mentioned, commit.repeats, write_session)

    def read_reply(self, session_id: str, key: str) -> str | None:
        with self._connections.read() as connection:
            query = "SELECT text FROM replies WHERE session = ? AND key = ?"
            row = connection.execute(
                query, [find_session_key(connection, self.owner, session_id), key]
            ).fetchone()
        return unpack(row[0]) if row else None

    def save_reply(self, session_id: str, key: str, text: str, draft: str | None = None) -> None:
        if draft and not self._connections.path.exists():
            return
        with self._connections.write() as connection:
            if draft and not connection.execute("SELECT 1 FROM drafts WHERE token = ?", [draft]).fetchall():
                return
            session = self._touch(connection, session_id)
            connection.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", [session, key, pack(text)])

    def claim_draft(self, session_id: str, draft: StoredDraft, read: Session) -> Claim | None:
        with ExitStack() as undoing:
            with self._connections.write() as connection:
                key = self._touch(connection, session_id)
                has_other = not set(drafts.list_tokens(connection, key)).issubset(read.drafts)
                if has_other or _count_versions(connection, key) != len(read.versions):
                    return None
                # Locked before anyone can see it, or it would be taken for dead.
                claim = drafts.SqliteClaim(self._connections, draft.token)
                undoing.callback(claim.release)
                drafts.insert_draft(connection, key, draft)
            undoing.pop_all()
        return claim

    def read_drafts(self, session_id: str) -> list[StoredDraft]:
        with self._connections.connect(writable=False) as connection:
            key = find_session_key(connection, self.owner, session_id)
            return [] if key is None else drafts.read_drafts(self._connections, connection, key)

    def find_holders(self, phrases: Collection[Phrase], session_id: str | None) -> dict[Phrase, set[str]]:
        with self._connections.read() as connection:
            if indexing.has_unindexed(connection, self.owner, session_id):
                connection.execute("COMMIT")
                indexing.index_now(self._connections, self.owner, session_id)
                connection.execute("BEGIN")
            key = None if session_id is None else require_session_key(connection, self.owner, session_id)
            scope = Scope(connection, self.owner, key)
            return {phrase: scope.find_holders(phrase) for phrase in phrases}

    def list_entries(self, session_id: str) -> list[Entry]:
        with self._connections.read() as connection:
            return _list_entries(connection, find_session_key(connection, self.owner, session_id))

    def list_newest_entries(self, limit: int) -> list[Entry]:
        entries: list[Entry] = []
        with self._connections.read() as connection:
            query = "SELECT id FROM sessions WHERE owner = ? ORDER BY updated_at DESC"
            for (key,) in connection.execute(query, [self.owner]):
                entries += reversed(_list_entries(connection, key))
                if len(entries) >= limit:
                    break
        return entries[:limit]

    def find_entries(self, refs: Collection[str], sessions: int) -> list[Entry]:
        query = " UNION ALL ".join(
            f"""SELECT {_ENTRY} FROM originals
            CROSS JOIN {table} ON original = originals.id AND session IN (
                SELECT session FROM appearances WHERE original = originals.id
                ORDER BY session DESC LIMIT :sessions)
            CROSS JOIN sessions ON sessions.id = session
            WHERE originals.owner = :owner AND ref IN (SELECT value FROM json_each(:refs)) AND searchable"""
            for table in _PLACE_TABLES
        )
        values = {"owner": self.owner, "refs": json.dumps(list(refs)), "sessions": sessions}
        with self._connections.read() as connection:
            return list(map(Entry._make, connection.execute(query, values)))

    def read_vectors(self, model: str, refs: Collection[str]) -> dict[str, bytes]:
        with self._connections.read() as connection:
            return vectors.read_vectors(connection, self.owner, model, refs)

    def find_embedded(self, model: str, refs: Collection[str]) -> set[str]:
        with self._connections.read() as connection:
            return vectors.find_embedded(connection, self.owner, model, refs)

    def save_vectors(self, model: str, made: Mapping[str, bytes]) -> None:
        if self._connections.path.exists():  # work in the background must not bring a removed store back
            with self._connections.write() as connection:
                vectors.save_vectors(connection, self.owner, model, made)

    def measure_bytes(self) -> int:
        return figures.measure_bytes(self._connections, self.owner)

    def add_figures(self, session_id: str | None, day: str, counts: Figures) -> None:
        with self._connections.write() as connection:
            key = None if session_id is None else find_session_key(connection, self.owner, session_id)
            figures.add_figures(connection, self.owner, day, key, counts)

    def count_summarizer_tokens(self, day: str) -> int:
        query = """SELECT total(summarizer_input_tokens + summarizer_output_tokens)
            FROM figures WHERE owner = ? AND day = ?"""
        with self._connections.read() as connection:
            return int(connection.execute(query, [self.owner, day]).fetchone()[0])

    def _touch(self, connection: sqlite3.Connection, session_id: str) -> int:
        connection.execute(
            """INSERT INTO sessions (owner, name, created_at, updated_at) VALUES (:owner, :name, :now, :now)
            ON CONFLICT (owner, name) DO UPDATE SET updated_at = :now, size = NULL""",
            {"owner": self.owner, "name": session_id, "now": time.time()},
        )
        return require_session_key(connection, self.owner, session_id)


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
    if connection.execute("SELECT count(*) FROM appearances WHERE session = ?", [key]).fetchone()[0] < count:
        raise explain_deleted_session()


def _count_versions(connection: sqlite3.Connection, key: int) -> int:
    return int(connection.execute("SELECT count(*) FROM versions WHERE session = ?", [key]).fetchone()[0])


def _append_version(connection: sqlite3.Connection, key: int, version: Packed) -> None:
    if _count_versions(connection, key) != version.number - 1:
        raise VersionConflictError
    versions.insert_versions(connection, key, [version])


def _list_entries(connection: sqlite3.Connection, key: int | None) -> list[Entry]:
    query = f"""SELECT {_ENTRY} FROM ({_PLACES}) CROSS JOIN sessions ON sessions.id = :key
        CROSS JOIN originals ON originals.id = original AND searchable ORDER BY step, original"""
    return list(map(Entry._make, connection.execute(query, {"key": key})))
