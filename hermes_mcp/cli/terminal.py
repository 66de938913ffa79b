"""Writing to a terminal or a pipe, so that users' text is never taken for markup or terminal codes."""

import io
import re
import sys
import time
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

# Controls other than tab and newline, the marks that reorder a line, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape(text: str) -> str:
    r"""Spell out whatever a terminal would act on, as in `\x1b`. Lines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def escape_line(text: str) -> str:
    """Escape a name or a table's cell, which must not start a line of its own."""
    return escape(text).replace("\n", r"\n").replace("\t", r"\t")


def format_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def open_console(*, stderr: bool = False) -> "Console":
    """Open a console that reads no markup. It does not remove terminal codes: use `escape` for that."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def warn(message: str) -> None:
    open_console(stderr=True).print(f"Warning: {escape(message)}", style="yellow", soft_wrap=True)


def write_exactly(text: str) -> None:
    """Write the text's own bytes to a pipe or a file, and what is safe to show of it to a terminal."""
    if sys.stdout.isatty():
        open_console().out(escape(text).removesuffix("\n"))
    else:
        click.echo(text.encode(), nl=False)
