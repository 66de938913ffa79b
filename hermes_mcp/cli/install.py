"""`hermes-mcp install`."""

import click

from hermes_mcp.hosts import CLIENTS, load_client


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
    from hermes_mcp.hosts.installing import registration
    from hermes_mcp.hosts.installing.changes import apply_changes

    if only_print:
        for path, text in registration.preview_install(client):
            click.echo(f"In {path}:" if text else f"Copied from the package: {path}", err=True)
            click.echo(text, nl=bool(text))
        return
    title = load_client(client).title
    if done := apply_changes(registration.plan_install(client)):
        click.echo("\n".join([*done, f"Restart {title} to load the server. `hermes-mcp doctor` checks it."]))
    else:
        click.echo(f"Already installed in {title}. Nothing was changed.")
    if advice := load_client(client).extension.advice:
        click.echo(advice)
