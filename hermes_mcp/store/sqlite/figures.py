"""Figures in their table, and the bytes that sessions hold."""

import sqlite3
from dataclasses import astuple

from hermes_mcp.model.figures import FIGURE_NAMES, DayFigures, Figures
from hermes_mcp.store.protocol import ROW_BYTES
from hermes_mcp.store.sqlite.connections import Connections

_ADD = f"""INSERT INTO figures (owner, day, session, {", ".join(FIGURE_NAMES)})
    VALUES (?, ?, ?{", ?" * len(FIGURE_NAMES)}) ON CONFLICT (session, day)
    DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in FIGURE_NAMES)}"""
_SIZE = f"""{ROW_BYTES}
    + (SELECT total({ROW_BYTES} + length(CAST(source AS BLOB))
            + (SELECT total(length(body)) FROM pieces WHERE pieces.original = appearances.original))
        FROM appearances WHERE session = sessions.id)
    + (SELECT total({ROW_BYTES} + length(CAST(source AS BLOB))) FROM repeats WHERE session = sessions.id)
    + (SELECT total(length(header) + length(summary) + length(memory))
        FROM versions WHERE session = sessions.id)
    + (SELECT total(length(text)) FROM replies WHERE session = sessions.id)"""


def add_figures(
    connection: sqlite3.Connection, owner: str, day: str, session: int | None, figures: Figures
) -> None:
    connection.execute(_ADD, [owner, day, session, *astuple(figures)])


def list_figures(connection: sqlite3.Connection, owner: str | None, since: str) -> list[DayFigures]:
    query = f"""SELECT figures.owner, day, name, {", ".join(f"sum({name})" for name in FIGURE_NAMES)}
        FROM figures LEFT JOIN sessions ON id = session
        WHERE coalesce(figures.owner = ?, true) AND day >= ? GROUP BY 1, 2, 3 ORDER BY 2, 1, 3"""
    rows = connection.execute(query, [owner, since])
    return [DayFigures(whose, day, name, Figures(*counts)) for whose, day, name, *counts in rows]


def read_session_figures(connection: sqlite3.Connection, session: int) -> dict[str, Figures]:
    query = f"SELECT day, {', '.join(FIGURE_NAMES)} FROM figures WHERE session = ?"
    return {day: Figures(*counts) for day, *counts in connection.execute(query, [session])}


def measure_bytes(connections: Connections, owner: str) -> int:
    """Add up an owner's sessions. Only those that have changed are measured, and outside the write lock."""
    with connections.read() as connection:
        query = (
            f"SELECT CAST({_SIZE} AS INTEGER), id, updated_at FROM sessions WHERE owner = ? AND size IS NULL"
        )
        changed = connection.execute(query, [owner]).fetchall()
        (known,) = connection.execute("SELECT total(size) FROM sessions WHERE owner = ?", [owner]).fetchone()
    if len(changed) > 1:  # a single one is the session at work, which is about to change again
        with connections.write() as connection:
            connection.executemany("UPDATE sessions SET size = ? WHERE id = ? AND updated_at = ?", changed)
    return int(known + sum(row[0] for row in changed))
