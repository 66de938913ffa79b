"""Spans and metrics, through OpenTelemetry's API alone. They do nothing until a program sets up an SDK.

An attribute is a number or one of our own words: never text, a session id, an owner or an error's message.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode

from hermes_mcp.model.figures import FIGURE_NAMES, Figures
from hermes_mcp.results import CompactionResult, Usage

_tracer, _meter = trace.get_tracer("hermes_mcp"), metrics.get_meter("hermes_mcp")
_durations = _meter.create_histogram("hermes_mcp.call.duration", "ms", "How long a tool's call took.")
_counters = {
    name: _meter.create_counter(f"hermes_mcp.{name}", "{token}" if "tokens" in name else "1")
    for name in FIGURE_NAMES
}
_FLUSH_MILLISECONDS = 3_000


@contextmanager
def open_span(
    name: str,
    kind: SpanKind = SpanKind.INTERNAL,
    parent: Context | None = None,
    passes: type[Exception] | tuple[()] = (),
) -> Iterator[Span]:
    """Open a span that notes only the class of an error, whose message may quote the conversation.

    An exception that `passes` is no failure.
    """
    with _tracer.start_as_current_span(
        name, parent, kind, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except BaseException as error:
            if not isinstance(error, passes):
                mark_failed(span, type(error).__name__)
            raise


def mark_failed(span: Span, cause: str) -> None:
    span.set_attribute("error.type", cause)
    span.set_status(StatusCode.ERROR)


@contextmanager
def observe_call(tool: str) -> Iterator[Span]:
    """Give a tool's call a span, and measure how long it takes."""
    started, attributes = time.perf_counter(), {"gen_ai.tool.name": tool}
    try:
        with open_span(f"hermes_mcp.{tool}") as span:
            yield span
    except BaseException as error:
        attributes["error.type"] = type(error).__name__
        raise
    finally:
        _durations.record(1000 * (time.perf_counter() - started), attributes)


def describe_result(span: Span, result: CompactionResult) -> None:
    names = ("status", "reason", "method", "version", "is_replay", "tokens_before", "tokens_after")
    values = {name: getattr(result, name) for name in names}
    values["warnings"] = [warning.code for warning in result.warnings] or None
    span.set_attributes({f"hermes_mcp.{name}": value for name, value in values.items() if value is not None})


def describe_usage(span: Span, usage: Usage) -> None:
    span.set_attribute("gen_ai.provider.name", usage.provider)
    span.set_attribute("gen_ai.request.model", usage.model)
    span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
    span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)


def count(figures: Figures) -> None:
    for name, amount in vars(figures).items():
        if amount:
            _counters[name].add(amount)


def flush() -> None:
    """Have an SDK export what it holds, for a process that ends without running its exit handlers."""
    for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
        if force_flush := getattr(provider, "force_flush", None):
            with suppress(Exception):  # an exporter that is away must not keep the process from ending
                force_flush(_FLUSH_MILLISECONDS)
