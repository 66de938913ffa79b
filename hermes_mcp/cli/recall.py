"""`hermes-mcp recall`."""

import re

import click

from hermes_mcp.cli import options
from hermes_mcp.cli.drawing import show_text
from hermes_mcp.cli.terminal import open_console, write_exactly

_WHOLE_TEXT = 10**9
_WAIT_SECONDS = 15
"""Longer than a server waits for vectors, since none are made once this process has ended."""


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="QUERY-OR-REF")
@options.make_session("Search only this session, not all of them.")
@options.make_count("--offset", "Skip this many hits, or this many characters of an original.")
@options.make_count(
    "--max-chars", "Print at most about this much. Default: a page of hits, or all of a ref.", 1
)
def recall(words: tuple[str, ...], session_id: str | None, offset: int | None, max_chars: int | None) -> None:
    """Search the archived originals, or print one by its ref.

    An original that goes to a pipe or a file comes out byte for byte.

    \b
    Examples:
      hermes-mcp recall why did the migration fail
      hermes-mcp recall "KeyError: 'user_id'" --session fix-auth
      hermes-mcp recall ref:k402918377465120 > original.txt
    """
    import asyncio

    from hermes_mcp import Compactor
    from hermes_mcp.cli.progress import run_showing_progress
    from hermes_mcp.cli.summary import require_session
    from hermes_mcp.store import open_database

    compactor, wanted = Compactor(), " ".join(words).strip()
    if re.fullmatch(r"ref:\w+", wanted):
        size = max_chars or _WHOLE_TEXT
        page = asyncio.run(compactor.recall(ref=wanted, offset=offset, max_chars=size))
        original, how_to_read_on = page[:size], page[size:].strip()
        write_exactly(original)
        if how_to_read_on:
            open_console(stderr=True).print(how_to_read_on, style="dim", soft_wrap=True)
        return
    if session_id not in (None, "*"):
        require_session(open_database().open_store(), session_id)
    if "wait_seconds" not in compactor.settings.search.model_fields_set:
        compactor = Compactor(settings={"search": {"wait_seconds": _WAIT_SECONDS}})
    hits = run_showing_progress(
        compactor,
        "Searching",
        lambda bound: bound.recall(query=wanted, session_id=session_id, offset=offset, max_chars=max_chars),
    )
    any_word = "|".join(map(re.escape, wanted.split()))
    show_text(
        hits, {rf"(?i)(?<!\w)(?:{any_word})(?!\w)": "bold yellow", r"(?m)^(?:\d+\.|Later:) .*": "bold cyan"}
    )
