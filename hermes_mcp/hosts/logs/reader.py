"""What a host's `log.py` or `export.py` provides, and the helpers that those modules share."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from hermes_mcp.model.conversation import Message
from hermes_mcp.results import Notice

Record = dict[str, Any]
"""One line of a log, or one conversation of an export."""


@dataclass(frozen=True)
class Transcript:
    """The conversation in a file, as messages in one of the formats."""

    messages: list[Message]
    format: str | None
    """None for a saved history, whose format is detected from its messages."""
    session_id: str | None
    warnings: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class HostLog:
    """A host's log on disk, and the session that it names."""

    path: Path
    session_id: str


@dataclass(frozen=True)
class EarlierPart:
    """The start of another file, which a log continues without repeating it."""

    path: Path | None
    """None if that file was not found."""
    size: int
    """In bytes, before any compression."""


@dataclass(frozen=True)
class Heading:
    """What tells one conversation of an export from the others. Any of it may be missing."""

    id: str
    title: str
    changed: datetime | None


@dataclass(frozen=True, kw_only=True)
class ExportReader:
    """How to read a file in which each record is a whole conversation."""

    name: str
    recognizes: Callable[[Record], bool]
    describe: Callable[[Record], Heading]
    read: Callable[[Record], Transcript]


@dataclass(frozen=True, kw_only=True)
class RecordReader:
    """How to read a file whose records add up to one conversation."""

    name: str
    recognizes: Callable[[Record], bool]
    """Whether a record can only be from this host's log."""
    condense: Callable[[Iterable[Record]], Iterable[Record]]
    """Cuts records down, as they stream past, to what `read` needs. Only that counts towards the limit."""
    read: Callable[[Sequence[Record]], Transcript]


@dataclass(frozen=True, kw_only=True)
class LogReader(RecordReader):
    """How to read one host's logs, and also where to find them."""

    home_variable: str
    default_home: str
    subfolders: tuple[str, ...]
    """Where the logs are: below the folder that the variable names, or else below the default one."""
    earlier_part: Callable[[Record, Sequence[Path]], EarlierPart | None] = lambda header, folders: None
    meta_key: str = ""
    """The key of a request's `_meta` by which the host identifies the call or its conversation."""
    find: Callable[[str, Sequence[Path]], HostLog | None] = lambda value, folders: None
    """One look below the folders for the log that the value of `meta_key` points to."""

    def list_roots(self, listed: Sequence[str]) -> list[Path]:
        """List the host's own log folders, and then those that the settings list."""
        home = expand_home(os.environ.get(self.home_variable) or self.default_home)
        return [*(home / name for name in self.subfolders), *(expand_home(name) for name in listed if name)]


def expand_home(path: str) -> Path:
    # Path.expanduser raises for an unknown user, which would tell a caller who has an account here.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_text(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    return value if isinstance(value, str) else ""


def get_id(record: Mapping[str, Any], key: str) -> str:
    """Return an id that is fit to name a session, alone or joined to one more. Else the empty text."""
    value = get_text(record, key)
    return value if re.fullmatch(r"[\w.:-]{1,99}", value) else ""


def get_object(record: Mapping[str, Any], key: str) -> Record:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def list_objects(record: Mapping[str, Any], key: str) -> list[Record]:
    value = record.get(key)
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def pick_fields(record: Mapping[str, Any], *keys: str) -> Record:
    return {key: record[key] for key in keys if key in record}


def list_blocks(content: Any) -> list[Record]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def label_summary(summary: str, openings: Iterable[str] = ()) -> str:
    """Label a host's summary, so that it is never taken for the person's words."""
    return summary if summary.startswith(tuple(openings)) else f"[CONTEXT SUMMARY]\n{summary}"
