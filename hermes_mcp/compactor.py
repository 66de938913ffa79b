"""The Python API. The server, the command line, the hosts' plugins and the adapters all call it."""

import asyncio
import copy
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Self, Unpack

from hermes_mcp.arguments import (
    CompressArguments,
    PruneArguments,
    RecallArguments,
    SummaryArguments,
    validate_arguments,
)
from hermes_mcp.embedding.embedder import find_embedder
from hermes_mcp.engine.commit import Outcome
from hermes_mcp.engine.compress import compress, prepare
from hermes_mcp.engine.for_host import (
    HostResult,
    answer_host,
    borrow_model,
    expect_growth,
    parse_for_host,
    validate_host,
)
from hermes_mcp.engine.prune import prune
from hermes_mcp.engine.readings import forget_readings
from hermes_mcp.engine.request import Caller, CompressRequest, parse_compress, parse_prune
from hermes_mcp.engine.summarize import ModelAccess
from hermes_mcp.errors import InputError
from hermes_mcp.model.versions import is_branch_of
from hermes_mcp.results import CompactionResult, SessionInfo
from hermes_mcp.sdk_objects import SdkObjects
from hermes_mcp.search.indexer import Indexer
from hermes_mcp.search.recall import recall
from hermes_mcp.search.summaries import get_summary
from hermes_mcp.settings import load_settings
from hermes_mcp.store import open_database
from hermes_mcp.store.access import name_owner
from hermes_mcp.store.protocol import SessionListing
from hermes_mcp.summarizers.base import Summarizer
from hermes_mcp.summarizers.llm import create_summarizer
from hermes_mcp.summarizers.llm.function import Ask, FunctionSummarizer
from hermes_mcp.summarizers.llm.summarizer import ModelSummarizer
from hermes_mcp.summarizers.spending import RationedSummarizer
from hermes_mcp.telemetry import describe_result, observe_call

SummarizerFunction = Callable[[str, str, int], str | Awaitable[str]]
"""`(system, prompt, max_tokens)`, to a model's reply."""

_AGENTS_MODEL_SECONDS = 180
"""A main model is slower than one chosen to summarize, and no MCP client's timeout is running."""


class Compactor:
    """The four tools as methods, with the same names and arguments. They raise `HermesError`.

    `home` holds `config.toml` and `hermes.db`. `settings` overrides the file and the environment,
    as in `{"compaction": {"tail_tokens": 8000}}`. One instance can serve any number of sessions at once.
    It sees only the sessions and originals of `owner`. `summarizer` takes the place of the configured model.

    Members that docs/python.md does not list serve this package, and may change.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        owner: str | None = None,
        summarizer: SummarizerFunction | None = None,
    ) -> None:
        if not (summarizer is None or callable(summarizer)):
            raise InputError(
                "`summarizer` must be a function (system, prompt, max_tokens) that returns a model's reply, "
                f"not a {type(summarizer).__name__}. To name a provider, use `settings`."
            )
        folder = None if home is None else Path(home)
        self.settings = load_settings(folder, settings)
        terms, is_instant = self.settings.summarizer, self.settings.compaction.instant
        self._summarizer: Summarizer | None = None
        if summarizer is not None:
            self._summarizer = FunctionSummarizer(summarizer, terms)
        elif not is_instant:
            self._summarizer = create_summarizer(terms)
        self._has_chosen_author = summarizer is not None or is_instant or terms.provider != "auto"
        self._database = open_database(folder, self.settings.store)
        self._caller, self.store = Caller(), self._database.open_store(name_owner(owner))
        embedder = find_embedder(self.settings.search)
        self._indexer = Indexer(embedder) if embedder else None

    async def compress_context(self, /, **arguments: Unpack[CompressArguments]) -> CompactionResult:
        """Replace older turns with a summary, or store one from a host's log or from notes."""
        objects = SdkObjects()
        return objects.put_back((await self.compress(arguments, objects)).result)

    async def compress(self, arguments: Mapping[str, Any], objects: SdkObjects | None = None) -> Outcome:
        """Do the work of `compress_context`. The outcome also tells where each message came from."""
        model = self._open_model(self._ration(self._summarizer))

        def parse() -> CompressRequest:
            valid = validate_arguments(CompressArguments, arguments, self.settings.limits, objects)
            return parse_compress(valid, self.settings, self._caller, has_model=bool(model))

        with observe_call("compress_context") as span:
            outcome = await compress(await asyncio.to_thread(parse), self.store, model)
            describe_result(span, outcome.result)
        self._embed_later(outcome.result, is_dry_run=bool(arguments.get("dry_run")))
        return outcome

    async def compact_for_host(self, /, host: Any, **arguments: Any) -> HostResult:
        """Compact a host's context for its plugin, or say what the host's model must be asked first."""
        with observe_call("compress_context") as span:
            result = await self._compact_for_host(host, arguments)
            describe_result(span, result)
        return result

    async def _compact_for_host(self, host: Any, arguments: dict[str, Any]) -> HostResult:
        settings, summarizer = self.settings, self._ration(self._summarizer)
        terms = validate_host(host, settings)
        if terms.get("lends_model") and not settings.compaction.instant:
            summarizer = borrow_model(terms, summarizer, settings)
        model = self._open_model(summarizer, may_extract=not terms.get("needs_model"))
        call = await asyncio.to_thread(
            parse_for_host, terms, arguments, settings, self._caller, has_model=bool(model)
        )
        share = settings.summarizer.prepare_at_in_hosts if model else 0
        if filling := terms.get("prepare"):
            outcome = await prepare(call.request, self.store, model, expect_growth(filling, share))
        else:
            outcome = await compress(call.request, self.store, model)
        self._embed_later(outcome.result, is_dry_run=call.request.dry_run)
        return answer_host(call, outcome, share)

    async def prune_tool_outputs(self, /, **arguments: Unpack[PruneArguments]) -> CompactionResult:
        """Replace old tool results with one-line stubs. No model is called."""
        objects, limits = SdkObjects(), self.settings.limits

        def parse_and_prune() -> CompactionResult:
            valid = validate_arguments(PruneArguments, arguments, limits, objects)
            return prune(parse_prune(valid, self.settings, self._caller), self.store)

        with observe_call("prune_tool_outputs") as span:
            result = await asyncio.to_thread(parse_and_prune)
            describe_result(span, result)
        self._embed_later(result, is_dry_run=bool(arguments.get("dry_run")))
        return objects.put_back(result)

    async def get_summary(self, /, **arguments: Unpack[SummaryArguments]) -> str:
        """Return a session's summary as Markdown, or a list of recent sessions."""

        def read() -> str:
            valid = validate_arguments(SummaryArguments, arguments, self.settings.limits)
            return get_summary(valid, self.store, self._caller)

        with observe_call("get_summary"):
            return await asyncio.to_thread(read)

    async def recall(self, /, **arguments: Unpack[RecallArguments]) -> str:
        """Return an original exactly, by `ref`, or ranked excerpts, by `query`."""

        def search() -> str:
            valid = validate_arguments(RecallArguments, arguments, self.settings.limits)
            return recall(valid, self.store, self._caller, self.settings, self._indexer)

        with observe_call("recall"):
            return await asyncio.to_thread(search)

    async def list_sessions(self, limit: int | None = None) -> list[SessionInfo]:
        """List the owner's sessions, most recently changed first."""
        if not (limit is None or (isinstance(limit, int) and limit >= 0)):
            raise InputError(f"`limit` must be a number of sessions, not {limit!r:.80}.")
        rows = await asyncio.to_thread(self._database.list_sessions, self.store.owner)
        return [
            SessionInfo(row.session_id, row.goal, row.versions, row.originals, row.updated_at)
            for row in rows[:limit]
        ]

    async def delete_session(self, session_id: str) -> None:
        """Delete a session for good, with its subagents' and the originals that no other session holds."""
        valid = validate_arguments(SummaryArguments, {"session_id": session_id}, self.settings.limits)
        if not (name := valid.get("session_id")):
            raise InputError("`session_id` is required: the session to delete.")
        stored = (session.session_id for session in await self.list_sessions())
        names = [each for each in stored if each == name or is_branch_of(each, name)]
        await asyncio.to_thread(self._database.delete_sessions, self.store.owner, names or [name])
        forget_readings(self.store.owner)

    async def list_summaries(self, limit: int | None = None) -> list[SessionListing]:
        """List the sessions that have a summary, most recently changed first."""
        return await asyncio.to_thread(self.store.list_sessions, limit)

    def bind(self, caller: Caller) -> Self:
        """Return this compactor as one caller may use it: with their store, and their access to files."""
        bound = copy.copy(self)
        bound._caller, bound.store = caller, self._database.open_store(caller.owner or self.store.owner)
        return bound

    def borrow(self, ask: Ask, *, insists: bool = False) -> Self:
        """Return this compactor with an agent's model to write narratives, unless it was given an author."""
        if self._has_chosen_author and not insists:
            return self
        lent, terms = copy.copy(self), self.settings.summarizer
        if "deadline_seconds" not in terms.model_fields_set:
            terms = terms.model_copy(update={"deadline_seconds": _AGENTS_MODEL_SECONDS})
        lent.settings = self.settings.model_copy(update={"summarizer": terms})
        # To fill a main model's whole window with tool output would be dear.
        lent._summarizer = FunctionSummarizer(ask, terms, name="the framework's model", fills_room=False)
        return lent

    def _embed_later(self, result: CompactionResult, *, is_dry_run: bool) -> None:
        """Have a session's vectors made in the background, once some of it has left the context."""
        is_stored = result.status != "unchanged" and not is_dry_run
        if self._indexer and result.session_id and is_stored and not self._caller.ends_process:
            self._indexer.add_session(self.store, result.session_id)

    def _ration(self, summarizer: Summarizer | None) -> Summarizer | None:
        quota = self.settings.quotas.summarizer_tokens_per_day
        return RationedSummarizer(summarizer, quota) if summarizer and quota else summarizer

    def _open_model(self, summarizer: Summarizer | None, *, may_extract: bool = True) -> ModelAccess | None:
        """Start one call's clock, if there is a model."""
        if summarizer is None:
            return None
        terms = self.settings.summarizer
        deadline = asyncio.get_running_loop().time() + terms.deadline_seconds
        falls_back, progress = terms.on_failure == "fallback", self._caller.progress
        author = summarizer.summarizer if isinstance(summarizer, RationedSummarizer) else summarizer
        is_ours = isinstance(author, ModelSummarizer)
        return ModelAccess(summarizer, progress, deadline, falls_back, may_extract, runs_on_any_loop=is_ours)
