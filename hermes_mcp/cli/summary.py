"""`hermes-mcp summary`."""

import click

from hermes_mcp.cli import options


@click.command()
@click.argument("session", required=False)
@options.count("--version", "Show this version, not the newest.", least=1)
@click.option("--diff", is_flag=True, help="Show what changed since the version that it builds on.")
def summary(session: str | None, version: int | None, diff: bool) -> None:
    """Show a session's summary. With no SESSION, list the sessions that have one.

    \b
    Examples:
      hermes-mcp summary
      hermes-mcp summary fix-auth > handoff.md
      hermes-mcp summary fix-auth --version 3 --diff
    """
    from hermes_mcp.cli import stored
    from hermes_mcp.store import open_database

    store = open_database().open_store()
    if session is None or session == "*":
        if version or diff:
            raise click.UsageError("--version and --diff need a SESSION.")
        stored.show_sessions(store)
    elif diff:
        stored.show_changes(store, session, version)
    else:
        stored.show_summary(store, session, version)
