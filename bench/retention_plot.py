"""Retention against tokens kept. A system with several settings is a curve, any other a dot."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

_OURS, _BASELINE, _PEER = "#0b62c4", "#6e7781", "#b4500f"
_STYLE = {"font.size": 10, "svg.hashsalt": "retention", "axes.spines.top": False, "axes.spines.right": False}


class Point(NamedTuple):
    system: str
    setting: str
    tokens: float
    retention: float


def draw(points: Sequence[Point], subtitle: str, path: Path) -> None:
    """The first system in `points` is the one to stand out."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(8, 4.8), layout="constrained", facecolor="white")
        axes = figure.subplots()
        for system, group in groupby(points, lambda point: point.system):
            series = sorted(group, key=lambda point: point.tokens)
            if system == points[0].system:
                _draw_ours(axes, series)
            else:
                _draw_other(axes, series)
        figure.suptitle("Needed-later retention: higher and further left is better", weight="bold")
        axes.set_title(subtitle, color=_BASELINE, size=10, pad=14)
        axes.set_xlabel("Tokens after compaction (mean)")
        axes.set_ylabel("Needed facts still in context")
        axes.set_xlim(0, max(point.tokens for point in points) * 1.08)
        axes.set_ylim(top=1.02)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(color="#e6e8eb")
        axes.legend(loc="lower right", frameon=False)
        figure.savefig(path, dpi=130, metadata={"Date": None, "Creator": None})


def _draw_ours(axes: Axes, series: list[Point]) -> None:
    _line(axes, series, "o-", _OURS, f"{series[0].system}, by size of tail")
    for point in series:
        if point.setting in ("defaults", "tail_tokens=0"):
            _label(axes, point, point.setting, _OURS, (0, -15), "center")


def _draw_other(axes: Axes, series: list[Point]) -> None:
    if len(series) > 1:
        _line(axes, series, ".--", _BASELINE, f"{series[0].system} that fit")
    else:
        _line(axes, series, "D", _PEER, None)
        _label(axes, series[0], series[0].system, _PEER, (-8, 2), "right")


def _line(axes: Axes, series: list[Point], style: str, color: str, label: str | None) -> None:
    tokens, retention = [point.tokens for point in series], [point.retention for point in series]
    axes.plot(tokens, retention, style, color=color, label=label)


def _label(axes: Axes, point: Point, text: str, color: str, offset: tuple[int, int], align: str) -> None:
    place = (point.tokens, point.retention)
    axes.annotate(text, place, offset, textcoords="offset points", ha=align, color=color, size=9)
