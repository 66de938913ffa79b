"""Anthropic Messages."""

from hermes_mcp.formats.base import StepBuilder
from hermes_mcp.formats.blocks import (
    SYSTEM_ROLES,
    THINKING,
    USER_ROLES,
    BlockFormat,
    find_calls_in_text,
    get_block_type,
    has_block,
    read_block,
    read_call,
    read_content,
    read_thinking,
    read_user,
    says_something,
    strip_thinking_blocks,
    walk_blocks,
)
from hermes_mcp.model.conversation import Message, Passage

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


class Anthropic(BlockFormat):
    name = "anthropic"
    shape = "Anthropic Messages (`role`, and `content` with `tool_use` and `tool_result` blocks)"
    system_follows_user = True

    def recognizes(self, message: Message) -> bool:
        return has_block(message.get("content"), *_CALLS, "tool_result", "compaction")

    def resembles(self, message: Message) -> bool:
        return has_block(message.get("content"), *THINKING, "image", "document")

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        role, content = message.get("role"), message.get("content")
        if role in SYSTEM_ROLES:
            builder.add("fixed", index, read_content("system", content, (index, "content")))
        elif role in USER_ROLES and not has_block(content, "compaction"):
            read_user(builder, index, message)
        else:
            passages = _read_reply(index, message)
            builder.add_reply(index, passages + find_calls_in_text(passages), joins=True)
            if has_block(content, "compaction"):
                builder.mark_reply_fixed()

    def strip_thinking(self, message: Message) -> Message | None:
        # A signature covers everything before it, so after an edit the provider refuses the block.
        kept = strip_thinking_blocks(message)
        return kept if kept is message or says_something(kept["content"]) else None


def _read_reply(index: int, message: Message) -> list[Passage]:
    passages: list[Passage] = []
    for place, block in walk_blocks(message.get("content"), (index, "content")):
        kind = get_block_type(block)
        if kind in _CALLS:
            # The provider runs its own tools, and their results are blocks of this same message.
            ours = kind == "tool_use"
            at = (*place, "input") if ours else None
            passages.append(
                read_call(block.get("name"), block.get("id"), block.get("input"), at, needs_result=ours)
            )
        elif kind in THINKING:
            passages += read_thinking(block, place)
        else:
            passages += read_block("assistant" if kind in ("", "text") else "host", block, place)
    return passages


FORMAT = Anthropic()
