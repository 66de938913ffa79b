"""Looking through folders of logs, which hosts write and delete meanwhile."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hermes_mcp.hosts.logs.reader import Record

_END_BYTES = 4 * 2**20


def walk_logs(folders: Iterable[Path], endings: tuple[str, ...] = (".jsonl",)) -> Iterator[Path]:
    """Yield every log below the folders. Links are not followed, since they could lead out."""
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield from walk_logs([Path(entry)], endings)
                elif entry.name.endswith(endings) and entry.is_file(follow_symlinks=False):
                    yield Path(entry)


def sort_newest_first(paths: Iterable[Path]) -> list[Path]:
    written = {}
    for path in paths:
        with suppress(OSError):
            written[path] = path.stat().st_mtime
    return sorted(written, key=written.__getitem__, reverse=True)


def read_last_records(path: Path, *, containing: bytes) -> list[Record]:
    """Read the whole records near the end of a log that hold these bytes."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _END_BYTES))
            end = file.read()
    except OSError:
        return []
    records = []
    for line in end.split(b"\n") if containing in end else ():
        with suppress(ValueError, RecursionError):
            if containing in line and isinstance(record := json.loads(line), dict):
                records.append(record)
    return records
