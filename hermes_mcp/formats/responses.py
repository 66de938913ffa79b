"""OpenAI Responses items."""

from typing import Any

from hermes_mcp.formats.base import StepBuilder, to_text
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    USER_ROLES,
    BlockFormat,
    get_block_type,
    has_block,
    read_call,
    read_content,
    read_result,
    read_user,
)
from hermes_mcp.model.conversation import Message, Passage, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter

_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_SPEAKERS = (*SYSTEM_ROLES, *USER_ROLES, "ai", "assistant", "tool")
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "code", "queries", "revised_prompt")


class Responses(BlockFormat):
    name = "responses"
    shape = "OpenAI Responses items (such as `message`, `function_call` and `function_call_output`)"
    block_keys = BlockFormat.block_keys | {"summary", "output", "outputs", "results", "tools"}
    framing_keys = BlockFormat.framing_keys | {"approval_request_id"}
    specially_counted_keys = BlockFormat.specially_counted_keys | {"result"}

    def recognizes(self, item: Message) -> bool:
        return "role" not in item and "type" in item

    def resembles(self, item: Message) -> bool:
        return has_block(item.get("content"), "input_text", "output_text", "input_image")

    def is_message(self, item: Message) -> bool:
        return isinstance(item.get("role", item.get("type")), str)

    def is_turn(self, item: Message) -> bool:
        return "role" in item or "call_id" in item

    def has_content(self, item: Message) -> bool:
        return "content" in item or get_block_type(item) not in ("", "message")

    def find_foreign_sign(self, item: Message) -> str | None:
        if "role" not in item and item["type"] in _SPEAKERS:  # as LangChain saves a message
            return f"it has the `type` {item['type']!r} in place of a `role`"
        return super().find_foreign_sign(item)

    def read(self, builder: StepBuilder, index: int, item: Message) -> None:
        kind, role, place = get_block_type(item), item.get("role"), (index, "content")
        if role in SYSTEM_ROLES:
            builder.add("fixed", index, read_content("system", item.get("content"), place))
        elif role in USER_ROLES:
            read_user(builder, index, item)
        elif kind.endswith("_output") or kind == "mcp_approval_response":
            _read_output(builder, index, item)
        elif kind.startswith("compaction"):
            builder.add_reply(index, [], joins=False)
            builder.mark_reply_fixed()
        else:
            builder.add_reply(index, _read_reply(index, item), joins=True)

    def count_field(self, owner: dict[str, Any], key: str, counter: TokenCounter) -> int:
        is_image = key == "result" and owner.get("type") == "image_generation_call"
        return MEDIA_TOKENS if is_image else super().count_field(owner, key, counter)

    def write_text_block(self, text: str) -> dict[str, Any]:
        return {"type": "input_text", "text": text}

    def write_user_message(self, text: str) -> Message:
        return {"type": "message", "role": "user", "content": [self.write_text_block(text)]}


def _read_output(builder: StepBuilder, index: int, item: Message) -> None:
    call_id = to_text(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
    builder.reopen(call_id)
    output = item.get("output", item.get("tools"))
    place = (index, "output") if item["type"] in _TEXT_OUTPUTS else None
    content = [output] if get_block_type(output) else output
    builder.add_results(index, read_result(builder.answer(index, call_id=call_id), content, place))


def _read_reply(index: int, item: Message) -> list[Passage]:
    kind, place = get_block_type(item), (index, "content")
    if "role" in item:
        return read_content("assistant", item.get("content"), place)
    if kind == "reasoning":
        found = read_content("thinking", item.get("summary") or item.get("content"), place)
        return found or [make_passage("thinking", "")]
    if not kind.endswith(("_call", "_request")):
        return [make_passage("host", to_text(item))]
    key = next((key for key in _ARGUMENT_KEYS if key in item), "arguments")
    call = read_call(
        item.get("name") or kind.removesuffix("_call"),
        item.get("call_id") or item.get("id"),
        item.get(key),
        (index, key) if kind == "function_call" else None,
        needs_result=bool(item.get("call_id")) or kind.endswith("_request"),
    )
    # A tool that the provider ran carries its outcome in the call's own item.
    outcome = item.get("output") or item.get("outputs") or item.get("results")
    image = [make_passage("media", to_text(item["result"]))] if item.get("result") else []
    return [call, *read_content("host", to_text(outcome), place), *image]


FORMAT = Responses()
