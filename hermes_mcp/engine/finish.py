"""Finish, the fourth stage: judge a draft, decide the status, and make the result. It is pure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hermes_mcp.engine.commit import Cut, Outcome
from hermes_mcp.engine.load import History, State
from hermes_mcp.engine.plan import Plan, Prune, Reuse, Save, Summarize, plan_repeat, plan_without_summary
from hermes_mcp.engine.report import make_report, warn_of_missing_refs
from hermes_mcp.engine.request import CompactMessages, CompressRequest, SaveLog
from hermes_mcp.engine.rewrite import Layout, Rewritten, rewrite
from hermes_mcp.engine.summarize import Draft, summarize_without_model
from hermes_mcp.engine.update import is_other_work
from hermes_mcp.model.conversation import make_passage
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown, Version
from hermes_mcp.results import CompactionResult, Notice, Status


def finish(
    request: CompressRequest,
    history: History,
    state: State,
    plan: Plan,
    draft: Draft | None,
    warnings: Sequence[Notice] = (),
) -> Outcome:
    """Turn a plan and its draft into the answer and what to store. `warnings` are of a discarded draft."""
    rewritten = _apply_plan(request, history, plan, draft)
    smaller = rewritten if rewritten and rewritten.tokens < history.tokens else None
    if draft and (other := _discard_draft(request, history, state, plan, draft, is_smaller=bool(smaller))):
        # That summary will not be used, so it must not count as covering anything.
        notes_and_pins = summarize_without_model(other.update, history.counter) if other.update else None
        return finish(request, history, state, other, notes_and_pins, draft.warnings)

    status = _decide_status(request, history, plan, is_smaller=bool(smaller))
    warnings = [*_warn_of_input(request, history, state), *warnings, *(draft.warnings if draft else ())]
    result = _make_result(request, history, state, plan, draft, status, smaller, warnings)
    pruning = plan.record if isinstance(plan, Prune) and smaller else None
    if draft and not draft.new.version.coverage:
        pruning = pruning or state.session.pruning  # notes and pins alone leave it in force
    notes = plan.update and plan.update.notes and plan.update.notes.text
    extra = [make_passage("notes", notes)] if notes else []
    extra += smaller.originals if smaller else ()
    summarized = (
        plan.layout.cut if isinstance(plan, Summarize) else 0 if result.messages is not None else None
    )
    mends = (
        isinstance(plan, Summarize)
        or bool(draft)
        or (status != "unchanged" and plan.reason != "below_trigger")
    )
    cut = _describe_cut(history, plan.layout) if smaller and isinstance(plan, Reuse | Summarize) else None
    sources = smaller.sources if smaller else ()
    new = draft.new if draft else None
    spent = [each for each in state.drafts if not each.is_running] if new and new.version.coverage else []
    return Outcome(result, new, pruning, extra, summarized, mends, cut, sources, spent_drafts=spent)


def _describe_cut(history: History, layout: Layout) -> Cut:
    tail = history.steps[layout.cut :]
    request = "" if layout.repeated is None else history.steps[layout.repeated].request
    return Cut(tail[0].messages[0] if tail else len(history.sent.messages), request)


def _decide_status(request: CompressRequest, history: History, plan: Plan, *, is_smaller: bool) -> Status:
    """Decide the status of a `compress_context` call. No other code does."""
    if is_smaller:
        return "pruned" if isinstance(plan, Prune) else "compacted"
    if isinstance(plan, Save) or plan.update:
        return "saved"
    if isinstance(plan, Reuse) and plan.reason == "already_compacted":
        # An earlier call stored this summary without using it. The same call gets the same status.
        return "saved" if not history.included or request.gives_notes_or_pins else "unchanged"
    return "unchanged"


def _apply_plan(
    request: CompressRequest, history: History, plan: Plan, draft: Draft | None
) -> Rewritten | None:
    if isinstance(plan, Summarize):
        assert draft
        return rewrite(history, plan.layout, draft.new.summary, request.settings)
    return plan.rewritten if isinstance(plan, Prune | Reuse) else None


def _discard_draft(
    request: CompressRequest, history: History, state: State, plan: Plan, draft: Draft, *, is_smaller: bool
) -> Plan | None:
    """Return the plan to follow instead, if a draft is not worth storing."""
    assert plan.update
    new, old = draft.new.memory, state.memory
    says_the_same = (new.narrative, new.pins, new.backlog) == (old.narrative, old.pins, old.backlog)
    if plan.update.is_repeat and says_the_same:  # the model that was to upgrade it has failed again
        return plan_repeat(request, history, state)
    if is_smaller or not isinstance(plan, Summarize):
        return None
    # A summary that shrinks nothing is still stored if the session would otherwise never learn what it says.
    says_more = plan.update.has_additions or not says_the_same
    revises_included = history.included and plan.layout.cut <= state.position.first_unread
    if is_other_work(history, state) or (says_more and revises_included):
        return None
    return plan_without_summary(request, history, state)


def _make_result(
    request: CompressRequest,
    history: History,
    state: State,
    plan: Plan,
    draft: Draft | None,
    status: Status,
    smaller: Rewritten | None,
    warnings: list[Notice],
) -> CompactionResult:
    has_messages = isinstance(request, CompactMessages)
    reason = None if isinstance(plan, Summarize) else plan.reason
    tokens_after = smaller.tokens if smaller else history.tokens
    if has_messages and reason != "below_trigger":
        warnings = [*warnings, *_warn_of_size(request, tokens_after)]
    version: Version | None
    if draft and not (isinstance(plan, Reuse) and smaller):
        version, summary, ledger = draft.new.version, draft.new.summary, draft.new.memory.ledger
    else:
        version = history.included if isinstance(plan, Prune | Summarize) else plan.version
        summary = state.summaries[version.number] if version and has_messages else ""
        ledger = state.memory.ledger if version else Ledger()
    cut = plan.layout.cut if isinstance(plan, Reuse) or (isinstance(plan, Summarize) and smaller) else 0
    kept = history.steps[cut:] if has_messages else []
    report = make_report(history, smaller, kept, ledger, version.shown if version else Shown())
    return CompactionResult(
        status=status,
        reason=reason if status == "unchanged" else None,
        next_step=_advise(request, state) if status == "saved" else None,
        session_id=state.session_id,
        version=version.number if version else None,
        parent_version=version.parent if version else None,
        method=version.method if version else None,
        is_replay=status != "unchanged" and _is_replay(plan, is_smaller=bool(smaller)),
        messages=(smaller.messages if smaller else list(history.sent.messages)) if has_messages else None,
        summary=summary if version and has_messages else None,
        tokens_before=history.tokens,
        tokens_after=None if status == "saved" else tokens_after,
        report=replace(report, tokens_after=None) if status == "saved" else report,
        warnings=warnings,
    )


def _is_replay(plan: Plan, *, is_smaller: bool) -> bool:
    """Tell whether an earlier call made the compaction, or stored the summary, that this one answers with."""
    if not is_smaller:
        return plan.update is None
    return isinstance(plan, Reuse) or (isinstance(plan, Prune) and plan.record is None)


def _advise(request: CompressRequest, state: State) -> str:
    """Say what to do after `saved`."""
    if request.dry_run:
        return "Nothing was stored: call again without `dry_run` to store the summary."
    if isinstance(request, CompactMessages):
        return "The summary is stored and the history did not shrink: go on with `messages` as they are."
    return (
        "The summary is stored, but this context is no smaller: "
        f'to go on with less, open a new chat and say "continue {state.session_id}".'
    )


def _warn_of_input(request: CompressRequest, history: History, state: State) -> Iterator[Notice]:
    # A log's aborted calls are no fault of the caller's, and no provider will see them.
    yield from request.warnings if isinstance(request, SaveLog) else history.sent.faults
    yield from warn_of_missing_refs(history)
    if state.position.diverged:
        parent = state.position.parent
        start = f"version {parent.number}" if parent else "its start"
        yield Notice("history_diverged", f"The history was rewound or edited. It continues from {start}.")
    newest, parent = len(state.session.versions), state.position.parent
    for number in sorted(state.session.damaged_versions.keys() & {newest, parent.number if parent else 0}):
        yield Notice(
            "damaged_version", f"Version {number} is damaged in the store. Notes and pins of it may be lost."
        )
    if missing := [text for text in request.unpin if text not in state.pins]:
        yield Notice(
            "not_pinned", f"Not pinned, so not removed: {missing[0][:200]!r}. Give a pin's exact text."
        )


def _warn_of_size(request: CompressRequest, tokens_after: int) -> Iterator[Notice]:
    target, trigger = request.budgets.target, request.trigger_tokens
    if target is not None and tokens_after > target:
        yield Notice(
            "target_not_reached",
            "What must be kept (system messages, pins, open calls, the latest request and the newest step) "
            f"comes to {tokens_after:,} tokens, over the target of {target:,}.",
        )
    elif trigger and tokens_after >= trigger:
        yield Notice(
            "still_over_trigger",
            f"The result has {tokens_after:,} tokens, so the next turn will cross the trigger again. "
            "Raise `trigger_tokens`, or lower `tail_tokens` or leave it out.",
        )
