"""Reading and writing what a session has beyond its export."""

import sqlite3

from hermes_mcp.store.encoding import pack, unpack
from hermes_mcp.store.protocol import Belongings
from hermes_mcp.store.sqlite import drafts, figures, vectors

_HELD = "appearances JOIN originals ON id = appearances.original"


def read_belongings(connection: sqlite3.Connection, owner: str, session: int) -> Belongings:
    (updated_at,) = connection.execute("SELECT updated_at FROM sessions WHERE id = ?", [session]).fetchone()
    query = f"SELECT ref, iif(counted = '', ref, counted) FROM {_HELD} WHERE session = ?"
    counted = dict(connection.execute(query, [session]))
    replies = connection.execute("SELECT key, text FROM replies WHERE session = ?", [session])
    query = "SELECT DISTINCT model FROM appearances JOIN vectors USING (original) WHERE session = ?"
    models = [row[0] for row in connection.execute(query, [session])]
    made = {model: vectors.read_vectors(connection, owner, model, counted) for model in models}
    return Belongings(
        updated_at=updated_at,
        counted={ref: of for ref, of in counted.items() if of},
        replies={key: text for key, body in replies if (text := unpack(body)) is not None},
        drafts=drafts.list_drafts(connection, session),
        vectors={model: by_ref for model, by_ref in made.items() if by_ref},
        figures=figures.read_session_figures(connection, session),
    )


def write_belongings(connection: sqlite3.Connection, owner: str, session: int, more: Belongings) -> None:
    connection.execute("UPDATE sessions SET updated_at = ? WHERE id = ?", [more.updated_at, session])
    connection.executemany(
        "UPDATE originals SET counted = ? WHERE owner = ? AND ref = ? AND counted IS NULL",
        [("" if of == ref else of, owner, ref) for ref, of in more.counted.items()],
    )
    replies = [(session, key, pack(text)) for key, text in more.replies.items()]
    connection.executemany("INSERT INTO replies VALUES (?, ?, ?)", replies)
    for draft in more.drafts:
        drafts.insert_draft(connection, session, draft)
    for model, made in more.vectors.items():
        vectors.save_vectors(connection, owner, model, made)
    for day, counts in more.figures.items():
        figures.add_figures(connection, owner, day, session, counts)
