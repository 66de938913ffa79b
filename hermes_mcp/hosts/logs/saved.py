"""A file as a conversation: a JSON array, a request body, JSON Lines, or a host's log."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hermes_mcp.errors import InputError
from hermes_mcp.formats import FORMATS
from hermes_mcp.hosts import load_log_readers
from hermes_mcp.hosts.logs.files import read_start
from hermes_mcp.hosts.logs.json_values import JsonValues, explain_bad_json, read_values
from hermes_mcp.hosts.logs.reader import LogReader, Record, Transcript
from hermes_mcp.model.conversation import Message
from hermes_mcp.results import Notice

if TYPE_CHECKING:
    from hermes_mcp.settings import LimitSettings

_EXPECTED = (
    "Give a JSON array of messages, a request body with `messages`, `input` or `contents`, "
    f"one message a line, or a host's log ({', '.join(host.name for host in load_log_readers())})."
)


@dataclass(frozen=True)
class SavedHistory(Transcript):
    """A transcript that knows the kind of file that it came in."""

    container: Literal["array", "lines", "log"] | tuple[Record, str] = "array"
    """A request body comes with the key of its messages."""

    @property
    def is_log(self) -> bool:
        return self.container == "log"

    def dump(self, new_messages: Sequence[Message]) -> str:
        """Write other messages in the same container.

        Only its host writes a log, so that becomes an array.
        """
        match self.container:
            case "lines":
                return "".join(_dump_json(message) for message in new_messages)
            case (dict(body), key):
                return _dump_json({**body, key: new_messages}, indent=2)
        return _dump_json(new_messages, indent=2)


def read_transcript(path: Path, limits: LimitSettings, folders: Sequence[str] = ()) -> Transcript:
    return parse_saved(read_start(path, limits.max_request_bytes + 1), str(path), limits, folders)


def parse_saved(data: bytes, name: str, limits: LimitSettings, folders: Sequence[str] = ()) -> SavedHistory:
    """Parse a saved history or a host's log.

    A log that continues another file is completed from its host's folders and from `folders`.
    """
    _check_size(len(data), name, limits)
    found = read_values(data, name)
    records = _list_records(found)
    if host := _choose_reader(records):
        records, gaps = _add_earlier_parts(host, records, name, len(data), limits, folders)
        log = host.read(records)
        if fault := next(filter(None, map(_find_fault, log.messages)), None):
            raise InputError(f"{name} is a damaged log of {host.name}: one of its messages {fault}.")
        saved = SavedHistory(
            log.messages, log.format, log.session_id, [*_report_damage(found, name), *gaps], "log"
        )
    elif found.faults:
        raise explain_bad_json(name, found.faults[0])
    else:
        saved = _read_history(found, name)
    if len(saved.messages) > limits.max_messages:
        raise InputError(
            f"{name} has {len(saved.messages):,} messages; limits.max_messages is {limits.max_messages:,}."
        )
    return saved


def _choose_reader(records: Iterable[Record]) -> LogReader | None:
    signs = (record for record in records if "role" not in record)
    return next((host for record in signs for host in load_log_readers() if host.recognizes(record)), None)


def _list_records(found: JsonValues) -> list[Record]:
    is_array = len(found.values) == 1 and isinstance(found.values[0], list)
    return [value for value in (found.values[0] if is_array else found.values) if isinstance(value, dict)]


def _report_damage(found: JsonValues, name: str) -> list[Notice]:
    """Warn of torn lines. A host that was killed leaves one and later writes on, so the rest is read."""
    starts = [fault.start for fault in found.faults if not fault.is_unfinished]
    if not starts:
        return []
    where = f"line {found.find_line(starts[0])} of {name}"
    return [Notice("damaged_log", f"Left out a damaged record at {where} ({len(starts)} in all).")]


def _add_earlier_parts(
    host: LogReader,
    records: list[Record],
    name: str,
    size: int,
    limits: LimitSettings,
    folders: Sequence[str],
) -> tuple[list[Record], list[Notice]]:
    """Add the records of the files that a log continues. Its own header stays first."""
    headers, later = records[:1], records[1:]
    warnings: list[Notice] = []
    while earlier := host.earlier_part(headers[-1], host.list_roots(folders)):
        part = []
        if earlier.path:
            size += earlier.size
            _check_size(size, f"{name}, with the log that it continues,", limits)
            found = read_values(read_start(earlier.path, earlier.size), str(earlier.path))
            part = _list_records(found)
            warnings += _report_damage(found, str(earlier.path))
        if not part or part[0] in headers:
            gap = f"{name} continues a log that was not found, so its earlier turns are left out."
            warnings.append(Notice("incomplete_log", f"{gap} Add that log's folder to transcripts.folders."))
            break
        headers.append(part[0])
        later[:0] = part[1:]
    return [headers[0], *later], warnings


def _read_history(found: JsonValues, name: str) -> SavedHistory:
    match found.values:
        case []:
            raise InputError(f"{name} is empty. {_EXPECTED}")
        case [list(messages)]:
            saved = SavedHistory(messages, None, None)
        case [dict(body)] if key := _find_history_key(body):
            given = body[key]
            messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
            saved = SavedHistory(
                messages, "responses" if key == "input" else None, None, container=(body, key)
            )
        case _:
            saved = SavedHistory(found.values, None, None, container="lines")
    for index, entry in enumerate(saved.messages):
        if fault := _find_fault(entry):
            where = (
                f"line {found.find_line(found.starts[index])}"
                if saved.container == "lines"
                else f"messages[{index}]"
            )
            raise InputError(f"{name} is not one conversation: {where} {fault}. {_EXPECTED}")
    if saved.messages and not any(map(_is_turn, saved.messages)):
        raise InputError(f"{name} is not a conversation: nothing in it has a `role`. {_EXPECTED}")
    return saved


def _is_turn(entry: Record) -> bool:
    return any(fmt.is_turn(entry) for fmt in FORMATS.values())


def _find_history_key(body: Record) -> str | None:
    if _is_turn(body):
        return None
    for key in ("messages", "contents"):
        if isinstance(body.get(key), list):
            return key
    return "input" if isinstance(body.get("input"), list | str) else None


def _find_fault(entry: Any) -> str | None:
    if isinstance(entry, list):
        return "is a list of its own"
    if not isinstance(entry, dict):
        return "is not an object"
    if any(fmt.is_message(entry) for fmt in FORMATS.values()):
        return None
    return "is a whole request, one of several" if _find_history_key(entry) else "has no `role` or `type`"


def _dump_json(value: Any, indent: int | None = None) -> str:
    # UTF-8 cannot hold a lone surrogate, and Python's escape for one is also JSON's.
    return (
        json.dumps(value, ensure_ascii=False, indent=indent).encode(errors="backslashreplace").decode() + "\n"
    )


def _check_size(size: int, name: str, limits: LimitSettings) -> None:
    if size > limits.max_request_bytes:
        raise InputError(f"{name} is over {limits.max_request_mb} MB (limits.max_request_mb).")
