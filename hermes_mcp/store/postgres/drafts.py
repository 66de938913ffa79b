"""Drafts in their table, and the claims that show whether anyone is still writing one.

A claim is a time, on the database's clock, that its writer keeps moving on. A lock would tie up a connection
for as long as the model writes.
"""

import threading
from contextlib import suppress

from hermes_mcp.errors import StoreError
from hermes_mcp.store.encoding import pack_record, unpack_draft
from hermes_mcp.store.postgres.connections import Connections, Transaction
from hermes_mcp.store.protocol import STALLED_SECONDS, StoredDraft


class PostgresClaim:
    """A `Claim` in PostgreSQL. A thread of its own tells the database, so that renewing never blocks."""

    def __init__(self, connections: Connections, token: str) -> None:
        self._connections, self._token = connections, token
        self._has_news, self._is_released = threading.Event(), False
        threading.Thread(target=self._keep_telling, name="hermes-mcp claim", daemon=True).start()

    def renew(self) -> None:
        self._has_news.set()

    def settle(self, draft: StoredDraft | None) -> None:
        with self._connections.write() as transaction:
            if draft:
                query = "UPDATE drafts SET record = $2 WHERE token = $1"
                transaction.run(query, self._token, pack_record(draft))
            else:
                transaction.run("DELETE FROM drafts WHERE token = $1", self._token)

    def release(self) -> None:
        self._is_released = True
        self._has_news.set()

    def _keep_telling(self) -> None:
        query = "UPDATE drafts SET renewed_at = CASE WHEN NOT $2 THEN now() END WHERE token = $1"
        is_last = False
        while not is_last:
            self._has_news.wait()
            self._has_news.clear()
            is_last = self._is_released
            # At worst, another call does the work again.
            with suppress(StoreError), self._connections.write() as transaction:
                transaction.run(query, self._token, is_last)


def list_tokens(transaction: Transaction, session: int) -> list[str]:
    return [row[0] for row in transaction.run("SELECT token FROM drafts WHERE session = $1", session)]


def insert_draft(transaction: Transaction, session: int, draft: StoredDraft, *, is_claimed: bool) -> None:
    query = """INSERT INTO drafts (token, session, record, renewed_at)
        VALUES ($1, $2, $3, CASE WHEN $4 THEN clock_timestamp() END)"""
    transaction.run(query, draft.token, session, pack_record(draft), is_claimed)


def read_drafts(transaction: Transaction, session: int) -> list[StoredDraft]:
    query = """SELECT token, record, renewed_at > now() - make_interval(secs => $2)
        FROM drafts WHERE session = $1 ORDER BY id"""
    rows = transaction.run(query, session, STALLED_SECONDS)
    return [unpack_draft(token, record, is_claimed=bool(is_fresh)) for token, record, is_fresh in rows]
