"""Storing originals, and giving them to a session."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hermes_mcp.model.conversation import Original, Repeat
from hermes_mcp.store.encoding import pack
from hermes_mcp.store.pieces import cut_piece, number_pieces
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.postgres.originals import BY_REFS, IS_SOUND
from hermes_mcp.store.postgres.stems import make_stems

_STEMMED_CHARS = 1_000_000
"""About so many are stemmed at once, which bounds the memory that it takes."""
# Ids follow the conversation. Rows go in by ref, so that two calls with the same texts cannot deadlock.
_INSERT = """INSERT INTO originals SELECT * FROM (
        SELECT nextval('originals_id_seq'), $1::text, *
        FROM unnest($2::text[], $3::bigint[], $4::boolean[], $5::text[], $6::integer[]) OFFSET 0
    ) AS given (id, owner, ref) ORDER BY ref ON CONFLICT DO NOTHING RETURNING ref, id"""
_PLACES = """unnest($3::text[], $4::text[], $5::bytea[], $6::bigint[]) AS place (ref, kind, source, step),
    LATERAL (SELECT id FROM originals WHERE owner = $1 AND originals.ref = place.ref OFFSET 0) AS original"""


@dataclass
class Prepared:
    """An original that is compressed and stemmed before the transaction, since others wait for that."""

    original: Original
    bodies: dict[int, bytes]
    stems: list[str] = field(default_factory=list)


def prepare_originals(originals: Iterable[Original]) -> dict[str, Prepared]:
    by_ref: dict[str, Prepared] = {}
    for original in originals:
        if original.ref not in by_ref:
            bodies = {
                number: pack(cut_piece(original.text, number)) for number in number_pieces(original.text)
            }
            by_ref[original.ref] = Prepared(original, bodies)
    for batch in _batch_pieces(each for each in by_ref.values() if each.original.kind != "media"):
        for (prepared, _), stems in zip(batch, make_stems([text for _, text in batch]), strict=True):
            prepared.stems.append(stems)
    return by_ref


def _batch_pieces(originals: Iterable[Prepared]) -> Iterator[list[tuple[Prepared, str]]]:
    batch: list[tuple[Prepared, str]] = []
    chars = 0
    for prepared in originals:
        for number in prepared.bodies:
            batch.append((prepared, cut_piece(prepared.original.text, number)))
            chars += len(batch[-1][1])
            if chars >= _STEMMED_CHARS:
                yield batch
                batch, chars = [], 0
    if batch:
        yield batch


def archive(
    transaction: Transaction,
    owner: str,
    session: int,
    prepared: dict[str, Prepared],
    mentioned: Collection[str],
    repeats: Sequence[Repeat],
) -> None:
    """Store or mend originals, and give them, the `mentioned` ones and the `repeats` to a session."""
    if prepared:
        _store(transaction, owner, prepared)
        # A message that was stored without its speaker's name gains it.
        transaction.run(
            f"""INSERT INTO appearances AS old SELECT $2, id, kind, source, step FROM {_PLACES}
            ON CONFLICT (session, original) DO UPDATE SET source = excluded.source WHERE old.source = ''
                AND excluded.source != '' AND (old.kind, old.step) = (excluded.kind, excluded.step)""",
            owner,
            session,
            *_list_places([each.original for each in prepared.values()]),
        )
    if mentioned:  # those that the session only points to must outlive the session that stored them
        transaction.run(
            f"""INSERT INTO appearances SELECT $3, first.* FROM {BY_REFS}, LATERAL (
                SELECT original, kind, source, step FROM appearances WHERE original = originals.id
                ORDER BY session LIMIT 1) AS first ON CONFLICT DO NOTHING""",
            owner,
            list(mentioned),
            session,
        )
    if repeats:
        transaction.run(
            f"""INSERT INTO repeats SELECT $2, id, kind, source, step FROM {_PLACES}
            WHERE (SELECT (first.step, first.source) != (place.step, place.source) FROM appearances AS first
                WHERE session = $2 AND first.original = id) ON CONFLICT DO NOTHING""",
            owner,
            session,
            *_list_places(repeats),
        )


def _store(transaction: Transaction, owner: str, prepared: dict[str, Prepared]) -> None:
    rows = [
        (ref, each.original.tokens, each.original.kind != "media", each.original.counted, len(each.bodies))
        for ref, each in prepared.items()
    ]
    new = dict(transaction.run(_INSERT, owner, *map(list, zip(*rows, strict=True))))
    damaged = _clear_damaged(transaction, owner, prepared.keys() - new.keys())
    transaction.load(
        "pieces",
        ["int8", "int4", "bytea", "bytea"],
        (
            (key, number, body, hashlib.sha256(body).digest())
            for ref, key in (new | damaged).items()
            for number, body in prepared[ref].bodies.items()
        ),
    )
    transaction.load(
        "words (owner, original, stems)",
        ["text", "int8", "text"],
        ((owner, key, stems) for ref, key in new.items() for stems in prepared[ref].stems if stems),
    )


def _clear_damaged(transaction: Transaction, owner: str, refs: Collection[str]) -> dict[str, int]:
    """Remove the pieces of those originals that are damaged, and return their ids."""
    query = f"SELECT ref, id FROM {BY_REFS} WHERE NOT {IS_SOUND}"
    damaged = dict(transaction.run(query, owner, list(refs))) if refs else {}
    if keys := list(damaged.values()):
        transaction.run("SELECT FROM originals WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE", keys)
        transaction.run("DELETE FROM pieces WHERE original = ANY ($1)", keys)
    return damaged


def _list_places(places: Sequence[Original | Repeat]) -> list[list[object]]:
    rows = [(each.ref, each.kind, each.source.encode(), each.step) for each in places]
    return list(map(list, zip(*rows, strict=True)))
