"""Amazon Bedrock Converse messages, in which a block is an object with one key that says what it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hermes_mcp.formats.base import Format, to_text
from hermes_mcp.formats.citations import Source, Sources
from hermes_mcp.formats.passages import (
    Attachment,
    join_result,
    read_call,
    read_spoken,
    read_text,
    read_unknown,
)
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.text_calls import add_calls_in_text, read_result_in_text
from hermes_mcp.formats.treatments import EACH, MEDIA, WHOLE, Treatment, follow_path, prunable_result
from hermes_mcp.model.conversation import Kind, Message, Passage, Place, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter, count_opaque

BLOCKS: Mapping[str, Treatment] = {
    **dict.fromkeys(("text", "citationsContent", "guardContent"), Treatment("text")),
    **dict.fromkeys(("image", "document", "video", "audio"), MEDIA),
    **dict.fromkeys(("searchResult", "json"), Treatment("other", is_prunable=True)),
    **dict.fromkeys(("toolAddition", "toolRemoval"), Treatment("other", is_standing=True)),
    "reasoningContent": Treatment("thinking"),
    "toolUse": Treatment("call", arguments=("input",), shape="object"),
    "toolResult": prunable_result(WHOLE),
    "cachePoint": Treatment("framing"),
}

_SPEAKERS: Mapping[str, Kind] = {"user": "user", "assistant": "assistant", "system": "system"}
_NO_THINKING = {"text": "[thinking left out]"}
"""Stands for a reply that only thought, since roles must alternate."""
_OPAQUE_KEYS = ("signature", "redactedContent", "toolUseId")


class Bedrock(Format):
    name = "bedrock"
    shape = "Bedrock Converse messages (`role`, and `content` with `text`, `toolUse` and `toolResult` blocks)"
    block_keys = frozenset(BLOCKS) | {"reasoningText"}
    framing_keys = Format.framing_keys | {*_OPAQUE_KEYS, "status", "cachePoint"}
    system_follows_user = True
    roles_alternate = True

    def recognizes(self, message: Message) -> bool:
        return any(_find_key(block) not in ("", "text") for block in _list_blocks(message))

    def resembles(self, message: Message) -> bool:
        return any(map(_find_key, _list_blocks(message)))

    def has_foreign_content(self, message: Message) -> bool:
        return not self.resembles(message)

    def find_foreign_sign(self, message: Message) -> str | None:
        if message["role"] not in _SPEAKERS:
            return f"its role is {message['role'][:40]!r}, not 'user' or 'assistant'"
        if message.get("content") and isinstance(message["content"], str):
            return "its content is no list, while other messages have Bedrock's blocks"
        return None

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        speaker = _SPEAKERS.get(message["role"], "assistant")
        passages: list[Passage] = []
        for position, block in enumerate(_list_blocks(message)):
            passages += _read_block(builder, speaker, block, (index, "content", position), passages)
        builder.add_turn(speaker, index, add_calls_in_text(passages))

    def count(self, value: Any, counter: TokenCounter) -> int:
        if not isinstance(value, dict):
            return super().count(value, counter)
        if _is_media(value) or "bytes" in value:
            return MEDIA_TOKENS
        tokens = 0
        for key, entry in value.items():
            if key in _OPAQUE_KEYS:
                tokens += count_opaque(to_text(entry))
            elif key in ("input", "json"):
                tokens += counter.count_unscaled(to_text(entry))
            elif key != "cachePoint":
                tokens += self.count(entry, counter)
        return tokens

    def count_sealed_thinking(self, message: Message) -> int:
        return sum(count_opaque(to_text(_find_seal(block))) for block in _list_blocks(message))

    def write_user_message(self, text: str) -> Message:
        return {"role": "user", "content": [{"text": text}]}

    def write_result_stub(self, old: Any, stub: str) -> Any:
        return stub if isinstance(old, str) else [{"text": stub}]

    def write_media_stub(self, message: Message, place: Place, stub: str) -> Any | None:
        return {"text": stub} if message["role"] == "user" else None

    def write_text_excerpt(self, old: Any, excerpt: str) -> Any:
        return excerpt if isinstance(old, str) else {"text": excerpt}

    def strip_thinking(self, message: Message) -> Message | None:
        # Signed reasoning is Claude's, and is bound to everything before it.
        blocks = _list_blocks(message)
        kept = [block for block in blocks if not _find_seal(block)]
        if len(kept) == len(blocks):
            return message
        says_something = any(_find_key(block) != "cachePoint" for block in kept)
        return {**message, "content": kept if says_something else [dict(_NO_THINKING), *kept]}

    def mend_citations(self, sent: Sequence[Message], kept: Sequence[Message]) -> list[Message]:
        sources = Sources(_find_sources(sent), _find_sources(kept))
        mended = ([_mend_block(block, sources) for block in _list_blocks(message)] for message in kept)
        return [
            message if blocks == _list_blocks(message) else {**message, "content": blocks}
            for message, blocks in zip(kept, mended, strict=True)
        ]

    def join(self, first: Message, second: Message) -> list[Message]:
        if first["role"] != second["role"]:  # roles must alternate
            return [first, second]
        return [{**first, **second, "content": [*_list_blocks(first), *_list_blocks(second)]}]


def _list_blocks(holder: Any) -> list[Any]:
    content = holder.get("content") if isinstance(holder, dict) else None
    return content if isinstance(content, list) else []


def _find_key(block: Any) -> str:
    """Find the key that says what a block is, if it is one of Bedrock's."""
    if not isinstance(block, dict) or "type" in block:
        return ""
    found = (key for key in block if key in BLOCKS and key != "text")
    key = next((key for key in found if key == "json" or isinstance(block[key], dict)), "")
    return key or ("text" if isinstance(block.get("text"), str) else "")


def _is_media(block: Any) -> bool:
    """Tell whether a block is binary data. A document given as text is not."""
    key = _find_key(block)
    if not key or BLOCKS[key].kind != "media":
        return False
    source = block[key].get("source")
    return not (isinstance(source, dict) and source.keys() & {"text", "content"})


def _find_seal(block: Any) -> Any:
    if _find_key(block) != "reasoningContent":
        return None
    return _get(block, "reasoningContent", "redactedContent") or _get(
        block, "reasoningContent", "reasoningText", "signature"
    )


def _get(value: Any, *path: str) -> Any:
    return next((found for _, found in follow_path(value, path, ())), None)


def _read_block(
    builder: StepBuilder, speaker: Kind, block: Any, place: Place, before: list[Passage]
) -> list[Passage]:
    key = _find_key(block)
    if _is_media(block):
        return [make_passage("media", to_text(block), place)]
    if key == "toolUse":
        use, is_hosted = block[key], block[key].get("type") == "server_tool_use"
        at = None if is_hosted else (*place, key, "input")
        terms = {"needs_result": False, "stays_open": "turn"} if is_hosted else {}
        return [read_call(use.get("name"), use.get("toolUseId"), use.get("input"), at, **terms)]
    if key == "toolResult":
        return _read_result(builder, speaker, block[key], (*place, key))
    if key == "reasoningContent":
        thoughts = read_text("thinking", to_text(_get(block, key, "reasoningText", "text")), None)
        return [replace(found, is_signed=bool(_find_seal(block))) for found in thoughts]
    if key == "citationsContent":
        builder.ties.has_citations = True
        return read_text(speaker, _join_cited(block[key]), place)
    path = ("text",) if key == "text" else ("guardContent", "text", "text")
    if isinstance(text := _get(block, *path), str):
        at = (*place, *path)
        if speaker == "user":
            return read_result_in_text(builder, text, at, before) or read_spoken(text, at)
        return read_text("thinking" if block == _NO_THINKING else speaker, text, at)
    if key == "cachePoint":
        return []
    is_pasted = speaker == "user" and key in ("document", "searchResult")
    return [replace(read_unknown("host", to_text(block)), place=place if is_pasted else None)]


def _read_result(builder: StepBuilder, speaker: Kind, result: dict[str, Any], place: Place) -> list[Passage]:
    call_id = to_text(result.get("toolUseId"))
    # A server tool's result stands in the reply itself.
    answered = builder.answer(int(place[0]), call_id=call_id) if speaker == "user" else (None, None)
    parts = [
        Attachment(key, to_text(block), (*place, "content", position))
        if _is_media(block)
        else to_text(block[key] if key in ("text", "json") else block)
        for position, block in enumerate(_list_blocks(result))
        for key in [_find_key(block)]
    ]
    at = (*place, "content") if speaker == "user" and parts else None
    return join_result(answered, parts, at, flagged=result.get("status") == "error", call_id=call_id)


def _join_cited(cited: dict[str, Any]) -> str:
    return "".join(to_text(text) for _, text in follow_path(cited, ("content", EACH, "text"), ()))


def _find_sources(holders: Sequence[Any]) -> Iterator[Source]:
    for block in (block for holder in holders for block in _list_blocks(holder)):
        if (key := _find_key(block)) in ("document", "searchResult"):
            yield Source(key, block[key], block[key].get("name" if key == "document" else "title"))
        elif key == "toolResult":
            yield from _find_sources([block[key]])


def _mend_block(block: Any, sources: Sources) -> Any:
    if _find_key(block) != "citationsContent" or not isinstance(
        old := _get(block, "citationsContent", "citations"), list
    ):
        return block
    cited = block["citationsContent"]
    new = [mended for citation in old if (mended := _mend_citation(citation, sources)) is not None]
    if new == old:
        return block
    text = _join_cited(cited)
    return {"citationsContent": {**cited, "citations": new}} if new or not text.strip() else {"text": text}


def _mend_citation(citation: Any, sources: Sources) -> Any:
    location = _get(citation, "location")
    for form, span in location.items() if isinstance(location, dict) else ():
        for kind in ("document", "searchResult"):
            if (old := _get(span, key := f"{kind}Index")) is not None:
                number = sources.renumber(kind, old, citation.get("title"))
                return None if number is None else {**citation, "location": {form: {**span, key: number}}}
    return citation


FORMAT = Bedrock()
