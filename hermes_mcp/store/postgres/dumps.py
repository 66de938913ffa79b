"""A whole session, out of the database and into it."""

import time
from dataclasses import replace

from hermes_mcp.model.conversation import Original, Repeat
from hermes_mcp.model.versions import Pruning
from hermes_mcp.store.encoding import pack, pack_record, unpack, unpack_record
from hermes_mcp.store.postgres import drafts, figures, originals, sessions
from hermes_mcp.store.postgres.archiving import Prepared, archive
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.postgres.originals import HELD
from hermes_mcp.store.protocol import Belongings, Damage, DumpedVersion, SessionDump
from hermes_mcp.store.versions import pack_version


def read_dump(transaction: Transaction, owner: str, session_id: str) -> SessionDump:
    key = sessions.require_session_key(transaction, owner, session_id)
    query = "SELECT goal, created_at, pruning FROM sessions WHERE id = $1"
    [(goal, created_at, packed_pruning)] = transaction.run(query, key)
    headers, damaged = sessions.read_headers(transaction, key, thorough=True)
    times = transaction.run("SELECT created_at FROM versions WHERE session = $1 ORDER BY number", key)
    versions = [
        DumpedVersion(header, stored_at, *sessions.read_content(transaction, key, session_id, header.number))
        for header, (stored_at,) in zip(headers, times, strict=True)
    ]
    query = f"""SELECT ref, tokens, CASE WHEN searchable THEN kind ELSE 'media' END, source, step
        FROM {HELD} WHERE session = $1 ORDER BY step, id"""
    held = transaction.run(query, key)
    texts = originals.read_texts(transaction, owner, [row[0] for row in held])
    sound = [
        Original(ref, texts[ref], tokens, kind, source.decode(errors="replace"), step)
        for ref, tokens, kind, source, step in held
        if ref in texts
    ]
    query = """SELECT (SELECT ref FROM originals WHERE id = original), kind, source, step
        FROM repeats WHERE session = $1 ORDER BY 4, 1, 3"""
    repeats = [
        Repeat(ref, kind, source.decode(errors="replace"), step)
        for ref, kind, source, step in transaction.run(query, key)
        if ref in texts
    ]
    damage = [Damage(owner, session_id, part, version=number) for number, part in damaged.items()]
    damage += [Damage(owner, session_id, "original", row[0]) for row in held if row[0] not in texts]
    pruning = unpack_record(Pruning, packed_pruning)
    if pruning is None and packed_pruning is not None:
        damage.append(Damage(owner, session_id, "pruning"))
    goal = goal.decode(errors="replace")
    return SessionDump(session_id, goal, created_at, pruning, versions, sound, repeats, damage)


def write_dump(
    transaction: Transaction, owner: str, dump: SessionDump, prepared: dict[str, Prepared]
) -> int | None:
    """Store a session and return its key, unless its id is taken."""
    key: int | None = transaction.get(
        """INSERT INTO sessions (owner, name, goal, pruning, created_at, updated_at)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id""",
        owner,
        dump.session_id.encode(),
        dump.goal.encode(),
        pack_record(dump.pruning) if dump.pruning else None,
        dump.created_at,
        time.time(),
    )
    if key is not None:
        packed = (
            pack_version(each.header, each.created_at, each.summary, each.memory) for each in dump.versions
        )
        sessions.insert_versions(transaction, key, packed)
        archive(transaction, owner, key, prepared, (), dump.repeats)
    return key


def read_belongings(transaction: Transaction, owner: str, session: int) -> Belongings:
    counted = dict(transaction.run(f"SELECT ref, counted FROM {HELD} WHERE session = $1", session))
    replies = transaction.run("SELECT key, body FROM replies WHERE session = $1", session)
    query = """SELECT DISTINCT unnest(ARRAY(SELECT model FROM vectors WHERE original = appearances.original))
        FROM appearances WHERE session = $1"""
    models = [row[0] for row in transaction.run(query, session)]
    made = {model: originals.read_vectors(transaction, owner, model, counted) for model in models}
    return Belongings(
        updated_at=transaction.get("SELECT updated_at FROM sessions WHERE id = $1", session),
        counted={ref: of for ref, of in counted.items() if of},
        replies={key: text for key, body in replies if (text := unpack(body)) is not None},
        drafts=[replace(draft, is_running=False) for draft in drafts.read_drafts(transaction, session)],
        vectors={model: by_ref for model, by_ref in made.items() if by_ref},
        figures=figures.read_session_figures(transaction, session),
    )


def write_belongings(transaction: Transaction, owner: str, session: int, more: Belongings) -> None:
    transaction.run("UPDATE sessions SET updated_at = $2 WHERE id = $1", session, more.updated_at)
    transaction.run(
        """UPDATE originals SET counted = of FROM unnest($2::text[], $3::text[]) AS given (wanted, of)
        WHERE id = (SELECT id FROM originals WHERE owner = $1 AND ref = wanted) AND counted IS NULL""",
        owner,
        list(more.counted),
        list(more.counted.values()),
    )
    for key, text in more.replies.items():
        transaction.run("INSERT INTO replies VALUES ($1, $2, $3)", session, key, pack(text))
    for draft in more.drafts:
        drafts.insert_draft(transaction, session, draft, is_claimed=False)
    for model, made in more.vectors.items():
        originals.save_vectors(transaction, owner, model, made)
    for day, counts in more.figures.items():
        figures.add_figures(transaction, owner, day, session, counts)
