"""`hermes-mcp doctor`."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from hermes_mcp.cli.terminal import escape_line
from hermes_mcp.errors import SettingsError

if TYPE_CHECKING:
    from hermes_mcp.hosts.installing.checkup import Finding

_COLORS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command()
def doctor() -> None:
    """Check the setup, and say how to mend it.

    Checks the settings, every record in the store and any OAuth issuer's keys, sends a configured model one
    tiny request, and starts each client's entry in a bare environment. With the extra `semantic`, it
    downloads the embedding model if that is missing, and tries it. The exit status is 1 if there is a
    fault.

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
    for checks in (run_checks(), _check_sign_in()):
        async for finding in checks:
            level = click.style(f"{finding.level:<5}", fg=_COLORS[finding.level])
            click.echo(f"{level}  {finding.subject:<14}  {escape_line(finding.text)}")
            is_healthy &= finding.level != "fault"
    return is_healthy


async def _check_sign_in() -> AsyncIterator["Finding"]:
    from hermes_mcp.hosts.installing.checkup import Finding
    from hermes_mcp.server.issuer_keys import IssuerError, IssuerKeys
    from hermes_mcp.settings import load_settings

    try:
        if (oauth := load_settings().oauth).issuer:
            count = len(await IssuerKeys(oauth).find(None))
            yield Finding("ok" if count else "fault", "sign-in", f"Signing keys of {oauth.issuer}: {count}.")
    except IssuerError as error:
        yield Finding("fault", "sign-in", str(error))
    except SettingsError:
        return  # it has been reported
