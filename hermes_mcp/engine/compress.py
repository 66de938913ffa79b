"""`compress_context`: load, plan, summarize, finish, commit. Start reading here."""

from asyncio import to_thread
from dataclasses import replace

from hermes_mcp.engine.commit import Outcome, commit
from hermes_mcp.engine.drafting import claim_draft, start_draft, wait_for_draft
from hermes_mcp.engine.finish import finish
from hermes_mcp.engine.load import History, State, load
from hermes_mcp.engine.plan import Plan, Prepare, Summarize, make_plan, plan_ahead, plan_draft
from hermes_mcp.engine.request import CompressRequest
from hermes_mcp.engine.summarize import Draft, ModelAccess, summarize
from hermes_mcp.errors import StoreError
from hermes_mcp.results import CompactionResult, Usage
from hermes_mcp.store.protocol import Store, VersionConflictError
from hermes_mcp.summarizers.base import SavedReplies
from hermes_mcp.summarizers.llm.chat import UnansweredError

_ATTEMPTS = 200


async def compress(request: CompressRequest, store: Store, model: ModelAccess | None) -> Outcome:
    """Run the five stages. Blocking ones run in a thread, two at a time because each hand-over costs."""
    spent: Usage | None = None
    has_waited = False
    for _ in range(_ATTEMPTS):
        history, state, plan, ahead = await to_thread(_load_and_plan, request, store)
        if model and isinstance(plan, Summarize) and plan.awaits and not has_waited:
            model, has_waited = await wait_for_draft(plan.awaits, state.session_id, store, model), True
            continue
        replies = SavedReplies(store, state.session_id)
        try:
            draft = await summarize(plan.update, history.counter, model, replies) if plan.update else None
        except UnansweredError as unanswered:
            return Outcome(_leave_unchanged(history, state), prompts=unanswered.prompts)
        spent = _add_usage(spent, draft.usage if draft else None)
        try:
            outcome = await to_thread(_finish_and_commit, request, history, state, plan, draft, store)
        except VersionConflictError:
            continue  # an overlapping call came first, so build on its version
        if model and ahead:
            await start_draft(ahead, store, model)
        for earlier in () if request.dry_run else outcome.spent_drafts:
            spent = _add_usage(earlier.usage, spent)
        return replace(outcome, result=replace(outcome.result, usage=spent))
    raise StoreError("Too many other calls are changing this session. Try again.")


async def prepare(
    request: CompressRequest, store: Store, model: ModelAccess | None, growth: int | None
) -> Outcome:
    """Only write a draft, for a compaction after `growth` more tokens. With None, it is too early for one."""
    history, state = await to_thread(load, request, store)
    outcome = Outcome(_leave_unchanged(history, state))
    ahead = (
        None
        if growth is None or state.refusal
        else await to_thread(plan_draft, request, history, state, growth)
    )
    if model and ahead and (drafting := await to_thread(claim_draft, ahead, store)):
        try:
            await drafting.write(model)
        except UnansweredError as unanswered:
            return replace(outcome, prompts=unanswered.prompts)
    return outcome


def _leave_unchanged(history: History, state: State) -> CompactionResult:
    size = history.tokens
    return CompactionResult(
        status="unchanged", session_id=state.session_id, tokens_before=size, tokens_after=size
    )


def _add_usage(spent: Usage | None, more: Usage | None) -> Usage | None:
    """Add up what the model was paid for, since a draft that is discarded was billed too."""
    if not (spent and more):
        return spent or more
    return replace(
        more,
        input_tokens=spent.input_tokens + more.input_tokens,
        output_tokens=spent.output_tokens + more.output_tokens,
        requests=spent.requests + more.requests,
    )


def _load_and_plan(request: CompressRequest, store: Store) -> tuple[History, State, Plan, Prepare | None]:
    history, state = load(request, store)
    plan = make_plan(request, history, state)
    if plan.update and plan.update.asks_model:
        state.require_room()  # before a model is paid for what cannot be stored
    return history, state, plan, None if state.refusal else plan_ahead(request, history, state, plan)


def _finish_and_commit(
    request: CompressRequest, history: History, state: State, plan: Plan, draft: Draft | None, store: Store
) -> Outcome:
    outcome = finish(request, history, state, plan, draft)
    if not request.dry_run:
        commit(outcome, request, history, state, store)
    return outcome
