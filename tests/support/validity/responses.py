"""The rules of OpenAI's Responses API."""

from itertools import pairwise

from tests.support.validity.common import argument_faults, content_faults, fields, objects, types

_ROLES = ("system", "developer", "user", "assistant")
# Calls whose answer is an item of its own. The others (web search) hold their result.
_CALL_OF = {
    f"{tool}_call_output": f"{tool}_call"
    for tool in (
        *("function", "custom_tool", "computer", "local_shell", "shell", "apply_patch"),
        *("clock", "video_metadata", "video_read", "multi_agent"),
    )
} | {
    "tool_search_output": "tool_search_call",
    "program_output": "program",
    "mcp_approval_response": "mcp_approval_request",
}
_CALLS = set(_CALL_OF.values())
# The field that holds each output, and the types that it may have.
_SHAPES = {
    "function_call_output": ("output", (str, list)),
    "custom_tool_call_output": ("output", (str, list)),
    "computer_call_output": ("output", dict),
    "local_shell_call_output": ("output", str),
    "shell_call_output": ("output", list),
    "clock_call_output": ("output", str),
    "video_metadata_call_output": ("output", (str, dict)),
    "video_read_call_output": ("output", (str, dict)),
    "multi_agent_call_output": ("output", list),
    "tool_search_output": ("tools", list),
    "program_output": ("result", str),
}


def faults(items):
    for item, following in pairwise([*items, None]):
        yield from _item(item)
        yield from _neighbours(kind_of(item), following)
    yield from _pairing([item for item in items if not _is_hosted_search(item)])
    yield from _hosted_searches(filter(_is_hosted_search, items))
    yield from _references(items)


def kind_of(item):
    return str(item.get("type") or ("item_reference" if item.keys() == {"id"} else "message"))


def _item(item):
    kind = kind_of(item)
    if kind == "message":
        if item.get("role") not in _ROLES:
            yield "unknown role"
        yield from content_faults(item.get("content"))
        wrong = "input_text" if item.get("role") == "assistant" else "output_text"
        yield from ["text part of the wrong direction"] * types(objects(item.get("content"))).count(wrong)
    elif kind in ("function_call", "mcp_call", "mcp_approval_request", "multi_agent_call"):
        yield from argument_faults(item.get("arguments"))
    elif kind in _SHAPES:
        key, allowed = _SHAPES[kind]
        if item.get(key) is None:
            yield "missing output"
        elif not (isinstance(item[key], allowed) and _has_right_parts(kind, item[key])):
            yield "output of the wrong shape"


def _has_right_parts(kind, output):
    if kind == "computer_call_output":
        return output.get("type") == "computer_screenshot" and ("image_url" in output or "file_id" in output)
    if kind == "shell_call_output":
        return all({"stdout", "stderr", "outcome"} <= fields(chunk).keys() for chunk in output)
    if kind in ("function_call_output", "custom_tool_call_output"):
        return all(part.startswith("input_") for part in types(objects(output)))
    return True


def _neighbours(kind, following):
    if kind == "reasoning" and not (following and _is_from_model(following)):
        yield "reasoning without its following item"
    if kind == "compaction_trigger" and following is not None:
        yield "compaction_trigger not last"
    if kind == "configuration_update" and following and kind_of(following) == kind:
        yield "adjacent configuration updates"


def _pairing(items):
    """An output may come any time after its call, until the id is used again."""
    waiting = {}
    for position, item in enumerate(items):
        kind = kind_of(item)
        id = repr(item.get("call_id") or item.get("approval_request_id") or item.get("id"))
        caller = fields(item.get("caller")).get("caller_id")
        if caller and ("program", repr(caller)) not in waiting:
            yield "caller without its program"
        if kind in _CALLS:
            if (kind, id) in waiting:
                yield "unanswered call"
            waiting[kind, id] = position
        elif kind in _CALL_OF and waiting.pop((_CALL_OF[kind], id), None) is None:
            yield "result without call"
    for position in waiting.values():
        yield from _left_open(items[position], items[position + 1 :])


def _left_open(call, later):
    if call.get("async"):
        return
    if any(item.get("role") == "user" for item in later):
        yield "unanswered call"
    elif kind_of(call) != "program":  # A program stays open while its calls are answered.
        yield "unanswered call" if _model_spoke_after_an_output(later) else "trailing unanswered call"


def _model_spoke_after_an_output(items):
    outputs = [position for position, item in enumerate(items) if kind_of(item) in _CALL_OF]
    return bool(outputs) and any(map(_is_from_model, items[outputs[0] :]))


def _is_hosted_search(item):
    return item.get("execution") == "server" and kind_of(item).startswith("tool_search_")


def _hosted_searches(items):
    """These have a null `call_id`, so they pair by order."""
    waiting = 0
    for item in items:
        if kind_of(item) == "tool_search_call":
            waiting += 1
        elif waiting:
            waiting -= 1
        else:
            yield "result without call"
    yield from ["unanswered call"] * waiting


def _references(items):
    requests = [item.get("id") for item in items if kind_of(item) == "mcp_approval_request"]
    for item in items:
        if kind_of(item) == "mcp_call" and item.get("approval_request_id") not in (None, *requests):
            yield "approved call without its request"
    ids = [repr(item["id"]) for item in items if item.get("id") and kind_of(item) in ("message", "reasoning")]
    yield from ["duplicate item id"] * (len(ids) - len(set(ids)))


def _is_from_model(item):
    kind = kind_of(item)
    return (
        item.get("role") == "assistant"
        or kind in ("reasoning", "program", "mcp_list_tools", "item_reference")
        or kind.endswith(("_call", "_request"))
    )
