"""Administration in PostgreSQL: checking, listing, deleting and moving sessions, and tokens."""

import time
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext

from hermes_mcp.model.figures import DayFigures
from hermes_mcp.store.postgres import dumps, figures
from hermes_mcp.store.postgres.archiving import prepare_originals
from hermes_mcp.store.postgres.connections import Transaction, share_connections
from hermes_mcp.store.postgres.damage import find_damage
from hermes_mcp.store.postgres.sessions import COUNT_ORIGINALS, COUNT_VERSIONS, require_session_key
from hermes_mcp.store.postgres.store import PostgresStore
from hermes_mcp.store.protocol import LOCAL_OWNER, Belongings, Damage, OwnedSession, SessionDump, TokenListing
from hermes_mcp.store.versions import unpack_content

_SELECTED = "($1::text IS NULL OR owner = $1) AND ($2::float8 IS NULL OR updated_at < $2)"


class PostgresDatabase:
    """A `Database` in PostgreSQL. Its tables are created on first use."""

    def __init__(self, url: str, pool_size: int) -> None:
        self.connections = share_connections(url, pool_size)

    @property
    def location(self) -> str:
        return self.connections.location

    def open_store(self, owner: str = LOCAL_OWNER) -> PostgresStore:
        return PostgresStore(self.connections, owner)

    def check(self) -> None:
        with self.connections.write() as transaction:  # so that a standby, which only reads, fails too
            transaction.run("DELETE FROM sessions WHERE false")

    def find_damage(self) -> list[Damage]:
        with self.connections.read() as transaction:
            return list(find_damage(transaction))

    def keep_open(self) -> AbstractContextManager[object]:
        return nullcontext()

    def list_sessions(self, owner: str | None = None, before: float | None = None) -> list[OwnedSession]:
        query = f"""SELECT name, goal, {COUNT_VERSIONS}, updated_at, owner, {COUNT_ORIGINALS}
            FROM sessions WHERE {_SELECTED} ORDER BY updated_at DESC"""
        with self.connections.read() as transaction:
            rows = transaction.run(query, owner, before)
        return [
            OwnedSession(name.decode(), goal.decode(errors="replace"), *rest) for name, goal, *rest in rows
        ]

    def delete_sessions(self, owner: str, session_ids: Collection[str]) -> None:
        with self.connections.write(owner, alone=True) as transaction:
            _remove_sessions(
                transaction, [require_session_key(transaction, owner, name) for name in session_ids]
            )

    def expire_sessions(self, before: float, owner: str | None = None) -> int:
        query, count = f"SELECT id, owner FROM sessions WHERE {_SELECTED}", 0
        with self.connections.read() as transaction:
            stale = transaction.run(query, owner, before)
        for key, whose in stale:
            with self.connections.write(whose, alone=True) as transaction:
                # It may have changed since it was listed, or another replica may have deleted it.
                if transaction.run(f"{query} AND id = $3", owner, before, key):
                    _remove_sessions(transaction, [key])
                    count += 1
        return count

    def dump_session(self, owner: str, session_id: str) -> SessionDump:
        with self.connections.read() as transaction:
            return dumps.read_dump(transaction, owner, session_id)

    def dump_belongings(self, owner: str, session_id: str) -> Belongings:
        with self.connections.read() as transaction:
            return dumps.read_belongings(
                transaction, owner, require_session_key(transaction, owner, session_id)
            )

    def restore_session(self, owner: str, dump: SessionDump, belongings: Belongings | None = None) -> bool:
        prepared = prepare_originals(dump.originals)
        with self.connections.write(owner) as transaction:
            key = dumps.write_dump(transaction, owner, dump, prepared)
            if key is not None and belongings:
                dumps.write_belongings(transaction, owner, key, belongings)
        return key is not None

    def list_figures(self, owner: str | None = None, since: str = "") -> list[DayFigures]:
        with self.connections.read() as transaction:
            return figures.list_figures(transaction, owner, since)

    def restore_token(self, token: TokenListing) -> None:
        with self.connections.write() as transaction:
            query = "INSERT INTO tokens VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
            transaction.run(query, token.name, token.digest, token.created_at)

    def add_token(self, name: str, digest: str) -> bool:
        query = """INSERT INTO tokens VALUES ($1, $2, $3) ON CONFLICT (name)
            DO UPDATE SET hash = $2, created_at = $3 WHERE tokens.hash IS NULL RETURNING true"""
        with self.connections.write() as transaction:
            return bool(transaction.get(query, name, digest, time.time()))

    def revoke_token(self, name: str) -> None:
        with self.connections.write() as transaction:
            transaction.run("UPDATE tokens SET hash = NULL WHERE name = $1", name)

    def list_tokens(self) -> list[TokenListing]:
        with self.connections.read() as transaction:
            rows = transaction.run("SELECT name, created_at, hash FROM tokens ORDER BY name")
        return [TokenListing(*row) for row in rows]

    def find_token(self, digest: str) -> str | None:
        with self.connections.read() as transaction:
            name: str | None = transaction.get("SELECT name FROM tokens WHERE hash = $1", digest)
        return name


def _remove_sessions(transaction: Transaction, keys: list[int]) -> None:
    """Remove sessions, and the originals that no other holds, with their words and vectors."""
    held = transaction.get("SELECT ARRAY(SELECT original FROM appearances WHERE session = ANY ($1))", keys)
    transaction.run("DELETE FROM sessions WHERE id = ANY ($1)", keys)
    query = """DELETE FROM originals WHERE id = ANY ($1::bigint[])
        AND NOT EXISTS (SELECT FROM appearances WHERE original = originals.id OFFSET 0)"""
    transaction.run(query, held)
    unpack_content.cache_clear()
