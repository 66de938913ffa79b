"""Finding the live branch of a conversation that edits and rewinds have made a tree."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")


Link = tuple[str, str | None]
"""A record's id and its parent's. The parent is None for a fresh start, and empty if it is not known.

In logs whose records name their parents, a rewind leaves a dead branch behind.
"""


def explain_newest_branch(count: int) -> list[str]:
    """Say, if there were several to choose from, that the newest branch stands in for the one on screen."""
    gap = f"The export does not say which of this chat's {count:,} branches was shown, so the newest is read."
    return [gap] if count > 1 else []


def find_parents(links: Iterable[Link]) -> list[int]:
    """Find where each record's parent is, or -1.

    The record before stands in for a parent that was never written.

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


def find_ancestors(parents: Sequence[int], position: int) -> set[int]:
    """Find a record and all its ancestors."""
    found = set()
    while position >= 0:
        found.add(position)
        position = parents[position]
    return found


def find_branch(parents: Mapping[Key, Key | None], leaf: Key | None) -> list[Key]:
    """Find the way from the root to a leaf, in a tree whose nodes come in any order. A loop ends it."""
    branch: dict[Key, None] = {}
    while leaf is not None and leaf in parents and leaf not in branch:
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))
