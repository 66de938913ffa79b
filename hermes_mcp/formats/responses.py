"""OpenAI Responses items."""

from typing import Any

from hermes_mcp.formats.base import Format, StepBuilder
from hermes_mcp.formats.content import SYSTEM_ROLES, USER_ROLES, as_text, block_type, has_block, read_content
from hermes_mcp.formats.tool_calls import read_call
from hermes_mcp.formats.tool_results import read_result
from hermes_mcp.formats.user_role import read_user
from hermes_mcp.model.conversation import Message, Passage, make_passage

_TEXT_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation", "code", "queries", "revised_prompt")


def _recognizes(item: Message) -> bool:
    return "role" not in item


def _resembles(item: Message) -> bool:
    return has_block(item.get("content"), "input_text", "output_text", "input_image")


def _read(builder: StepBuilder, index: int, item: Message) -> None:
    kind, role, place = block_type(item), item.get("role"), (index, "content")
    if role in SYSTEM_ROLES:
        builder.add("fixed", index, read_content("system", item.get("content"), place))
    elif role in USER_ROLES:
        read_user(builder, index, item)
    elif kind.endswith("_output") or kind == "mcp_approval_response":
        _read_output(builder, index, item)
    elif kind.startswith("compaction"):
        builder.add_reply(index, [], joins=False)
        builder.fix_reply()
    else:
        builder.add_reply(index, _reply_passages(index, item), joins=True)


def _read_output(builder: StepBuilder, index: int, item: Message) -> None:
    call_id = as_text(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
    builder.reopen(call_id)
    output = item.get("output", item.get("tools"))
    place = (index, "output") if item["type"] in _TEXT_OUTPUTS else None
    content = [output] if block_type(output) else output
    builder.add_results(index, read_result(builder.answer(index, call_id=call_id), content, place))


def _reply_passages(index: int, item: Message) -> list[Passage]:
    kind, place = block_type(item), (index, "content")
    if "role" in item:
        return read_content("assistant", item.get("content"), place)
    if kind == "reasoning":
        found = read_content("thinking", item.get("summary") or item.get("content"), place)
        return found or [make_passage("thinking", "")]
    if not kind.endswith(("_call", "_request")):
        return [make_passage("host", as_text(item))]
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
    image = [make_passage("media", as_text(item["result"]))] if item.get("result") else []
    return [call, *read_content("host", as_text(outcome), place), *image]


def _text_block(text: str) -> dict[str, Any]:
    return {"type": "input_text", "text": text}


def _user_message(text: str) -> Message:
    return {"type": "message", "role": "user", "content": [_text_block(text)]}


FORMAT = Format(
    name="responses",
    recognizes=_recognizes,
    resembles=_resembles,
    read=_read,
    user_message=_user_message,
    text_block=_text_block,
)
