"""A session's versions in their table, and what stands in for a damaged one."""

import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from hermes_mcp.errors import NotFoundError
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Version
from hermes_mcp.store.protocol import VersionPart
from hermes_mcp.store.sqlite.encoding import pack, pack_record, unpack, unpack_record

_DECODED_VERSIONS = 64
_BY_NUMBER = "FROM versions WHERE session = ? AND number = ?"


class Packed(NamedTuple):
    """A version's row, but for its session."""

    number: int
    header: bytes
    created_at: float
    summary: bytes
    memory: bytes
    checksum: int
    """Of the summary and the memory as they are stored, so that every call can afford to check them."""


def pack_version(header: Version, created_at: float, summary: str, memory: Memory) -> Packed:
    """Compress a version. Its memory has the summary as dictionary, since it repeats most of it."""
    blobs = pack(summary, zlib.Z_DEFAULT_COMPRESSION), pack_record(memory, summary)
    return Packed(header.number, pack_record(header), created_at, *blobs, _sum_blobs(*blobs))


def insert_versions(connection: sqlite3.Connection, session: int, versions: Iterable[Packed]) -> None:
    query = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)"
    connection.executemany(query, [(session, *version) for version in versions])


def require_version(connection: sqlite3.Connection, session: int, session_id: str, number: int) -> None:
    if not connection.execute(f"SELECT 1 {_BY_NUMBER}", [session, number]).fetchone():
        raise NotFoundError(f"Session {session_id!r} has no version {number}.")


def read_headers(
    connection: sqlite3.Connection, session: int, *, thorough: bool = False
) -> tuple[list[Version], dict[int, VersionPart]]:
    """Read every header or its stand-in, and what each damaged version has lost.

    Unless `thorough`, a summary and a memory that match their checksum are not decoded.
    """
    headers: list[Version] = []
    damaged: dict[int, VersionPart] = {}
    query = """SELECT number, header, CAST(summary AS BLOB), CAST(memory AS BLOB), checksum
        FROM versions WHERE session = ? ORDER BY number"""
    for number, packed_header, summary, memory, checksum in connection.execute(query, [session]):
        header = _unpack_header(packed_header, number)
        is_trusted = not thorough and checksum == _sum_blobs(summary, memory)
        lost = None if is_trusted else _find_loss(summary, memory)
        if lost or not header:
            damaged[number] = lost or "header"
            header = _make_stand_in(number, header, headers)
        headers.append(header)
    return headers, damaged


def read_summary(connection: sqlite3.Connection, session: int, number: int) -> str | None:
    query = f"SELECT CAST(summary AS BLOB) {_BY_NUMBER}"
    return unpack(connection.execute(query, [session, number]).fetchone()[0])


def read_content(connection: sqlite3.Connection, session: int, number: int) -> tuple[str, Memory]:
    """Read a version's summary and memory. What it has lost comes from the nearest ancestor that has it."""
    query = f"SELECT header, CAST(summary AS BLOB), CAST(memory AS BLOB) {_BY_NUMBER}"
    nearest_summary = ""
    while row := connection.execute(query, [session, number]).fetchone():
        summary, memory = unpack_content(row[1], row[2])
        nearest_summary = nearest_summary or summary or ""
        if memory:
            return nearest_summary, memory
        header = _unpack_header(row[0], number)
        number = (header.parent or 0) if header else number - 1
    return nearest_summary, Memory()


@lru_cache(_DECODED_VERSIONS)
def unpack_content(summary: bytes, memory: bytes) -> tuple[str | None, Memory | None]:
    """Decode a version's summary and memory, as far as they are sound. Every turn reads the same ones."""
    text = unpack(summary)
    return text, None if text is None else unpack_record(Memory, memory, text)


def _sum_blobs(summary: bytes, memory: bytes) -> int:
    return zlib.crc32(memory, zlib.crc32(summary))


def _unpack_header(body: object, number: int) -> Version | None:
    header = unpack_record(Version, body)
    return header if header and header.number == number and 0 <= (header.parent or 0) < number else None


def _find_loss(summary: bytes, memory: bytes) -> VersionPart | None:
    if (text := unpack(summary)) is None:
        return "summary"
    return None if unpack_record(Memory, memory, text) else "memory"


def _make_stand_in(number: int, header: Version | None, earlier: Sequence[Version]) -> Version:
    """Make a header that no history matches, so that the steps which the version covered are read again."""
    known = header or (earlier[-1] if earlier else None)
    return Version(
        number=number,
        parent=header.parent if header else number - 1 or None,
        digest="",
        method=known.method if known else None,
        steps=known.steps if known else 0,
    )
