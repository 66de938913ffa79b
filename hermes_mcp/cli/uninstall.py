"""`hermes-mcp uninstall`."""

import click

from hermes_mcp.hosts.clients import CLIENTS


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS)), metavar="CLIENT")
def uninstall(client: str) -> None:
    """Remove the server from a client.

    CLIENT is one that `install` takes. Its plugin or hooks go too. Stored sessions and settings stay.

    \b
    Example:
      hermes-mcp uninstall claude-desktop
    """
    from hermes_mcp.hosts import registration
    from hermes_mcp.hosts.changes import apply_changes

    done = apply_changes(registration.uninstall_changes(client))
    click.echo("\n".join(done) or f"Not installed in {CLIENTS[client].title}. Nothing was changed.")
