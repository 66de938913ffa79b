"""What one message costs, measured once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hermes_mcp.formats.base import MessageCounter
from hermes_mcp.model.conversation import Kind, Message, Passage

KINDS: Sequence[Kind] = ("system", "user", "assistant", "thinking", "call", "result", "media", "summary")
"""Those that a report tells apart."""


class Size(NamedTuple):
    """A message's tokens."""

    tokens: int
    without_thinking: int | None
    """None if it has no thinking that an edit would remove."""
    by_kind: Sequence[int]
    """Unscaled, for each of `KINDS`."""


def measure_message(message: Message, passages: Sequence[Passage], counter: MessageCounter) -> Size:
    kept = counter.format.strip_thinking(message)
    sizes = [(passage.kind, counter.texts.count_passage(passage)) for passage in passages]
    return Size(
        counter.count(message),
        None if kept is message else counter.count(kept) if kept else 0,
        sum_by_kind([*sizes, ("thinking", counter.format.count_sealed_thinking(message))]),
    )


def sum_by_kind(sizes: Iterable[tuple[Kind, int]]) -> Sequence[int]:
    sums = dict.fromkeys(KINDS, 0)
    for kind, tokens in sizes:
        if kind in sums:
            sums[kind] += tokens
    return tuple(sums.values())
