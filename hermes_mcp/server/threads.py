"""The threads that calls run on, arranged so that reading stays quick while others compact."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, Literal, ParamSpec, TypeVar

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

HUGE_BYTES = 2**20
"""A larger request can take seconds, so smaller ones do not queue behind it."""

_HEAVY_TOOLS = ("compress_context", "prune_tool_outputs")
_HEAVY_THREADS = 2
"""They share the GIL, so more would finish no sooner, and every quick call would wait for each in turn."""
_QUICK_THREADS = 32

_Lane = Literal["quick", "heavy", "huge"]
_lane: ContextVar[_Lane] = ContextVar("lane", default="quick")


class Threads(ThreadPoolExecutor):
    """An event loop's default executor. A call that waits for a model holds no thread."""

    def __init__(self) -> None:
        super().__init__(_QUICK_THREADS)
        self._lanes = {lane: ThreadPoolExecutor(_HEAVY_THREADS) for lane in ("heavy", "huge")}

    def submit(
        self, fn: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        pool = self._lanes.get(_lane.get())
        return (pool.submit if pool else super().submit)(fn, *args, **kwargs)


async def mark_heavy_calls(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    """Send compactions to their own threads. This is middleware for a server that many share."""
    mark = _lane.set(_choose_lane(ctx))
    try:
        return await call_next(ctx)
    finally:
        _lane.reset(mark)


def _choose_lane(ctx: ServerRequestContext[Any, Any]) -> _Lane:
    if ctx.request is not None and ctx.request.state.is_huge:
        return "huge"
    return "heavy" if (ctx.params or {}).get("name") in _HEAVY_TOOLS else "quick"
