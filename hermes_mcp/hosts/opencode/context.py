"""The messages that OpenCode's plugin sends: those of a request, as its hooks get them."""

from typing import Any

from hermes_mcp.formats.base import to_text
from hermes_mcp.hosts.logs.reader import Record, get_object, get_text, list_blocks
from hermes_mcp.hosts.logs.turns import make_result, make_text
from hermes_mcp.hosts.plugins.context import read_checkpoint, refuse_role
from hermes_mcp.model.conversation import Message

_CHECKPOINT = "<conversation-checkpoint>"


def convert(message: Record) -> list[Message]:
    blocks = [block for part in list_blocks(message.get("content")) for block in _convert_part(part)]
    match message.get("role"):
        case "checkpoint":
            return [read_checkpoint(get_text(message, "summary"))]
        case "user" if blocks and get_text(blocks[0], "text").startswith(_CHECKPOINT):
            return [read_checkpoint(blocks[0]["text"])]
        case "user" if "typed" in message:
            # Beside the person's words stand skills and attached files.
            words = [block for block in blocks if block.get("text", message["typed"]) == message["typed"]]
            added = [block for block in blocks if block not in words]
            return [{"role": "user", "content": added, "isMeta": True}, {"role": "user", "content": words}]
        case "user" | "system" as role:
            return [{"role": "user", "content": blocks, "isMeta": role == "system"}]
        case "assistant":
            # A provider's own tool is answered inside the reply.
            results = [block for block in blocks if block["type"] == "tool_result"]
            said = [block for block in blocks if block["type"] != "tool_result"]
            return [{"role": "assistant", "content": said}, {"role": "user", "content": results}]
        case "tool":
            return [{"role": "user", "content": blocks}]
    raise refuse_role("OpenCode", message)


def _convert_part(part: Record) -> list[Record]:
    match part.get("type"):
        case "text":
            return [make_text(text)] if (text := get_text(part, "text")) else []
        case "reasoning":
            return [{"type": "thinking", "thinking": get_text(part, "text")}]
        case "tool-call":
            call = {"id": part.get("id"), "name": part.get("name"), "input": part.get("input") or {}}
            return [{"type": "tool_use", **call}]
        case "tool-result":
            result = get_object(part, "result")
            return [make_result(part.get("id"), _convert_value(result), failed=result.get("type") == "error")]
        case "media" | "file":
            return [{"type": "image", "source": {"type": "url", "url": to_text(part)}}]
        case "effort":
            return []
    return [make_text(to_text(part))]


def _convert_value(result: Record) -> Any:
    if result.get("type") == "error" and not get_object(result, "value").get("content"):
        error = get_object(get_object(result, "value"), "error")
        return get_text(error, "message") or to_text(result.get("value"))
    if result.get("type") != "content":
        return to_text(result.get("value"))
    return [block for part in list_blocks(result.get("value")) for block in _convert_part(part)]
