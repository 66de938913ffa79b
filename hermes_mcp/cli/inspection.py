"""What `inspect` shows: gathered by two dry runs and a breakdown, then drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.table import Table

from hermes_mcp.arguments import PruneArguments, validate_arguments
from hermes_mcp.cli.breakdown import Item, ToolShare, by_tool, items_of
from hermes_mcp.cli.drawing import Bar, Label, percent, sizes, table
from hermes_mcp.cli.terminal import console, printable_line, warn
from hermes_mcp.compactor import Compactor
from hermes_mcp.formats import ParsedMessages, parse_messages
from hermes_mcp.results import CompactionResult, Notice
from hermes_mcp.text.tokens import TokenCounter
from hermes_mcp.transcripts import SavedHistory

_ROWS = 8


@dataclass(frozen=True)
class Inspection:
    history: ParsedMessages
    items: list[Item]
    pruned: CompactionResult
    compacted: CompactionResult
    warnings: Sequence[Notice]


async def inspection_of(compactor: Compactor, saved: SavedHistory, tail_tokens: int | None) -> Inspection:
    settings = compactor.settings
    given = {"messages": saved.messages, "format": saved.format, "tail_tokens": tail_tokens}
    valid = validate_arguments(PruneArguments, given, settings.limits)
    messages, wire = valid["messages"], valid.get("format")
    history = parse_messages(messages, wire)
    return Inspection(
        history,
        items_of(history.steps, TokenCounter(settings.compaction.token_scale)),
        await compactor.prune_tool_outputs(
            messages=messages, format=wire, tail_tokens=tail_tokens, dry_run=True
        ),
        await compactor.compress_context(
            messages=messages, format=wire, tail_tokens=tail_tokens, dry_run=True
        ),
        saved.warnings if saved.is_log else [*saved.warnings, *history.faults],
    )


def draw(name: str, inspection: Inspection) -> None:
    history, pruned, compacted = inspection.history, inspection.pruned, inspection.compacted
    total = pruned.tokens_before
    assert pruned.report
    screen = console()
    facts = f"{total:,} tokens in {len(history.messages):,} messages, {history.format.name} format"
    screen.print(f"{printable_line(name)}: {facts}", style="bold", soft_wrap=True)
    savings = [("Pruned", pruned.tokens_after or total), ("Compacted", compacted.tokens_after or total)]
    for drawn in (
        _kinds(pruned.report.tokens_before, total),
        _tools(by_tool(inspection.items), total),
        _largest(inspection.items, total),
        sizes(("Now", total), savings),
    ):
        if drawn.row_count:
            screen.print()
            screen.print(drawn)
    for warning in inspection.warnings:
        warn(warning.message)


def _kinds(tokens_by_kind: Mapping[str, int], total: int) -> Table:
    drawn = table("Kind", "", "Tokens", "Share", numeric=[2, 3])
    for kind, tokens in sorted(tokens_by_kind.items(), key=lambda entry: -entry[1]):
        if tokens:
            drawn.add_row(kind.replace("_", " "), Bar(tokens, total), f"{tokens:,}", percent(tokens, total))
    return drawn


def _tools(shares: Sequence[ToolShare], total: int) -> Table:
    drawn = table("Tool", "", "Calls", "Arguments", "Results", "Share", numeric=[2, 3, 4, 5], flexible=0)
    for share in _with_rest_in_one_row(shares):
        counts = (f"{count:,}" for count in (share.calls, share.argument_tokens, share.result_tokens))
        drawn.add_row(Label(share.tool), Bar(share.tokens, total), *counts, percent(share.tokens, total))
    return drawn


def _with_rest_in_one_row(shares: Sequence[ToolShare]) -> Sequence[ToolShare]:
    if len(shares) <= _ROWS:
        return shares
    shown, rest = shares[: _ROWS - 1], shares[_ROWS - 1 :]
    others = ToolShare(
        f"{len(rest)} others",
        sum(share.calls for share in rest),
        sum(share.argument_tokens for share in rest),
        sum(share.result_tokens for share in rest),
    )
    return [*shown, others]


def _largest(items: Sequence[Item], total: int) -> Table:
    drawn = table("Largest items", "Kind", "Step", "Tokens", "Share", numeric=[2, 3, 4], flexible=0)
    for item in items[:_ROWS]:
        step = str(item.step or "")
        drawn.add_row(Label(item.label), item.kind, step, f"{item.tokens:,}", percent(item.tokens, total))
    return drawn
