"""`hermes-mcp summary`: a summary, what changed between versions, or the sessions that have one."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING

import click

from hermes_mcp.cli import options
from hermes_mcp.cli.drawing import SUMMARY_STYLES, show_text
from hermes_mcp.cli.terminal import escape_line, format_time, open_console, warn, write_exactly
from hermes_mcp.errors import NotFoundError
from hermes_mcp.model.versions import Version
from hermes_mcp.text.language import replace_surrogates

if TYPE_CHECKING:
    from hermes_mcp.store.protocol import Session, Store


_DIFF_STYLES = {r"(?m)^\+.*": "green", r"(?m)^-.*": "red", r"(?m)^@@.*": "cyan"}


@click.command()
@click.argument("session", required=False)
@options.make_count("--version", "Show this version, not the newest.", least=1)
@click.option("--diff", is_flag=True, help="Show what changed since the version that it builds on.")
def summary(session: str | None, version: int | None, diff: bool) -> None:
    """Show a session's summary. With no SESSION, list the sessions that have one.

    \b
    Examples:
      hermes-mcp summary
      hermes-mcp summary fix-auth > handoff.md
      hermes-mcp summary fix-auth --version 3 --diff
    """
    from hermes_mcp.store import open_database

    store = open_database().open_store()
    if session is None or session == "*":
        if version or diff:
            raise click.UsageError("--version and --diff need a SESSION.")
        _show_sessions(store)
    elif diff:
        _show_changes(store, session, version)
    else:
        _show_summary(store, session, version)


def require_session(store: Store, name: str) -> Session:
    session = store.read_session(replace_surrogates(name))
    if not session.exists:
        raise NotFoundError(f"There is no session {name!r}. `hermes-mcp summary` lists them.")
    return session


def _show_sessions(store: Store) -> None:
    from rich.text import Text

    screen, sessions = open_console(), store.list_sessions()
    if not sessions:
        open_console(stderr=True).print("No summaries are stored. `hermes-mcp compress FILE` makes one.")
    for session in sessions:
        name, goal = escape_line(session.session_id), escape_line(session.goal)
        updated = format_time(session.updated_at)
        if screen.is_terminal:
            screen.print(
                Text.assemble((name, "bold cyan"), (f"  version {session.versions}, {updated}", "dim"))
            )
            screen.print(f"  {goal}", no_wrap=True, overflow="ellipsis")
        else:
            write_exactly(f"{name}\t{session.versions}\t{updated}\t{goal}\n")


def _show_summary(store: Store, name: str, number: int | None) -> None:
    from hermes_mcp.search.summaries import explain_older_version

    session, wanted = require_session(store, name), _find_version(store, name, number).number
    shown = number or session.find_readable_version()
    if shown != wanted:
        warn(explain_older_version(session))
    show_text(store.read_summary(name, shown), SUMMARY_STYLES)


def _show_changes(store: Store, name: str, number: int | None) -> None:
    """Print a version's difference from its parent, which after a rewind is not the version before."""
    version = _find_version(store, name, number)
    changes = difflib.unified_diff(
        store.read_summary(name, version.parent).split("\n") if version.parent else [],
        store.read_summary(name, version.number).split("\n"),
        f"version {version.parent}" if version.parent else "nothing",
        f"version {version.number}",
        lineterm="",
    )
    show_text("\n".join(changes), _DIFF_STYLES)


def _find_version(store: Store, name: str, number: int | None) -> Version:
    versions = require_session(store, name).versions
    if not versions:
        raise NotFoundError(
            f"Session {name!r} has originals to `recall`, but no summary. `compress` makes one."
        )
    if number and number > len(versions):
        raise NotFoundError(f"Session {name!r} has no version {number}. Its newest is {len(versions)}.")
    return versions[number - 1 if number else -1]
