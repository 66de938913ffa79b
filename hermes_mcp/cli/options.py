"""The arguments and flags that the commands on a history share. Light to import, for the sake of `--help`."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def make_count(flag: str, help: str, least: int = 0) -> Decorator:
    return click.option(flag, type=click.IntRange(min=least), metavar="N", help=help)


def make_texts(flag: str, metavar: str, help: str) -> Decorator:
    return click.option(flag, multiple=True, metavar=metavar, help=f"{help} Can be repeated.")


def make_session(help: str) -> Decorator:
    return click.option("--session", "session_id", metavar="NAME", help=help)


file = click.argument("file", type=click.Path(allow_dash=True, readable=False))
conversation = click.option(
    "--conversation",
    metavar="TITLE-OR-ID",
    help="Which conversation of an export to take. A part of its title will do.",
)
output = click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, readable=False),
    metavar="FILE",
    help="Write the new history here, in the form it came in. `-` is standard output.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the tool's whole result as JSON.")
wire_format = click.option(
    "--format", metavar="NAME", help="Such as openai or anthropic. Detected if left out."
)
tail_tokens = make_count("--tail-tokens", "Keep this much of the newest turns as it is.")
dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen: no model, nothing stored.")
