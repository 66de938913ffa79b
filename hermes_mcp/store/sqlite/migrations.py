"""The schema, as numbered migrations. A released one is never edited: add the next."""

from sqlite_utils import Database, Migrations

migrations = Migrations("hermes_mcp")


def _run(db: Database, version: int, *statements: str) -> None:
    for statement in statements:
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {version}")


@migrations()
def m001_sessions_versions_and_archive(db: Database) -> None:
    _run(
        db,
        1,
        """CREATE TABLE sessions (
            id INTEGER PRIMARY KEY,
            owner TEXT NOT NULL,
            name TEXT NOT NULL,
            goal TEXT NOT NULL DEFAULT '',
            pruning TEXT,
            created_at REAL NOT NULL,
            updated_at REAL NOT NULL,
            UNIQUE (owner, name))""",
        """CREATE TABLE versions (
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            number INTEGER NOT NULL,
            header TEXT NOT NULL,
            created_at REAL NOT NULL,
            summary BLOB NOT NULL,
            memory BLOB NOT NULL,
            PRIMARY KEY (session, number))""",
        """CREATE TABLE originals (
            id INTEGER PRIMARY KEY,
            owner TEXT NOT NULL,
            ref TEXT NOT NULL,
            tokens INTEGER NOT NULL,
            searchable INTEGER NOT NULL,
            body BLOB NOT NULL,
            UNIQUE (owner, ref))""",
        """CREATE TABLE appearances (
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            original INTEGER NOT NULL REFERENCES originals,
            kind TEXT NOT NULL,
            source TEXT NOT NULL,
            step INTEGER NOT NULL,
            PRIMARY KEY (session, original)) WITHOUT ROWID""",
        "CREATE INDEX appearances_by_original ON appearances (original)",
        """CREATE TABLE drafts (
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            key TEXT NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (session, key))""",
        # Contentless, since the text is in `originals`, compressed.
        """CREATE VIRTUAL TABLE search USING fts5 (
            text, content='', columnsize=0, tokenize='porter unicode61')""",
        # A revoked token keeps its row, without the hash, so that the server stays closed.
        "CREATE TABLE tokens (name TEXT PRIMARY KEY, hash TEXT UNIQUE, created_at REAL NOT NULL)",
        # Deletions whose traces are still in the file.
        "CREATE TABLE unscrubbed (id INTEGER PRIMARY KEY AUTOINCREMENT)",
    )
