"""What goes into the store and comes out of it, and how that is encoded."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from pydantic import ValidationError

from hermes_mcp.arguments import get_adapter
from hermes_mcp.errors import StoreError
from hermes_mcp.model.conversation import Kind, Original
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version

Record = TypeVar("Record", Version, Pruning, Memory)


@dataclass(frozen=True)
class Session:
    """One that is not stored yet has no versions and no refs."""

    exists: bool = False
    versions: Sequence[Version] = ()
    pruning: Pruning | None = None
    refs: Collection[str] = frozenset()


@dataclass(frozen=True)
class SessionListing:
    session_id: str
    goal: str
    versions: int
    updated_at: float


@dataclass(frozen=True)
class NewVersion:
    version: Version
    summary: str
    memory: Memory
    goal: str


@dataclass(frozen=True)
class Commit:
    """What one call stores, all or nothing."""

    originals: Sequence[Original] = ()
    mentioned: Collection[str] = ()
    """Refs already in the archive that the session shows, and so must keep alive."""
    version: NewVersion | None = None
    pruning: Pruning | None = None
    known_refs: int = 0
    """How many refs the session had when the call read it."""


@dataclass(frozen=True)
class Candidate:
    """An original that matches some of a query."""

    ref: str
    text: str
    kind: Kind
    source: str
    step: int
    session_id: str


@dataclass(frozen=True)
class Matches:
    candidates: list[Candidate]
    rarity: dict[str, float]
    """The weight of each query term that occurs at all."""


def pack(text: str) -> bytes:
    return zlib.compress(text.encode(), 1)


def pack_version(summary: str, memory: Memory) -> tuple[bytes, bytes]:
    """A memory repeats most of its summary, so that is its dictionary."""
    packer = zlib.compressobj(zdict=summary.encode())
    return zlib.compress(summary.encode()), packer.compress(to_json(memory).encode()) + packer.flush()


def unpack_memory(body: bytes, summary: str) -> Memory:
    return from_json(Memory, unpack(body, dictionary=summary))


def unpack(body: bytes, dictionary: str = "") -> str:
    try:
        unpacker = zlib.decompressobj(zdict=dictionary.encode())
        text = unpacker.decompress(body)
        if not unpacker.eof:
            raise zlib.error("it is cut short")
        return text.decode()
    except zlib.error:
        raise _damaged() from None


def to_json(record: Version | Pruning | Memory) -> str:
    shape: type = type(record)
    return get_adapter(shape).dump_json(record, exclude_defaults=True).decode()


def from_json(shape: type[Record], text: str) -> Record:
    try:
        return cast(Record, get_adapter(cast(type, shape)).validate_json(text))
    except ValidationError:
        raise _damaged() from None


def _damaged() -> StoreError:
    return StoreError("A record in the store is damaged. Restore the store from a backup.")
