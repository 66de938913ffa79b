"""`hermes-mcp doctor`."""

import click

from hermes_mcp.cli.terminal import escape_line

_COLORS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command()
def doctor() -> None:
    """Check the setup, and say how to mend it.

    Checks the settings and every record in the store, sends a configured model one tiny request, and
    starts each client's entry in a bare environment. With the extra `semantic`, it downloads the embedding
    model if that is missing, and tries it. The exit status is 1 if there is a fault.

    \b
    Example:
      hermes-mcp doctor
    """
    import asyncio

    if not asyncio.run(_report()):
        raise SystemExit(1)


async def _report() -> bool:
    from hermes_mcp.hosts.installing.checkup import run_checks

    is_healthy = True
    async for finding in run_checks():
        level = click.style(f"{finding.level:<5}", fg=_COLORS[finding.level])
        click.echo(f"{level}  {finding.subject:<14}  {escape_line(finding.text)}")
        is_healthy &= finding.level != "fault"
    return is_healthy
