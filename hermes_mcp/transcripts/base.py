"""What a host's module provides, and the small readers that those modules share."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_mcp.model.conversation import Message
from hermes_mcp.results import Notice

Record = dict[str, Any]
"""One line of a log."""


@dataclass(frozen=True)
class Transcript:
    messages: list[Message]
    format: str | None
    """None for a saved history, whose format is detected from its messages."""
    session_id: str | None
    warnings: list[Notice] = field(default_factory=list)


@dataclass(frozen=True)
class HostLog:
    path: Path
    session_id: str


@dataclass(frozen=True)
class EarlierPart:
    """The start of another file, which a log continues without repeating it."""

    path: Path | None
    """None if that file was not found."""
    size: int


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    folders: Callable[[], list[Path]]
    """Where the host keeps its logs."""
    recognizes: Callable[[Record], bool]
    """Whether a record can only be from this host's log."""
    read: Callable[[Sequence[Record]], Transcript]
    earlier_part: Callable[[Record, Sequence[Path]], EarlierPart | None] = lambda header, folders: None
    meta_key: str = ""
    """The key of a request's `_meta` by which the host identifies the call or its conversation."""
    find: Callable[[str, Sequence[Path]], HostLog | None] = lambda value, folders: None
    """One look below the folders for the log that the value of `meta_key` points to."""

    def roots(self, listed: Sequence[str]) -> list[Path]:
        return [*self.folders(), *(expanded(folder) for folder in listed if folder)]


def expanded(path: str) -> Path:
    # Path.expanduser raises for an unknown user, which would tell a caller who has an account here.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def host_home(variable: str, default: str) -> Path:
    return expanded(os.environ.get(variable) or default)


def text_at(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    return value if isinstance(value, str) else ""


def id_at(record: Mapping[str, Any], key: str) -> str:
    """An id that is fit to name a session, alone or joined to one more. Else the empty text."""
    value = text_at(record, key)
    return value if re.fullmatch(r"[\w.:-]{1,99}", value) else ""


def object_at(record: Mapping[str, Any], key: str) -> Record:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def blocks_of(content: Any) -> list[Record]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def summary_text(summary: str, openings: Iterable[str] = ()) -> str:
    """A host's summary, labelled so that it is never taken for the person's words."""
    return summary if summary.startswith(tuple(openings)) else f"[CONTEXT SUMMARY]\n{summary}"
