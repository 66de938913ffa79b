"""The rules of Bedrock's Converse API."""

import re
from itertools import pairwise

from tests.support.validity.citations import bedrock_citation_faults
from tests.support.validity.common import fields, is_blank, objects, pairing

_ROLE_OF = {"toolUse": "assistant", "reasoningContent": "assistant", "image": "user", "document": "user"}
_MOST_IN_A_MESSAGE = {"image": 20, "document": 5}
_DOCUMENT_NAME = re.compile(r"(?!.*\s\s)[A-Za-z0-9\s()\[\]-]+")


def faults(messages):
    for position, message in enumerate(messages):
        yield from _message(message, is_last=position == len(messages) - 1)
    yield from _roles([message.get("role") for message in messages])
    yield from _pairing(messages)
    yield from _document_names(messages)
    yield from bedrock_citation_faults(messages)


def _held(blocks, key):
    return [fields(block[key]) for block in blocks if key in block]


def _message(message, *, is_last):
    role, content = message.get("role"), message.get("content")
    if role not in ("user", "assistant", "system"):
        yield "unknown role"
    yield from _blocks(content)
    blocks = objects(content)
    keys = [key for block in blocks for key in block]
    if content == [] or set(keys) == {"cachePoint"}:
        yield "empty content"
    yield from (f"{key} in the wrong role" for key in keys if _ROLE_OF.get(key, role) != role)
    yield from (f"too many {key}s" for key, most in _MOST_IN_A_MESSAGE.items() if keys.count(key) > most)
    if "document" in keys and "text" not in keys:
        yield "document without text"
    if role == "user" and set(keys[: keys.count("toolResult")]) - {"toolResult"}:
        yield "results not first"
    if keys[-1:] == ["reasoningContent"] and not is_last:
        yield "assistant message ends in thinking"
    yield from _calls_and_results(blocks)


def _calls_and_results(blocks):
    for call in _held(blocks, "toolUse"):
        if not isinstance(call.get("input"), dict):
            yield "input is not an object"
    for result in _held(blocks, "toolResult"):
        yield from _blocks(result.get("content"))
        if result.get("status") == "error" and result.get("content") == []:
            yield "empty error result"
        for block in objects(result.get("content")):
            if not isinstance(block.get("json", {}), dict):
                yield "json is not an object"


def _blocks(content):
    if not isinstance(content, list):
        yield "content is not a list"
        return
    for block in content:
        if len(fields(block)) != 1:
            yield "block does not have one key"
        elif "text" in block and is_blank(block["text"]):
            yield "empty text"


def _roles(roles):
    """The service model lists a system role without rules, so it is held to Anthropic's."""
    if roles[:1] == ["assistant"]:
        yield "first message is not the user's"
    speakers = [role for role in roles if role != "system"]
    yield from ("roles do not alternate" for one, other in pairwise(speakers) if one == other)
    for previous, role in pairwise([None, *roles]):
        if role == "system" and previous not in ("user", "system"):
            yield "system message does not follow a user message"


def _pairing(messages):
    """A server tool's result stands beside its call. The others' are in the next message."""
    calls = []
    for message in messages:
        blocks = objects(message.get("content"))
        asked = _held(blocks, "toolUse")
        results = [result.get("toolUseId") for result in _held(blocks, "toolResult")]
        if message.get("role") == "assistant":
            hosted = [call.get("toolUseId") for call in asked if call.get("type") == "server_tool_use"]
            yield from pairing(hosted, results, at_end=False)
            results = []
        yield from pairing(calls, results, at_end=False)
        calls = [call.get("toolUseId") for call in asked if call.get("type") != "server_tool_use"]
    yield from pairing(calls, [], at_end=True)


def _document_names(messages):
    blocks = [block for message in messages for block in objects(message.get("content"))]
    blocks += [block for result in _held(blocks, "toolResult") for block in objects(result.get("content"))]
    names = [str(document.get("name")) for document in _held(blocks, "document")]
    yield from ("bad document name" for name in names if not _DOCUMENT_NAME.fullmatch(name))
    yield from ["duplicate document name"] * (len(names) - len(set(names)))
