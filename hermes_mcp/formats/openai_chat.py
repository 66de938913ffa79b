"""OpenAI Chat Completions messages."""

from collections.abc import Mapping
from typing import Any

from hermes_mcp.formats.base import to_text
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    BlockFormat,
    get_block_type,
    read_block,
    read_content,
    read_result,
    read_thinking,
    read_user,
    says_something,
    strip_thinking_blocks,
    walk_blocks,
)
from hermes_mcp.formats.passages import name_speaker, read_call
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.text_calls import add_calls_in_text
from hermes_mcp.formats.treatments import WHOLE, Treatment, prunable_result
from hermes_mcp.model.conversation import Call, Message, Passage, Place

ROLES: Mapping[str, Treatment] = {
    **dict.fromkeys(SYSTEM_ROLES, Treatment("message", is_standing=True)),
    **dict.fromkeys(("user", "assistant"), Treatment("message")),
    **dict.fromkeys(("tool", "function"), prunable_result(WHOLE)),
}
CALLS: Mapping[str, Treatment] = {
    "function": Treatment("call", arguments=("arguments",), shape="object"),
    "custom": Treatment("call", arguments=("input",), shape="text"),
}

_RESULT_ROLES = tuple(role for role, treatment in ROLES.items() if treatment.kind == "result")
_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
"""Where servers put thinking as plain text."""
_ADAPTER_KEYS = (
    "reasoning_details",
    "anthropic_content_blocks",
    "thinking_blocks",
    "provider_specific_fields",
)
"""Where adapters keep another provider's blocks."""


class OpenAIChat(BlockFormat):
    name = "openai"
    shape = "OpenAI chat messages (`role`, `content`, `tool_calls`, `tool_call_id`)"
    content_keys = frozenset(
        {"content", "refusal", "audio", "tool_calls", "function_call"}
        | {*_REASONING_KEYS, "reasoning_details", "thinking_blocks"}
    )
    block_keys = BlockFormat.block_keys | {"function", "custom"}
    framing_keys = BlockFormat.framing_keys | {"tool_call_ids", "index"}

    def recognizes(self, message: Message) -> bool:
        is_result = message.get("role") in _RESULT_ROLES and ("content" in message or "parts" not in message)
        return is_result or bool(message.get("tool_calls") or message.get("function_call"))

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
            passages = name_speaker(_read_reply(index, message), message.get("name"))
            calls = [
                _read_call(call, at)
                for at, call in walk_blocks(message.get("tool_calls"), (index, "tool_calls"))
            ]
            if legacy := message.get("function_call"):
                calls.append(_read_call(legacy, (index, "function_call")))
            builder.add_reply(
                index, [*passages, *calls] if calls else add_calls_in_text(passages), joins=False
            )

    def strip_thinking(self, message: Message) -> Message | None:
        # Adapters such as LiteLLM, OpenRouter and LangChain carry Anthropic's signed thinking in this format.
        kept = _strip_adapters_thinking(strip_thinking_blocks(message))
        if kept is message or says_something(kept.get("content")):
            return kept
        return {**kept, "content": None} if kept.get("tool_calls") else None


def _strip_adapters_thinking(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a message, or its nested fields, without Anthropic's thinking. Gemini's signatures must stay."""
    for key in _ADAPTER_KEYS:
        old = new = fields.get(key)
        if isinstance(old, dict):
            new = _strip_adapters_thinking(old)
        elif isinstance(old, list) and (key == "thinking_blocks" or any(map(_is_anthropics, old))):
            new = [block for block in old if key != "thinking_blocks" and not _is_anthropics(block)]
        if old and new is not old:
            fields = {
                name: new if name == key else value for name, value in fields.items() if new or name != key
            }
    return fields


def _is_anthropics(block: Any) -> bool:
    kind = get_block_type(block)
    if kind.startswith("reasoning."):  # OpenRouter's, for which Anthropic's is the default format
        origin = to_text(block.get("format"))
        return origin.startswith("anthropic") if origin else bool(block.get("signature"))
    return kind in THINKING


def _read_reply(index: int, message: Message) -> list[Passage]:
    key = next((key for key in _REASONING_KEYS if message.get(key)), "")
    passages = read_content("thinking", message.get(key), (index, key)) if key else []
    key = "content" if message.get("content") else "refusal"
    for at, block in walk_blocks(message.get(key), (index, key)):
        if get_block_type(block) in THINKING:
            passages += read_thinking(block, at)
        elif get_block_type(block) != "tool_use":  # an adapter's copy of an entry of `tool_calls`
            passages += read_block("assistant", block, at)
    return passages


def _read_call(call: Any, place: Place) -> Call:
    if not isinstance(call, dict):
        return read_call("", "", call, None)
    for wrapper, treatment in CALLS.items():
        if isinstance(body := call.get(wrapper), dict):
            at = (*place, wrapper, key := treatment.arguments[0])
            return read_call(body.get("name"), call.get("id"), body.get(key), at, shape=treatment.shape)
    return read_call(call.get("name"), call.get("id"), call.get("arguments"), (*place, "arguments"))


FORMAT = OpenAIChat()
