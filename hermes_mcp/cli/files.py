"""The FILE that a command reads, and the one that `-o` writes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change, apply_changes
from hermes_mcp.hosts.logs.saved import SavedHistory, parse_saved
from hermes_mcp.settings import Settings, find_database_path

STANDARD_STREAM = "-"


@dataclass(frozen=True)
class Source:
    """The file that a command was given, read and parsed."""

    name: str
    data: bytes
    history: SavedHistory
    path: Path | None
    """None for what can be read only once, such as a pipe."""

    @contextmanager
    def as_file(self) -> Iterator[str]:
        if self.path:
            yield str(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "stdin.jsonl")
            copy.write_bytes(self.data)
            yield str(copy)

    def is_stored_at(self, target: str) -> bool:
        return self.path is not None and Path(target).exists() and self.path.samefile(target)


def read_source(file: str, settings: Settings) -> Source:
    limits = settings.limits
    name = "standard input" if file == STANDARD_STREAM else file
    try:
        with click.open_file(file, "rb") as stream:
            data = stream.read(limits.max_request_bytes + 1)  # enough to tell that it is too long
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    is_regular = file != STANDARD_STREAM and Path(file).is_file()
    history = parse_saved(data, name, limits, settings.transcripts.folders)
    return Source(name, data, history, Path(file).absolute() if is_regular else None)


def check_writable(target: str) -> None:
    try:
        path = Path(os.path.realpath(target))
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {target}: it is not a regular file. `-o -` is standard output.")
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
