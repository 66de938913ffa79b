"""`hermes-mcp sessions`."""

import re
import time
from typing import TYPE_CHECKING, BinaryIO

import click

from hermes_mcp.cli.terminal import printable_line, write_exactly
from hermes_mcp.errors import InputError

if TYPE_CHECKING:
    from hermes_mcp.store.protocol import Database, Store

_SECONDS = {"h": 3_600, "d": 86_400, "w": 7 * 86_400}

_one_owner = click.option("--owner", metavar="NAME", help="A token's name.  [default: the local user]")
_any_owner = click.option(
    "--owner", metavar="NAME", help="Only this token's sessions.  [default: everybody's]"
)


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
    from hermes_mcp.cli.holdings import show_holdings

    database, store = _open(owner)
    show_holdings(database.list_sessions(store.owner if owner else None))


@sessions.command()
@click.argument("session")
@_one_owner
def show(session: str, owner: str | None) -> None:
    """Show a session's versions and its newest summary."""
    from hermes_mcp.cli.holdings import show_session

    _, store = _open(owner)
    show_session(store, _existing(store, session))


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
    document = export_session(database, store.owner, _existing(store, session)) + "\n"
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
    write_exactly(printable_line(session_id) + "\n")


@sessions.command()
@click.argument("names", metavar="SESSION...", nargs=-1, required=True)
@_one_owner
def delete(names: tuple[str, ...], owner: str | None) -> None:
    """Delete sessions for good. An original stays only if another session holds it too."""

    database, store = _open(owner)
    session_ids = {_existing(store, name) for name in names}
    database.delete_sessions(store.owner, session_ids)
    _report_deleted(len(session_ids))


@sessions.command()
@click.option("--older-than", metavar="AGE", help="Such as 12h, 90d or 4w.  [default: store.retention_days]")
@click.option("--dry-run", is_flag=True, help="List what would be deleted.")
@_any_owner
def gc(older_than: str | None, dry_run: bool, owner: str | None) -> None:
    """Delete, for good, the sessions that have not changed for a time."""
    from hermes_mcp.cli.holdings import show_holdings

    before = time.time() - _age_in_seconds(older_than)
    database, store = _open(owner)
    whose = store.owner if owner else None
    if dry_run:
        show_holdings(database.list_sessions(whose, before))
    else:
        _report_deleted(database.expire_sessions(before, whose))


def _open(token_name: str | None) -> tuple["Database", "Store"]:
    """Open the database, and the store of a token's owner or of the local user."""
    from hermes_mcp.store import open_database
    from hermes_mcp.store.access import require_owner

    database = open_database()
    if token_name is None:
        return database, database.open_store()
    return database, database.open_store(require_owner(database, token_name))


def _existing(store: "Store", name: str) -> str:
    from hermes_mcp.arguments import replace_surrogates

    session_id = replace_surrogates(name)
    if not store.read_session(session_id).exists:
        raise InputError(
            f"There is no session {session_id!r}. See `hermes-mcp sessions list`; a token's needs --owner."
        )
    return session_id


def _age_in_seconds(age: str | None) -> int:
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


def _report_deleted(count: int) -> None:
    click.echo(f"Deleted {count:,} session{'s' * (count != 1)}.", err=True)
