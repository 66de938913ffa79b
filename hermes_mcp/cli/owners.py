"""The flags by which an administrator's command names an owner."""

import functools
from collections.abc import Callable
from typing import Any

import click

from hermes_mcp.cli.options import Decorator


def choose_owner(default: str) -> Decorator:
    """Add `--owner` and `--subject`. The command gets `owner`: the one that they name, or None."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.option("--owner", metavar="NAME", help=f"An owner's or a token's name.  [default: {default}]")
        @click.option(
            "--subject", metavar="SUB", help="In place of --owner, a user who signed in with OAuth."
        )
        @functools.wraps(command)
        def run(owner: str | None, subject: str | None, **others: Any) -> Any:
            return command(owner=_find_owner(owner, subject), **others)

        return run

    return decorate


def _find_owner(name: str | None, subject: str | None) -> str | None:
    from hermes_mcp.settings import load_settings
    from hermes_mcp.store import open_database
    from hermes_mcp.store.access import name_subject, require_owner

    if subject is None:
        return None if name is None else require_owner(open_database(), name)
    if name is not None:
        raise click.UsageError("Give --owner or --subject, not both.")
    if not (issuer := load_settings().oauth.issuer):
        raise click.UsageError("--subject names a user of oauth.issuer, which is not set.")
    return name_subject(issuer, subject)
