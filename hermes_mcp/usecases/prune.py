"""`prune_tool_outputs`: stubs for old results, with no model and no summary."""

from hermes_mcp.arguments import PruneArguments
from hermes_mcp.compaction import plan
from hermes_mcp.compaction.lineage import locate
from hermes_mcp.compaction.prune import Pruner
from hermes_mcp.errors import InputError
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import CompactionResult, Reason
from hermes_mcp.settings import CompactionSettings
from hermes_mcp.usecases.assembly import Layout, assemble, edits_for
from hermes_mcp.usecases.context import Context
from hermes_mcp.usecases.reading import Reading, read
from hermes_mcp.usecases.report import report


def pruning_layout(reading: Reading, tail_tokens: int, settings: CompactionSettings) -> Layout:
    """A result that no reply has followed is still unread, and stays whatever the budget."""
    tail = reading.tail_start(tail_tokens, settings.protect_last_n, _size_before_stubs(reading, settings))
    return Layout(pruned_to=min(tail, plan.unseen_start(reading.steps)), seen=len(reading.steps))


def _size_before_stubs(reading: Reading, settings: CompactionSettings) -> int:
    """A size that pruning leaves as it is, so that pruning again chooses the same tail."""
    size, history = reading.tokens + sum(reading.pruned), reading.history
    for message, cost in zip(history.messages, reading.costs, strict=True):
        kept = message if settings.keep_thinking else history.format.without_thinking(message)
        if kept is not message:
            size -= cost - (reading.counter.message(kept) if kept else 0)
    return size


def prune(context: Context, arguments: PruneArguments) -> CompactionResult:
    if "messages" not in arguments:
        raise InputError("`messages` is required: the history to prune, as a list.")
    settings = context.settings.compaction
    reading = read(context, arguments["messages"], arguments.get("format"), arguments.get("session_id"))
    tail_tokens = arguments.get("tail_tokens")
    layout = pruning_layout(reading, settings.tail_tokens if tail_tokens is None else tail_tokens, settings)
    keep_tools = [*settings.keep_tools, *(arguments.get("keep_tools") or ())]
    pruner = Pruner(reading.history, reading.counter, keep_tools, bool(arguments.get("prune_arguments")))
    edits = edits_for(reading, layout, pruner)
    messages = assemble(reading, layout, None, settings, edits)
    tokens_after = reading.counter.messages(messages) if edits else reading.tokens

    reason: Reason | None = None
    if tokens_after >= reading.tokens:
        reason = "nothing_to_prune"
    elif reading.tokens - tokens_after < (arguments.get("min_saving_tokens") or 0):
        reason = "below_min_saving"
    if reason:
        messages, tokens_after, edits = list(reading.history.messages), reading.tokens, []

    if not arguments.get("dry_run") and (reading.is_named or not reason):
        position = locate(reading.steps, "messages", reading.session.versions, reading.marked, "")
        commit = reading.archive(
            position.number_of(0), [original for edit in edits for original in edit.originals]
        )
        if commit.originals or commit.mentioned:
            context.store.commit(reading.session_id, commit)
    return CompactionResult(
        status="unchanged" if reason else "pruned",
        reason=reason,
        session_id=reading.session_id,
        messages=messages,
        tokens_before=reading.tokens,
        tokens_after=tokens_after,
        report=report(reading, messages, reading.steps, Ledger(), Shown()),
        warnings=reading.history.faults,
    )
