"""`hermes-mcp install`."""

import sys
from typing import TYPE_CHECKING

import click

from hermes_mcp.hosts import CLIENTS, load_client

if TYPE_CHECKING:
    from hermes_mcp.hosts.installing.changes import Change
    from hermes_mcp.hosts.installing.client import Permission


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS)), metavar="CLIENT")
@click.option("--print", "only_print", is_flag=True, help="Show what would be added, and change nothing.")
@click.option(
    "--allow-tools/--no-allow-tools",
    default=None,
    help="Let Claude Code call our tools without asking.  [default: ask in a terminal, else no]",
)
def install(client: str, only_print: bool, allow_tools: bool | None) -> None:
    """Register the server in a client.

    CLIENT is claude-desktop, claude-code, codex, cursor, pi, opencode, openclaw, cline or hermes-agent. Its
    config is backed up first, and the rest of it stays as it is. A plugin or hooks are added where the client
    has them.

    \b
    Examples:
      hermes-mcp install claude-code --allow-tools
      hermes-mcp install codex --print
    """
    from hermes_mcp.hosts.installing import registration
    from hermes_mcp.hosts.installing.changes import apply_changes

    host = load_client(client)
    if allow_tools and not host.permission:
        raise click.UsageError(f"--allow-tools has nothing to set in {host.title}. Leave it out.")
    if only_print:
        shown = list(registration.preview_install(client))
        if allow_tools and host.permission:
            shown += [(change.path, change.shown) for change in host.permission.plan_giving() if change.shown]
        for path, text in shown:
            click.echo(f"In {path}:" if text else f"Copied from the package: {path}", err=True)
            click.echo(text, nl=bool(text))
        return
    allowing = _offer(host.permission, host.title, allow_tools) if host.permission else []
    overrides = host.permission.find_overrides() if host.permission else []
    if done := apply_changes([*registration.plan_install(client), *allowing]):
        click.echo(
            "\n".join([*done, f"Restart {host.title} to load the server. `hermes-mcp doctor` checks it."])
        )
    else:
        click.echo(f"Already installed in {host.title}. Nothing was changed.")
    if advice := "\n".join(host.extension.find_problems()) or host.extension.advice:
        click.echo(advice)
    for override in overrides:
        click.echo(override)


def _offer(permission: "Permission", title: str, answer: bool | None) -> "list[Change]":
    """Say what the permission grants, and plan to give it if the user agrees."""
    if permission.is_given():
        if answer is False:
            click.echo("Our tools are allowed already. `uninstall` takes back what `install` allowed.")
        return []
    if answer is False:
        return []
    click.echo(f"{title} asks before each call of our tools, and refuses them when headless.")
    click.echo(f"{permission.grants} `uninstall` takes it back.")
    if answer is None and sys.stdin.isatty():
        answer = click.confirm("Allow them?")
    elif answer is None:
        click.echo("They were not allowed. To allow them, run this again with --allow-tools.")
    return permission.plan_giving() if answer else []
