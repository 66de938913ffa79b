"""The four tools: what a model is told about them, and how a call reaches `Compactor`."""

import asyncio
import json
import logging
import time
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from mcp import types

from hermes_mcp.arguments import (
    CompressArguments,
    PruneArguments,
    RecallArguments,
    SummaryArguments,
    get_adapter,
)
from hermes_mcp.compactor import Compactor
from hermes_mcp.errors import HermesError, InputError
from hermes_mcp.results import CompactionResult

_ARGUMENTS: dict[str, type] = {
    "compress_context": CompressArguments,
    "prune_tool_outputs": PruneArguments,
    "get_summary": SummaryArguments,
    "recall": RecallArguments,
}
_READERS = ("get_summary", "recall")
# Otherwise it hides a tool until the model searches for it, and gives our plugin a path for a long result.
_CLAUDE_CODE_HINTS = {"anthropic/alwaysLoad": True, "anthropic/maxResultSizeChars": 500_000}
_log = logging.getLogger("hermes_mcp")


@cache
def define_tools() -> dict[str, types.Tool]:
    wording = tomllib.loads((files(__package__) / "texts" / "tools.toml").read_text(encoding="utf-8"))
    result_schema = get_adapter(CompactionResult).json_schema(mode="serialization")
    return {
        name: types.Tool(
            name=name,
            title=wording[name]["title"],
            description=wording[name]["description"],
            input_schema=_build_input_schema(shape, wording[name]),
            output_schema=None if name in _READERS else result_schema,
            annotations=types.ToolAnnotations(
                read_only_hint=name in _READERS,
                destructive_hint=False,
                idempotent_hint=True,
                open_world_hint=False,
            ),
            _meta=_CLAUDE_CODE_HINTS,
        )
        for name, shape in _ARGUMENTS.items()
    }


def _build_input_schema(shape: type, wording: dict[str, Any]) -> dict[str, Any]:
    """Build a schema of types alone: a host pays for it on every request, and an error explains a bound."""
    properties = {}
    for name, full in get_adapter(shape).json_schema()["properties"].items():
        plain = full.get("anyOf", [full])[0]
        properties[name] = {key: plain[key] for key in ("type", "enum") if key in plain}
        if "items" in plain:
            properties[name]["items"] = {"type": plain["items"]["type"]}
        if name in wording["arguments"]:
            properties[name]["description"] = wording["arguments"][name]
    required = {"required": wording["required"]} if "required" in wording else {}
    return {"type": "object", "properties": properties, **required, "additionalProperties": False}


async def call(compactor: Compactor, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    started, outcome = time.perf_counter(), "status=cancelled"
    try:
        if name not in _ARGUMENTS:
            raise InputError(f"There is no tool {name[:80]!r}. The tools are: {', '.join(_ARGUMENTS)}.")
        # An argument and no tool of its own, since Claude Code lets a plugin call only what the model sees.
        method = "compact_for_host" if name == "compress_context" and "host" in arguments else name
        answer: str | CompactionResult = await getattr(compactor, method)(**arguments)
        if isinstance(answer, str):
            outcome = f"status=ok chars={len(answer)}"
            return _make_reply(answer)
        outcome = (
            f"status={answer.status} tokens_before={answer.tokens_before} tokens_after={answer.tokens_after}"
        )
        structured = answer.to_dict()
        return _make_reply(await asyncio.to_thread(json.dumps, structured, ensure_ascii=False), structured)
    except Exception as error:
        # An error's message may quote the conversation, so the log gets its class alone.
        outcome = f"status=error cause={type(error).__name__}"
        is_ours = isinstance(error, HermesError)
        return _make_reply(str(error) if is_ours else f"hermes-mcp has a bug: {error!r:.300}", is_error=True)
    finally:
        tool = name if name in _ARGUMENTS else "unknown"
        _log.info("tool=%s %s ms=%d", tool, outcome, 1000 * (time.perf_counter() - started))


def _make_reply(
    text: str, structured: dict[str, Any] | None = None, *, is_error: bool = False
) -> types.CallToolResult:
    if is_error:  # it may quote a bad argument, and half a surrogate pair would end the connection
        text = text.encode(errors="replace").decode()
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
    return types.CallToolResult(content=content, structured_content=structured, is_error=is_error)
