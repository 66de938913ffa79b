"""Whether a huge input takes time in proportion to its size, and how long it makes other sessions wait.

For each kind of text in each place, one `compress_context` is timed at two sizes. The larger call is then
made again while other sessions write. A full run is long, so choose with the options.
"""

import asyncio
import sys
import time
from collections.abc import Sequence
from itertools import product
from statistics import median

import click

from bench.product import compress_and_index, scratch_compactor
from bench.stalls_inputs import KINDS, PLACES, make_calls
from bench.stalls_neighbours import measure_waits, write_notes
from hermes_mcp.arguments import CompressArguments
from hermes_mcp.server.process import GIL_TURN_SECONDS

_MEGABYTE = 10**6
_GROWTH_ALLOWANCE = 1.2
_WAIT_LIMIT_SECONDS = 1.0
_ROW = "{:<13}{:<9}{:>10}{:>11}{:>7}{:>15}{:>14}{:>12}  {}"
_HEADINGS = (
    "Kind",
    "Place",
    "CPU, small",
    "CPU, large",
    "Ratio",
    "Other process",
    "Same process",
    "Event loop",
)


@click.command(help=__doc__)
@click.option(
    "--sizes", type=click.FloatRange(0.001, 100), nargs=2, default=(2, 20), show_default=True, help="In MB."
)
@click.option("--kind", "kinds", type=click.Choice(list(KINDS)), multiple=True, help="Default: all.")
@click.option("--place", "places", type=click.Choice(list(PLACES)), multiple=True, help="Default: all.")
@click.option(
    "--repeats", type=click.IntRange(1), default=1, show_default=True, help="Take the median CPU of so many."
)
def main(sizes: tuple[float, float], kinds: Sequence[str], places: Sequence[str], repeats: int) -> None:
    small, large = sorted(round(size * _MEGABYTE) for size in sizes)
    usual_turn = sys.getswitchinterval()
    sys.setswitchinterval(GIL_TURN_SECONDS)  # as the server does
    try:
        asyncio.run(report(kinds or list(KINDS), places or list(PLACES), small, large, repeats))
    finally:
        sys.setswitchinterval(usual_turn)


async def report(kinds: Sequence[str], places: Sequence[str], small: int, large: int, repeats: int) -> None:
    ratio_limit = _GROWTH_ALLOWANCE * large / small
    click.echo(f"Goals: a ratio of at most {ratio_limit:g}, and every wait under {_WAIT_LIMIT_SECONDS:g} s.")
    click.echo(_ROW.format(*_HEADINGS, "").rstrip())
    for kind, place in product(kinds, places):
        small_call, large_call = make_calls(kind, place, small, large)
        pairs = [(await measure_cpu(small_call), await measure_cpu(large_call)) for _ in range(repeats)]
        small_cpu, large_cpu = map(median, zip(*pairs, strict=True))
        waits = await measure_waits(large_call)
        ratio, longest = large_cpu / small_cpu, (waits.other_process, waits.same_process, waits.event_loop)
        is_met = ratio <= ratio_limit and max(longest) < _WAIT_LIMIT_SECONDS
        cpu_cells, wait_cells = ([f"{one:.2f} s" for one in row] for row in ((small_cpu, large_cpu), longest))
        click.echo(
            _ROW.format(kind, place, *cpu_cells, f"{ratio:.1f}", *wait_cells, "met" if is_met else "MISSED")
        )


async def measure_cpu(arguments: CompressArguments) -> float:
    """Measure the CPU seconds of all threads in one call, made alone on a new store."""
    with scratch_compactor() as (compactor, _):
        await write_notes(compactor, "warm-up")  # loads the vocabulary
        start = time.process_time()
        await compress_and_index(compactor, "huge", **arguments)
        return time.process_time() - start


if __name__ == "__main__":
    main()
