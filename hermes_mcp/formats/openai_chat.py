"""OpenAI Chat Completions messages."""

from typing import Any

from hermes_mcp.formats.base import Format, StepBuilder
from hermes_mcp.formats.content import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    as_text,
    block_type,
    blocks,
    read_block,
    read_content,
    says_something,
    without_thinking_blocks,
)
from hermes_mcp.formats.tool_calls import calls_in_text, read_call
from hermes_mcp.formats.tool_results import read_result
from hermes_mcp.formats.user_role import read_user
from hermes_mcp.model.conversation import Call, Message, Passage, Place

_RESULT_ROLES = ("tool", "function")


def _recognizes(message: Message) -> bool:
    return message.get("role") in _RESULT_ROLES or bool(
        message.get("tool_calls") or message.get("function_call")
    )


def _read(builder: StepBuilder, index: int, message: Message) -> None:
    role, content, place = message.get("role"), message.get("content"), (index, "content")
    if role in SYSTEM_ROLES:
        builder.add("fixed", index, read_content("system", content, place))
    elif role in USER_ROLES:
        read_user(builder, index, message)
    elif role in _RESULT_ROLES:
        ids = [
            call_id for _, call_id in blocks(message.get("tool_call_id") or message.get("tool_call_ids"), ())
        ]
        answered = [builder.answer(index, call_id=as_text(call_id)) for call_id in ids or [""]]
        builder.add_results(index, read_result(answered[0], content, place))
    else:
        passages = _reply_passages(message, place)
        calls = [
            _read_call(call, at) for at, call in blocks(message.get("tool_calls"), (index, "tool_calls"))
        ]
        if legacy := message.get("function_call"):
            calls.append(_read_call(legacy, (index, "function_call")))
        builder.add_reply(index, [*passages, *(calls or calls_in_text(passages))], joins=False)


def _reply_passages(message: Message, place: Place) -> list[Passage]:
    passages = read_content("thinking", message.get("reasoning_content") or message.get("reasoning"), place)
    for at, block in blocks(message.get("content") or message.get("refusal"), place):
        if block_type(block) in THINKING:
            passages += read_content("thinking", block.get("thinking"), at)
        elif block_type(block) != "tool_use":  # an adapter's copy of an entry of `tool_calls`
            passages += read_block("assistant", block, at)
    return passages


def _read_call(call: Any, place: Place) -> Call:
    if not isinstance(call, dict):
        return read_call("", "", call, None)
    for wrapper, key in (("function", "arguments"), ("custom", "input")):
        if isinstance(body := call.get(wrapper), dict):
            return read_call(body.get("name"), call.get("id"), body.get(key), (*place, wrapper, key))
    return read_call(call.get("name"), call.get("id"), call.get("arguments"), (*place, "arguments"))


def _without_thinking(message: Message) -> Message | None:
    """Adapters such as LiteLLM and LangChain carry Anthropic's signed thinking in this format."""
    kept = without_thinking_blocks(message)
    if kept.get("thinking_blocks"):
        kept = {key: value for key, value in kept.items() if key != "thinking_blocks"}
    if kept is message or says_something(kept.get("content")):
        return kept
    return {**kept, "content": None} if kept.get("tool_calls") else None


FORMAT = Format(name="openai", recognizes=_recognizes, read=_read, without_thinking=_without_thinking)
