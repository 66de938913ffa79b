"""Running a call to its end, with a sign of life on the terminal meanwhile."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import Any, TypeVar

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from hermes_mcp.cli.terminal import open_console
from hermes_mcp.compactor import Compactor
from hermes_mcp.engine.request import Caller

Answer = TypeVar("Answer")


def run_showing_progress(
    compactor: Compactor, activity: str, work: Callable[[Compactor], Coroutine[Any, Any, Answer]]
) -> Answer:
    """Run a call to its end, with a progress display.

    The display is on stderr, only if that is a terminal, and is wiped when the work ends.
    """
    screen = open_console(stderr=True)
    display = Progress(
        SpinnerColumn("line"),
        TextColumn("{task.description}"),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=not screen.is_interactive,
    )
    task = display.add_task(activity, total=None)

    async def report(done: int, total: int) -> None:
        description = f"Summarizing: {done} of {total} requests done"
        display.update(task, completed=done, total=total, description=description, refresh=True)

    with nullcontext() if display.disable else display:  # older releases of rich would print a blank line
        return asyncio.run(work(compactor.bind(Caller(progress=report, ends_process=True))))
