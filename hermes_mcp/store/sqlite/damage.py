"""Reading every record to find the damaged ones."""

import sqlite3
from collections.abc import Iterator

from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import unpack, unpack_record
from hermes_mcp.store.protocol import Damage
from hermes_mcp.store.sqlite.pieces import IS_HELD, read_text
from hermes_mcp.store.sqlite.versions import read_headers


def find_damage(connection: sqlite3.Connection) -> Iterator[Damage]:
    holders = """SELECT owner, name FROM appearances JOIN sessions ON id = session
        WHERE original = ? ORDER BY id"""
    for original, ref in connection.execute(f"SELECT id, ref FROM originals WHERE {IS_HELD} ORDER BY id"):
        if read_text(connection, original, ref) is None:
            for owner, name in connection.execute(holders, [original]):
                yield Damage(owner, name, "original", ref)
    for key, owner, name, pruning in connection.execute("SELECT id, owner, name, pruning FROM sessions"):
        for number, part in read_headers(connection, key, thorough=True)[1].items():
            yield Damage(owner, name, part, version=number)
        if pruning is not None and unpack_record(Pruning, pruning) is None:
            yield Damage(owner, name, "pruning")
        replies = connection.execute("SELECT text FROM replies WHERE session = ?", [key])
        drafts = connection.execute("SELECT record FROM drafts WHERE session = ?", [key])
        if any(unpack(row[0]) is None for row in (*replies, *drafts)):
            yield Damage(owner, name, "draft")
