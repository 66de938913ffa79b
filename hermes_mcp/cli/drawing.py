"""Bars, tables and summaries, as the commands draw them. `rich` loads late, for the sake of `--help`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hermes_mcp.cli.terminal import escape, escape_line, open_console, write_exactly
from hermes_mcp.model.conversation import REF_PATTERN

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult
    from rich.measure import Measurement
    from rich.table import Table

_BAR_CELLS = 30
_FIGURE_CELLS = 40
"""What a row's numbers need. Its name and its bar share the rest."""
SUMMARY_STYLES = {
    r"(?m)^## .*": "bold cyan",
    r"(?m)^### .*": "bold",
    r"(?m)^</?context_summary.*": "dim",
    REF_PATTERN: "dim",
}


class Bar:
    """A share drawn in characters rather than colours, so that it survives a pipe and NO_COLOR."""

    def __init__(self, part: int, whole: int, style: str = "cyan") -> None:
        self._share = min(part / whole, 1) if whole else 0
        self._style = style

    def __rich_measure__(self, _: Console, options: ConsoleOptions) -> Measurement:
        from rich.measure import Measurement

        cells = max(3, min((options.size.width - _FIGURE_CELLS) // 2, _BAR_CELLS))
        return Measurement(cells, cells)

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> RenderResult:
        from rich.text import Text

        full, empty = "#." if options.ascii_only else "█░"
        filled = round(self._share * options.max_width)
        yield Text.assemble((full * filled, self._style), (empty * (options.max_width - filled), "dim"))


class Label:
    """A name on one line. Where room is short its middle gives way, because a path's end says the most."""

    def __init__(self, text: str) -> None:
        self._text = escape_line(text)

    def __rich_measure__(self, _: Console, options: ConsoleOptions) -> Measurement:
        from rich.cells import cell_len
        from rich.measure import Measurement

        return Measurement(1, cell_len(self._text))

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> RenderResult:
        from rich.cells import cell_len
        from rich.text import Text

        text, kept = self._text, options.max_width // 2
        gap = "~" if options.ascii_only else "…"
        while cell_len(text) > options.max_width and kept:
            kept -= 1
            text = f"{self._text[:kept]}{gap}{self._text[-kept - 1 :]}"
        yield Text(text, no_wrap=True)


def make_table(*headers: str, numeric: Sequence[int] = (), flexible: int | None = None) -> Table:
    """Make a table with no rules. Where room is short, only the `flexible` column gives way."""
    from rich.table import Table

    drawn = Table(box=None, pad_edge=False, show_header=any(headers), header_style="bold")
    for index, header in enumerate(headers):
        drawn.add_column(header, justify="right" if index in numeric else "left", no_wrap=index != flexible)
    return drawn


def format_percent(part: int, whole: int) -> str:
    share = part / whole if whole else 0
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def draw_sizes(before: tuple[str, int], afters: Iterable[tuple[str, int]]) -> Table:
    """Draw one bar for a history as it is, and one for each smaller form of it."""
    name, whole = before
    drawn = make_table("", "", "", "", numeric=[2], flexible=3)
    drawn.add_row(name, Bar(whole, whole), f"{whole:,} tokens")
    for name, tokens in afters:
        saving = f"{format_percent(whole - tokens, whole)} smaller" if tokens < whole else "no smaller"
        drawn.add_row(name, Bar(tokens, whole, "green"), f"{tokens:,} tokens", saving)
    return drawn


def show_text(text: str, styles: dict[str, str]) -> None:
    """Print stored text, with a style for each pattern. Rendering it as Markdown would drop some of it."""
    from rich.text import Text

    screen, text = open_console(), escape(text)
    if not screen.is_terminal:
        write_exactly(f"{text}\n")
        return
    styled = Text(text)
    for pattern, style in styles.items():
        styled.highlight_regex(pattern, style)
    screen.print(styled)
