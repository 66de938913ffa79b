"""The schema, as numbered migrations. A released one is never edited: add the next.

Whatever users wrote is `bytea`, in UTF-8, since `text` cannot hold a NUL.
"""

import time
from typing import Any

from psycopg import Connection

SCHEMA = "hermes_mcp"
_LOCK = 0x6865726D6573
"""The key of the advisory lock under which one process migrates: "hermes"."""

_M001_EVERYTHING = """
CREATE TABLE sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    name bytea NOT NULL,
    goal bytea NOT NULL DEFAULT '',
    pruning bytea,
    created_at float8 NOT NULL,
    updated_at float8 NOT NULL,
    size bigint,  -- null from any change until a quota next asks
    UNIQUE (owner, name));
CREATE INDEX sessions_by_change ON sessions (owner, updated_at);

-- A checksum lets the server find damage without sending the bytes.
CREATE TABLE versions (
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    number integer NOT NULL,
    header bytea NOT NULL,
    created_at float8 NOT NULL,
    summary bytea NOT NULL,
    memory bytea NOT NULL,
    checksum bytea NOT NULL,
    PRIMARY KEY (session, number));

-- Some session holds every row, since one transaction stores or deletes both.
CREATE TABLE originals (
    id bigserial PRIMARY KEY,
    owner text COLLATE "C" NOT NULL,
    ref text COLLATE "C" NOT NULL,
    tokens bigint NOT NULL,
    searchable boolean NOT NULL,
    counted text,  -- the ref of the text that `tokens` counts, if that is known
    pieces integer NOT NULL,
    UNIQUE (owner, ref));

CREATE TABLE pieces (
    original bigint NOT NULL REFERENCES originals ON DELETE CASCADE,
    number integer NOT NULL,
    body bytea NOT NULL,
    checksum bytea NOT NULL,
    PRIMARY KEY (original, number));
ALTER TABLE pieces ALTER body SET STORAGE EXTERNAL;  -- it is compressed already

-- A piece's stems, in order. A tsvector's own positions end at 255 for a word, too few for phrases.
CREATE TABLE words (
    owner text COLLATE "C" NOT NULL,
    original bigint NOT NULL REFERENCES originals ON DELETE CASCADE,
    stems text COLLATE "C" NOT NULL,
    terms tsvector NOT NULL GENERATED ALWAYS AS (array_to_tsvector(string_to_array(stems, ' '))) STORED);
CREATE INDEX words_by_original ON words (original);
CREATE INDEX words_by_owner ON words (owner, original);
CREATE INDEX words_by_term ON words USING gin (terms);

CREATE TABLE appearances (
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    original bigint NOT NULL REFERENCES originals,
    kind text NOT NULL,
    source bytea NOT NULL,
    step bigint NOT NULL,
    PRIMARY KEY (session, original));
CREATE INDEX appearances_by_original ON appearances (original, session);

CREATE TABLE repeats (
    session bigint NOT NULL,
    original bigint NOT NULL,
    kind text NOT NULL,
    source bytea NOT NULL,
    step bigint NOT NULL,
    FOREIGN KEY (session, original) REFERENCES appearances ON DELETE CASCADE);
CREATE UNIQUE INDEX repeats_by_place ON repeats (session, original, step, sha256(source));

CREATE TABLE vectors (
    original bigint NOT NULL REFERENCES originals ON DELETE CASCADE,
    model text NOT NULL,
    body bytea NOT NULL,
    checksum bytea NOT NULL,
    PRIMARY KEY (original, model));

CREATE TABLE replies (
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key text NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (session, key));

CREATE TABLE drafts (
    id bigint GENERATED ALWAYS AS IDENTITY,
    token text PRIMARY KEY,
    session bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    record bytea NOT NULL,
    renewed_at timestamptz);  -- null once nobody claims it
CREATE INDEX drafts_by_session ON drafts (session);

-- A row outlives its session, without the name, or deleting would reset the day's quota.
CREATE TABLE figures (
    owner text COLLATE "C" NOT NULL,
    day text COLLATE "C" NOT NULL,
    session bigint REFERENCES sessions ON DELETE SET NULL,
    compactions bigint NOT NULL,
    prunings bigint NOT NULL,
    saves bigint NOT NULL,
    fallbacks bigint NOT NULL,
    tokens_removed bigint NOT NULL,
    summarizer_input_tokens bigint NOT NULL,
    summarizer_output_tokens bigint NOT NULL,
    summarizer_requests bigint NOT NULL,
    UNIQUE (session, day));
CREATE INDEX figures_by_day ON figures (owner, day);

-- A revoked token keeps its row, without the hash, so that the server stays closed.
CREATE TABLE tokens (name text COLLATE "C" PRIMARY KEY, hash text UNIQUE, created_at float8 NOT NULL);
"""

MIGRATIONS = (_M001_EVERYTHING,)


def migrate(connection: Connection[Any]) -> None:
    """Apply the migrations that are missing, all or none. Of replicas that start together, one does."""
    with connection.transaction():
        # Under a stricter default, a process that waited for the lock would not see the work of the first.
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        connection.execute(f"SET LOCAL search_path = {SCHEMA}")
        # IF NOT EXISTS would need the right to create, which a role has no use for after the first start.
        if not connection.execute(f"SELECT FROM pg_namespace WHERE nspname = '{SCHEMA}'").fetchall():
            connection.execute(f"CREATE SCHEMA {SCHEMA}")
        query = f"SELECT FROM pg_tables WHERE (schemaname, tablename) = ('{SCHEMA}', 'migrations')"
        if not connection.execute(query).fetchall():
            connection.execute("CREATE TABLE migrations (number integer PRIMARY KEY, at float8 NOT NULL)")
        [(found,)] = connection.execute(f"SELECT coalesce(max(number), 0) FROM {SCHEMA}.migrations")
        for number, statements in enumerate(MIGRATIONS[found:], found + 1):
            connection.execute(statements)
            connection.execute("INSERT INTO migrations VALUES (%s, %s)", [number, time.time()])
