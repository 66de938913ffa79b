"""Logs in which each record names its parent, so that a rewind leaves a dead branch behind."""

from collections.abc import Iterable, Sequence

Link = tuple[str, str | None]
"""A record's id and its parent's. The parent is None for a fresh start, and empty if it is not known."""


def parent_positions(links: Iterable[Link]) -> list[int]:
    """Where each record's parent is, or -1. The record before stands in for a parent that was never written.

    A parent always comes earlier, so no log can make a loop.
    """
    positions: dict[str, int] = {}
    parents = []
    for position, (own, parent) in enumerate(links):
        if parent is None:
            parents.append(-1)
        else:
            parents.append(positions.setdefault(parent, position - 1) if parent else position - 1)
        positions[own] = position
    return parents


def lineage(parents: Sequence[int], position: int) -> set[int]:
    """A record and all its ancestors."""
    found = set()
    while position >= 0:
        found.add(position)
        position = parents[position]
    return found
