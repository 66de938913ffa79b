"""A session's own row, and its versions."""

import time
from collections.abc import Iterable

from hermes_mcp.model.memory import Memory
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.protocol import explain_unknown_session
from hermes_mcp.store.versions import (
    Headers,
    Packed,
    explain_unknown_version,
    recover_content,
    unpack_headers,
)

COUNT_VERSIONS = "(SELECT count(*) FROM versions WHERE session = sessions.id)"
COUNT_ORIGINALS = "(SELECT count(*) FROM appearances WHERE session = sessions.id)"
_BY_NUMBER = "FROM versions WHERE session = $1 AND number = $2::numeric"


def find_session_key(transaction: Transaction, owner: str, session_id: str) -> int | None:
    query = "SELECT id FROM sessions WHERE owner = $1 AND name = $2"
    key: int | None = transaction.get(query, owner, session_id.encode())
    return key


def require_session_key(transaction: Transaction, owner: str, session_id: str) -> int:
    key = find_session_key(transaction, owner, session_id)
    if key is None:
        raise explain_unknown_session(session_id)
    return key


def touch_session(transaction: Transaction, owner: str, session_id: str) -> int:
    """Create a session or mark it changed. Its other writers then wait until this transaction ends."""
    query = """INSERT INTO sessions (owner, name, created_at, updated_at) VALUES ($1, $2, $3, $3)
        ON CONFLICT (owner, name) DO UPDATE SET updated_at = $3, size = NULL RETURNING id"""
    return int(transaction.get(query, owner, session_id.encode(), time.time()))


def insert_versions(transaction: Transaction, session: int, versions: Iterable[Packed]) -> None:
    for version in versions:
        query = "INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, sha256($5::bytea || $6::bytea))"
        transaction.run(query, session, *version)


def read_headers(transaction: Transaction, session: int, *, thorough: bool = False) -> Headers:
    """Read a session's headers. Unless `thorough`, content that matches its checksum is not even sent."""
    query = """SELECT number, header,
            CASE WHEN $2 OR sha256(summary || memory) != checksum THEN ARRAY[summary, memory] END
        FROM versions WHERE session = $1 ORDER BY number"""
    return unpack_headers(transaction.run(query, session, thorough))


def read_packed_summary(transaction: Transaction, session: int, session_id: str, number: int) -> bytes:
    body: bytes | None = transaction.get(f"SELECT summary {_BY_NUMBER}", session, number)
    if body is None:
        raise explain_unknown_version(session_id, number)
    return body


def read_content(transaction: Transaction, session: int, session_id: str, number: int) -> tuple[str, Memory]:
    def read(wanted: int) -> list[bytes] | None:
        row: list[bytes] | None = transaction.get(
            f"SELECT ARRAY[header, summary, memory] {_BY_NUMBER}", session, wanted
        )
        if row is None and wanted == number:
            raise explain_unknown_version(session_id, number)
        return row

    return recover_content(read, number)
