"""Where a history's tokens go: by tool, and item by item."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hermes_mcp.events.calls import describe_call
from hermes_mcp.model.conversation import Call, Kind, Passage, Step
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter

_LABEL_CHARS = 120
_NO_CALL = "(no call)"


@dataclass(frozen=True)
class Item:
    step: int
    """Counted from 1 without system messages, as `recall` counts them. 0 for a system message."""
    kind: Kind
    tool: str
    label: str
    tokens: int


@dataclass(frozen=True)
class ToolShare:
    tool: str
    calls: int
    argument_tokens: int
    result_tokens: int

    @property
    def tokens(self) -> int:
        return self.argument_tokens + self.result_tokens


def items_of(steps: Iterable[Step], counter: TokenCounter) -> list[Item]:
    """Every text, call, result and image of the history, largest first."""
    items = (
        _item(number, passage, call, counter)
        for number, step in _numbered(steps)
        for passage, call in step.walk_passages()
    )
    return sorted(items, key=lambda item: -item.tokens)


def by_tool(items: Iterable[Item]) -> list[ToolShare]:
    """Largest first."""
    arguments: defaultdict[str, list[int]] = defaultdict(list)
    results: defaultdict[str, list[int]] = defaultdict(list)
    for item in items:
        if item.kind in ("call", "result"):
            (arguments if item.kind == "call" else results)[item.tool].append(item.tokens)
    shares = (
        ToolShare(tool, len(arguments[tool]), sum(arguments[tool]), sum(results[tool]))
        for tool in arguments.keys() | results.keys()
    )
    return sorted(shares, key=lambda share: (-share.tokens, share.tool))


def _numbered(steps: Iterable[Step]) -> Iterator[tuple[int, Step]]:
    number = 0
    for step in steps:
        number += step.role != "fixed"
        yield 0 if step.role == "fixed" else number, step


def _item(number: int, passage: Passage, call: Call | None, counter: TokenCounter) -> Item:
    if passage.kind == "media":
        return Item(number, "media", "", "an image or a file", int(MEDIA_TOKENS * counter.scale))
    if call:
        tool, label = call.tool, describe_call(call, _LABEL_CHARS)
    else:
        tool, label = _NO_CALL if passage.kind == "result" else "", fit_line(passage.text, _LABEL_CHARS)
    return Item(number, passage.kind, tool, label, counter.count(passage.as_sent))
