"""A version as any database stores it, and what stands in for a damaged one."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from hermes_mcp.errors import NotFoundError, StoreError
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Version
from hermes_mcp.store.encoding import pack, pack_record, unpack, unpack_record
from hermes_mcp.store.protocol import VersionPart

Content = tuple[bytes, bytes]
"""A summary and a memory, packed."""
Headers = tuple[list[Version], dict[int, VersionPart]]
"""Every header or its stand-in, and what each damaged version has lost."""

_DECODED_VERSIONS = 64


class Packed(NamedTuple):
    """A version, compressed."""

    number: int
    header: bytes
    created_at: float
    summary: bytes
    memory: bytes


def pack_version(header: Version, created_at: float, summary: str, memory: Memory) -> Packed:
    """Compress a version. Its memory has the summary as dictionary, since it repeats most of it."""
    content = pack(summary, zlib.Z_DEFAULT_COMPRESSION), pack_record(memory, summary)
    return Packed(header.number, pack_record(header), created_at, *content)


def unpack_headers(rows: Iterable[tuple[int, object, Content | None]]) -> Headers:
    """Decode a session's headers, in order. Each comes with its content, unless that is known to be sound."""
    headers: list[Version] = []
    damaged: dict[int, VersionPart] = {}
    for number, packed_header, content in rows:
        header = _unpack_header(packed_header, number)
        lost = _find_loss(*content) if content else None
        if lost or not header:
            damaged[number] = lost or "header"
            header = _make_stand_in(number, header, headers)
        headers.append(header)
    return headers, damaged


def unpack_summary(body: object, session_id: str, number: int) -> str:
    if (summary := unpack(body)) is None:
        raise StoreError(
            f"The summary of version {number} of session {session_id!r} is damaged in the store. "
            "`hermes-mcp doctor` says what to do."
        )
    return summary


def recover_content(read: Callable[[int], Sequence[bytes] | None], number: int) -> tuple[str, Memory]:
    """Decode a version's summary and memory. What it has lost comes from the nearest ancestor that has it.

    `read` gives the header, the summary and the memory of the version with a number.
    """
    nearest_summary = ""
    while row := read(number):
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


def explain_unknown_version(session_id: str, number: int) -> NotFoundError:
    return NotFoundError(f"Session {session_id!r} has no version {number}.")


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
