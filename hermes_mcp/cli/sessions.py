"""`hermes-mcp sessions`."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

import click

from hermes_mcp.cli.drawing import SUMMARY_STYLES, show_text
from hermes_mcp.cli.owners import choose_owner
from hermes_mcp.cli.terminal import escape_line, format_time, open_console, warn, write_exactly
from hermes_mcp.errors import InputError
from hermes_mcp.text.language import replace_surrogates

if TYPE_CHECKING:
    from hermes_mcp.store.protocol import Damage, Database, OwnedSession, Store

_SECONDS = {"h": 3_600, "d": 86_400, "w": 7 * 86_400}

_one_owner, _any_owner = choose_owner("the local user"), choose_owner("everybody")


@click.group()
def sessions() -> None:
    """See, move and delete what is stored.

    \b
    Examples:
      hermes-mcp sessions list
      hermes-mcp sessions export fix-auth -o fix-auth.json
      hermes-mcp sessions delete fix-auth
      hermes-mcp sessions gc --older-than 90d --dry-run
    """


@sessions.command("list")
@_any_owner
def list_(owner: str | None) -> None:
    """List the sessions, most recently changed first."""

    database, store = _open(owner)
    _show_sessions(database.list_sessions(store.owner if owner else None))


@sessions.command()
@click.argument("session")
@_one_owner
def show(session: str, owner: str | None) -> None:
    """Show a session's versions and its newest summary."""

    _, store = _open(owner)
    _show_session(store, _require_session(store, session))


@sessions.command()
@click.argument("session")
@click.option(
    "-o", "--output", default="-", metavar="FILE", help="Where to write.  [default: standard output]"
)
@_one_owner
def export(session: str, output: str, owner: str | None) -> None:
    """Write a session as JSON, with every version and original. Keys in the originals are not redacted."""
    from hermes_mcp.cli import files
    from hermes_mcp.store.export import export_session

    database, store = _open(owner)
    document = export_session(database, store.owner, _require_session(store, session), _warn_of_gap) + "\n"
    if output == files.STANDARD_STREAM:
        write_exactly(document)
    else:
        files.check_writable(output)
        files.write_file(output, document)


@sessions.command("import")
@click.argument("file", type=click.File("rb"))
@_one_owner
def import_(file: BinaryIO, owner: str | None) -> None:
    """Store an exported session, and print its id. FILE may be - for standard input."""
    from hermes_mcp.store.export import import_session

    database, store = _open(owner)
    session_id = import_session(database, store.owner, file.read())
    write_exactly(escape_line(session_id) + "\n")


@sessions.command()
@click.argument("names", metavar="SESSION...", nargs=-1, required=True)
@_one_owner
def delete(names: tuple[str, ...], owner: str | None) -> None:
    """Delete sessions for good. An original stays only if another session holds it too."""

    database, store = _open(owner)
    session_ids = {_require_session(store, name) for name in names}
    database.delete_sessions(store.owner, session_ids)
    _report_deleted(len(session_ids))


@sessions.command()
@click.option("--older-than", metavar="AGE", help="Such as 12h, 90d or 4w.  [default: store.retention_days]")
@click.option("--dry-run", is_flag=True, help="List what would be deleted.")
@_any_owner
def gc(older_than: str | None, dry_run: bool, owner: str | None) -> None:
    """Delete, for good, the sessions that have not changed for a time."""

    before = time.time() - _parse_age(older_than)
    database, store = _open(owner)
    whose = store.owner if owner else None
    if dry_run:
        _show_sessions(database.list_sessions(whose, before))
    else:
        _report_deleted(database.expire_sessions(before, whose))


def _open(owner: str | None) -> tuple[Database, Store]:
    """Open the database, and the store of a named owner or of the local user."""
    from hermes_mcp.store import open_database

    database = open_database()
    return database, database.open_store() if owner is None else database.open_store(owner)


def _require_session(store: Store, name: str) -> str:
    session_id = replace_surrogates(name)
    if not store.read_session(session_id).exists:
        raise InputError(
            f"There is no session {session_id!r}. See `hermes-mcp sessions list`; "
            "an owner's needs --owner or --subject."
        )
    return session_id


def _parse_age(age: str | None) -> int:
    from hermes_mcp.settings import load_settings

    if age is None:
        if days := load_settings().store.retention_days:
            return days * _SECONDS["d"]
        raise click.UsageError("Give --older-than, as in `--older-than 90d`, or set store.retention_days.")
    if found := re.fullmatch(r"(\d{1,6})([hdw]?)", age):
        return int(found[1]) * _SECONDS[found[2] or "d"]
    raise click.BadParameter(
        "give a number of hours, days or weeks, such as 12h, 90d or 4w.", param_hint="--older-than"
    )


def _warn_of_gap(damage: Damage) -> None:
    warn(f"The export lacks {damage}, which is damaged.")


def _report_deleted(count: int) -> None:
    click.echo(f"Deleted {count:,} session{'s' * (count != 1)}.", err=True)


def _show_sessions(sessions: Sequence[OwnedSession]) -> None:
    """Print a list of sessions.

    In a pipe, tab-separated: id, owner, versions, originals, time of the last change, goal.
    """
    from rich.text import Text

    from hermes_mcp.store.access import get_owner_name, get_subject

    screen = open_console()
    if not sessions:
        open_console(stderr=True).print("No sessions.")
    for held in sessions:
        name, goal, subject = escape_line(held.session_id), escape_line(held.goal), get_subject(held.owner)
        owner = f"subject {subject[1]} at {subject[0]}" if subject else get_owner_name(held.owner)
        changed = format_time(held.updated_at)
        if screen.is_terminal:
            facts = f"  {changed}, versions: {held.versions:,}, originals: {held.originals:,}"
            screen.print(Text.assemble((name, "bold cyan"), f" of {owner}" if owner else "", (facts, "dim")))
            screen.print(f"  {goal or '(no goal recorded)'}", no_wrap=True, overflow="ellipsis")
        else:
            write_exactly(f"{name}\t{owner or '-'}\t{held.versions}\t{held.originals}\t{changed}\t{goal}\n")


def _show_session(store: Store, session_id: str) -> None:
    session = store.read_session(session_id)
    lines = [f"Session: {escape_line(session_id)}", f"Originals: {len(session.refs):,}"]
    for version in session.versions:
        origin = f"on version {version.parent}" if version.parent else "from the start"
        facts = f"{origin}, to step {version.steps}, {version.method or 'pins'}"
        lost = session.damaged_versions.get(version.number)
        lines.append(f"Version {version.number}: {f'its {lost} is damaged' if lost else facts}")
    if (newest := session.find_readable_version()) and session.damaged_versions.get(newest) != "summary":
        lines += ["", store.read_summary(session_id, newest)]
    show_text("\n".join(lines), SUMMARY_STYLES)
