"""Connections and transactions on a file that many processes share."""

import errno
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from hermes_mcp.errors import StoreError

SCHEMA_VERSION = 6
_WAIT_SECONDS = 120
_POLL_SECONDS = 0.004
_LONG_JOB_POLL_SECONDS = 0.04
"""Longer, so that a short write goes first when both wait."""
_TURN_SECONDS = 0.1
_PAUSE_SECONDS = 0.015
"""Several polls long, so that no waiting writer misses it."""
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
        with self.connect() as connection, _transact(connection, _POLL_SECONDS):
            yield connection

    @contextmanager
    def connect(self, *, writable: bool = True) -> Iterator[sqlite3.Connection]:
        """Open the file, migrated. Unless `writable`, one that does not exist yet reads as empty."""
        try:
            if writable and not self.path.exists():
                self._create_file()
            on_disk = writable or self.path.exists()
            target = self.path if on_disk else ":memory:"
            with closing(sqlite3.connect(target, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
                connection.text_factory = _decode_leniently
                self._bring_up_to_date(connection, on_disk=on_disk)
                if writable:
                    connection.executescript(_FOR_WRITING)
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The store at {self.path} failed: {error}. {_suggest_remedy(error)}") from error

    def lock_sweeping(self) -> AbstractContextManager[object]:
        """Wait until no other thread or process is removing originals, and keep them from it."""
        from filelock import FileLock

        return FileLock(f"{self.path}.sweep.lock", mode=0o600)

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
                connection.execute("PRAGMA foreign_keys = OFF")  # a migration may replace a parent table
                # The library's transactions read first, so they would not wait for the write lock.
                database = sqlite_utils.Database(connection, execute_plugins=False)
                _poll(partial(migrations.apply, database), _POLL_SECONDS)


class Turns:
    """The transactions of a job that may be long, with pauses in which other writers get the lock."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._is_long = False
        self._began: float | None = None
        """When it first had the lock since its last pause."""

    @contextmanager
    def take(self) -> Iterator[sqlite3.Connection]:
        if self._began is not None and time.monotonic() - self._began > _TURN_SECONDS:
            self.pause()
        with _transact(self.connection, _LONG_JOB_POLL_SECONDS if self._is_long else _POLL_SECONDS):
            self._began = self._began or time.monotonic()
            yield self.connection

    def pause(self) -> None:
        time.sleep(_PAUSE_SECONDS)
        self._is_long, self._began = True, None


def empty_log(connection: sqlite3.Connection) -> None:
    """Move the write-ahead log into the file and cut it to nothing, once no reader needs it."""
    deadline = time.monotonic() + _WAIT_SECONDS
    # Only truncating keeps writers out, so it neither does the copying nor waits for the readers.
    with _without_waiting(connection):
        while any(
            connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()[0]
            for mode in ("PASSIVE", "TRUNCATE")
        ):
            if time.monotonic() > deadline:
                raise StoreError("Another process kept reading it.")
            time.sleep(_PAUSE_SECONDS)


@contextmanager
def _transact(connection: sqlite3.Connection, poll_seconds: float) -> Iterator[None]:
    """Run a write transaction. It polls for the lock, since SQLite's own wait sleeps through short pauses."""
    with _without_waiting(connection):
        # A deferred transaction that reads first would fail at once under contention, not wait.
        _poll(partial(connection.execute, "BEGIN IMMEDIATE"), poll_seconds)
    with connection:
        yield


def _poll(attempt: Callable[[], object], poll_seconds: float) -> None:
    """Repeat an attempt for as long as it finds the database busy."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            attempt()
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(poll_seconds)


@contextmanager
def _without_waiting(connection: sqlite3.Connection) -> Iterator[None]:
    connection.execute("PRAGMA busy_timeout = 0")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {int(_WAIT_SECONDS * 1_000)}")


def _decode_leniently(text: bytes) -> str:
    """Decode a text column. A damaged one must not fail the query that reads other rows too."""
    return text.decode(errors="replace")


def _suggest_remedy(error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", None) == errno.ENOSPC:
        return "Check that its disk is not full. Nothing that was stored is lost."
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return "The file is damaged. Stop any server, then restore a backup or move it aside to start anew."
    if code.startswith("SQLITE_BUSY"):
        return "Another process has held it too long. Try again."
    return "Check that the folder can be written, or set HERMES_MCP_HOME to one that can."
