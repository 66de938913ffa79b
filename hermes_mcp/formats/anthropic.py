"""Anthropic Messages."""

from hermes_mcp.formats.base import Format, StepBuilder
from hermes_mcp.formats.content import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    block_type,
    blocks,
    has_block,
    read_block,
    read_content,
    says_something,
    without_thinking_blocks,
)
from hermes_mcp.formats.tool_calls import calls_in_text, read_call
from hermes_mcp.formats.user_role import read_user
from hermes_mcp.model.conversation import Message, Passage

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def _recognizes(message: Message) -> bool:
    return has_block(message.get("content"), *_CALLS, "tool_result", "compaction")


def _resembles(message: Message) -> bool:
    return has_block(message.get("content"), *THINKING, "image", "document")


def _read(builder: StepBuilder, index: int, message: Message) -> None:
    role, content = message.get("role"), message.get("content")
    if role in SYSTEM_ROLES:
        builder.add("fixed", index, read_content("system", content, (index, "content")))
    elif role in USER_ROLES and not has_block(content, "compaction"):
        read_user(builder, index, message)
    else:
        passages = _reply_passages(index, message)
        builder.add_reply(index, passages + calls_in_text(passages), joins=True)
        if has_block(content, "compaction"):
            builder.fix_reply()


def _reply_passages(index: int, message: Message) -> list[Passage]:
    passages: list[Passage] = []
    for place, block in blocks(message.get("content"), (index, "content")):
        kind = block_type(block)
        if kind in _CALLS:
            # The provider runs its own tools, and their results are blocks of this same message.
            ours = kind == "tool_use"
            at = (*place, "input") if ours else None
            passages.append(
                read_call(block.get("name"), block.get("id"), block.get("input"), at, needs_result=ours)
            )
        elif kind in THINKING:
            passages += read_content("thinking", block.get("thinking"), place)
        else:
            passages += read_block("assistant" if kind in ("", "text") else "host", block, place)
    return passages


def _without_thinking(message: Message) -> Message | None:
    """A signature covers everything before it, so after an edit the provider refuses the block."""
    kept = without_thinking_blocks(message)
    return kept if kept is message or says_something(kept["content"]) else None


FORMAT = Format(
    name="anthropic",
    recognizes=_recognizes,
    resembles=_resembles,
    read=_read,
    without_thinking=_without_thinking,
    system_follows_user=True,
)
