"""`hermes-mcp token`."""

import click

from hermes_mcp.cli.terminal import format_time


@click.group()
def token() -> None:
    """Give and take away access to the HTTP server. Each name sees only its own sessions.

    Once a token has been added, every request needs one, also after the last is revoked.
    A running server follows at once.

    \b
    Examples:
      hermes-mcp token add ada
      hermes-mcp token list
      hermes-mcp token revoke ada
    """


@token.command()
@click.argument("name")
def add(name: str) -> None:
    """Print a new token for NAME. It is shown only this once.

    A name that was revoked gets its sessions back.
    """
    from hermes_mcp.store import open_database
    from hermes_mcp.store.access import issue_token

    click.echo(issue_token(open_database(), name))


@token.command("list")
def list_() -> None:
    """List the names, and when each got its token."""
    from hermes_mcp.store import open_database

    listing = open_database().list_tokens()
    if not listing:
        click.echo("There are no tokens. `hermes-mcp token add NAME` makes one.", err=True)
    for entry in listing:
        added = format_time(entry.created_at)
        click.echo(f"{entry.name}\t{'revoked' if entry.revoked else 'active'}\t{added}")


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Make NAME's token useless. Its sessions stay."""
    from hermes_mcp.store import open_database
    from hermes_mcp.store.access import revoke_token

    revoke_token(open_database(), name)
    click.echo(f"Revoked {name}. Its sessions stay: `hermes-mcp sessions list --owner {name}`.", err=True)
