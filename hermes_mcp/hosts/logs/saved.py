"""Reading a file as a conversation, with the reader that knows it: a log's, an export's or a history's."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

from hermes_mcp.errors import InputError
from hermes_mcp.hosts import load_file_readers
from hermes_mcp.hosts.cline.history import read_cline_history
from hermes_mcp.hosts.logs.exports import read_export
from hermes_mcp.hosts.logs.histories import SavedHistory, find_fault, read_history
from hermes_mcp.hosts.logs.json_values import JsonValues, Value
from hermes_mcp.hosts.logs.reader import ExportReader, RecordReader, Transcript
from hermes_mcp.hosts.logs.records import read_log
from hermes_mcp.hosts.logs.sizes import Sizes
from hermes_mcp.hosts.logs.unpacking import unpack

if TYPE_CHECKING:
    from hermes_mcp.settings import LimitSettings


def read_transcript(path: Path, limits: LimitSettings, folders: Sequence[str] = ()) -> Transcript:
    return read_saved(path, str(path), limits, folders)


def read_saved(
    source: Path | IO[bytes],
    name: str,
    limits: LimitSettings,
    folders: Sequence[str] = (),
    *,
    conversation: str | None = None,
    to_rewrite: bool = False,
) -> SavedHistory:
    """Read a saved history, a host's log, or the `conversation` of an export with that title or id.

    A log that continues another file is completed from its host's folders and from `folders`.
    With `to_rewrite`, a host's file that is also a plain history is read as one, so it can be written back.
    """
    sizes = Sizes(name, limits)
    try:
        with unpack(source, name, sizes) as files:
            saved = _read_values(JsonValues(files, sizes), sizes, folders, conversation)
        if not (saved.is_log or to_rewrite):
            body = saved.container[0] if isinstance(saved.container, tuple) else {}
            if session := read_cline_history(
                saved.messages, body, source if isinstance(source, Path) else None
            ):
                saved = _adopt(session, "Cline", name)
    except RecursionError:
        raise InputError(f"{name} is nested too deep.") from None
    if len(saved.messages) > limits.max_messages:
        raise InputError(
            f"{name} has {len(saved.messages):,} messages; limits.max_messages is {limits.max_messages:,}."
        )
    return saved


def _read_values(found: JsonValues, sizes: Sizes, folders: Sequence[str], wanted: str | None) -> SavedHistory:
    name, rest = sizes.name, iter(found)
    host, opening = _choose_reader(rest, sizes)
    # Each value is let go of once it has been handed on.
    values = chain((opening.popleft() for _ in range(len(opening))), rest)
    if isinstance(host, ExportReader):
        export = read_export(host, values, found.faults, sizes, wanted)
        if not export.messages:
            raise InputError(f"The conversation in {name} has no messages.")
        return _adopt(export, host.name, name)
    if host is None and found.faults:
        raise found.faults[0].error
    if wanted and opening:
        raise InputError(f"{name} is not an export, so there is no conversation to choose in it.")
    if host is None:
        return read_history(list(values), name)
    return _adopt(read_log(host, values, found.faults, sizes, folders), host.name, name)


def _choose_reader(
    values: Iterator[Value], sizes: Sizes
) -> tuple[RecordReader | ExportReader | None, deque[Value]]:
    """Read up to the first record that a reader knows, and return all that was read."""
    opening: deque[Value] = deque()
    for value in values:
        if isinstance(value.data, dict) and "role" not in value.data:
            for host in load_file_readers():
                if host.recognizes(value.data):
                    sizes.count_kept(-sum(earlier.size for earlier in opening))
                    opening.append(value)
                    return host, opening
        sizes.count_kept(value.size)
        opening.append(value)
    return None, opening


def _adopt(log: Transcript, host: str, name: str) -> SavedHistory:
    if fault := next(filter(None, map(find_fault, log.messages)), None):
        raise InputError(f"{name} is a damaged log of {host}: one of its messages {fault}.")
    return SavedHistory(log.messages, log.format, log.session_id, log.warnings, "log")
