"""Cutting a long job into batches, and writing a batch with few statements."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

Row = TypeVar("Row")

BATCH_WEIGHT = 400_000
"""About as many bytes and characters as can be stored and indexed in a tenth of a second, at worst."""
BATCH_ROWS = 500


def split_batches(rows: Iterable[Row], weigh: Callable[[Row], int]) -> Iterator[tuple[list[Row], bool]]:
    """Yield each batch, and whether it is the last. With no rows, there is one empty batch."""
    batch: list[Row] = []
    room = BATCH_WEIGHT
    for row in rows:
        weight = weigh(row)
        if batch and (weight > room or len(batch) == BATCH_ROWS):
            yield batch, False
            batch, room = [], BATCH_WEIGHT
        batch.append(row)
        room -= weight
    yield batch, True


def execute_over(
    connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]], *parameters: object
) -> list[Any]:
    """Run a statement whose `{rows}` is a table of `column1`, `column2`, ..., ahead of its own parameters.

    A statement for each row would wait for the GIL each time, while other writers wait for this one.
    """
    results: list[Any] = []
    for start in range(0, len(rows), BATCH_ROWS):
        some = rows[start : start + BATCH_ROWS]
        table = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        values = [value for row in some for value in row]
        results += connection.execute(statement.format(rows=f"(VALUES {table})"), [*values, *parameters])
    return results
