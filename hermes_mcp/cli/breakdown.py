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
    """One text, call, result or image of a history, with its size."""

    step: int
    """Counted from 1 without system messages, as `recall` counts them. 0 for a system message."""
    kind: Kind
    tool: str
    label: str
    tokens: int


@dataclass(frozen=True)
class ToolShare:
    """The tokens that one tool's calls and results take."""

    tool: str
    calls: int
    argument_tokens: int
    result_tokens: int

    @property
    def tokens(self) -> int:
        return self.argument_tokens + self.result_tokens


def list_items(steps: Iterable[Step], counter: TokenCounter) -> list[Item]:
    """List every text, call, result and image of the history, largest first."""
    items = (
        _make_item(number, passage, call, counter)
        for number, step in _number_steps(steps)
        for passage, call in step.walk_passages()
    )
    return sorted(items, key=lambda item: -item.tokens)


def sum_by_tool(items: Iterable[Item]) -> list[ToolShare]:
    """Add up each tool's calls and results, largest first."""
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


def _number_steps(steps: Iterable[Step]) -> Iterator[tuple[int, Step]]:
    number = 0
    for step in steps:
        number += step.role != "fixed"
        yield 0 if step.role == "fixed" else number, step


def _make_item(number: int, passage: Passage, call: Call | None, counter: TokenCounter) -> Item:
    if passage.kind == "media":
        return Item(number, "media", "", "an image or a file", int(MEDIA_TOKENS * counter.scale))
    if call:
        tool, label = call.tool, describe_call(call, _LABEL_CHARS)
    else:
        tool, label = _NO_CALL if passage.kind == "result" else "", fit_line(passage.text, _LABEL_CHARS)
    return Item(number, passage.kind, tool, label, counter.count(passage.as_sent))
