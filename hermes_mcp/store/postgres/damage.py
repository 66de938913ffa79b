"""Reading every record to find the damaged ones."""

from collections.abc import Iterator

from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import unpack, unpack_record
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.postgres.originals import IS_SOUND
from hermes_mcp.store.postgres.sessions import read_headers
from hermes_mcp.store.protocol import Damage

_ORIGINALS = f"""WITH damaged AS MATERIALIZED (SELECT id, ref FROM originals WHERE NOT {IS_SOUND})
    SELECT owner, name, ref FROM damaged JOIN appearances ON original = damaged.id
    JOIN sessions ON sessions.id = session ORDER BY damaged.id, session"""
_CACHED = "SELECT body FROM replies WHERE session = $1 UNION ALL SELECT record FROM drafts WHERE session = $1"


def find_damage(transaction: Transaction) -> Iterator[Damage]:
    for owner, name, ref in transaction.run(_ORIGINALS):
        yield Damage(owner, name.decode(), "original", ref)
    for key, owner, name, pruning in transaction.run(
        "SELECT id, owner, name, pruning FROM sessions ORDER BY id"
    ):
        for number, part in read_headers(transaction, key, thorough=True)[1].items():
            yield Damage(owner, name.decode(), part, version=number)
        if pruning is not None and unpack_record(Pruning, pruning) is None:
            yield Damage(owner, name.decode(), "pruning")
        if any(unpack(row[0]) is None for row in transaction.run(_CACHED, key)):
            yield Damage(owner, name.decode(), "draft")
