"""Typed content blocks, which OpenAI's and Anthropic's APIs share and adapters carry between them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from hermes_mcp.formats.base import Format, to_text
from hermes_mcp.formats.passages import (
    Answered,
    Attachment,
    decode_arguments,
    join_result,
    name_speaker,
    read_spoken,
    read_text,
    read_unknown,
)
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.text_calls import read_result_in_text
from hermes_mcp.formats.treatments import MEDIA, OTHER, WHOLE, Treatment, prunable_result
from hermes_mcp.model.conversation import Kind, Message, Passage, Place, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter, count_opaque

BLOCKS: Mapping[str, Treatment] = {
    **dict.fromkeys(("text", "input_text", "output_text"), Treatment("text")),
    "refusal": OTHER,
    **dict.fromkeys(
        ("thinking", "redacted_thinking", "summary_text", "reasoning_text"), Treatment("thinking")
    ),
    **dict.fromkeys(("image", "image_url", "input_image", "input_audio", "input_video_reference"), MEDIA),
    **dict.fromkeys(("document", "file", "input_file"), MEDIA),
    # A picture has no place for a ref, and a blank one would mislead.
    "computer_screenshot": Treatment("media"),
    "encrypted_content": OTHER,
    "tool_result": prunable_result(WHOLE),
    "search_result": Treatment("other", is_prunable=True),
    # The provider itself reads these two inside a result.
    "tool_reference": Treatment("other", is_standing=True),
    "browser_state": OTHER,
    "container_upload": Treatment("other", is_standing=True),
}

_MEDIA_TYPES = frozenset(name for name, treatment in BLOCKS.items() if treatment.kind == "media")
_READ_BY_PROVIDER = ("tool_reference", "browser_state")
_OPAQUE_KEYS = frozenset(
    {"signature", "encrypted_content", "encrypted_index", "encrypted_stdout", "fingerprint"}
    | {"id", "call_id", "tool_call_id", "tool_use_id"}
)

SYSTEM_ROLES = ("system", "developer")
USER_ROLES = ("user", "human")
THINKING = ("thinking", "redacted_thinking")

_FOREIGN_CALL_KEYS = frozenset(
    {"callId", "toolCallId", "toolCalls", "toolInvocation", "toolInvocations"}  # SDKs in JavaScript
    | {"toolUse", "toolResult", "functionCall", "functionResponse", "function_response"}  # Bedrock, Gemini
)
_FOREIGN_CALL_NAME = re.compile(
    r"(?!tool_result)(?:tool|function)[-_]?(?:call(?:_output|_result)?|result|response|invocation)",
    re.IGNORECASE,
)
"""A role or a block's type that other APIs give to calls and results."""


class BlockFormat(Format):
    """A format whose messages have a `role`, and a `content` of text or typed blocks."""

    block_keys = frozenset({"text", "thinking"})
    framing_keys = Format.framing_keys | _OPAQUE_KEYS | {"cache_control", "is_error", "isMeta", "caller"}
    specially_counted_keys = _OPAQUE_KEYS | {"cache_control", "input", "arguments"}

    def has_foreign_content(self, message: Message) -> bool:
        content = message.get("content")
        if isinstance(content, dict):
            return not (_is_typed(content) or isinstance(content.get("text"), str))
        return isinstance(content, list) and bool(content) and not any(map(_is_typed, content))

    def find_foreign_sign(self, message: Message) -> str | None:
        role = to_text(message.get("role"))
        if role != role.lower() and role.lower() in (*USER_ROLES, *SYSTEM_ROLES):
            return f"its role is {role!r}, not {role.lower()!r}"
        lists = (message[key] for key in ("content", "parts") if isinstance(message.get(key), list))
        blocks = [block for block in chain(*lists) if isinstance(block, dict)]
        keys = (key for part in (message, *blocks) for key in part if key in _FOREIGN_CALL_KEYS and part[key])
        names = filter(_FOREIGN_CALL_NAME.fullmatch, (role, *map(get_block_type, blocks)))
        found = next(chain(keys, names), None)
        return f"it holds a tool call or a result as `{found}`" if found else None

    def read_arguments(self, encoded: Any) -> Any:
        return decode_arguments(encoded)

    def to_archived_text(self, block: Any) -> str:
        return to_text(_strip_cache_control(block))

    def count(self, value: Any, counter: TokenCounter) -> int:
        if isinstance(value, str):
            is_data_url = value.startswith("data:") and ";base64," in value[:100] and " " not in value
            return MEDIA_TOKENS if is_data_url else counter.count_unscaled(value)
        if isinstance(value, list):
            return sum([self.count(entry, counter) for entry in value])
        if not isinstance(value, dict):
            return super().count(value, counter)
        if _is_media(value):
            return MEDIA_TOKENS
        tokens, special = 0, self.specially_counted_keys
        for key, entry in value.items():
            if key in special:
                tokens += self.count_field(value, key, counter)
            elif isinstance(entry, str) and not entry.startswith("data:"):  # most fields, so spare a call
                tokens += counter.count_unscaled(entry)
            else:
                tokens += self.count(entry, counter)
        return tokens

    def count_field(self, owner: dict[str, Any], key: str, counter: TokenCounter) -> int:
        """Count the value under one of `specially_counted_keys`."""
        value = owner[key]
        if key == "cache_control":  # it moves from turn to turn, and no model reads it
            return 0
        if key in ("input", "arguments") and isinstance(value, dict):
            return counter.count_unscaled(to_text(value))
        if key in _OPAQUE_KEYS and isinstance(value, str):
            return count_opaque(value)
        return self.count(value, counter)

    def count_sealed_thinking(self, message: Message) -> int:
        content, tokens = message.get("content"), 0
        for part in (message, *content) if isinstance(content, list) else (message,):
            if isinstance(part, dict) and part.get("type") in ("reasoning", "thinking"):
                tokens += count_opaque(to_text(part.get("encrypted_content") or part.get("signature")))
        return tokens

    def write_user_message(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def write_text_block(self, text: str) -> dict[str, Any]:
        return {"type": "text", "text": text}

    def write_result_stub(self, old: Any, stub: str) -> Any:
        kept = [block for block in old if _is_read_by_provider(block)] if isinstance(old, list) else []
        return [self.write_text_block(stub), *kept] if kept else stub

    def write_media_stub(self, message: Message, place: Place, stub: str) -> Any | None:
        if message.get("role", "user") not in ("user", "tool"):
            return None
        block = self.write_text_block(stub)
        return block if isinstance(place[-1], int) else [block]

    def write_text_excerpt(self, old: Any, excerpt: str) -> Any:
        if isinstance(old, str):
            return excerpt
        if not isinstance(old.get("text"), str):
            return self.write_text_block(excerpt)
        # These are about the whole text.
        emptied: dict[str, Any] = {key: [] for key in ("annotations", "logprobs") if old.get(key)}
        return {key: old[key] for key in old if key != "citations"} | emptied | {"text": excerpt}

    def write_arguments(self, old: Any, arguments: dict[str, Any]) -> Any:
        return to_text(arguments) if isinstance(old, str) else arguments


def walk_blocks(content: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    if isinstance(content, list):
        yield from (((*place, position), block) for position, block in enumerate(content))
    elif content not in (None, ""):
        yield place, content


def get_block_type(block: Any) -> str:
    return to_text(block.get("type")) if isinstance(block, dict) else ""


def has_block(content: Any, *types: str) -> bool:
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and block.get("type") in types:
            return True
    return False


def _is_typed(block: Any) -> bool:
    """Tell whether a block is text, or says what it is. An unknown type is still a type."""
    kind = get_block_type(block)
    return isinstance(block.get("text"), str) if kind == "text" else bool(kind) or not isinstance(block, dict)


def _locate_text(block: Any, place: Place) -> tuple[str, Place]:
    if isinstance(block, dict) and isinstance(block.get("text"), str):
        return block["text"], (*place, "text")
    return to_text(block), place


def read_block(kind: Kind, block: Any, place: Place) -> list[Passage]:
    if not isinstance(block, dict):
        return read_text(kind, to_text(block), place if isinstance(block, str) else None)
    if isinstance(text := block.get("text"), str) and not _is_media(block):
        return read_text(kind, text, place)
    if _is_media(block):
        return [make_passage("media", to_text(_strip_cache_control(block)), place)]
    is_pasted = kind == "host" and block.get("type") in ("document", "search_result")
    return [
        replace(read_unknown(kind, to_text(_strip_cache_control(block))), place=place if is_pasted else None)
    ]


def read_content(kind: Kind, content: Any, place: Place) -> list[Passage]:
    """Read a text or a list of blocks as passages of one kind. An unknown block is kept as JSON."""
    return [found for at, block in walk_blocks(content, place) for found in read_block(kind, block, at)]


def read_thinking(block: dict[str, Any], place: Place) -> list[Passage]:
    """Read one of Anthropic's signed thinking blocks."""
    thoughts = read_content("thinking", block.get("thinking"), place)
    return [replace(found, is_signed=True, place=None) for found in thoughts]


def strip_thinking_blocks(message: Message) -> Message:
    if not has_block(message.get("content"), *THINKING):
        return message
    return {
        **message,
        "content": [block for block in message["content"] if get_block_type(block) not in THINKING],
    }


def says_something(content: Any) -> bool:
    return any(_locate_text(block, place)[0].strip() for place, block in walk_blocks(content, ()))


def _strip_cache_control(block: Any) -> Any:
    if isinstance(block, dict) and "cache_control" in block:
        return {key: value for key, value in block.items() if key != "cache_control"}
    return block


def read_result(answered: Answered, content: Any, place: Place | None, **terms: Any) -> list[Passage]:
    """Read a result, and then any media in it. `place` leads to `content`, which a stub replaces."""
    if not (isinstance(content, list) and all(map(get_block_type, content))):
        return join_result(answered, [to_text(content)], place, **terms)
    # What the provider reads stays beside a stub, so it is no part of the text that the stub stands for.
    blocks = [pair for pair in enumerate(content) if not _is_read_by_provider(pair[1])]
    if not blocks:
        blocks, place = list(enumerate(content)), None
    parts = [
        Attachment(block["type"], to_text(_strip_cache_control(block)), place and (*place, position))
        if _is_media(block)
        else _locate_text(_strip_cache_control(block), ())[0]
        for position, block in blocks
    ]
    return join_result(answered, parts, place, **terms)


def _is_read_by_provider(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in _READ_BY_PROVIDER


def hold_loaded_tools(builder: StepBuilder, index: int, references: Any) -> None:
    """Keep the result of a tool search, without which the tools that it found are not loaded."""
    for block in references if isinstance(references, list) else ():
        if get_block_type(block) == "tool_reference":
            builder.ties.hold("tool", to_text(block.get("tool_name")), (index,))


def read_user(builder: StepBuilder, index: int, message: Message) -> None:
    """Read a user message, which belongs to the step before it if it carries any result."""
    passages: list[Passage] = []
    for place, block in walk_blocks(message.get("content"), (index, "content")):
        kind = get_block_type(block)
        if kind == "tool_result":
            passages += _read_result_block(builder, index, block, place)
        elif not isinstance(block.get("text") if isinstance(block, dict) else block, str):
            passages += read_block("host", block, place)
            if kind == "container_upload":
                builder.ties.hold("upload", to_text(block.get("file_id")), place)
        else:
            text, at = _locate_text(block, place)
            is_machine = message.get("isMeta") is True
            passages += read_result_in_text(builder, text, at, passages) or read_spoken(
                text, place, is_machine=is_machine
            )
    builder.add_user_message(index, name_speaker(passages, message.get("name")))


def _read_result_block(
    builder: StepBuilder, index: int, block: dict[str, Any], place: Place
) -> list[Passage]:
    call_id, content, status = to_text(block.get("tool_use_id")), block.get("content"), block.get("status")
    hold_loaded_tools(builder, index, content)
    return read_result(
        builder.answer(index, call_id=call_id),
        content,
        (*place, "content"),
        flagged=block.get("is_error") is True or status == "failed",
        is_running=status == "running",
        call_id=call_id,
        block=place,
    )


def _is_media(block: dict[str, Any]) -> bool:
    """Tell whether a content block is binary data. A document given as text is not."""
    kind = block.get("type")
    if not (isinstance(kind, str) and kind in _MEDIA_TYPES):
        return False
    source = block.get("source")
    return not (isinstance(source, dict) and source.get("type") in ("text", "content"))
