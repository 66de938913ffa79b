"""Views: a framework's messages in a format that the engine reads, and its edits carried back to them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hermes_mcp.model.conversation import Message

Own = TypeVar("Own")
Block = dict[str, Any]
"""One of Anthropic's content blocks. That format has the most to say: errors, thinking, hosted tools."""


@dataclass(frozen=True)
class Translation(Generic[Own]):
    """How one framework's messages are shown to the engine, and made from what it gives back."""

    format: str
    view: Callable[[Own], Message]
    edit: Callable[[Own, Message], Own]
    """Copies a message, with the changes that were made to its view."""
    write: Callable[[Message], Own]
    """Makes one that is new, such as the summary."""


def match_edits(viewed: Sequence[Block], edited: Sequence[Block]) -> Iterator[Block | None]:
    """Yield what became of each block: itself, another, or None. Compaction adds and moves none."""
    position = 0
    for index, old in enumerate(viewed):
        new = edited[position] if position < len(edited) else None
        has_surplus = len(viewed) - index > len(edited) - position
        if new is None or (has_surplus and _identify(new) != _identify(old)):
            yield None
        else:
            position += 1
            yield old if new == old else new


def _identify(block: Block) -> tuple[object, ...]:
    return block.get("type"), block.get("id"), block.get("tool_use_id")


def make_text(text: str) -> Block:
    return {"type": "text", "text": text}
