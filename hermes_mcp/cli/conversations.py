"""Showing an export's conversations, for a person to choose from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hermes_mcp.cli.terminal import escape_line, open_console, write_exactly
from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.exports import ChoiceError, Listing

_CANDIDATES = 10
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_ADVICE = "Choose one with --conversation TITLE-OR-ID."


def show_conversations(choice: ChoiceError) -> None:
    """List them all. In a pipe the columns are tab-separated, and ids are whole."""
    screen = open_console()
    if screen.is_terminal:
        for line in _align(choice.candidates, choice.candidates):
            screen.print(line, no_wrap=True, overflow="ellipsis")
    else:
        write_exactly("".join("\t".join(_list_cells(one, one.id)) + "\n" for one in choice.candidates))
    open_console(stderr=True).print(f"{escape_line(choice.problem)} {_ADVICE}", style="dim", soft_wrap=True)


@contextmanager
def naming_candidates() -> Iterator[None]:
    """Add the newest candidates to the refusal of a choice."""
    try:
        yield
    except ChoiceError as choice:
        lines = _align(choice.candidates[:_CANDIDATES], choice.candidates)
        if (more := len(choice.candidates) - len(lines)) > 0:
            lines.append(f"and {more:,} more. `hermes-mcp inspect FILE` lists them all.")
        raise InputError("\n  ".join([f"{escape_line(choice.problem)} {_ADVICE}", *lines])) from None


def _align(shown: Sequence[Listing], among: Sequence[Listing]) -> list[str]:
    """Write a line for each. A UUID is cut to its first group, if that tells it from the others."""
    starts = Counter(one.id[:8] for one in among)
    rows = [
        _list_cells(one, one.id[:8] if _UUID.fullmatch(one.id) and starts[one.id[:8]] == 1 else one.id)
        for one in shown
    ]
    ids, times, sizes = (max(len(row[column]) for row in rows) for column in range(3))
    return [f"{own:{ids}}  {time:{times}}  {size:>{sizes}}  {title}" for own, time, size, title in rows]


def _list_cells(listing: Listing, shown_id: str) -> tuple[str, str, str, str]:
    time = f"{listing.changed:%Y-%m-%d %H:%M}" if listing.changed else ""
    size = f"{max(1, round(listing.size / 1024)):,} KB"
    return escape_line(shown_id), time, size, escape_line(listing.title) or "(untitled)"
