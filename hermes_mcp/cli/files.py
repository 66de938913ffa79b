"""The FILE that a command reads, and the one that `-o` writes."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change, apply_changes
from hermes_mcp.hosts.logs.histories import SavedHistory
from hermes_mcp.hosts.logs.saved import read_saved
from hermes_mcp.hosts.logs.unpacking import PACKED_ENDINGS
from hermes_mcp.settings import Settings, find_database_path

STANDARD_STREAM = "-"


@dataclass(frozen=True)
class Source:
    """The file that a command was given, read and parsed."""

    name: str
    history: SavedHistory
    path: Path | None
    """None for standard input."""

    @contextmanager
    def as_transcript(self) -> Iterator[str]:
        """Give the conversation a file of its own. Its source may be a pipe, or huge, or hold others."""
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "conversation.json")
            copy.write_text(self.history.dump_transcript(), encoding="utf-8")
            yield str(copy)

    def is_stored_at(self, target: str) -> bool:
        """Tell whether a file is this one, or is in this folder."""
        file = Path(os.path.realpath(target))
        return self.path is not None and file.exists() and any(map(self.path.samefile, (file, file.parent)))


def read_source(
    file: str, settings: Settings, conversation: str | None, *, to_rewrite: bool = False
) -> Source:
    """Read FILE. Raises `ChoiceError` if it is an export and no single conversation of it is named."""
    path = None if file == STANDARD_STREAM else Path(file)
    name = file if path else "standard input"
    history = read_saved(
        path or sys.stdin.buffer,
        name,
        settings.limits,
        settings.transcripts.folders,
        conversation=conversation,
        to_rewrite=to_rewrite,
    )
    return Source(name, history, path.absolute() if path else None)


def check_writable(target: str) -> None:
    try:
        path = Path(os.path.realpath(target))
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {target}: it is not a regular file. `-o -` is standard output.")
        if path.suffix in PACKED_ENDINGS:
            raise InputError(f"Cannot write {target}: a history is written as plain JSON, not compressed.")
        if str(path).startswith(os.path.realpath(find_database_path())):  # its log and its lock too
            raise InputError(f"Cannot write {target}: the store is kept under that name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"Cannot write {target}: it is read-only.")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None


def write_file(target: str, text: str) -> None:
    """Write a file whole or not at all, since it may be the only copy of the history."""
    apply_changes([Change(Path(target), text)])
