"""The threads that calls run on, arranged so that reading stays quick while others compact."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_HEAVY_TOOLS = ("compress_context", "prune_tool_outputs")
_HEAVY_THREADS = 2
"""They share the GIL, so more would finish no sooner, and every quick call would wait for each in turn."""
_QUICK_THREADS = 32

_is_heavy = ContextVar("is_heavy", default=False)


class Threads(ThreadPoolExecutor):
    """An event loop's default executor. A call that waits for a model holds no thread."""

    def __init__(self) -> None:
        super().__init__(_QUICK_THREADS)
        self._heavy = ThreadPoolExecutor(_HEAVY_THREADS)

    def submit(
        self, fn: Callable[Parameters, Result], /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Future[Result]:
        return (self._heavy.submit if _is_heavy.get() else super().submit)(fn, *args, **kwargs)


async def mark_heavy_calls(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    """Send compactions to their own threads. This is middleware for a server that many share."""
    mark = _is_heavy.set((ctx.params or {}).get("name") in _HEAVY_TOOLS)
    try:
        return await call_next(ctx)
    finally:
        _is_heavy.reset(mark)
