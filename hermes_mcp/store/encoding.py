"""How records and texts are written in a database's columns: as JSON, and compressed.

Compression brings a checksum, so whatever is damaged reads as None.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.store.protocol import StoredDraft

Record = TypeVar("Record", Version, Pruning, Memory, StoredDraft)


_get_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def pack(text: str, level: int = 1, dictionary: str = "") -> bytes:
    if not dictionary:
        return zlib.compress(text.encode(), level)
    packer = zlib.compressobj(level, zdict=dictionary.encode())
    return packer.compress(text.encode()) + packer.flush()


def unpack(body: object, dictionary: str = "") -> str | None:
    if not isinstance(body, bytes):
        return None
    try:
        unpacker = zlib.decompressobj(zdict=dictionary.encode())
        text = unpacker.decompress(body)
        return text.decode() if unpacker.eof else None
    except (zlib.error, UnicodeDecodeError):
        return None


def pack_record(record: Version | Pruning | Memory | StoredDraft, dictionary: str = "") -> bytes:
    shape: type = type(record)
    text = _get_adapter(shape).dump_json(record, exclude_defaults=True).decode()
    return pack(text, zlib.Z_DEFAULT_COMPRESSION, dictionary)


def unpack_record(shape: type[Record], body: object, dictionary: str = "") -> Record | None:
    if (text := unpack(body, dictionary)) is None:
        return None
    try:
        return cast(Record, _get_adapter(cast(type, shape)).validate_json(text))
    except ValidationError:
        return None


def unpack_draft(token: str, body: object, *, is_claimed: bool) -> StoredDraft:
    draft = unpack_record(StoredDraft, body) or StoredDraft(token=token)
    return replace(draft, token=token, is_running=is_claimed and not draft.narrative)
