"""`compress_context`: load, plan, summarize, finish, commit. Start reading here."""

from asyncio import to_thread

from hermes_mcp.engine.commit import commit
from hermes_mcp.engine.finish import finish
from hermes_mcp.engine.load import load
from hermes_mcp.engine.plan import make_plan
from hermes_mcp.engine.request import CompressRequest
from hermes_mcp.engine.summarize import ModelAccess, summarize
from hermes_mcp.errors import StoreError
from hermes_mcp.results import CompactionResult
from hermes_mcp.store.protocol import Store, VersionConflictError
from hermes_mcp.summarizers.base import SavedReplies

_ATTEMPTS = 200


async def compress(request: CompressRequest, store: Store, model: ModelAccess | None) -> CompactionResult:
    """Run the five stages. Blocking ones get a thread, so that other calls are served meanwhile."""
    for _ in range(_ATTEMPTS):
        history, state = await to_thread(load, request, store)
        plan = await to_thread(make_plan, request, history, state)
        replies = SavedReplies(store, state.session_id)
        draft = await summarize(plan.update, history.counter, model, replies) if plan.update else None
        outcome = await to_thread(finish, request, history, state, plan, draft)
        try:
            if not request.dry_run:
                await to_thread(commit, outcome, history, state, store)
        except VersionConflictError:
            continue  # an overlapping call came first, so build on its version
        return outcome.result
    raise StoreError("Too many other calls are changing this session. Try again.")
