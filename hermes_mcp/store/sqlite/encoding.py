"""How records and texts are written in SQLite's columns: as JSON, and compressed."""

import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from hermes_mcp.errors import StoreError
from hermes_mcp.model.memory import Memory
from hermes_mcp.model.versions import Pruning, Version

Record = TypeVar("Record", Version, Pruning, Memory)


_get_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def pack(text: str) -> bytes:
    return zlib.compress(text.encode(), 1)


def pack_version(summary: str, memory: Memory) -> tuple[bytes, bytes]:
    """Compress a summary, and its memory with the summary as dictionary, since it repeats most of it."""
    packer = zlib.compressobj(zdict=summary.encode())
    return zlib.compress(summary.encode()), packer.compress(encode_record(memory).encode()) + packer.flush()


def unpack_memory(body: bytes, summary: str) -> Memory:
    return decode_record(Memory, unpack(body, dictionary=summary))


def unpack(body: bytes, dictionary: str = "") -> str:
    try:
        unpacker = zlib.decompressobj(zdict=dictionary.encode())
        text = unpacker.decompress(body)
        if not unpacker.eof:
            raise zlib.error("it is cut short")
        return text.decode()
    except zlib.error:
        raise _explain_damage() from None


def encode_record(record: Version | Pruning | Memory) -> str:
    shape: type = type(record)
    return _get_adapter(shape).dump_json(record, exclude_defaults=True).decode()


def decode_record(shape: type[Record], text: str) -> Record:
    try:
        return cast(Record, _get_adapter(cast(type, shape)).validate_json(text))
    except ValidationError:
        raise _explain_damage() from None


def _explain_damage() -> StoreError:
    return StoreError("A record in the store is damaged. Restore the store from a backup.")
