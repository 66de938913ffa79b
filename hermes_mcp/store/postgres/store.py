"""One owner's sessions, versions and originals in PostgreSQL."""

import time
from collections.abc import Collection, Mapping
from typing import Any

from hermes_mcp.model.figures import Figures, name_day
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import pack, pack_record, unpack, unpack_record
from hermes_mcp.store.postgres import drafts, figures, index, originals, sessions
from hermes_mcp.store.postgres.archiving import archive, prepare_originals
from hermes_mcp.store.postgres.connections import Connections, Transaction
from hermes_mcp.store.postgres.originals import BY_REFS, HELD, IS_SOUND, PLACES
from hermes_mcp.store.postgres.sessions import (
    COUNT_ORIGINALS,
    COUNT_VERSIONS,
    find_session_key,
    require_session_key,
    touch_session,
)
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
)
from hermes_mcp.store.versions import pack_version, unpack_summary

_SESSION = f"""SELECT id, pruning,
        (SELECT string_agg(ref, ' ') FROM {HELD} WHERE session = sessions.id),
        (SELECT json_object_agg(kind, step) FROM (
            SELECT kind, max(step) AS step FROM {PLACES} WHERE session = sessions.id GROUP BY kind) AS last),
        ARRAY(SELECT token FROM drafts WHERE session = sessions.id)
    FROM sessions WHERE owner = $1 AND name = $2"""
_SESSIONS_AT_ONCE = 10


class PostgresStore:
    """A `Store` in PostgreSQL. Each method is one transaction."""

    def __init__(self, connections: Connections, owner: str) -> None:
        self._connections = connections
        self.owner = owner

    def read_session(self, session_id: str) -> Session:
        with self._connections.read() as transaction:
            if not (found := transaction.run(_SESSION, self.owner, session_id.encode())):
                return Session()
            [(key, pruning, refs, last_steps, tokens)] = found
            headers, damaged = sessions.read_headers(transaction, key)
        return Session(
            exists=True,
            versions=headers,
            pruning=unpack_record(Pruning, pruning),
            refs=set((refs or "").split()),
            damaged_versions=damaged,
            last_steps=last_steps or {},
            drafts=tokens,
        )

    def list_sessions(self, limit: int | None = None) -> list[SessionListing]:
        query = f"""SELECT name, goal, {COUNT_VERSIONS}, updated_at FROM sessions
            WHERE owner = $1 AND {COUNT_VERSIONS} > 0 ORDER BY updated_at DESC LIMIT $2"""
        with self._connections.read() as transaction:
            rows = transaction.run(query, self.owner, limit)
        return [
            SessionListing(name.decode(), goal.decode(errors="replace"), *rest) for name, goal, *rest in rows
        ]

    def read_summary(self, session_id: str, number: int) -> str:
        with self._connections.read() as transaction:
            key = require_session_key(transaction, self.owner, session_id)
            body = sessions.read_packed_summary(transaction, key, session_id, number)
        return unpack_summary(body, session_id, number)

    def read_version(self, session_id: str, number: int) -> tuple[str, Memory]:
        with self._connections.read() as transaction:
            key = require_session_key(transaction, self.owner, session_id)
            return sessions.read_content(transaction, key, session_id, number)

    def read_texts(self, refs: Collection[str]) -> dict[str, str]:
        if not refs:
            return {}
        with self._connections.read() as transaction:
            return originals.read_texts(transaction, self.owner, refs)

    def read_slice(self, ref: str, start: int, end: int) -> Slice | None:
        with self._connections.read() as transaction:
            return originals.read_slice(transaction, self.owner, ref, start, end)

    def find_archived(self, refs: Collection[str]) -> set[str]:
        return {row[0] for row in self._look_up(f"SELECT ref FROM {BY_REFS}", refs)}

    def find_damaged(self, refs: Collection[str]) -> set[str]:
        return {row[0] for row in self._look_up(f"SELECT ref FROM {BY_REFS} WHERE NOT {IS_SOUND}", refs)}

    def read_token_counts(self, refs: Collection[str]) -> dict[str, int]:
        return dict(self._look_up(f"SELECT counted, tokens FROM {BY_REFS} WHERE counted IS NOT NULL", refs))

    def commit(self, session_id: str, commit: Commit) -> None:
        new, prepared = commit.version, prepare_originals(commit.originals)
        packed = pack_version(new.version, time.time(), new.summary, new.memory) if new else None
        with self._connections.write(self.owner) as transaction:
            key = touch_session(transaction, self.owner, session_id)
            query = f"SELECT {COUNT_ORIGINALS}, {COUNT_VERSIONS} FROM sessions WHERE id = $1"
            [(refs, versions)] = transaction.run(query, key)
            if refs < commit.known_refs:
                raise explain_deleted_session()
            if packed and versions != packed.number - 1:
                raise VersionConflictError
            sessions.insert_versions(transaction, key, [packed] if packed else [])
            _update_session(transaction, key, commit)
            archive(transaction, self.owner, key, prepared, commit.list_mentioned(), commit.repeats)
            if commit.figures:
                figures.add_figures(transaction, self.owner, name_day(), key, commit.figures)

    def read_reply(self, session_id: str, key: str) -> str | None:
        query = (
            "SELECT body FROM replies JOIN sessions ON id = session WHERE (owner, name, key) = ($1, $2, $3)"
        )
        with self._connections.read() as transaction:
            return unpack(transaction.get(query, self.owner, session_id.encode(), key))

    def save_reply(self, session_id: str, key: str, text: str, draft: str | None = None) -> None:
        with self._connections.write(self.owner) as transaction:
            if draft and not transaction.get("SELECT true FROM drafts WHERE token = $1", draft):
                return
            query = """INSERT INTO replies VALUES ($1, $2, $3)
                ON CONFLICT (session, key) DO UPDATE SET body = excluded.body"""
            transaction.run(query, touch_session(transaction, self.owner, session_id), key, pack(text))

    def claim_draft(self, session_id: str, draft: StoredDraft, read: Session) -> Claim | None:
        with self._connections.write(self.owner) as transaction:
            key = touch_session(transaction, self.owner, session_id)
            versions = transaction.get(f"SELECT {COUNT_VERSIONS} FROM sessions WHERE id = $1", key)
            if versions != len(read.versions) or not set(drafts.list_tokens(transaction, key)) <= set(
                read.drafts
            ):
                return None
            drafts.insert_draft(transaction, key, draft, is_claimed=True)
        return drafts.PostgresClaim(self._connections, draft.token)

    def read_drafts(self, session_id: str) -> list[StoredDraft]:
        with self._connections.read() as transaction:
            key = find_session_key(transaction, self.owner, session_id)
            return [] if key is None else drafts.read_drafts(transaction, key)

    def find_holders(self, phrases: Collection[Phrase], session_id: str | None) -> dict[Phrase, set[str]]:
        sought = index.spell_phrases(phrases)
        with self._connections.read() as transaction:
            if session_id is None:
                found = index.find_in_all(transaction, self.owner, sought)
            else:
                key = require_session_key(transaction, self.owner, session_id)
                found = index.find_in_session(transaction, key, sought)
        return {phrase: found.get(phrase, set()) for phrase in phrases}

    def list_entries(self, session_id: str) -> list[Entry]:
        with self._connections.read() as transaction:
            key = find_session_key(transaction, self.owner, session_id)
            return [] if key is None else originals.list_entries(transaction, [key])

    def list_newest_entries(self, limit: int) -> list[Entry]:
        entries: list[Entry] = []
        query = f"""SELECT id, {COUNT_ORIGINALS} FROM sessions WHERE owner = $1
            ORDER BY updated_at DESC OFFSET $2 LIMIT {_SESSIONS_AT_ONCE}"""
        with self._connections.read() as transaction:
            listed = 0
            while len(entries) < limit and (rows := transaction.run(query, self.owner, listed)):
                keys, room = [], limit - len(entries)
                for key, count in rows:
                    if room > 0:
                        keys.append(key)
                    room -= count
                entries += reversed(originals.list_entries(transaction, keys[::-1]))
                listed += len(keys)
        return entries[:limit]

    def find_entries(self, refs: Collection[str], sessions: int) -> list[Entry]:
        with self._connections.read() as transaction:
            return originals.find_entries(transaction, self.owner, refs, sessions)

    def read_vectors(self, model: str, refs: Collection[str]) -> dict[str, bytes]:
        with self._connections.read() as transaction:
            return originals.read_vectors(transaction, self.owner, model, refs)

    def find_embedded(self, model: str, refs: Collection[str]) -> set[str]:
        with self._connections.read() as transaction:
            return originals.find_embedded(transaction, self.owner, model, refs)

    def save_vectors(self, model: str, made: Mapping[str, bytes]) -> None:
        with self._connections.write(self.owner) as transaction:
            originals.save_vectors(transaction, self.owner, model, made)

    def measure_bytes(self) -> int:
        with self._connections.write(self.owner) as transaction:
            return figures.measure_bytes(transaction, self.owner)

    def add_figures(self, session_id: str | None, day: str, counts: Figures) -> None:
        with self._connections.write(self.owner) as transaction:
            key = None if session_id is None else find_session_key(transaction, self.owner, session_id)
            figures.add_figures(transaction, self.owner, day, key, counts)

    def count_summarizer_tokens(self, day: str) -> int:
        query = """SELECT sum(summarizer_input_tokens + summarizer_output_tokens)
            FROM figures WHERE owner = $1 AND day = $2"""
        with self._connections.read() as transaction:
            return int(transaction.get(query, self.owner, day) or 0)

    def _look_up(self, query: str, refs: Collection[str]) -> list[Any]:
        if not refs:
            return []
        with self._connections.read() as transaction:
            return transaction.run(query, self.owner, list(refs))


def _update_session(transaction: Transaction, key: int, commit: Commit) -> None:
    new = commit.version
    if new or commit.pruning:
        transaction.run(
            "UPDATE sessions SET pruning = $2, goal = coalesce($3, goal) WHERE id = $1",
            key,
            pack_record(commit.pruning) if commit.pruning else None,
            new.goal.encode() if new else None,
        )
    if new and new.version.method == "model":  # so the saved replies have served
        transaction.run("DELETE FROM replies WHERE session = $1", key)
    if commit.spent_drafts:
        query = "DELETE FROM drafts WHERE session = $1 AND token = ANY ($2)"
        transaction.run(query, key, list(commit.spent_drafts))
