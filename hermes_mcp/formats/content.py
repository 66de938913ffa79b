"""Reading the content blocks that the formats have in common."""

import json
from collections.abc import Iterator
from typing import Any

from hermes_mcp.model.conversation import Kind, Message, Passage, Place, make_passage
from hermes_mcp.text.tokens import is_media

SYSTEM_ROLES = ("system", "developer")
USER_ROLES = ("user", "human")
THINKING = ("thinking", "redacted_thinking")
_JSON = json.JSONEncoder(ensure_ascii=False)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else _JSON.encode(value)


def blocks(content: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(content, list):
        yield from (((*place, position), block) for position, block in enumerate(content))
    elif content not in (None, ""):
        yield place, content


def block_type(block: Any) -> str:
    return as_text(block.get("type")) if isinstance(block, dict) else ""


def has_block(content: Any, *types: str) -> bool:
    return isinstance(content, list) and any(block_type(block) in types for block in content)


def text_and_place(block: Any, place: Place) -> tuple[str, Place]:
    if isinstance(block, dict) and isinstance(block.get("text"), str):
        return block["text"], (*place, "text")
    return as_text(block), place


def read_block(kind: Kind, block: Any, place: Place) -> list[Passage]:
    if isinstance(block, dict) and is_media(block):
        return [make_passage("media", as_text(without_cache_control(block)), place)]
    text, _ = text_and_place(without_cache_control(block), place)
    return [make_passage(kind, text)] if text.strip() else []


def read_content(kind: Kind, content: Any, place: Place) -> list[Passage]:
    return [found for at, block in blocks(content, place) for found in read_block(kind, block, at)]


def without_thinking_blocks(message: Message) -> Message:
    if not has_block(message.get("content"), *THINKING):
        return message
    return {
        **message,
        "content": [block for block in message["content"] if block_type(block) not in THINKING],
    }


def says_something(content: Any) -> bool:
    return any(text_and_place(block, place)[0].strip() for place, block in blocks(content, ()))


def without_cache_control(block: Any) -> Any:
    if isinstance(block, dict) and "cache_control" in block:
        return {key: value for key, value in block.items() if key != "cache_control"}
    return block
