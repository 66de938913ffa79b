"""What a provider would reject in a history, written apart from the product so that it can judge it.

A fault is named by its kind alone. Positions change when a history is compacted, kinds do not.
"""

import json
from collections import Counter
from itertools import groupby

_CHAT_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_RESPONSES_ROLES = ("system", "developer", "user", "assistant")
_THINKING = ("thinking", "redacted_thinking")
# Responses calls that the caller must answer. The provider answers the others (web search) itself.
_OUTPUT_OF = {
    f"{kind}_call": f"{kind}_call_output"
    for kind in ("function", "custom_tool", "computer", "local_shell", "shell", "apply_patch")
} | {"tool_search_call": "tool_search_output"}


def faults(messages, format):
    """One entry for each fault of `messages` in the format "openai", "anthropic" or "responses"."""
    check = {"openai": _chat, "anthropic": _anthropic, "responses": _responses}[format]
    objects = [message for message in messages if isinstance(message, dict)]
    found = ["message is not an object"] * (len(messages) - len(objects))
    if not messages:
        found.append("no messages")
    found += ["lone surrogate" for message in objects if _has_lone_surrogate(message)]
    return found + list(check(objects))


def new_faults(before, after, format):
    return list((Counter(faults(after, format)) - Counter(faults(before, format))).elements())


def no_worse(before, after, format):
    return not new_faults(before, after, format)


def _pairing(calls, results, *, at_end):
    """Judge one round of ids. Ids may repeat from round to round, so nothing is matched globally."""
    asked, answered = Counter(map(repr, calls)), Counter(map(repr, results))
    yield from ["duplicate call id"] * (len(calls) - len(asked))
    yield from ["result without call"] * (answered - asked).total()
    yield from ["trailing unanswered call" if at_end else "unanswered call"] * (asked - answered).total()


def _chat(messages):
    calls, results = [], []
    for message in messages:
        yield from _chat_message(message)
        if message.get("role") == "tool":
            results += message.get("tool_call_ids") or [message.get("tool_call_id")]
        else:
            yield from _pairing(calls, results, at_end=False)
            calls, results = [call.get("id") for call in _objects(message.get("tool_calls"))], []
    yield from _pairing(calls, results, at_end=True)


def _chat_message(message):
    role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
    if role not in _CHAT_ROLES:
        yield "unknown role"
    if calls == []:
        yield "empty tool_calls"
    if calls and role != "assistant":
        yield "call outside an assistant message"
    for call in _objects(calls):
        if isinstance(call.get("function"), dict):
            yield from _arguments(call["function"].get("arguments"))
    needs_no_content = calls or message.get("function_call") or message.get("refusal") or message.get("audio")
    if not (role == "tool" and content == "") and (content or not needs_no_content):
        yield from _content(content)


def _anthropic(messages):
    yield from _system_placement(messages)
    for position, message in enumerate(messages):
        yield from _anthropic_message(message, is_last=position == len(messages) - 1)
    blocks = [block for message in messages for block in _blocks(message)]
    yield from ("compaction block not first" for block in blocks[1:] if block.get("type") == "compaction")
    # The API merges neighbours of one role before it looks at them.
    turns = [
        (role, [block for message in group for block in _blocks(message)])
        for role, group in groupby(messages, lambda message: message.get("role"))
    ]
    if turns and turns[0][0] == "assistant" and _types(turns[0][1])[:1] != ["compaction"]:
        yield "first message is not the user's"
    yield from _anthropic_pairing(turns)


def _system_placement(messages):
    previous = None
    for message in messages:
        if message.get("role") != "system":
            previous = message.get("role")
        elif previous != "user":
            yield "system message does not follow a user message"


def _anthropic_message(message, *, is_last):
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "system"):
        yield "unknown role"
    if not (is_last and role == "assistant" and content in ("", [])):
        yield from _content(content)
    for block in _objects(content):
        yield from _anthropic_block(block, role)


def _anthropic_block(block, role):
    kind = block.get("type")
    if kind in ("tool_use", *_THINKING) and role != "assistant":
        yield f"{kind} outside an assistant message"
    if kind == "tool_use" and not isinstance(block.get("input"), dict):
        yield "input is not an object"
    if kind == "thinking" and not block.get("signature"):
        yield "unsigned thinking"
    if kind == "tool_result":
        if role != "user":
            yield "tool_result outside a user message"
        if block.get("content") not in (None, "", []):
            yield from _content(block["content"])
        elif block.get("is_error"):
            yield "empty error result"


def _anthropic_pairing(turns):
    calls = []
    for position, (role, blocks) in enumerate(turns):
        results = [block.get("tool_use_id") for block in blocks if block.get("type") == "tool_result"]
        if set(_types(blocks)[: len(results)]) - {"tool_result"}:
            yield "results not first"
        if role == "assistant" and position < len(turns) - 1 and blocks and _types(blocks)[-1] in _THINKING:
            yield "assistant message ends in thinking"
        yield from _pairing(calls, results, at_end=False)
        calls = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    yield from _pairing(calls, [], at_end=True)


def _responses(items):
    for item, following in zip(items, [*items[1:], {}], strict=False):
        kind = _kind(item)
        if kind == "message":
            if item.get("role") not in _RESPONSES_ROLES:
                yield "unknown role"
            yield from _content(item.get("content"))
            yield from _part_direction(item)
        elif kind == "function_call":
            yield from _arguments(item.get("arguments"))
        elif kind == "reasoning" and not _is_from_model(following):
            yield "reasoning without its following item"
        elif kind in _OUTPUT_OF.values() and item.get("output", item.get("tools")) is None:
            yield "missing output"
    yield from _responses_pairing(items)


def _part_direction(message):
    wrong = "input_text" if message.get("role") == "assistant" else "output_text"
    return ["text part of the wrong direction"] * _types(_objects(message.get("content"))).count(wrong)


def _responses_pairing(items):
    """An output may come any time after its call, until the id is used again."""
    waiting = {}
    last_user = -1
    for position, item in enumerate(items):
        kind, call_id = _kind(item), repr(item.get("call_id") or item.get("id"))
        if item.get("execution") == "server":
            continue
        if kind in _OUTPUT_OF:
            if call_id in waiting:
                yield "unanswered call"
            waiting[call_id] = position
        elif kind in _OUTPUT_OF.values() and waiting.pop(call_id, None) is None:
            yield "result without call"
        elif item.get("role") == "user":
            last_user = position
    for position in waiting.values():
        went_on = position < last_user or _model_spoke_after_an_output(items[position:])
        yield "unanswered call" if went_on else "trailing unanswered call"


def _model_spoke_after_an_output(items):
    outputs = [position for position, item in enumerate(items) if _kind(item) in _OUTPUT_OF.values()]
    return bool(outputs) and any(map(_is_from_model, items[outputs[0] :]))


def _kind(item):
    return str(item.get("type") or "message")


def _is_from_model(item):
    kind = _kind(item)
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith(("_call", "_request"))


def _content(content):
    if content is None or content == []:
        yield "empty content"
    elif isinstance(content, str):
        if not content.strip():
            yield "empty text"
    elif not isinstance(content, list):
        yield "content is neither text nor a list"
    else:
        for part in content:
            if not isinstance(part, dict) or not isinstance(part.get("type"), str):
                yield "part without a type"
            elif part["type"] in ("text", "input_text", "output_text") and _is_blank(part.get("text")):
                yield "empty text"


def _is_blank(text):
    return not (isinstance(text, str) and text.strip())


def _arguments(arguments):
    try:
        json.loads(arguments)
    except (TypeError, ValueError):
        yield "arguments are not JSON"


def _blocks(message):
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else _objects(content)


def _objects(value):
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _types(blocks):
    return [str(block.get("type")) for block in blocks]


def _has_lone_surrogate(message):
    try:
        json.dumps(message, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return True
    return False
