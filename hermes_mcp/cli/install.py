"""`hermes-mcp install`."""

import click

from hermes_mcp.hosts.clients import CLIENTS


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS)), metavar="CLIENT")
@click.option("--print", "only_print", is_flag=True, help="Show what would be added, and change nothing.")
def install(client: str, only_print: bool) -> None:
    """Register the server in a client.

    CLIENT is claude-desktop, claude-code, codex, cursor, cline, opencode or hermes-agent. Its config is
    backed up first, and the rest of it stays as it is. A plugin or hooks are added where the client has them.

    \b
    Examples:
      hermes-mcp install claude-desktop
      hermes-mcp install codex --print
    """
    from hermes_mcp.hosts import extensions, registration
    from hermes_mcp.hosts.changes import apply_changes

    if only_print:
        for path, text in registration.previews(client):
            click.echo(f"In {path}:" if text else f"Copied from the package: {path}", err=True)
            click.echo(text, nl=bool(text))
        return
    title = CLIENTS[client].title
    if done := apply_changes(registration.install_changes(client)):
        click.echo("\n".join([*done, f"Restart {title} to load the server. `hermes-mcp doctor` checks it."]))
    else:
        click.echo(f"Already installed in {title}. Nothing was changed.")
    if advice := extensions.advice(client):
        click.echo(advice)
