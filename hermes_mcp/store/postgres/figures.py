"""Figures in their table, and the bytes that sessions hold."""

from dataclasses import astuple

from hermes_mcp.model.figures import FIGURE_NAMES, DayFigures, Figures
from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.protocol import ROW_BYTES

_ADD = f"""INSERT INTO figures AS old (owner, day, session, {", ".join(FIGURE_NAMES)})
    VALUES ({", ".join(f"${number}" for number in range(1, 4 + len(FIGURE_NAMES)))})
    ON CONFLICT (session, day)
    DO UPDATE SET {", ".join(f"{name} = old.{name} + excluded.{name}" for name in FIGURE_NAMES)}"""
_SIZE = f"""{ROW_BYTES}
    + (SELECT coalesce(sum({ROW_BYTES} + length(source)
            + (SELECT sum(length(body)) FROM pieces WHERE pieces.original = appearances.original)), 0)
        FROM appearances WHERE session = sessions.id)
    + (SELECT coalesce(sum({ROW_BYTES} + length(source)), 0) FROM repeats WHERE session = sessions.id)
    + (SELECT coalesce(sum(length(header) + length(summary) + length(memory)), 0)
        FROM versions WHERE session = sessions.id)
    + (SELECT coalesce(sum(length(body)), 0) FROM replies WHERE session = sessions.id)"""


def add_figures(
    transaction: Transaction, owner: str, day: str, session: int | None, figures: Figures
) -> None:
    transaction.run(_ADD, owner, day, session, *astuple(figures))


def list_figures(transaction: Transaction, owner: str | None, since: str) -> list[DayFigures]:
    query = f"""SELECT figures.owner, day, name, {", ".join(f"sum({name})::bigint" for name in FIGURE_NAMES)}
        FROM figures LEFT JOIN sessions ON id = session WHERE ($1::text IS NULL OR figures.owner = $1)
        AND day >= $2 GROUP BY 1, 2, 3 ORDER BY 2, 1, 3 NULLS FIRST"""
    return [
        DayFigures(whose, day, None if name is None else name.decode(), Figures(*counts))
        for whose, day, name, *counts in transaction.run(query, owner, since)
    ]


def read_session_figures(transaction: Transaction, session: int) -> dict[str, Figures]:
    query = f"SELECT day, {', '.join(FIGURE_NAMES)} FROM figures WHERE session = $1"
    return {day: Figures(*counts) for day, *counts in transaction.run(query, session)}


def measure_bytes(transaction: Transaction, owner: str) -> int:
    """Add up an owner's sessions. Only those that have changed are measured."""
    # Locked first, or a size from before another call's commit could be stored after it.
    query = "SELECT id FROM sessions WHERE owner = $1 AND size IS NULL FOR NO KEY UPDATE SKIP LOCKED"
    if changed := [row[0] for row in transaction.run(query, owner)]:
        transaction.run(f"UPDATE sessions SET size = {_SIZE} WHERE id = ANY ($1)", changed)
    return int(
        transaction.get(f"SELECT sum(coalesce(size, {_SIZE})) FROM sessions WHERE owner = $1", owner) or 0
    )
