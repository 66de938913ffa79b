"""The vectors of originals: to the store, bytes with a checksum that go when their original goes."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Mapping

from hermes_mcp.store.sqlite.batches import execute_over
from hermes_mcp.store.sqlite.pieces import IS_HELD

_BY_REFS = f"""FROM originals CROSS JOIN vectors ON original = originals.id AND model = ?
    WHERE owner = ? AND ref IN (SELECT value FROM json_each(?)) AND {IS_HELD}"""


def read_vectors(
    connection: sqlite3.Connection, owner: str, model: str, refs: Collection[str]
) -> dict[str, bytes]:
    query = f"SELECT ref, checksum, CAST(body AS BLOB) {_BY_REFS}"
    rows = connection.execute(query, [model, owner, json.dumps(list(refs))])
    return {ref: body for ref, checksum, body in rows if zlib.crc32(body) == checksum}


def find_embedded(connection: sqlite3.Connection, owner: str, model: str, refs: Collection[str]) -> set[str]:
    rows = connection.execute(f"SELECT ref {_BY_REFS}", [model, owner, json.dumps(list(refs))])
    return {row[0] for row in rows}


def save_vectors(connection: sqlite3.Connection, owner: str, model: str, made: Mapping[str, bytes]) -> None:
    execute_over(
        connection,
        f"""INSERT OR REPLACE INTO vectors SELECT id, column2, column3, column4
        FROM {{rows}} CROSS JOIN originals ON owner = ? AND ref = column1 WHERE {IS_HELD}""",
        [(ref, model, zlib.crc32(body), body) for ref, body in made.items()],
        owner,
    )
