"""`hermes-mcp uninstall`."""

import click

from hermes_mcp.hosts import CLIENTS, load_client


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS)), metavar="CLIENT")
def uninstall(client: str) -> None:
    """Remove the server from a client.

    CLIENT is one that `install` takes. Its plugin or hooks go too. Stored sessions and settings stay.

    \b
    Example:
      hermes-mcp uninstall claude-desktop
    """
    from hermes_mcp.hosts.installing import registration
    from hermes_mcp.hosts.installing.changes import apply_changes

    done = apply_changes(registration.plan_uninstall(client))
    click.echo("\n".join(done) or f"Not installed in {load_client(client).title}. Nothing was changed.")
