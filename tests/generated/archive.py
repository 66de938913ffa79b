"""A scratch compactor, and what it has archived."""

import sqlite3
import zlib

from hermes_mcp import Compactor


class ScratchStore:
    """`recall` cannot find a file, and is slow for thousands of texts, so the database is read directly."""

    def __init__(self, home, archive):
        home.mkdir()
        settings = {"summarizer": {"provider": "extractive"}, "store": {"archive": archive}}
        self.compactor = Compactor(home=home, settings=settings)
        self._path, self._database, self._last_id = home / "hermes.db", None, 0

    def newly_archived(self):
        """The originals that were stored since the last time, by their refs."""
        if not self._path.exists():
            return {}
        self._database = self._database or sqlite3.connect(self._path)
        query = "SELECT id, ref, body FROM originals WHERE id > ? ORDER BY id"
        rows = self._database.execute(query, [self._last_id]).fetchall()
        self._last_id = rows[-1][0] if rows else self._last_id
        return {f"ref:{ref.removeprefix('ref:')}": zlib.decompress(body).decode() for _, ref, body in rows}

    def close(self):
        if self._database:
            self._database.close()
