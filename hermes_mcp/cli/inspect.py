"""`hermes-mcp inspect`: where a history's tokens go, from two dry runs and a breakdown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from hermes_mcp.cli import options
from hermes_mcp.cli.breakdown import Item, ToolShare, list_items, sum_by_tool
from hermes_mcp.cli.drawing import Bar, Label, draw_sizes, format_percent, make_table
from hermes_mcp.cli.terminal import escape_line, open_console, warn
from hermes_mcp.formats import ParsedMessages, parse_messages
from hermes_mcp.results import CompactionResult, Notice
from hermes_mcp.text.tokens import TokenCounter

if TYPE_CHECKING:
    from rich.table import Table

    from hermes_mcp.compactor import Compactor
    from hermes_mcp.hosts.logs.histories import SavedHistory


_ROWS = 8


@dataclass(frozen=True)
class Inspection:
    history: ParsedMessages
    items: list[Item]
    pruned: CompactionResult
    compacted: CompactionResult
    warnings: Sequence[Notice]


@click.command()
@options.file
@options.conversation
@options.tail_tokens
def inspect(file: str, conversation: str | None, tail_tokens: int | None) -> None:
    """Draw where a conversation's tokens go, and what could be saved.

    FILE is whatever `compress` takes. Of an export with several conversations, it lists them.
    No model is called and nothing is written.

    \b
    Examples:
      hermes-mcp inspect history.json
      hermes-mcp inspect session.jsonl --tail-tokens 8000
      hermes-mcp inspect export.zip
    """
    from hermes_mcp import Compactor
    from hermes_mcp.cli.conversations import naming_candidates, show_conversations
    from hermes_mcp.cli.files import read_source
    from hermes_mcp.cli.progress import run_showing_progress
    from hermes_mcp.hosts.logs.exports import ChoiceError

    compactor = Compactor()
    with naming_candidates():
        try:
            source = read_source(file, compactor.settings, conversation)
        except ChoiceError as choice:
            if conversation:
                raise
            show_conversations(choice)
            return
    found = run_showing_progress(
        compactor, "Counting", lambda bound: _gather(bound, source.history, tail_tokens)
    )
    _draw(source.name, found)


async def _gather(compactor: Compactor, saved: SavedHistory, tail_tokens: int | None) -> Inspection:
    from hermes_mcp.arguments import PruneArguments, validate_arguments

    settings = compactor.settings
    given = {"messages": saved.messages, "format": saved.format, "tail_tokens": tail_tokens}
    valid = validate_arguments(PruneArguments, given, settings.limits)
    messages, wire = valid["messages"], valid.get("format")
    history = parse_messages(messages, wire)
    return Inspection(
        history,
        list_items(history.steps, TokenCounter(settings.compaction.token_scale)),
        await compactor.prune_tool_outputs(
            messages=messages, format=wire, tail_tokens=tail_tokens, dry_run=True
        ),
        await compactor.compress_context(
            messages=messages, format=wire, tail_tokens=tail_tokens, dry_run=True
        ),
        saved.warnings if saved.is_log else [*saved.warnings, *history.faults],
    )


def _draw(name: str, inspection: Inspection) -> None:
    history, pruned, compacted = inspection.history, inspection.pruned, inspection.compacted
    total = pruned.tokens_before
    assert pruned.report
    screen = open_console()
    facts = f"{total:,} tokens in {len(history.messages):,} messages, {history.format.name} format"
    screen.print(f"{escape_line(name)}: {facts}", style="bold", soft_wrap=True)
    savings = [("Pruned", pruned.tokens_after or total), ("Compacted", compacted.tokens_after or total)]
    for drawn in (
        _draw_kinds(pruned.report.tokens_before, total),
        _draw_tools(sum_by_tool(inspection.items), total),
        _draw_largest(inspection.items, total),
        draw_sizes(("Now", total), savings),
    ):
        if drawn.row_count:
            screen.print()
            screen.print(drawn)
    for warning in inspection.warnings:
        warn(warning.message)


def _draw_kinds(tokens_by_kind: Mapping[str, int], total: int) -> Table:
    drawn = make_table("Kind", "", "Tokens", "Share", numeric=[2, 3])
    for kind, tokens in sorted(tokens_by_kind.items(), key=lambda entry: -entry[1]):
        if tokens:
            drawn.add_row(
                kind.replace("_", " "), Bar(tokens, total), f"{tokens:,}", format_percent(tokens, total)
            )
    return drawn


def _draw_tools(shares: Sequence[ToolShare], total: int) -> Table:
    drawn = make_table("Tool", "", "Calls", "Arguments", "Results", "Share", numeric=[2, 3, 4, 5], flexible=0)
    for share in _fold_rest(shares):
        counts = (f"{count:,}" for count in (share.calls, share.argument_tokens, share.result_tokens))
        drawn.add_row(
            Label(share.tool), Bar(share.tokens, total), *counts, format_percent(share.tokens, total)
        )
    return drawn


def _fold_rest(shares: Sequence[ToolShare]) -> Sequence[ToolShare]:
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


def _draw_largest(items: Sequence[Item], total: int) -> Table:
    drawn = make_table("Largest items", "Kind", "Step", "Tokens", "Share", numeric=[2, 3, 4], flexible=0)
    for item in items[:_ROWS]:
        step = str(item.step or "")
        drawn.add_row(
            Label(item.label), item.kind, step, f"{item.tokens:,}", format_percent(item.tokens, total)
        )
    return drawn
