"""OpenAI Chat Completions messages."""

from typing import Any

from hermes_mcp.formats.base import StepBuilder, to_text
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    BlockFormat,
    find_calls_in_text,
    get_block_type,
    read_block,
    read_call,
    read_content,
    read_result,
    read_thinking,
    read_user,
    says_something,
    strip_thinking_blocks,
    walk_blocks,
)
from hermes_mcp.model.conversation import Call, Message, Passage, Place

_RESULT_ROLES = ("tool", "function")


class OpenAIChat(BlockFormat):
    name = "openai"
    shape = "OpenAI chat messages (`role`, `content`, `tool_calls`, `tool_call_id`)"
    content_keys = frozenset(
        {"content", "refusal", "audio", "tool_calls", "function_call"}
        | {"reasoning", "reasoning_content", "reasoning_details", "reasoning_text"}
        | {"thinking", "thinking_blocks"}
    )
    block_keys = BlockFormat.block_keys | {"function", "custom"}
    framing_keys = BlockFormat.framing_keys | {"tool_call_ids", "index"}

    def recognizes(self, message: Message) -> bool:
        return message.get("role") in _RESULT_ROLES or bool(
            message.get("tool_calls") or message.get("function_call")
        )

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        role, content, place = message.get("role"), message.get("content"), (index, "content")
        if role in SYSTEM_ROLES:
            builder.add("fixed", index, read_content("system", content, place))
        elif role in USER_ROLES:
            read_user(builder, index, message)
        elif role in _RESULT_ROLES:
            ids = [
                call_id
                for _, call_id in walk_blocks(message.get("tool_call_id") or message.get("tool_call_ids"), ())
            ]
            answered = [builder.answer(index, call_id=to_text(call_id)) for call_id in ids or [""]]
            builder.add_results(index, read_result(answered[0], content, place))
        else:
            passages = _read_reply(message, place)
            calls = [
                _read_call(call, at)
                for at, call in walk_blocks(message.get("tool_calls"), (index, "tool_calls"))
            ]
            if legacy := message.get("function_call"):
                calls.append(_read_call(legacy, (index, "function_call")))
            builder.add_reply(index, [*passages, *(calls or find_calls_in_text(passages))], joins=False)

    def strip_thinking(self, message: Message) -> Message | None:
        # Adapters such as LiteLLM and LangChain carry Anthropic's signed thinking in this format.
        kept = strip_thinking_blocks(message)
        if kept.get("thinking_blocks"):
            kept = {key: value for key, value in kept.items() if key != "thinking_blocks"}
        if kept is message or says_something(kept.get("content")):
            return kept
        return {**kept, "content": None} if kept.get("tool_calls") else None


def _read_reply(message: Message, place: Place) -> list[Passage]:
    passages = read_content("thinking", message.get("reasoning_content") or message.get("reasoning"), place)
    for at, block in walk_blocks(message.get("content") or message.get("refusal"), place):
        if get_block_type(block) in THINKING:
            passages += read_thinking(block, at)
        elif get_block_type(block) != "tool_use":  # an adapter's copy of an entry of `tool_calls`
            passages += read_block("assistant", block, at)
    return passages


def _read_call(call: Any, place: Place) -> Call:
    if not isinstance(call, dict):
        return read_call("", "", call, None)
    for wrapper, key in (("function", "arguments"), ("custom", "input")):
        if isinstance(body := call.get(wrapper), dict):
            return read_call(body.get("name"), call.get("id"), body.get(key), (*place, wrapper, key))
    return read_call(call.get("name"), call.get("id"), call.get("arguments"), (*place, "arguments"))


FORMAT = OpenAIChat()
