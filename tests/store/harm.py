"""Damaging one record of a store, as a bad disk would."""

import sqlite3
import zlib
from contextlib import closing


def flip_byte(body):
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 4]) + body[middle + 1 :]


HARMS = {
    "flipped": flip_byte,
    "cut short": lambda body: body[:-5],
    "not UTF-8": lambda _: zlib.compress(b"\xff\xfe"),
}
_FIRST_PIECE = (
    "id = (SELECT min(pieces.id) FROM pieces JOIN originals ON originals.id = original WHERE ref = ?)"
)
_RECORDS = {
    "original": ("pieces", "body", _FIRST_PIECE),
    "header": ("versions", "header", "number = ?"),
    "summary": ("versions", "summary", "number = ?"),
    "memory": ("versions", "memory", "number = ?"),
    "pruning": ("sessions", "pruning", "id = ?"),
    "draft": ("replies", "text", "session = ?"),
    "prepared": ("drafts", "record", "session = ?"),
    "vectors": ("vectors", "body", "model = ?"),
}


def harm_sqlite(database, change, part, key):
    """Change an original by its ref, a version by its number, vectors by their model, or else by row."""
    table, column, condition = _RECORDS[part]
    with closing(sqlite3.connect(database.connections.path, isolation_level=None)) as connection:
        connection.create_function("change", 1, change)
        query = f"UPDATE {table} SET {column} = change({column}) WHERE {condition}"
        assert connection.execute(query, [key]).rowcount == 1


def harm_postgres(database, change, part, key):
    table, column, condition = _RECORDS[part]
    column = "body" if table == "replies" else column
    if part == "original":
        condition = "original = (SELECT id FROM originals WHERE ref = ?) AND number <= 1"
    condition = condition.replace("?", "$1")
    with database.connections.write() as transaction:
        [(body,)] = transaction.run(f"SELECT {column} FROM {table} WHERE {condition}", key)
        transaction.run(f"UPDATE {table} SET {column} = $2 WHERE {condition}", key, change(body))


def list_indexed_words(database):
    with database.connections.connect() as connection:
        connection.execute("INSERT INTO search (search) VALUES ('integrity-check')")
        connection.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search, row)")
        return {row[0] for row in connection.execute("SELECT term FROM words")}
