"""A span for each MCP request, which continues the client's trace.

It stands in for the SDK's own, which records errors' messages and any name that a client sends.
"""

from typing import Any

from mcp import types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from opentelemetry.trace import SpanKind, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hermes_mcp.telemetry import mark_failed, open_span

_METHODS = {
    *("initialize", "server/discover", "ping", "tools/list", "tools/call", "prompts/list", "prompts/get"),
    *("resources/list", "resources/templates/list", "resources/read"),
}


async def trace_request(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    if ctx.method not in _METHODS:
        return await call_next(ctx)
    carrier = {key: value for key, value in (ctx.meta or {}).items() if isinstance(value, str)}
    parent = TraceContextTextMapPropagator().extract(carrier)
    is_continued = get_current_span(parent).get_span_context().is_valid
    with open_span(ctx.method, SpanKind.SERVER, parent if is_continued else None) as span:
        span.set_attribute("mcp.method.name", ctx.method)
        result = await call_next(ctx)
        match result:
            case types.CallToolResult(is_error=True) | {"isError": True}:
                mark_failed(span, "tool_error")
        return result
