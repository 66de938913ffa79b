"""The rules of OpenAI's Chat Completions, and of the adapters that speak it."""

from tests.support.validity.common import argument_faults, content_faults, objects, pairing

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def faults(messages):
    calls, results, previous = [], [], {}
    for message in messages:
        yield from _message(message)
        if message.get("role") == "function" and not previous.get("function_call"):
            yield "result without call"
        if message.get("role") == "tool":
            results += message.get("tool_call_ids") or [message.get("tool_call_id")]
        else:
            yield from pairing(calls, results, at_end=False)
            calls, results = [call.get("id") for call in objects(message.get("tool_calls"))], []
        previous = message
    yield from pairing(calls, results, at_end=True)


def _message(message):
    role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
    if role not in _ROLES:
        yield "unknown role"
    if calls == []:
        yield "empty tool_calls"
    if calls and role != "assistant":
        yield "call outside an assistant message"
    for function in [*(call.get("function") for call in objects(calls)), message.get("function_call")]:
        if isinstance(function, dict):
            yield from argument_faults(function.get("arguments"))
    needs_no_content = calls or message.get("function_call") or message.get("refusal") or message.get("audio")
    if not (role == "tool" and content == "") and (content or not needs_no_content):
        yield from content_faults(content)
    yield from _adapter_copy(message)


def _adapter_copy(message):
    """An adapter replays `anthropic_content_blocks` for the message, so the calls must agree."""
    blocks = objects(message.get("anthropic_content_blocks"))
    copied = [block.get("id") for block in blocks if block.get("type") == "tool_use"]
    if blocks and copied != [call.get("id") for call in objects(message.get("tool_calls"))]:
        yield "adapter's blocks disagree with tool_calls"
