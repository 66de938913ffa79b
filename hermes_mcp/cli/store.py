"""`hermes-mcp store`."""

from pathlib import Path

import click

from hermes_mcp.cli.terminal import escape_line, open_console, warn
from hermes_mcp.errors import SettingsError


@click.group()
def store() -> None:
    """Move the whole store to PostgreSQL.

    \b
    Example:
      HERMES_MCP_STORE__URL=postgresql://hermes@db.example.com/hermes hermes-mcp store copy
    """


@store.command()
@click.argument("files", metavar="[FILE]", nargs=-1)  # click would quote one too many, which may be a URL
def copy(files: tuple[str, ...]) -> None:
    """Copy a SQLite store into the database at store.url, and check the copy.

    FILE is this user's hermes.db if left out, and is not changed. Every owner's sessions are copied, with
    the tokens and the figures. Nothing in the target is replaced, so a copy that was cut short can be run
    again. The exit status is 1 unless all of FILE is in the target.
    """
    from rich.progress import Progress

    from hermes_mcp.settings import find_database_path, load_settings
    from hermes_mcp.store import open_database
    from hermes_mcp.store.access import describe_session
    from hermes_mcp.store.copying import copy_store, open_snapshot

    if len(files) > 1 or any("://" in file for file in files):
        raise click.UsageError(
            "Give only the SQLite file. The database to copy into is the setting store.url."
        )
    settings = load_settings().store
    if not settings.url:
        raise SettingsError(
            "Set store.url, or HERMES_MCP_STORE__URL, to the PostgreSQL database to copy into."
        )
    target, screen = open_database(settings=settings), open_console(stderr=True)
    with (
        open_snapshot(Path(files[0]) if files else find_database_path()) as source,
        Progress(console=screen, transient=True, disable=not screen.is_interactive) as display,
    ):
        task = display.add_task("Copying", total=None)
        made = copy_store(
            source, target, lambda done, total: display.update(task, completed=done, total=total)
        )
    for damage in made.damage:
        session = describe_session(damage.owner, damage.session_id)
        warn(f"The copy of {session} lacks {damage}, which is damaged.")
    for fault in made.faults:
        warn(fault)
    earlier = f" ({made.already_there:,} there already)" if made.already_there else ""
    click.echo(
        f"Read back from {escape_line(target.location)} and found equal: "
        f"sessions {made.sessions:,}{earlier}, "
        f"versions {made.versions:,}, originals {made.originals:,}, tokens {made.tokens:,}."
    )
    if made.faults or made.damage:
        raise click.ClickException("Not all of the source is in the target. The warnings say what is not.")
