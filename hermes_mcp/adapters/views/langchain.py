"""LangChain's messages, as Anthropic's blocks and back."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage

from hermes_mcp.adapters.views import Block, Translation, make_text, match_edits
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Message

_ARGUMENT_KEYS = {"tool_use": "input", "tool_call": "args", "function_call": "arguments"}
"""The blocks that repeat an entry of `tool_calls`, and where each has the arguments."""
_SIGNED_THINKING = ("thinking", "redacted_thinking")
_THINKING = (*_SIGNED_THINKING, "reasoning", "reasoning_content")
_MEDIA = ("audio", "video", "media")


def _view(message: AnyMessage) -> Message:
    """Show what a provider is sent of a message. An `artifact`, say, is neither counted nor archived."""
    viewed = list(_view_blocks(message))
    blocks = [block for _, block in viewed if block]
    if isinstance(message, ToolMessage):
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}
        return {"role": "user", "content": [result | {"is_error": message.status == "error"}]}
    if isinstance(message, AIMessage):
        thoughts = [own for own, block in viewed if not block and _get_kind(own) in _THINKING]
        return {"role": "assistant", "content": blocks + _view_calls(message), "thinking": thoughts}
    role = getattr(message, "role", "system" if isinstance(message, SystemMessage) else "user")
    return {"role": role, "content": blocks, "name": message.name}


def _view_blocks(message: AnyMessage) -> Iterator[tuple[Any, Block | None]]:
    """Yield each block of a message with its view. One that has none must stay as it is."""
    origin = "".join(to_text(message.response_metadata.get(key)) for key in ("model_provider", "model_name"))
    is_claude = "anthropic" in origin or "claude" in origin
    for own in [message.content] if isinstance(message.content, str) else message.content:
        kind = _get_kind(own)
        if isinstance(own, str):
            yield own, make_text(own) if own else None
        elif kind in _THINKING:
            # Claude's is bound to all that precedes it, and has to go after an edit. Others' has to stay.
            is_bound = is_claude or (kind in _SIGNED_THINKING and not origin)
            yield own, {"thinking": own.get("reasoning"), **own, "type": "thinking"} if is_bound else None
        elif kind in _ARGUMENT_KEYS and isinstance(message, AIMessage):
            yield own, None
        else:
            yield own, own | {"type": "file"} if kind in _MEDIA else own


def _view_calls(message: AIMessage) -> list[Block]:
    calls = (*message.tool_calls, *message.invalid_tool_calls)
    return [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]} for call in calls
    ]


def _get_kind(block: Any) -> str:
    if not isinstance(block, dict):
        return "text"
    return (
        _get_kind(block.get("value")) if block.get("type") == "non_standard" else to_text(block.get("type"))
    )


def _edit(message: AnyMessage, edited: Message) -> AnyMessage:
    content = edited["content"][0]["content"] if isinstance(message, ToolMessage) else edited["content"]
    if isinstance(content, str):
        return message.model_copy(update={"content": content})
    viewed = list(_view_blocks(message))
    calls = _view_calls(message) if isinstance(message, AIMessage) else []
    edits = match_edits([block for _, block in viewed if block] + calls, content)
    pairs = [(own, block, next(edits) if block else None) for own, block in viewed]
    blocks: list[Any] = [own if new is block else new for own, block, new in pairs if new or not block]
    shortened = {
        new["id"]: new["input"] for old, new in zip(calls, edits, strict=True) if new and new is not old
    }
    update: dict[str, Any] = {"content": [_shorten_call(block, shortened) for block in blocks]}
    if isinstance(message.content, str):
        update["content"] = "".join(block if isinstance(block, str) else block["text"] for block in blocks)
    if isinstance(message, AIMessage):
        update["tool_calls"] = [
            call | {"args": shortened.get(call["id"], call["args"])} for call in message.tool_calls
        ]
    return message.model_copy(update=update)


def _shorten_call(block: Any, shortened: dict[str, Any]) -> Any:
    key = _ARGUMENT_KEYS.get(_get_kind(block))
    if not (key and (arguments := shortened.get(block.get("call_id") or block.get("id")))):
        return block
    return block | {key: to_text(arguments) if isinstance(block.get(key), str) else arguments}


TRANSLATION = Translation[AnyMessage]("anthropic", _view, _edit, lambda new: HumanMessage(new["content"]))
