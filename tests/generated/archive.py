"""A scratch compactor, and what it has archived."""

import sqlite3
import zlib
from contextlib import closing

from hermes_mcp import Compactor


class ScratchStore:
    """`recall` cannot find a file, and is slow for thousands of texts, so the database is read directly."""

    def __init__(self, home, archive):
        home.mkdir()
        settings = {"summarizer": {"provider": "extractive"}, "store": {"archive": archive}}
        self.compactor = Compactor(home=home, settings=settings)
        self._path, self._last_id = home / "hermes.db", 0

    def newly_archived(self):
        """The originals that were stored since the last time, as one text."""
        if not self._path.exists():
            return ""
        with closing(sqlite3.connect(self._path)) as database:
            query = "SELECT id, body FROM originals WHERE id > ? ORDER BY id"
            rows = database.execute(query, [self._last_id]).fetchall()
        self._last_id = rows[-1][0] if rows else self._last_id
        return "\n".join(zlib.decompress(body).decode() for _, body in rows)
