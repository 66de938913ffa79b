"""A scratch compactor, and what it has archived."""

import sqlite3

from hermes_mcp import Compactor
from hermes_mcp.store import open_database


class ScratchStore:
    """`recall` cannot find a file, and is slow for thousands of texts, so the store is read directly."""

    def __init__(self, home, archive):
        home.mkdir()
        settings = {"summarizer": {"provider": "extractive"}, "store": {"archive": archive}}
        self.compactor = Compactor(home=home, settings=settings)
        database = open_database(home)
        self._store = database.open_store()
        with database.connections.write():
            # While one connection is open, no other empties the log when it closes, which is slow.
            self._idle = sqlite3.connect(database.connections.path)
        self._idle.execute("SELECT 1 FROM sessions")

    def read_archived(self, session_id, known):
        """The originals that a session holds, by their refs, but for those that are `known`."""
        return self._store.read_texts(set(self._store.read_session(session_id).refs).difference(known))

    def close(self):
        self._idle.close()
