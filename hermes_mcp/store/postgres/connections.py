"""A process's pool of connections to one database, and transactions on them."""

import atexit
import hashlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from hermes_mcp.errors import SettingsError, StoreError
from hermes_mcp.store.postgres import migrations
from hermes_mcp.store.postgres.watchdog import Watchdog

_DEFAULTS = {
    "application_name": "hermes-mcp",
    "connect_timeout": "5",
    # Without these, a call to a server that has vanished would wait for a quarter of an hour.
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
_POOL_WAIT_SECONDS = 10
# All are local to the transaction, so they hold behind a pooler that shares connections too.
_SETUP = f"""SET LOCAL search_path = {migrations.SCHEMA}; SET LOCAL jit = off;
    SET LOCAL lock_timeout = '120s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"""
_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETUP}"
_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {_SETUP};
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"""
_VERSION = "SELECT max(number) FROM migrations"


class Transaction:
    """Runs statements, whose parameters are `$1`, `$2`, ..."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def run(self, statement: str, *parameters: object) -> list[Any]:
        """Run a statement, and return its rows if it has any."""
        cursor = psycopg.RawCursor(self._connection).execute(statement, parameters, binary=True)
        return cursor.fetchall() if cursor.description is not None else []

    def get(self, statement: str, *parameters: object) -> Any:
        """Return the first value of the first row, or None if there is no row."""
        rows = self.run(statement, *parameters)
        return rows[0][0] if rows else None

    def load(self, table: str, types: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Add many rows to a table, which is named with its columns."""
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)


class Connections:
    """Connects on first use, and again after the server was away. Any thread may use it."""

    def __init__(self, url: str, pool_size: int) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):  # its message quotes the URL
            raise SettingsError(
                "store.url is not a valid PostgreSQL URL. Write a space as %20 and % as %25, "
                "and check the names after any ?."
            ) from None
        self._options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        # Prepared statements would get one plan for rare and common words alike.
        self._options |= {"autocommit": True, "prepare_threshold": None}
        self._pool_size = pool_size
        self._pool: ConnectionPool | None = None
        self._lock, self._watchdog = threading.Lock(), Watchdog(self._is_frozen)
        port = str(given.get("port", ""))
        if not port.replace(",", "0").isdecimal() and port:  # perhaps a password that lacks its @HOST
            raise SettingsError("The port in store.url is not a number.")
        self.location = f"postgresql://{given.get('host', '')}{port and ':'}{port}/{given.get('dbname', '')}"

    def read(self) -> AbstractContextManager[Transaction]:
        """Begin a transaction that sees one state of the database."""
        return self._transact(_READ)

    def write(self, owner: str | None = None, *, alone: bool = False) -> AbstractContextManager[Transaction]:
        """Begin a transaction that writes an owner's rows. One that deletes originals must be `alone`."""
        if owner is None:
            return self._transact(_WRITE)
        key = int.from_bytes(hashlib.sha256(owner.encode()).digest()[:7])
        return self._transact(f"{_WRITE}; SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({key})")

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def forget_after_fork(self) -> None:
        """Leave the connections to the parent, which still uses them."""
        _inherited.append(self._pool)
        self._pool, self._lock, self._watchdog = None, threading.Lock(), Watchdog(self._is_frozen)

    @contextmanager
    def _transact(self, begin: str) -> Iterator[Transaction]:
        try:
            with ExitStack() as stack:
                connection = self._begin(begin, stack)
                yield Transaction(connection)
                connection.commit()
        except psycopg.Error as error:
            # Only the first line, since the details quote rows.
            cause = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
            raise StoreError(
                f"The store at {self.location} failed: {cause}. {_suggest_remedy(error)}"
            ) from None

    def _begin(self, begin: str, stack: ExitStack) -> psycopg.Connection[Any]:
        """Begin a transaction, on a new pool if the connections are from before a restart."""
        pool = self._open_pool()
        try:
            return self._begin_on(pool, begin, stack)
        except (psycopg.OperationalError, errors.UndefinedTable) as error:
            is_busy = isinstance(error, PoolTimeout) and pool.get_stats()["pool_size"] >= self._pool_size
            if is_busy or isinstance(error, errors.LockNotAvailable):
                raise
        self._discard(pool)
        return self._begin_on(self._open_pool(), begin, stack)

    def _begin_on(self, pool: ConnectionPool, begin: str, stack: ExitStack) -> psycopg.Connection[Any]:
        connection = pool.getconn()
        stack.callback(self._give_back, pool, connection)
        stack.enter_context(self._watchdog.watch(connection.fileno()))
        stack.callback(_roll_back, connection)
        cursor = connection.execute(f"{begin}; {_VERSION}")
        while cursor.nextset():
            pass
        [(found,)] = cursor.fetchall()
        if found > len(migrations.MIGRATIONS):
            raise StoreError(
                f"The store at {self.location} has schema version {found}, and this release knows only up to "
                f"{len(migrations.MIGRATIONS)}. Upgrade hermes-mcp; the database was not changed."
            )
        return connection

    def _open_pool(self) -> ConnectionPool:
        if pool := self._pool:
            return pool
        # A pool would try again and again, and then report a timeout in place of the cause.
        with psycopg.connect(**self._options) as connection:
            if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
                raise StoreError(
                    f"The store at {self.location} has the encoding {encoding}. Create it as UTF8."
                )
            migrations.migrate(connection)
        with self._lock:
            if self._pool:
                return self._pool
            self._pool = pool = ConnectionPool(
                kwargs=self._options,
                min_size=1,
                max_size=self._pool_size,
                timeout=_POOL_WAIT_SECONDS,
                open=True,
            )
        pool.wait(_POOL_WAIT_SECONDS)  # or the first call would make it grow
        return pool

    def _is_frozen(self) -> bool:
        try:
            psycopg.connect(**self._options).close()
        except psycopg.Error as error:  # a refusal is a sign of life
            return isinstance(error, errors.ConnectionTimeout)
        return False

    def _give_back(self, pool: ConnectionPool, connection: psycopg.Connection[Any]) -> None:
        if connection.broken:  # then so are the others, and the next call should learn why at once
            self._discard(pool)
        pool.putconn(connection)

    def _discard(self, pool: ConnectionPool) -> None:
        with self._lock:
            if self._pool is pool:
                self._pool = None
                # On a thread, since closing waits for any attempt to connect.
                threading.Thread(target=pool.close, daemon=True).start()


_shared: dict[tuple[str, int], Connections] = {}
_inherited: list[ConnectionPool | None] = []


def share_connections(url: str, pool_size: int) -> Connections:
    """Return the process's connections to a database, so that any number of compactors have one pool."""
    return _shared.setdefault((url, pool_size), Connections(url, pool_size))


@atexit.register
def close_connections() -> None:
    for connections in list(_shared.values()):
        connections.close()


def _forget_connections() -> None:
    for connections in _shared.values():
        connections.forget_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_connections)


def _roll_back(connection: psycopg.Connection[Any]) -> None:
    with suppress(psycopg.Error):
        connection.rollback()


def _suggest_remedy(error: psycopg.Error) -> str:
    if isinstance(error, PoolTimeout):
        return "Every connection was in use, or the server is away. Try again, or raise store.pool_size."
    if isinstance(error, errors.DiskFull):
        return "Its disk is full. Nothing that was stored is lost."
    if isinstance(error, errors.InsufficientPrivilege):
        return f"The role in store.url must own the schema {migrations.SCHEMA}, or be allowed to create it."
    if isinstance(error, errors.DataCorrupted | errors.IndexCorrupted):
        return "The database is damaged. Restore a backup."
    return "Check the database and store.url. It is then safe to repeat the call."
