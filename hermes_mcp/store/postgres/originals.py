"""Reading originals: their texts, their places in sessions, and their vectors."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from hermes_mcp.store.pieces import Rows, assemble_slice, assemble_text
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.protocol import Entry, Slice

# OFFSET 0 keeps a lookup a lookup. A planner with stale statistics would scan all of the owner's rows.
BY_REFS = """unnest($2::text[]) AS wanted,
    LATERAL (SELECT * FROM originals WHERE owner = $1 AND ref = wanted OFFSET 0) AS originals"""
HELD = """appearances, LATERAL (SELECT * FROM originals WHERE id = original OFFSET 0) AS originals"""
IS_SOUND = """(SELECT count(*) = originals.pieces FROM pieces
    WHERE pieces.original = originals.id AND sha256(body) = checksum)"""
PLACES = "(SELECT * FROM appearances UNION ALL SELECT * FROM repeats) AS places"
_ENTRY = "ref, (SELECT name FROM sessions WHERE sessions.id = places.session), kind, source, step, tokens"


def read_texts(transaction: Transaction, owner: str, refs: Collection[str]) -> dict[str, str]:
    query = f"""SELECT ref, number, body FROM {BY_REFS},
        LATERAL (SELECT * FROM pieces WHERE original = id OFFSET 0) AS pieces"""
    pieces: defaultdict[str, list[tuple[int, bytes]]] = defaultdict(list)
    for ref, number, body in transaction.run(query, owner, list(set(refs))):
        pieces[ref].append((number, body))
    texts = ((ref, assemble_text(sorted(rows), ref)) for ref, rows in pieces.items())
    return {ref: text for ref, text in texts if text is not None}


def read_slice(transaction: Transaction, owner: str, ref: str, start: int, end: int) -> Slice | None:
    if not (found := transaction.run(f"SELECT id, pieces FROM {BY_REFS}", owner, [ref])):
        return None
    [(key, count)] = found

    def read(first: int, last: int) -> Rows:
        query = "SELECT number, body FROM pieces WHERE original = $1 AND number BETWEEN $2 AND $3 ORDER BY 1"
        return transaction.run(query, key, first, last)

    return assemble_slice(read, (1, count) if count > 1 else (0, 0), ref, start, end)


def list_entries(transaction: Transaction, sessions: list[int]) -> list[Entry]:
    """List the entries of some sessions, one session after the other."""
    query = f"""SELECT {_ENTRY} FROM unnest($1::bigint[]) WITH ORDINALITY AS given (key, number),
        LATERAL (SELECT * FROM {PLACES} WHERE session = key OFFSET 0) AS places,
        LATERAL (SELECT * FROM originals WHERE id = original OFFSET 0) AS originals
        WHERE searchable ORDER BY number, step, original"""
    return _make_entries(transaction.run(query, sessions))


def find_entries(transaction: Transaction, owner: str, refs: Collection[str], sessions: int) -> list[Entry]:
    query = f"""SELECT {_ENTRY} FROM {BY_REFS},
        LATERAL (SELECT session FROM appearances WHERE original = id ORDER BY 1 DESC LIMIT $3) AS newest,
        LATERAL (SELECT * FROM {PLACES} WHERE session = newest.session AND original = id OFFSET 0) AS places
        WHERE searchable"""
    return _make_entries(transaction.run(query, owner, sorted(set(refs)), sessions))


def _make_entries(rows: Iterable[Any]) -> list[Entry]:
    return [
        Entry(ref, name.decode(), kind, source.decode(errors="replace"), step, tokens)
        for ref, name, kind, source, step, tokens in rows
    ]


def read_vectors(transaction: Transaction, owner: str, model: str, refs: Collection[str]) -> dict[str, bytes]:
    query = f"""SELECT ref, body FROM {BY_REFS},
        LATERAL (SELECT * FROM vectors WHERE original = id AND model = $3 OFFSET 0) AS vectors
        WHERE sha256(body) = checksum"""
    return dict(transaction.run(query, owner, list(refs), model))


def find_embedded(transaction: Transaction, owner: str, model: str, refs: Collection[str]) -> set[str]:
    query = f"SELECT ref FROM {BY_REFS} WHERE (SELECT true FROM vectors WHERE original = id AND model = $3)"
    return {row[0] for row in transaction.run(query, owner, list(refs), model)}


def save_vectors(transaction: Transaction, owner: str, model: str, made: Mapping[str, bytes]) -> None:
    transaction.run(
        """INSERT INTO vectors SELECT id, $2, body, sha256(body)
        FROM unnest($3::text[], $4::bytea[]) AS made (wanted, body),
        LATERAL (SELECT id FROM originals WHERE owner = $1 AND ref = wanted OFFSET 0) AS originals ORDER BY id
        ON CONFLICT (original, model) DO UPDATE SET body = excluded.body, checksum = excluded.checksum""",
        owner,
        model,
        list(made),
        list(made.values()),
    )
