"""Markdown tables of shares."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column holds names, and the others figures."""
    head, *body = (f"| {' | '.join(map(str, cells))} |" for cells in (header, *rows))
    return "\n".join([head, "|---|" + "--:|" * (len(header) - 1), *body])


def percent(shares: Sequence[float]) -> str:
    """The mean, or nothing if there is nothing to average."""
    return f"{sum(shares) / len(shares):.1%}" if shares else ""
