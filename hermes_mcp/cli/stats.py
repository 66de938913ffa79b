"""`hermes-mcp stats`."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar

import click

from hermes_mcp.cli.drawing import Bar, Label, make_table
from hermes_mcp.cli.owners import choose_owner
from hermes_mcp.cli.terminal import open_console, write_exactly
from hermes_mcp.model.figures import DayFigures, Figures, name_day

if TYPE_CHECKING:
    from rich.table import Table

Key = TypeVar("Key", bound=Hashable)

_DRAWN_ROWS = 10
_HEADERS = ("Removed", "Spent", "Compactions", "Fallbacks")
_BAR_CELLS, _WIDE_CELLS, _PIPE_CELLS = 12, 76, 200


@click.command()
@click.option(
    "--days",
    type=click.IntRange(1, 10_000),
    default=30,
    metavar="N",
    help="Today and the days before.  [default: 30]",
)
@click.option("--session", "session_id", metavar="NAME", help="Only sessions of this name.")
@click.option("--json", "as_json", is_flag=True, help="Print every day, session and owner as JSON.")
@choose_owner("everybody")
def stats(days: int, session_id: str | None, as_json: bool, owner: str | None) -> None:
    """Show what compaction has saved and spent, by day and session.

    Days are UTC's. Removed is the tokens that compacting and pruning took out of histories. Spent is those
    that the summarizer read and wrote. A fallback is a narrative that was extracted because no model could
    write it.

    \b
    Examples:
      hermes-mcp stats
      hermes-mcp stats --days 7 --owner ada --json
    """
    from hermes_mcp.store import open_database

    database, since = open_database(), name_day(days - 1)
    rows = [row for row in database.list_figures(owner, since) if session_id in (None, row.session_id)]
    stored = {whose: database.open_store(whose).measure_bytes() for whose in {row.owner for row in rows}}
    if as_json:
        write_exactly(json.dumps(_describe(rows, since, stored), indent=1, ensure_ascii=False) + "\n")
    elif rows:
        _draw(rows, since, stored)
    else:
        click.echo(f"Nothing was compacted, pruned or saved since {since}.", err=True)


def _add_up(rows: Iterable[DayFigures], key: Callable[[DayFigures], Key]) -> dict[Key, Figures]:
    sums: defaultdict[Key, Figures] = defaultdict(Figures)
    for row in rows:
        sums[key(row)] += row.figures
    return sums


def _rank(sums: Mapping[Key, Figures]) -> list[tuple[Key, Figures]]:
    return sorted(sums.items(), key=lambda item: (-item[1].tokens_removed, -item[1].summarizer_tokens))


def _describe(rows: list[DayFigures], since: str, stored: Mapping[str, int]) -> dict[str, Any]:
    from hermes_mcp.store.access import get_owner_name, get_subject

    def name(owner: str) -> dict[str, str | None]:
        issuer, subject = get_subject(owner) or (None, None)
        return {"owner": get_owner_name(owner), "subject": subject, "issuer": issuer}

    sessions = _rank(_add_up(rows, lambda row: (row.owner, row.session_id)))
    return {
        "since": since,
        "total": asdict(sum((row.figures for row in rows), Figures())),
        "days": [{"day": day, **asdict(sums)} for day, sums in _add_up(rows, lambda row: row.day).items()],
        "sessions": [{"session_id": id_, **name(owner), **asdict(sums)} for (owner, id_), sums in sessions],
        "owners": [
            {**name(owner), **asdict(sums), "stored_bytes": stored[owner]}
            for owner, sums in _rank(_add_up(rows, lambda row: row.owner))
        ],
    }


def _draw(rows: list[DayFigures], since: str, stored: Mapping[str, int]) -> None:
    from hermes_mcp.store.access import get_owner_name, get_subject

    def name(owner: str) -> str:
        subject = get_subject(owner)
        return f"subject {subject[1]}" if subject else get_owner_name(owner) or "the local user"

    screen, total = open_console(), sum((row.figures for row in rows), Figures())
    if not screen.is_terminal and "COLUMNS" not in os.environ:
        screen.width = _PIPE_CELLS
    owners = _rank(_add_up(rows, lambda row: row.owner))
    screen.print(
        f"Since {since}: {total.tokens_removed:,} tokens removed, "
        f"{total.summarizer_tokens:,} spent by the summarizer.\n"
        f"Compactions {total.compactions:,}, prunings {total.prunings:,}, saves {total.saves:,}, "
        f"fallbacks {total.fallbacks:,}, summarizer requests {total.summarizer_requests:,}.\n"
    )
    screen.print(_draw_table("Day", list(_add_up(rows, lambda row: row.day).items()), screen.width))
    sessions = [
        (f"{session_id or '(no session)'}{f' of {name(owner)}' if len(owners) > 1 else ''}", sums)
        for (owner, session_id), sums in _rank(_add_up(rows, lambda row: (row.owner, row.session_id)))
    ]
    ranked = {
        "Session": sessions,
        "Owner": [(name(owner), sums) for owner, sums in owners if len(owners) > 1],
    }
    for title, some in ranked.items():
        if rest := [sums for _, sums in some[_DRAWN_ROWS:]]:
            some = [*some[:_DRAWN_ROWS], (f"{len(rest):,} more", sum(rest, Figures()))]
        if some:
            screen.print("", _draw_table(title, some, screen.width))
    sizes = make_table("Owner", "Stored now", numeric=[1], flexible=0)
    for owner in sorted(stored, key=stored.__getitem__, reverse=True)[:_DRAWN_ROWS]:
        sizes.add_row(Label(name(owner)), f"{stored[owner] / 2**20:,.2f} MB")
    screen.print("", sizes)


def _draw_table(title: str, rows: list[tuple[str, Figures]], width: int) -> Table:
    """Draw a row for each name. In a narrow terminal the bars give way, so that the names can be read."""
    headers = ("", *_HEADERS) if width >= _WIDE_CELLS else (*_HEADERS[:2], "Comp.", "Fallb.")
    drawn = make_table(title, *headers, numeric=range(1, len(headers) + 1), flexible=0)
    most = max(sums.tokens_removed for _, sums in rows)
    for name, sums in rows:
        bars = [Bar(sums.tokens_removed, most, "green")] if width >= _WIDE_CELLS else []
        counts = sums.tokens_removed, sums.summarizer_tokens, sums.compactions, sums.fallbacks
        drawn.add_row(Label(name), *bars, *(f"{count:,}" for count in counts))
    if width >= _WIDE_CELLS:
        drawn.columns[1].max_width = _BAR_CELLS
    return drawn
