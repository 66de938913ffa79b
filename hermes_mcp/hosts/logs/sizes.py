"""The limits on reading a file: a tight one on what is kept, and loose ones on what is passed over."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hermes_mcp.errors import InputError

if TYPE_CHECKING:
    from hermes_mcp.settings import LimitSettings

# Several times the largest real logs. They end the reading of a decompression bomb.
MAX_FILE_GB = 8
MAX_RECORDS = 5_000_000


class Sizes:
    """Counts what one conversation's files take, and raises as soon as that passes a limit."""

    def __init__(self, name: str, limits: LimitSettings) -> None:
        self.name = name
        self.max_bytes = limits.max_request_bytes
        self._limit = f"{limits.max_request_mb} MB (limits.max_request_mb)"
        self._kept = self._read = self._records = 0

    def count_kept(self, size: int) -> None:
        """Count what stays in memory. A negative size gives room back."""
        self._kept += size
        if self._kept > self.max_bytes:
            raise InputError(f"{self.name} is over {self._limit}.")

    def count_read(self, size: int) -> None:
        self._read += size
        self.check_file(self._read)

    def count_record(self) -> None:
        self._records += 1
        if self._records > MAX_RECORDS:
            raise InputError(f"{self.name} has over {MAX_RECORDS:,} records, the most that are read.")

    def check_file(self, size: int) -> None:
        if size > MAX_FILE_GB * 2**30:
            raise InputError(f"{self.name} holds over {MAX_FILE_GB} GB, the most that is read.")

    def check_record(self, size: int, file: str, line: int) -> None:
        if size > self.max_bytes:
            raise InputError(f"{file} is over {self._limit} in a single record, at line {line}.")
