"""The schema, as numbered migrations. A released one is never edited: add the next."""

import zlib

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


@migrations()
def m002_pieces_and_checksums(db: Database) -> None:
    def sum_if_sound(summary: bytes, memory: bytes) -> int | None:
        try:
            text = zlib.decompress(summary)
            unpacker = zlib.decompressobj(zdict=text)
            (text + unpacker.decompress(memory)).decode()
        except (zlib.error, UnicodeDecodeError):
            return None
        return zlib.crc32(memory, zlib.crc32(summary)) if unpacker.eof else None

    db.conn.create_function("sum_if_sound", 2, sum_if_sound)
    db.conn.create_function("pack", 1, lambda text: zlib.compress(text, 1))
    _run(
        db,
        2,
        # A piece's id is its row in `search`. None is used twice, so none inherits another's words.
        # `word_rule` says how its words were made (see words.py), and is 0 if it has none.
        """CREATE TABLE pieces (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            original INTEGER NOT NULL REFERENCES originals,
            number INTEGER NOT NULL,
            word_rule INTEGER NOT NULL,
            body BLOB NOT NULL,
            UNIQUE (original, number))""",
        "INSERT INTO pieces SELECT id, id, 0, searchable, body FROM originals",
        # `counted` is the ref of the text that `tokens` counts: empty for its own, and null if unknown.
        """CREATE TABLE bodiless (
            id INTEGER PRIMARY KEY,
            owner TEXT NOT NULL,
            ref TEXT NOT NULL,
            tokens INTEGER NOT NULL,
            searchable INTEGER NOT NULL,
            counted TEXT,
            UNIQUE (owner, ref))""",
        """INSERT INTO bodiless SELECT id, owner, ref, tokens, searchable,
            iif(searchable AND id NOT IN (SELECT original FROM appearances WHERE kind = 'call'), '', NULL)
            FROM originals""",
        "DROP TABLE originals",
        "ALTER TABLE bodiless RENAME TO originals",
        # Compressed for zlib's checksum: in plain text, most changed bytes would go unnoticed.
        "ALTER TABLE versions ADD COLUMN checksum INTEGER",
        """UPDATE versions SET header = pack(CAST(header AS BLOB)),
            checksum = sum_if_sound(CAST(summary AS BLOB), CAST(memory AS BLOB))""",
        "UPDATE sessions SET pruning = pack(CAST(pruning AS BLOB)) WHERE pruning IS NOT NULL",
        "UPDATE drafts SET text = pack(CAST(text AS BLOB))",
        # The index still has the words of some piece that is gone.
        "ALTER TABLE unscrubbed ADD COLUMN needs_new_index INTEGER NOT NULL DEFAULT 0",
    )


@migrations()
def m003_present_speakers_and_dates(db: Database) -> None:
    # A memory's new fields all have defaults. The number keeps out a release that would drop them.
    _run(db, 3)


@migrations()
def m004_vectors_and_repeats(db: Database) -> None:
    _run(
        db,
        4,
        # `model` names the weights, and the rule by which the text was cut up. The rows can be made again.
        """CREATE TABLE vectors (
            original INTEGER NOT NULL REFERENCES originals ON DELETE CASCADE,
            model TEXT NOT NULL,
            checksum INTEGER NOT NULL,
            body BLOB NOT NULL,
            PRIMARY KEY (original, model))""",
        # The key's columns come first, or the integrity check of SQLite 3.40 finds nulls that are not there.
        """CREATE TABLE repeats (
            session INTEGER NOT NULL,
            original INTEGER NOT NULL,
            step INTEGER NOT NULL,
            source TEXT NOT NULL,
            kind TEXT NOT NULL,
            PRIMARY KEY (session, original, step, source),
            FOREIGN KEY (session, original) REFERENCES appearances ON DELETE CASCADE) WITHOUT ROWID""",
    )


@migrations()
def m005_drafts_and_late_indexing(db: Database) -> None:
    _run(
        db,
        5,
        "ALTER TABLE drafts RENAME TO replies",
        """CREATE TABLE drafts (
            token TEXT PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            record BLOB NOT NULL)""",
        "CREATE INDEX drafts_by_session ON drafts (session)",
        # The pieces whose words are not in `search` yet.
        "CREATE TABLE unindexed (piece INTEGER PRIMARY KEY REFERENCES pieces ON DELETE CASCADE)",
    )


@migrations()
def m006_figures_and_sizes(db: Database) -> None:
    _run(
        db,
        6,
        # A row outlives its session, without the name, or deleting would reset the day's quota.
        """CREATE TABLE figures (
            owner TEXT NOT NULL,
            day TEXT NOT NULL,
            session INTEGER REFERENCES sessions ON DELETE SET NULL,
            compactions INTEGER NOT NULL,
            prunings INTEGER NOT NULL,
            saves INTEGER NOT NULL,
            fallbacks INTEGER NOT NULL,
            tokens_removed INTEGER NOT NULL,
            summarizer_input_tokens INTEGER NOT NULL,
            summarizer_output_tokens INTEGER NOT NULL,
            summarizer_requests INTEGER NOT NULL,
            UNIQUE (session, day))""",
        "CREATE INDEX figures_by_day ON figures (owner, day)",
        # The bytes that it holds. It is null from any change until a quota next asks.
        "ALTER TABLE sessions ADD COLUMN size INTEGER",
    )
