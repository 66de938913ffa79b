"""Showing what the store holds: its sessions, a summary, and what changed between versions."""

import difflib

from rich.text import Text

from hermes_mcp.arguments import replace_surrogates
from hermes_mcp.cli.drawing import SUMMARY_STYLES, show_text
from hermes_mcp.cli.terminal import console, local_time, printable_line, write_exactly
from hermes_mcp.errors import NotFoundError
from hermes_mcp.model.versions import Version
from hermes_mcp.store.protocol import Session, Store

_DIFF_STYLES = {r"(?m)^\+.*": "green", r"(?m)^-.*": "red", r"(?m)^@@.*": "cyan"}


def existing_session(store: Store, name: str) -> Session:
    session = store.read_session(replace_surrogates(name))
    if not session.exists:
        raise NotFoundError(f"There is no session {name!r}. `hermes-mcp summary` lists them.")
    return session


def show_sessions(store: Store) -> None:
    screen, sessions = console(), store.list_sessions()
    if not sessions:
        console(stderr=True).print("No summaries are stored. `hermes-mcp compress FILE` makes one.")
    for session in sessions:
        name, goal = printable_line(session.session_id), printable_line(session.goal)
        updated = local_time(session.updated_at)
        if screen.is_terminal:
            screen.print(
                Text.assemble((name, "bold cyan"), (f"  version {session.versions}, {updated}", "dim"))
            )
            screen.print(f"  {goal}", no_wrap=True, overflow="ellipsis")
        else:
            write_exactly(f"{name}\t{session.versions}\t{updated}\t{goal}\n")


def show_summary(store: Store, name: str, number: int | None) -> None:
    show_text(store.read_summary(name, _version(store, name, number).number), SUMMARY_STYLES)


def show_changes(store: Store, name: str, number: int | None) -> None:
    """Against the parent, which after a rewind is not the version before."""
    version = _version(store, name, number)
    changes = difflib.unified_diff(
        store.read_summary(name, version.parent).split("\n") if version.parent else [],
        store.read_summary(name, version.number).split("\n"),
        f"version {version.parent}" if version.parent else "nothing",
        f"version {version.number}",
        lineterm="",
    )
    show_text("\n".join(changes), _DIFF_STYLES)


def _version(store: Store, name: str, number: int | None) -> Version:
    versions = existing_session(store, name).versions
    if not versions:
        raise NotFoundError(
            f"Session {name!r} has originals to `recall`, but no summary. `compress` makes one."
        )
    if number and number > len(versions):
        raise NotFoundError(f"Session {name!r} has no version {number}. Its newest is {len(versions)}.")
    return versions[number - 1 if number else -1]
