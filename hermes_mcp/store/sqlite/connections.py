"""Connections and transactions on a file that many processes share."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from hermes_mcp.errors import StoreError

SCHEMA_VERSION = 1
_WAIT_SECONDS = 120
_FOR_WRITING = "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16000000"


class Connections:
    """Opens a connection for each transaction, so any thread may use it and nothing needs closing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        with self.connect(writable=False) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self.connect() as connection:
            # A deferred transaction that reads first would fail at once under contention, not wait.
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def connect(self, *, writable: bool = True) -> Iterator[sqlite3.Connection]:
        """Open the file, migrated. Unless `writable`, one that does not exist yet reads as empty."""
        try:
            if writable and not self.path.exists():
                self._create_file()
            on_disk = writable or self.path.exists()
            target = self.path if on_disk else ":memory:"
            with closing(sqlite3.connect(target, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
                self._bring_up_to_date(connection, on_disk=on_disk)
                if writable:
                    connection.executescript(_FOR_WRITING)
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The store at {self.path} failed: {error}. {_suggest_remedy(error)}") from error

    def _create_file(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a descriptor drops every lock that the process holds on that file, so never open a live one.
        with suppress(FileExistsError), self._lock_setup():
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))

    def _lock_setup(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(f"{self.path}.lock", timeout=_WAIT_SECONDS, mode=0o600)

    def _bring_up_to_date(self, connection: sqlite3.Connection, *, on_disk: bool) -> None:
        found = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > SCHEMA_VERSION:
            raise StoreError(
                f"The store at {self.path} has schema version {found}, and this release knows only up to "
                f"{SCHEMA_VERSION}. Upgrade hermes-mcp; the file was not changed."
            )
        if found < SCHEMA_VERSION:
            import sqlite_utils  # slow to import, and needed only here

            from hermes_mcp.store.sqlite.migrations import migrations

            with self._lock_setup() if on_disk else nullcontext():
                connection.execute("PRAGMA page_size = 2048")  # rows are small, so larger pages waste room
                connection.execute("PRAGMA journal_mode = WAL")
                migrations.apply(sqlite_utils.Database(connection, execute_plugins=False))


def _suggest_remedy(error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", None) == errno.ENOSPC:
        return "Check that its disk is not full. Nothing that was stored is lost."
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return "The file is damaged. Stop any server, then restore a backup or move it aside to start anew."
    if code.startswith("SQLITE_BUSY"):
        return "Another process has held it too long. Try again."
    return "Check that the folder can be written, or set HERMES_MCP_HOME to one that can."
