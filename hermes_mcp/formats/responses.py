"""OpenAI Responses items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hermes_mcp.formats.base import to_text
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    USER_ROLES,
    BlockFormat,
    get_block_type,
    has_block,
    read_content,
    read_result,
    read_user,
)
from hermes_mcp.formats.passages import Answered, Attachment, join_result, join_texts_as_result, read_call
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.treatments import EACH, OTHER, WHOLE, Path, Treatment, find_texts, prunable_result
from hermes_mcp.model.conversation import Message, Passage, Place, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter

_STANDING = Treatment("other", is_standing=True)
_ANY_ARGUMENTS = ("arguments", "input", "action", "operation", "code", "queries", "revised_prompt")
_VIDEO_CALL = Treatment("call", arguments=("video_id", "file_id"))


def _hosted_call(arguments: str, *output: Path) -> Treatment:
    return Treatment("hosted_call", arguments=(arguments,), output=output, is_prunable=bool(output))


ITEMS: Mapping[str, Treatment] = {
    "message": Treatment("message"),
    "reasoning": Treatment("thinking"),
    "function_call": Treatment("call", arguments=("arguments",), shape="object"),
    "function_call_output": prunable_result(WHOLE),
    "custom_tool_call": Treatment("call", arguments=("input",), shape="text"),
    "custom_tool_call_output": prunable_result(WHOLE),
    "local_shell_call": Treatment("call", arguments=("action",), shape="typed"),
    "local_shell_call_output": prunable_result(WHOLE),
    "shell_call": Treatment("call", arguments=("action",), shape="typed"),
    "shell_call_output": prunable_result(("output", EACH, "stdout"), ("output", EACH, "stderr")),
    "apply_patch_call": Treatment("call", arguments=("operation",), shape="typed"),
    "apply_patch_call_output": prunable_result(WHOLE),
    "computer_call": Treatment("call", arguments=("action", "actions")),
    "computer_call_output": Treatment("result"),
    "clock_call": Treatment("call"),
    "clock_call_output": Treatment("result"),
    "video_metadata_call": _VIDEO_CALL,
    "video_metadata_call_output": Treatment("result"),
    "video_read_call": _VIDEO_CALL,
    "video_read_call_output": prunable_result(WHOLE),
    "multi_agent_call": Treatment("call", arguments=("arguments",)),
    "multi_agent_call_output": prunable_result(("output", EACH, "text")),
    "tool_search_call": Treatment("call", arguments=("arguments",)),
    "tool_search_output": Treatment("result", is_standing=True),
    "mcp_approval_request": Treatment("call", arguments=("arguments",)),
    "mcp_approval_response": Treatment("result"),
    "program": _hosted_call("code"),
    "program_output": Treatment("result"),  # a program is replayed whole
    "mcp_call": _hosted_call("arguments", ("output",)),
    "web_search_call": _hosted_call("action", ("results", EACH, "snippet")),
    "file_search_call": _hosted_call("queries", ("results", EACH, "text")),
    "code_interpreter_call": _hosted_call("code", ("outputs", EACH, "logs")),
    "image_generation_call": _hosted_call("revised_prompt"),
    "compaction": Treatment("compaction", is_standing=True),
    "compaction_trigger": Treatment("framing"),
    "configuration_update": _STANDING,
    "additional_tools": _STANDING,
    "mcp_list_tools": _STANDING,
    **dict.fromkeys(
        ("item_reference", "agent_message", "reasoning_deadline", "current_time_reminder"), OTHER
    ),
}

_SPEAKERS = (*SYSTEM_ROLES, *USER_ROLES, "ai", "assistant", "tool")
_SEPARATOR = {"type": "message", "role": "developer", "content": "[turns left out]"}
"""Stands between two configuration updates, which the provider refuses side by side."""


class Responses(BlockFormat):
    name = "responses"
    shape = "OpenAI Responses items (such as `message`, `function_call` and `function_call_output`)"
    block_keys = (
        BlockFormat.block_keys
        | {"summary", "output", "outputs", "results", "tools", "frames"}
        | {"stdout", "stderr", "logs", "snippet"}
    )
    framing_keys = BlockFormat.framing_keys | {"approval_request_id"}
    specially_counted_keys = BlockFormat.specially_counted_keys | {"result"}

    def recognizes(self, item: Message) -> bool:
        return "role" not in item and "type" in item

    def resembles(self, item: Message) -> bool:
        return has_block(item.get("content"), "input_text", "output_text", "input_image")

    def is_message(self, item: Message) -> bool:
        return isinstance(item.get("role", item.get("type")), str) or _is_reference(item)

    def is_turn(self, item: Message) -> bool:
        return "role" in item or "call_id" in item

    def has_content(self, item: Message) -> bool:
        return "content" in item or get_block_type(item) not in ("", "message") or _is_reference(item)

    def find_foreign_sign(self, item: Message) -> str | None:
        if "role" not in item and item.get("type") in _SPEAKERS:  # as LangChain saves a message
            return f"it has the `type` {item['type']!r} in place of a `role`"
        return super().find_foreign_sign(item)

    def must_be_last(self, item: Message) -> bool:
        return item.get("type") == "compaction_trigger"

    def read(self, builder: StepBuilder, index: int, item: Message) -> None:
        role, treatment = item.get("role"), _find_treatment(item)
        if item == _SEPARATOR or treatment.kind == "framing":
            builder.add("fixed", index, [])
            builder.ties.let_go(index)
        elif role in SYSTEM_ROLES:
            builder.add("fixed", index, read_content("system", item.get("content"), (index, "content")))
        elif role in USER_ROLES:
            read_user(builder, index, item)
        elif treatment.kind == "result":
            _read_output(builder, index, item, treatment)
        elif treatment.kind == "compaction":
            builder.add_reply(index, [], joins=False)
            builder.mark_reply_fixed((index,))
        elif treatment.is_standing and item["type"] != "mcp_list_tools":  # which is part of a reply
            builder.add("fixed", index, [make_passage("system", to_text(item))])
            for setting in _list_settings(index, item):
                builder.ties.hold("setting", setting, (index,))
        else:
            builder.add_reply(index, _read_reply(index, item, treatment), joins=True)
            builder.ties.note_sequel(to_text(item.get("approval_request_id")), index)
            if _is_reference(item):
                builder.mark_calls_hidden()
            elif treatment.is_standing and item.get("tools"):
                builder.ties.hold("listing", to_text(item.get("server_label")), (index,))

    def count_field(self, owner: dict[str, Any], key: str, counter: TokenCounter) -> int:
        is_image = key == "result" and owner.get("type") == "image_generation_call"
        return MEDIA_TOKENS if is_image else super().count_field(owner, key, counter)

    def write_text_block(self, text: str) -> dict[str, Any]:
        return {"type": "input_text", "text": text}

    def write_user_message(self, text: str) -> Message:
        return {"type": "message", "role": "user", "content": [self.write_text_block(text)]}

    def join(self, first: Message, second: Message) -> list[Message]:
        are_updates = first.get("type") == second.get("type") == "configuration_update"
        return [first, dict(_SEPARATOR), second] if are_updates else [first, second]


def _is_reference(item: Message) -> bool:
    """Tell whether an item only names one that the provider has stored. Its `type` is optional."""
    is_bare = isinstance(item.get("id"), str) and item.keys() <= {"id", "type"} and not item.get("type")
    return is_bare or item.get("type") == "item_reference"


def _find_treatment(item: Message) -> Treatment:
    """Look an item's type up. One that is newer than the table goes by its name, and is never edited."""
    kind = "message" if "role" in item else get_block_type(item)
    if kind in ITEMS:
        return ITEMS[kind]
    if kind.endswith("_output"):
        return Treatment("result")
    if kind.startswith("compaction"):
        return ITEMS["compaction"]
    if kind.endswith(("_call", "_request")):
        is_ours = item.get("call_id") or kind.endswith("_request")
        return Treatment("call" if is_ours else "hosted_call", arguments=_ANY_ARGUMENTS)
    return OTHER


def _list_settings(index: int, item: Message) -> list[str]:
    """Name what a standing item sets. It stays until later ones have set all of that again."""
    settings = []
    for key, value in item.items():
        if key == "tools" and value:  # a later change of tools may refer to this one
            settings.append(f"tools at {index}")
        elif key not in ("type", "id") and value is not None:
            parts = [part for part in value if value[part] is not None] if isinstance(value, dict) else [""]
            settings += [f"{key}.{part}" for part in parts]
    return settings


def _read_reply(index: int, item: Message, treatment: Treatment) -> list[Passage]:
    place = (index, "content")
    if "role" in item:
        return read_content("assistant", item.get("content"), place)
    if treatment.kind == "thinking":
        found = read_content("thinking", item.get("summary") or item.get("content"), place)
        return [replace(passage, place=None) for passage in found] or [make_passage("thinking", "")]
    if treatment.kind not in ("call", "hosted_call"):
        return [make_passage("host", to_text(item))]
    return _read_call(index, item, treatment)


def _read_call(index: int, item: Message, treatment: Treatment) -> list[Passage]:
    kind, caller = item["type"], item.get("caller")
    program = to_text(caller.get("caller_id")) if isinstance(caller, dict) else ""
    key = next((key for key in treatment.arguments if item.get(key) is not None), "")
    outcome = _read_outcome(index, item, treatment) if treatment.kind == "hosted_call" else []
    is_async = item.get("async") is True
    is_ours = treatment.kind == "call" and not _is_hosted_search(item)
    stays_open = bool(outcome) or kind in ("program", "mcp_approval_request") or _is_hosted_search(item)
    call = read_call(
        item.get("name") or kind.removesuffix("_call"),
        _get_call_id(item) or (kind if outcome else ""),
        item.get(key),
        (index, key) if treatment.shape and not program else None,
        needs_result=is_ours and not is_async,
        stays_open="until_answered" if is_async else "turn" if stays_open else "",
        caller=program,
        shape=treatment.shape or "typed",
    )
    image = [make_passage("media", to_text(item["result"]))] if item.get("result") else []
    return [call, *outcome, *image]


def _is_hosted_search(item: Message) -> bool:
    return item["type"] in ("tool_search_call", "tool_search_output") and not item.get("call_id")


def _get_call_id(item: Message) -> str:
    if _is_hosted_search(item):  # its output follows it, and nothing else ties the two
        return "tool_search"
    if item["type"] == "mcp_approval_response":
        return to_text(item.get("approval_request_id"))
    return to_text(item.get("call_id") or item.get("id"))


def _read_outcome(index: int, item: Message, treatment: Treatment) -> list[Passage]:
    """Read the outcome of a tool that the provider ran, which the call's own item holds."""
    terms: dict[str, Any] = {"call_id": _get_call_id(item) or item["type"], "flagged": _has_failed(item)}
    if texts := find_texts(item, treatment, (index,)):
        return join_texts_as_result((None, None), texts, **terms)
    outcome = item.get("output") or item.get("outputs") or item.get("results") or item.get("error")
    return join_result((None, None), [to_text(outcome)], None, **terms) if outcome else []


def _has_failed(item: Message) -> bool:
    outputs = (
        item["output"] if item["type"] == "shell_call_output" and isinstance(item.get("output"), list) else []
    )
    endings = [entry.get("outcome") for entry in outputs if isinstance(entry, dict)]
    exited_badly = any(isinstance(end, dict) and end.get("exit_code") != 0 for end in endings)
    return exited_badly or item.get("status") == "failed" or bool(item.get("error"))


def _read_output(builder: StepBuilder, index: int, item: Message, treatment: Treatment) -> None:
    call_id = _get_call_id(item)
    builder.reopen(call_id)
    answered = builder.answer(index, call_id=call_id)
    terms: dict[str, Any] = {
        "call_id": call_id,
        "flagged": _has_failed(item),
        "is_running": item.get("approve") is True,  # the approved call is still to come
        "block": (index,) if answered[1] and answered[1].stays_open == "until_answered" else None,
    }
    output = item.get("output", item.get("tools", item.get("result")))
    place = (index, "output") if treatment.output == (WHOLE,) else None
    if place is None and (texts := find_texts(item, treatment, (index,))):
        passages = join_texts_as_result(answered, texts, **terms)
    elif item["type"] == "video_read_call_output" and isinstance(output, dict):
        passages = _read_clip(answered, output, place, terms)
    elif get_block_type(output):  # one block, such as a screenshot
        passages = read_result(answered, [output], None, **terms)
    else:
        passages = read_result(answered, output, place, **terms)
    builder.add_results(index, passages)
    for tool in output if treatment.is_standing and isinstance(output, list) else ():
        builder.ties.hold("tool", _name_tool(tool), (index,))


def _read_clip(
    answered: Answered, output: dict[str, Any], place: Place | None, terms: dict[str, Any]
) -> list[Passage]:
    frames = output["frames"] if isinstance(output.get("frames"), list) else []
    parts = [Attachment("frame", to_text(frame)) for frame in frames]
    parts += [Attachment("audio", to_text(output["audio"]))] if output.get("audio") else []
    return join_result(answered, parts, place, **terms)


def _name_tool(tool: Any) -> str:
    """Name a loaded tool. A namespace or a server is loaded in parts, so each part counts by itself."""
    return to_text(
        tool["name"] if get_block_type(tool) in ("function", "custom") and "name" in tool else tool
    )


FORMAT = Responses()
