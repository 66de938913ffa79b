"""OpenTelemetry. A provider is set once a process, so each test has a process of its own."""

import json
import os
import subprocess
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from bench.serving import history
from tests.support.scripted_model import Fail, ScriptedModel, summary

SET_UP = """
import os
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
import hermes_mcp.compactor  # before the providers, as a program's imports are

def write_to(name):
    file = open(os.environ["HOME"] + name, "w")
    return {"out": file, "formatter": lambda data: data.to_json(indent=None) + "\\n"}

tracing = TracerProvider()
spans = ConsoleSpanExporter(**write_to("/spans"))
tracing.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=10**6))
trace.set_tracer_provider(tracing)
reader = PeriodicExportingMetricReader(ConsoleMetricExporter(**write_to("/metrics")))
metrics.set_meter_provider(MeterProvider([reader]))
"""
TRACE = "ab" * 16


def read_exports(home):
    spans, metrics = ((home / name).read_text() for name in ("spans", "metrics"))
    assert "walrus" not in spans + metrics
    scopes = json.loads(metrics.splitlines()[-1])["resource_metrics"][0]["scope_metrics"]
    points = {each["name"]: each["data"]["data_points"] for scope in scopes for each in scope["metrics"]}
    return [json.loads(line) for line in spans.splitlines()], points


async def test_the_server_continues_a_trace_counts_and_exports_no_text_even_of_errors(home):
    pytest.importorskip("opentelemetry.sdk")
    with ScriptedModel(lambda _: summary(goal="Feed the walrus")) as model:
        env = {f"HERMES_MCP_SUMMARIZER__{key.upper()}": value for key, value in model.settings().items()}
        script = f"{SET_UP}\nfrom hermes_mcp.cli import main\nmain(['serve', '--owner', 'walrus'])"
        server = StdioServerParameters(command=sys.executable, args=["-c", script], env={**os.environ, **env})
        async with Client(server) as client:
            meta = {"traceparent": f"00-{TRACE}-{'cd' * 8}-01"}
            arguments = {"session_id": "walrus", "messages": history("walrus", 6), "tail_tokens": 0}
            result = (await client.call_tool("compress_context", arguments, meta=meta)).structured_content
            model.script = lambda _: Fail(400, "no walrus allowed")
            await client.call_tool("compress_context", arguments | {"session_id": "walrus 2"})
            for call in [("recall", {"query": "walrus"}), ("recall", {"ref": "walrus"}), ("walrus", {})]:
                await client.call_tool(*call)
            with pytest.raises(MCPError):
                await client.read_resource("hermes://summary/no-walrus")

    spans, points = read_exports(home)
    asking, call, request = (span for span in spans if span["context"]["trace_id"] == f"0x{TRACE}")
    assert [span["name"] for span in (asking, call, request)] == [
        "hermes_mcp.summarize",
        "hermes_mcp.compress_context",
        "tools/call",
    ]
    assert (asking["parent_id"], call["parent_id"]) == (
        call["context"]["span_id"],
        request["context"]["span_id"],
    )
    assert call["attributes"]["hermes_mcp.tokens_after"] == result["tokens_after"]
    assert asking["attributes"]["gen_ai.usage.input_tokens"] == result["usage"]["input_tokens"]
    assert {span["attributes"].get("error.type") for span in spans} == {
        None,
        "SummarizerError",
        "NotFoundError",
        "tool_error",
        "MCPError",
    }
    counts = [
        points[f"hermes_mcp.{name}"][0]["value"]
        for name in ("compactions", "fallbacks", "summarizer_input_tokens")
    ]
    assert counts == [2, 1, result["usage"]["input_tokens"]]
    assert sum(point["count"] for point in points["hermes_mcp.call.duration"]) == 5


def test_the_python_api_joins_the_programs_own_span(home):
    pytest.importorskip("opentelemetry.sdk")
    script = f"""{SET_UP}
from hermes_mcp import SyncCompactor
with trace.get_tracer("agent").start_as_current_span("turn"):
    result = SyncCompactor().prune_tool_outputs(messages={history("walrus", 3)!r}, tail_tokens=0)
print(result.tokens_before - result.tokens_after)"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    (call, turn), points = read_exports(home)
    assert (call["name"], call["parent_id"]) == ("hermes_mcp.prune_tool_outputs", turn["context"]["span_id"])
    assert points["hermes_mcp.tokens_removed"][0]["value"] == int(ran.stdout) > 0


def test_no_sdk_is_loaded_unless_the_program_sets_one_up():
    script = """import sys
from hermes_mcp import SyncCompactor
SyncCompactor().compress_context(notes="Begun.")
print([name for name in sys.modules if name.startswith(("opentelemetry.sdk", "opentelemetry.exporter"))])"""
    env = {**os.environ, "OTEL_TRACES_EXPORTER": "console"}
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env).stdout
        == "[]\n"
    )
