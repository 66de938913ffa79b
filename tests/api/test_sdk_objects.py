"""Each SDK's own message objects give what their JSON gives, and come back as themselves."""

import json

import pytest
from anthropic.types import ContentBlock
from google.genai.types import Content
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseOutputItem
from pydantic import BaseModel, TypeAdapter

from hermes_mcp import Compactor, InputError
from tests.support.histories import call, history, reply, user
from tests.support.validity import faults


def as_openai(message):
    return ChatCompletionMessage(**message) if message["role"] == "assistant" else message


def as_litellm(message):
    from litellm import Message

    return Message(**message) if message["role"] == "assistant" else message


def as_responses(item):
    return TypeAdapter(ResponseOutputItem).validate_python(item) if item["type"] == "function_call" else item


def as_anthropic(message):
    if message["role"] != "assistant" or isinstance(message["content"], str):
        return message
    return {**message, "content": TypeAdapter(list[ContentBlock]).validate_python(message["content"])}


SDKS = {
    "openai": ("openai", as_openai),
    "litellm": ("openai", as_litellm),
    "responses": ("responses", as_responses),
    "anthropic": ("anthropic", as_anthropic),
    "gemini": ("gemini", Content.model_validate),
}


def find_objects(value):
    if isinstance(value, dict | list):
        return [
            found
            for each in (value.values() if isinstance(value, dict) else value)
            for found in find_objects(each)
        ]
    return [id(value)] if isinstance(value, BaseModel) else []


def make_history(format):
    output = "\n".join(f"row {number} balances" for number in range(200))
    steps = [
        reply("Reading.", call("read_file", f"part {n}\n{output}", path=f"books/{n}.csv")) for n in range(12)
    ]
    return history(format, user("Audit the books. Never round."), *steps)


@pytest.mark.parametrize("sdk", SDKS)
@pytest.mark.parametrize("tool", ["compress_context", "prune_tool_outputs"])
async def test_objects_are_read_as_their_json_and_kept_as_themselves(sdk, tool, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or importing it makes a request
    format, convert = SDKS[sdk]
    plain = make_history(format)
    messages = list(map(convert, plain))
    expected, result = [
        await getattr(Compactor(owner=owner), tool)(messages=given, session_id="books", tail_tokens=3_000)
        for owner, given in (("plain", plain), ("objects", messages))
    ]

    assert (result.status, result.summary) == (expected.status, expected.summary)
    assert result.reason is None
    assert find_objects(result.messages[-4:]) == find_objects(messages[-4:]) != []
    as_json = json.loads(json.dumps(result.to_dict()))
    assert as_json.keys() == expected.to_dict().keys()
    assert faults(as_json["messages"], format) == []
    again = await Compactor(owner="objects").compress_context(messages=result.messages, trigger_tokens=10**6)
    assert (again.reason, again.warnings) == ("below_trigger", [])


async def test_an_edited_object_becomes_a_dict_that_its_sdk_takes_back():
    signature, text = bytes(range(200, 256)), "\n".join(f"row {number}" for number in range(3_000))
    parts = [
        {
            "function_call": {"name": "write", "args": {"text": text, "mode": None}},
            "thought_signature": signature,
        }
    ]
    messages = [
        {"role": "user", "parts": [{"text": "Write it."}]},
        Content(role="model", parts=parts),
        {"role": "user", "parts": [{"function_response": {"name": "write", "response": {"output": "ok"}}}]},
        Content(role="model", parts=[{"text": "Written."}]),
        Content(role="user", parts=[{"text": "Thanks."}]),
    ]
    result = await Compactor().prune_tool_outputs(messages=messages, tail_tokens=5, prune_arguments=True)
    [part] = Content.model_validate(result.messages[1]).parts
    assert part.function_call.args["text"].startswith("[pruned argument")
    assert (part.thought_signature, part.function_call.args["mode"]) == (signature, None)


class Odd(BaseModel):
    role: str = "user"
    content: object


@pytest.mark.parametrize("message", [Odd(content=object()), {"role": "user", "content": object()}, object()])
async def test_an_object_with_no_json_is_refused(message):
    with pytest.raises(InputError, match=r"object|Odd"):
        await Compactor().compress_context(messages=[message])
