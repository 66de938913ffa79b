"""`compress_context`: load, plan, summarize, finish, commit. Start reading here."""

from asyncio import to_thread

from hermes_mcp.engine.commit import commit
from hermes_mcp.engine.finish import finish
from hermes_mcp.engine.load import History, State, load
from hermes_mcp.engine.plan import Plan, make_plan
from hermes_mcp.engine.request import CompressRequest
from hermes_mcp.engine.summarize import Draft, ModelAccess, summarize
from hermes_mcp.errors import StoreError
from hermes_mcp.results import CompactionResult
from hermes_mcp.store.protocol import Store, VersionConflictError
from hermes_mcp.summarizers.base import SavedReplies

_ATTEMPTS = 200


async def compress(request: CompressRequest, store: Store, model: ModelAccess | None) -> CompactionResult:
    """Run the five stages. Blocking ones run in a thread, two at a time because each hand-over costs."""
    for _ in range(_ATTEMPTS):
        history, state, plan = await to_thread(_load_and_plan, request, store)
        replies = SavedReplies(store, state.session_id)
        draft = await summarize(plan.update, history.counter, model, replies) if plan.update else None
        try:
            return await to_thread(_finish_and_commit, request, history, state, plan, draft, store)
        except VersionConflictError:
            continue  # an overlapping call came first, so build on its version
    raise StoreError("Too many other calls are changing this session. Try again.")


def _load_and_plan(request: CompressRequest, store: Store) -> tuple[History, State, Plan]:
    history, state = load(request, store)
    return history, state, make_plan(request, history, state)


def _finish_and_commit(
    request: CompressRequest, history: History, state: State, plan: Plan, draft: Draft | None, store: Store
) -> CompactionResult:
    outcome = finish(request, history, state, plan, draft)
    if not request.dry_run:
        commit(outcome, request, history, state, store)
    return outcome.result
