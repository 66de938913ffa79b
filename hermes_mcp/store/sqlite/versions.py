"""A session's versions in their table."""

import sqlite3
import zlib
from collections.abc import Iterable

from hermes_mcp.model.memory import Memory
from hermes_mcp.store.versions import (
    Headers,
    Packed,
    explain_unknown_version,
    recover_content,
    unpack_headers,
    unpack_summary,
)

_BY_NUMBER = "FROM versions WHERE session = ? AND number = ?"


def insert_versions(connection: sqlite3.Connection, session: int, versions: Iterable[Packed]) -> None:
    rows = [(session, *version, _sum_content(version.summary, version.memory)) for version in versions]
    connection.executemany("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def require_version(connection: sqlite3.Connection, session: int, session_id: str, number: int) -> None:
    if not connection.execute(f"SELECT 1 {_BY_NUMBER}", [session, number]).fetchone():
        raise explain_unknown_version(session_id, number)


def read_headers(connection: sqlite3.Connection, session: int, *, thorough: bool = False) -> Headers:
    """Read a session's headers. Unless `thorough`, content that matches its checksum is not decoded."""
    query = """SELECT number, header, CAST(summary AS BLOB), CAST(memory AS BLOB), checksum
        FROM versions WHERE session = ? ORDER BY number"""
    return unpack_headers(
        (number, header, (summary, memory) if thorough or checksum != _sum_content(summary, memory) else None)
        for number, header, summary, memory, checksum in connection.execute(query, [session])
    )


def read_summary(connection: sqlite3.Connection, session: int, session_id: str, number: int) -> str:
    query = f"SELECT CAST(summary AS BLOB) {_BY_NUMBER}"
    return unpack_summary(connection.execute(query, [session, number]).fetchone()[0], session_id, number)


def read_content(connection: sqlite3.Connection, session: int, number: int) -> tuple[str, Memory]:
    query = f"SELECT header, CAST(summary AS BLOB), CAST(memory AS BLOB) {_BY_NUMBER}"
    return recover_content(lambda wanted: connection.execute(query, [session, wanted]).fetchone(), number)


def _sum_content(summary: bytes, memory: bytes) -> int:
    """Sum up a summary and a memory as they are stored, so that every call can afford to check them."""
    return zlib.crc32(memory, zlib.crc32(summary))
