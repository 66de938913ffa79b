import sqlite3
import threading
from contextlib import closing

from hermes_mcp.store import open_database


def test_setting_the_file_up_waits_for_a_connection_that_has_the_write_lock(tmp_path):
    """Even a reader takes that lock for a moment, when it finds the write-ahead log new."""
    with closing(sqlite3.connect(tmp_path / "hermes.db", check_same_thread=False)) as other:
        other.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")
        release = threading.Timer(1, other.rollback)
        release.start()
        try:
            store = open_database(tmp_path).open_store()
            store.save_reply("a", "key", "text")
        finally:
            release.join()
    assert store.read_reply("a", "key") == "text"
