"""Where sessions and originals are kept. The rest of the package knows only `protocol.py`."""

from pathlib import Path

from hermes_mcp.settings import find_database_path
from hermes_mcp.store.protocol import Database
from hermes_mcp.store.sqlite.database import SqliteDatabase


def open_database(home: Path | None = None) -> Database:
    """Return the database of a home folder. This is the one place that chooses an implementation."""
    return SqliteDatabase(find_database_path(home))
