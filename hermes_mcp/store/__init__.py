"""Where sessions and originals are kept. The rest of the package knows only `protocol.py`."""

from pathlib import Path

from hermes_mcp.errors import SettingsError
from hermes_mcp.settings import StoreSettings, find_database_path, load_settings
from hermes_mcp.store.protocol import Database
from hermes_mcp.store.sqlite.database import SqliteDatabase


def open_database(home: Path | None = None, settings: StoreSettings | None = None) -> Database:
    """Return the database of a home folder. This is the one place that chooses an implementation."""
    settings = settings or load_settings(home, only="store").store
    if not settings.url:
        return SqliteDatabase(find_database_path(home))
    try:
        from hermes_mcp.store.postgres.database import PostgresDatabase
    except ImportError:
        raise SettingsError(
            "store.url is set, and PostgreSQL needs the extra `postgres`. "
            "From a clone, run: pip install '.[postgres]'"
        ) from None
    return PostgresDatabase(settings.url, settings.pool_size)
