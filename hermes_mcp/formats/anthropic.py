"""Anthropic Messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hermes_mcp.formats.base import to_text
from hermes_mcp.formats.blocks import BLOCKS as SHARED_BLOCKS
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    BlockFormat,
    get_block_type,
    has_block,
    hold_loaded_tools,
    read_block,
    read_content,
    read_result,
    read_thinking,
    read_user,
    says_something,
    strip_thinking_blocks,
    walk_blocks,
)
from hermes_mcp.formats.citations import Source, Sources
from hermes_mcp.formats.passages import join_texts_as_result, read_call
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.text_calls import add_calls_in_text
from hermes_mcp.formats.treatments import OTHER, WHOLE, Treatment, find_texts, prunable_result
from hermes_mcp.model.conversation import Message, Passage, Place

_STANDING = Treatment("other", is_standing=True)
_PROGRAM_OUTPUT = prunable_result(("content", "stdout"), ("content", "stderr"))

BLOCKS: Mapping[str, Treatment] = {
    **SHARED_BLOCKS,
    "tool_use": Treatment("call", arguments=("input",), shape="object"),
    "server_tool_use": Treatment("hosted_call", arguments=("input",)),
    "mcp_tool_use": Treatment("hosted_call", arguments=("input",)),
    "mcp_tool_result": prunable_result(WHOLE),
    "code_execution_tool_result": _PROGRAM_OUTPUT,
    "bash_code_execution_tool_result": _PROGRAM_OUTPUT,
    "text_editor_code_execution_tool_result": prunable_result(("content", "content")),
    "web_fetch_tool_result": prunable_result(("content", "content", "source", "data")),
    "web_search_tool_result": Treatment("result"),  # encrypted, with no place for a stub
    "advisor_tool_result": Treatment("result"),  # advice, not data
    "tool_search_tool_result": Treatment("result", is_standing=True),
    "compaction": Treatment("compaction", is_standing=True),
    "tool_addition": _STANDING,
    "tool_removal": _STANDING,
    "mcp_tool_listing": _STANDING,
    "fallback": OTHER,
}

_SIGNS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_result", "compaction")
"""Adapters carry the other types in OpenAI's format too."""
_HINTS = (
    *THINKING,
    "image",
    "document",
    "search_result",
    "container_upload",
    *(BLOCKS.keys() - SHARED_BLOCKS.keys()),
)


class Anthropic(BlockFormat):
    name = "anthropic"
    shape = "Anthropic Messages (`role`, and `content` with `tool_use` and `tool_result` blocks)"
    block_keys = BlockFormat.block_keys | {"stdout", "stderr"}
    system_follows_user = True

    def recognizes(self, message: Message) -> bool:
        return has_block(message.get("content"), *_SIGNS)

    def resembles(self, message: Message) -> bool:
        is_turn_scoped = "clear_at" in message or "output_config" in message
        return is_turn_scoped or has_block(message.get("content"), *_HINTS)

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        role, content = message.get("role"), message.get("content")
        compaction = _find_compaction(index, content)
        if role in SYSTEM_ROLES:
            builder.add("fixed", index, read_content("system", content, (index, "content")))
            if message.get("clear_at") == "next_user_message":
                builder.ties.hold_until_user_message(index)
        elif role in USER_ROLES and not compaction:
            read_user(builder, index, message)
        else:
            _read_reply(builder, index, content)
            if compaction:
                builder.mark_reply_fixed(compaction)

    def strip_thinking(self, message: Message) -> Message | None:
        # A signature covers everything before it, so after an edit the provider refuses the block.
        kept = strip_thinking_blocks(message)
        return kept if kept is message or says_something(kept["content"]) else None

    def mend_citations(self, sent: Sequence[Message], kept: Sequence[Message]) -> list[Message]:
        sources = Sources(_find_sources(sent), _find_sources(kept))
        return [_mend_message(message, sources) for message in kept]


def _find_compaction(index: int, content: Any) -> Place | None:
    """Find a compaction block that did not fail. One with no content changes nothing."""
    for place, block in walk_blocks(content, (index, "content")) if has_block(content, "compaction") else ():
        if get_block_type(block) == "compaction" and block.get("content") is not None:
            return place
    return None


def _read_reply(builder: StepBuilder, index: int, content: Any) -> None:
    passages: list[Passage] = []
    answered: list[str] = []
    for place, block in walk_blocks(content, (index, "content")):
        kind = get_block_type(block)
        treatment = BLOCKS.get(kind) or _guess_treatment(kind, block)
        if treatment.kind in ("call", "hosted_call"):
            passages.append(_read_call(block, treatment, place))
        elif treatment.kind == "result" and kind != "tool_result":
            passages += _read_hosted_result(builder, block, treatment, place)
            answered.append(to_text(block.get("tool_use_id")))
        elif kind in THINKING:
            passages += read_thinking(block, place)
        else:
            passages += read_block("assistant" if kind in ("", "text") else "host", block, place)
            if kind == "mcp_tool_listing":
                builder.ties.hold("listing", to_text(block.get("mcp_server_name")), (index,))
            elif kind == "text" and block.get("citations"):
                builder.ties.has_citations = True
    builder.add_reply(index, add_calls_in_text(passages), joins=True)
    for call_id in answered:  # also by results that were read as JSON
        builder.ties.note_sequel(call_id, index)
    if answered:
        builder.ties.detachable += _find_detachable(index, content)


def _find_detachable(index: int, content: Any) -> list[Place]:
    """Find the hosted calls that a reply holds together with a result that can neither shrink nor stand."""
    blocks = [pair for pair in walk_blocks(content, (index, "content")) if isinstance(pair[1], dict)]
    own = [pair for pair in blocks if get_block_type(pair[1].get("caller")) in ("", "direct")]
    calls = {
        to_text(block.get("id")): place for place, block in own if block.get("type") == "server_tool_use"
    }
    return [
        place
        for at, block in own
        if BLOCKS.get(get_block_type(block)) == Treatment("result")
        and to_text(block.get("tool_use_id")) in calls
        for place in (calls[to_text(block["tool_use_id"])], at)
    ]


def _guess_treatment(kind: str, block: Any) -> Treatment:
    """Treat a type that is newer than the table. One that names a call is at least kept with it."""
    return Treatment("result") if kind.endswith("_tool_result") and "tool_use_id" in block else OTHER


def _read_call(block: dict[str, Any], treatment: Treatment, place: Place) -> Passage:
    is_hosted, caller = treatment.kind == "hosted_call", block.get("caller")
    program = to_text(caller.get("tool_id")) if isinstance(caller, dict) else ""
    return read_call(
        block.get("name"),
        block.get("id"),
        block.get("input"),
        (*place, "input") if treatment.shape and not program else None,
        needs_result=not is_hosted,
        stays_open="turn" if is_hosted else "",
        caller=program,
    )


def _read_hosted_result(
    builder: StepBuilder, block: dict[str, Any], treatment: Treatment, place: Place
) -> list[Passage]:
    """Read the result of a tool that the provider ran, which is a block of this reply or of a later one."""
    content, call_id = block.get("content"), to_text(block.get("tool_use_id"))
    outcome = content if isinstance(content, dict) else {}
    failed = block.get("is_error") or outcome.get("return_code") or get_block_type(outcome).endswith("_error")
    answered, terms = (
        (None, builder.ties.find_open_call(call_id)),
        {"flagged": bool(failed), "call_id": call_id},
    )
    if treatment.is_standing:
        hold_loaded_tools(builder, int(place[0]), outcome.get("tool_references"))
    if treatment.output == (WHOLE,):
        return read_result(answered, content, (*place, "content"), **terms)
    if _holds_plain_text(outcome) and (texts := find_texts(block, treatment, place)):
        return join_texts_as_result(answered, texts, **terms)
    return read_block("host", block, place)  # no summary could use what it holds


def _holds_plain_text(outcome: dict[str, Any]) -> bool:
    """Tell whether a hosted result is neither encrypted nor a file in base64."""
    document = outcome.get("content")
    if isinstance(document, dict):
        return get_block_type(document.get("source")) == "text"
    return "encrypted_stdout" not in outcome and outcome.get("file_type", "text") == "text"


def _find_sources(value: Any) -> Iterator[Source]:
    """Find all that can be cited in messages or blocks, in the order in which the provider numbers it."""
    for entry in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(entry, dict):
            continue
        if (kind := entry.get("type")) in ("document", "search_result"):
            yield Source(kind, entry, entry.get("title"))
        elif kind == "web_search_result":
            yield Source(kind, entry, entry.get("url"))
        else:
            yield from _find_sources(entry.get("content"))


def _mend_message(message: Message, sources: Sources) -> Message:
    content = message.get("content")
    if not (message.get("role") == "assistant" and isinstance(content, list)):
        return message
    mended = [_mend_block(block, sources) for block in content]
    return message if mended == content else {**message, "content": mended}


def _mend_block(block: Any, sources: Sources) -> Any:
    if get_block_type(block) != "text" or not isinstance(old := block.get("citations"), list):
        return block
    new = [mended for citation in old if (mended := _mend_citation(citation, sources)) is not None]
    if new == old:
        return block
    return {**block, "citations": new} if new else {key: block[key] for key in block if key != "citations"}


def _mend_citation(citation: Any, sources: Sources) -> Any:
    if not isinstance(citation, dict):
        return citation
    for kind, label in (("document", "document_title"), ("search_result", "title")):
        if citation.get(key := f"{kind}_index") is not None:
            number = sources.renumber(kind, citation[key], citation.get(label))
            return None if number is None else {**citation, key: number}
    return None if sources.is_gone("web_search_result", citation.get("url")) else citation


FORMAT = Anthropic()
