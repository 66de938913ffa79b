"""Writing a draft ahead of need, and waiting for one that is late."""

import asyncio
import logging
import secrets
from dataclasses import dataclass, replace

from hermes_mcp.background import count_tasks, start_task
from hermes_mcp.engine.plan import Prepare
from hermes_mcp.engine.request import ignore_progress
from hermes_mcp.engine.summarize import ModelAccess, ask_model, make_assignment
from hermes_mcp.errors import HermesError, StoreError, SummarizerError
from hermes_mcp.store.protocol import STALLED_SECONDS, Claim, Store
from hermes_mcp.summarizers.base import Assignment, Failed, Progress, SavedReplies
from hermes_mcp.summarizers.llm.chat import UnansweredError
from hermes_mcp.summarizers.spending import QuotaSpentError

_MOST_IN_BACKGROUND = 32
"""Each holds its history and an open file while the model writes, and no caller waits to slow them down."""
_RENEWAL_SECONDS = STALLED_SECONDS / 6
_POLL_SECONDS = 0.05
_CONSEQUENCE = "The compaction will ask the model itself."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drafting:
    """A draft that this call has claimed, and nobody else will write."""

    plan: Prepare
    claim: Claim
    store: Store

    def start(self, model: ModelAccess) -> None:
        """Write the draft in the background."""
        seconds = model.deadline - asyncio.get_running_loop().time()
        start_task(self._write_quietly(model, seconds), on_own_loop=model.runs_on_any_loop)

    async def write(self, model: ModelAccess) -> None:
        """Ask the model, and store its narrative or its failure. Raises `UnansweredError` for a lent one."""
        renewing = asyncio.create_task(self._keep_renewing())
        try:
            await self._ask_and_settle(model)
        except UnansweredError:
            await asyncio.to_thread(self.claim.settle, None)  # the call with the replies claims it again
            raise
        finally:
            renewing.cancel()
            self.claim.release()

    async def _ask_and_settle(self, model: ModelAccess) -> None:
        update, draft = self.plan.update, self.plan.draft
        replies = SavedReplies(self.store, update.session_id, draft.token)
        written = await ask_model(update, await asyncio.to_thread(make_assignment, update), model, replies)
        if isinstance(written, Failed):
            _log.info("A draft failed: %s %s", written.error.for_log, _CONSEQUENCE)
            # A call that has waited in vain for a timeout may still use what is left of its own time.
            # One that has waited for a spent quota finds that out itself.
            is_final = asyncio.get_running_loop().time() < model.deadline
            error = str(written.error) if is_final and not isinstance(written.error, QuotaSpentError) else ""
            draft = replace(draft, error=error, error_for_log=written.error.for_log)
        else:
            draft = replace(draft, narrative=written.narrative)
        await asyncio.to_thread(self.claim.settle, replace(draft, usage=written.usage))

    async def _write_quietly(self, model: ModelAccess, seconds: float) -> None:
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            await self.write(replace(model, progress=ignore_progress, deadline=deadline))
        except Exception as error:
            # A program that is ending starts no threads, and only these words tell of that.
            if not (isinstance(error, RuntimeError) and "shutdown" in str(error)):
                # Another error's message may quote the conversation.
                cause = error if isinstance(error, HermesError) else f"{type(error).__name__} was raised."
                _log.warning("A draft was not stored: %s %s", cause, _CONSEQUENCE)

    async def _keep_renewing(self) -> None:
        while True:
            self.claim.renew()
            await asyncio.sleep(_RENEWAL_SECONDS)


async def start_draft(plan: Prepare, store: Store, model: ModelAccess) -> None:
    """Claim a draft and write it in the background. While too many are, that is left to a later turn."""
    if count_tasks() < _MOST_IN_BACKGROUND and (
        drafting := await asyncio.to_thread(claim_draft, plan, store)
    ):
        drafting.start(model)


def claim_draft(plan: Prepare, store: Store) -> Drafting | None:
    """Claim a draft, unless another call was first. A store that fails here does not fail the call."""
    plan = replace(plan, draft=replace(plan.draft, token=secrets.token_hex(8)))
    try:
        claim = store.claim_draft(plan.update.session_id, plan.draft, plan.session)
    except StoreError as error:
        _log.warning("No draft was started. %s", error)
        return None
    return Drafting(plan, claim, store) if claim else None


async def wait_for_draft(token: str, session_id: str, store: Store, model: ModelAccess) -> ModelAccess:
    """Wait while somebody is writing a draft, and return the model to go on with.

    If the model has failed on the draft meanwhile, that is this call's failure, and it is not asked again.
    """
    while asyncio.get_running_loop().time() < model.deadline:
        drafts = await asyncio.to_thread(store.read_drafts, session_id)
        draft = next((each for each in drafts if each.token == token), None)
        if draft and draft.error:
            return replace(
                model, summarizer=_HasFailed(SummarizerError(draft.error, for_log=draft.error_for_log))
            )
        if not (draft and draft.is_running):
            break
        await asyncio.sleep(_POLL_SECONDS)
    return model


@dataclass(frozen=True)
class _HasFailed:
    """Stands for a model that has just failed."""

    error: SummarizerError

    async def summarize(
        self, assignment: Assignment, replies: SavedReplies, progress: Progress, deadline: float
    ) -> Failed:
        return Failed(self.error)
