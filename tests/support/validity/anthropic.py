"""The rules of Anthropic's Messages API."""

from itertools import groupby

from tests.support.validity.citations import anthropic_citation_faults
from tests.support.validity.common import blocks_of, content_faults, fields, objects, pairing, types

_THINKING = ("thinking", "redacted_thinking")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_TOOL_CHANGES = ("tool_addition", "tool_removal")
_TAB_TOOLS = ("new_tab", "list_tabs", "switch_tab", "close_tab")


def faults(messages):
    for position, message in enumerate(messages):
        yield from _message(message, is_last=position == len(messages) - 1)
    yield from _system_placement(_turns(messages))
    yield from _compactions([block for message in messages for block in blocks_of(message)])
    turns = _turns(message for message in messages if message.get("role") != "system" or blocks_of(message))
    if turns and turns[0][0] == "assistant" and not any(map(is_live_compaction, turns[0][1][:1])):
        yield "first message is not the user's"
    yield from _order_in_turns(turns)
    yield from _client_calls(turns)
    yield from _server_calls(turns)
    yield from _browser_results(turns)
    yield from anthropic_citation_faults(messages)


def is_live_compaction(block):
    """A compaction block with null content records a failure, and changes nothing."""
    return block.get("type") == "compaction" and block.get("content") is not None


def _turns(messages):
    """Roles and their blocks. The API merges neighbours of one role before it looks at them."""
    return [
        (role, [block for message in group for block in blocks_of(message)])
        for role, group in groupby(messages, lambda message: message.get("role"))
    ]


def _is_server_result(block):
    return str(block.get("type")).endswith("_tool_result")


def _message(message, *, is_last):
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "system"):
        yield "unknown role"
    is_prefill = is_last and role == "assistant" and content in ("", [])
    only_configures = role == "system" and message.get("output_config") and content in (None, [])
    if not (is_prefill or only_configures):
        yield from content_faults(content)
    if message.get("clear_at") and role != "system":
        yield "clear_at outside a system message"
    if message.get("clear_at") == "next_user_message" and not _is_plain_text(message):
        yield "expiring system message holds more than text"
    for block in objects(content):
        yield from _block(block, role)


def _is_plain_text(message):
    return not message.get("output_config") and all(
        block.get("type") == "text" and not block.get("cache_control") for block in blocks_of(message)
    )


def _block(block, role):
    kind = block.get("type")
    if (kind in ("tool_use", *_THINKING, *_SERVER_CALLS) or _is_server_result(block)) and role != "assistant":
        yield f"{kind} outside an assistant message"
    if kind in _TOOL_CHANGES and role != "system":
        yield "tool change outside a system message"
    if kind == "tool_reference":
        yield "tool_reference outside a result"
    if kind in ("tool_use", *_SERVER_CALLS) and not isinstance(block.get("input"), dict):
        yield "input is not an object"
    if kind == "thinking" and not block.get("signature"):
        yield "unsigned thinking"
    if kind == "tool_result":
        yield from _result(block, role)


def _result(block, role):
    if role != "user":
        yield "tool_result outside a user message"
    if "status" in block and "is_error" in block:
        yield "status beside is_error"
    if block.get("content") not in (None, "", []):
        yield from content_faults(block["content"])
    elif _failed(block):
        yield "empty error result"
    kinds = set(types(objects(block.get("content"))))
    if "tool_reference" in kinds and len(kinds) > 1:
        yield "tool_reference beside other content"


def _failed(result):
    return result.get("is_error") or result.get("status") == "failed"


def _system_placement(turns):
    """Consecutive system messages are one section. One that only sets the effort may stand anywhere."""
    for position, (role, blocks) in enumerate(turns):
        if role != "system" or not blocks:
            continue
        previous_role, previous_blocks = turns[position - 1] if position else (None, [])
        is_paused = previous_role == "assistant" and any(map(_is_server_result, previous_blocks[-1:]))
        if previous_role != "user" and not (is_paused and set(types(blocks)) == {"text"}):
            yield "system message does not follow a user message"
        elif position + 1 < len(turns) and turns[position + 1][0] != "assistant":
            yield "system message does not precede an assistant message"


def _compactions(blocks):
    """A signed block replaces what it summarized. An unsigned one stands where the server wrote it."""
    for position, block in enumerate(blocks):
        if block.get("type") == "compaction" and block.get("content") == "":
            yield "empty compaction"
        if position and is_live_compaction(block) and block.get("signature"):
            yield "compaction block not first"


def _order_in_turns(turns):
    for position, (role, blocks) in enumerate(turns):
        kinds = types(blocks)
        if set(kinds[: kinds.count("tool_result")]) - {"tool_result"}:
            yield "results not first"
        if role == "assistant" and position < len(turns) - 1 and kinds and kinds[-1] in _THINKING:
            yield "assistant message ends in thinking"


def _client_calls(turns):
    """Each call is answered in the next turn. One answered with "running" takes further results later."""
    calls, running = [], set()
    for _, blocks in turns:
        first_results = []
        for result in (block for block in blocks if block.get("type") == "tool_result"):
            id = result.get("tool_use_id")
            if repr(id) not in running:
                first_results.append(id)
            if result.get("status") == "running":
                running.add(repr(id))
            else:
                running.discard(repr(id))
        yield from pairing(calls, first_results, at_end=False)
        calls = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    yield from pairing(calls, [], at_end=True)


def _server_calls(turns):
    """A server's call stays open across turns only while the user sends nothing but results."""
    waiting = set()
    for role, blocks in turns:
        if role == "user" and set(types(blocks)) != {"tool_result"}:
            yield from ["unanswered server call"] * len(waiting)
            waiting.clear()
        for block in blocks:
            caller = fields(block.get("caller")).get("tool_id")
            if caller and repr(caller) not in waiting:
                yield "caller without its program"
            if block.get("type") in _SERVER_CALLS:
                waiting.add(repr(block.get("id")))
            elif _is_server_result(block):
                if repr(block.get("tool_use_id")) not in waiting:
                    yield "server result without call"
                waiting.discard(repr(block.get("tool_use_id")))


def _browser_results(turns):
    calls = {}
    for block in (block for _, blocks in turns for block in blocks):
        if block.get("type") == "tool_use":
            calls[repr(block.get("id"))] = block
        elif block.get("type") == "tool_result" and (call := calls.get(repr(block.get("tool_use_id")))):
            kinds = types(objects(block.get("content")))
            may_have_state = bool(call.get("toolset_name")) and not _failed(block)
            if block.get("toolset_name") != call.get("toolset_name"):
                yield "result names another toolset"
            if kinds.count("browser_state") > may_have_state:
                yield "misplaced browser_state"
            elif may_have_state and call.get("name") in _TAB_TOOLS and kinds != ["browser_state"]:
                yield "tab result is not one browser_state"
