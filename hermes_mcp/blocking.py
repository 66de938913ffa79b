"""The Python API for code that does not await."""

import asyncio
import os
import threading
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar, Unpack

from hermes_mcp.arguments import CompressArguments, PruneArguments, RecallArguments, SummaryArguments
from hermes_mcp.background import LOOP_THREAD, get_own_loop
from hermes_mcp.compactor import Compactor, SummarizerFunction
from hermes_mcp.errors import InputError
from hermes_mcp.results import CompactionResult, SessionInfo

Answer = TypeVar("Answer")


class SyncCompactor:
    """`Compactor` with blocking methods. They work on any thread, also one with a running event loop."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        *,
        owner: str | None = None,
        summarizer: SummarizerFunction | None = None,
    ) -> None:
        self.awaitable = Compactor(home, settings, owner=owner, summarizer=summarizer)

    def compress_context(self, /, **arguments: Unpack[CompressArguments]) -> CompactionResult:
        """Replace older turns with a summary, or store one from a host's log or from notes."""
        return wait_for(self.awaitable.compress_context(**arguments))

    def prune_tool_outputs(self, /, **arguments: Unpack[PruneArguments]) -> CompactionResult:
        """Replace old tool results with one-line stubs. No model is called."""
        return wait_for(self.awaitable.prune_tool_outputs(**arguments))

    def get_summary(self, /, **arguments: Unpack[SummaryArguments]) -> str:
        """Return a session's summary as Markdown, or a list of recent sessions."""
        return wait_for(self.awaitable.get_summary(**arguments))

    def recall(self, /, **arguments: Unpack[RecallArguments]) -> str:
        """Return an original exactly, by `ref`, or ranked excerpts, by `query`."""
        return wait_for(self.awaitable.recall(**arguments))

    def list_sessions(self, limit: int | None = None) -> list[SessionInfo]:
        """List the owner's sessions, most recently changed first."""
        return wait_for(self.awaitable.list_sessions(limit))

    def delete_session(self, session_id: str) -> None:
        """Delete a session for good, with its subagents' and the originals that no other session holds."""
        wait_for(self.awaitable.delete_session(session_id))


def wait_for(work: Coroutine[Any, Any, Answer]) -> Answer:
    """Run a coroutine on the package's own loop, with the caller's context variables, and wait for it."""
    if threading.current_thread().name == LOOP_THREAD:
        work.close()
        raise InputError("An async summarizer or `on_compaction` cannot make a blocking call of hermes-mcp.")
    future = asyncio.run_coroutine_threadsafe(work, get_own_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C, the work must not go on unseen
