"""The standing state of a history: what is in force at its end, wherever it was said."""

from tests.generated.json_values import dumped, objects_in
from tests.support.validity.anthropic import is_live_compaction
from tests.support.validity.common import blocks_of, objects

# Known only once an update has replaced the request's tools.
_ALL_TOOLS = ("configuration", "tools")
# It only parts two configuration updates, and may leave with either.
_SEPARATOR = "[turns left out]"


def standing_state(messages, format):
    """Each setting's value, by its kind and name."""
    read = {"openai": _instructions, "anthropic": _anthropic, "responses": _responses, "bedrock": _bedrock}
    return read[format](messages) if format in read else {}


def expiring_texts(messages):
    """The texts of Anthropic's system messages that are shown now and that the next user message clears."""
    shown = set()
    for message in messages:
        if message.get("role") == "user":
            shown = set()
        elif message.get("clear_at") == "next_user_message":
            shown |= {block.get("text") for block in blocks_of(message)}
    return shown


def from_last_compaction(messages):
    """The messages that Anthropic shows the model: it skips those before a compaction block."""
    starts = [n for n, message in enumerate(messages) if any(map(is_live_compaction, blocks_of(message)))]
    return messages[max(starts, default=0) :]


def _instructions(messages):
    return {
        ("system message", block["text"]): True
        for message in messages
        if message.get("role") in ("system", "developer") and message.get("clear_at") != "next_user_message"
        for block in blocks_of(message)
        if block.get("text", _SEPARATOR) != _SEPARATOR
    }


def _anthropic(messages):
    messages = from_last_compaction(messages)
    state = _instructions(messages) | {("system message", text): True for text in expiring_texts(messages)}
    for message in messages:
        if effort := (message.get("output_config") or {}).get("effort"):
            state["effort", ""] = effort
        for block in blocks_of(message):
            if is_live_compaction(block):
                state["provider's compaction", ""] = block
            elif block.get("type") in ("tool_addition", "tool_removal"):
                state["tool change", dumped(block["tool"])] = block["type"]
    loaded = (entry["tool_name"] for entry in objects_in(messages) if "tool_name" in entry)
    return state | {("loaded tool", name): True for name in loaded}


def _responses(items):
    state = _instructions(items)
    for item in items:
        if item.get("type") == "compaction":
            state["provider's compaction", ""] = item
        elif item.get("type") in ("additional_tools", "tool_search_output"):
            state |= {("loaded tool", tool.get("name")): tool for tool in objects(item.get("tools"))}
        elif item.get("type") == "configuration_update":
            state = _updated(state, item)
    return state


def _updated(state, update):
    state = state | {("configuration", key): update[key] for key in ("reasoning", "text") if key in update}
    for verb, entries in update.get("tools", {}).items():
        names = {(entry.get("definition") or entry.get("reference") or entry)["name"] for entry in entries}
        if verb == "replace":
            state = {
                key: value for key, value in state.items() if key[0] not in ("tool change", "loaded tool")
            }
            state[_ALL_TOOLS] = sorted(names)
        elif _ALL_TOOLS in state:
            active = set(state[_ALL_TOOLS])
            state[_ALL_TOOLS] = sorted(active | names if verb == "add" else active - names)
        else:
            state |= {("tool change", name): verb for name in names}
    return state


def _bedrock(messages):
    return {
        ("tool change", dumped(block[key])): key
        for message in messages
        for block in objects(message.get("content"))
        for key in ("toolAddition", "toolRemoval")
        if key in block
    }
