"""`prune_tool_outputs`: stubs for old results. It shares load and commit, and has no summary to write."""

from hermes_mcp.engine.commit import Outcome, commit
from hermes_mcp.engine.layout import lay_out_pruning
from hermes_mcp.engine.load import History, State, load
from hermes_mcp.engine.pruner import Pruner
from hermes_mcp.engine.report import make_report, warn_of_missing_refs
from hermes_mcp.engine.request import PruneRequest
from hermes_mcp.engine.rewrite import rewrite
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import CompactionResult, Reason
from hermes_mcp.store.protocol import Store


def prune(request: PruneRequest, store: Store) -> CompactionResult:
    history, state = load(request, store)
    outcome = _finish_pruning(request, history, state)
    if not request.dry_run:
        commit(outcome, request, history, state, store)
    return outcome.result


def _finish_pruning(request: PruneRequest, history: History, state: State) -> Outcome:
    """Prune, and decide the status of a `prune_tool_outputs` call."""
    layout = lay_out_pruning(history, request.tail_tokens, request.settings)
    pruner = Pruner(history, request.keep_tools, request.prune_arguments)
    rewritten = rewrite(history, layout, None, request.settings, pruner)
    saving = history.tokens - rewritten.tokens
    reason: Reason | None = None
    if saving <= 0:
        reason = "nothing_to_prune"
    elif saving < request.min_saving_tokens:
        reason = "below_min_saving"
    pruned = None if reason else rewritten
    result = CompactionResult(
        status="pruned" if pruned else "unchanged",
        reason=reason,
        session_id=state.session_id,
        messages=pruned.messages if pruned else list(history.sent.messages),
        tokens_before=history.tokens,
        tokens_after=pruned.tokens if pruned else history.tokens,
        report=make_report(history, pruned, history.steps, Ledger(), Shown()),
        warnings=[*history.sent.faults, *warn_of_missing_refs(history)],
    )
    return Outcome(result, extra=pruned.originals if pruned else (), mends=bool(pruned))
