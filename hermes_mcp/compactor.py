"""The Python API. The server, the command line and the hosts' plugins are thin doors onto it."""

import asyncio
import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from hermes_mcp.arguments import (
    CompressArguments,
    PruneArguments,
    RecallArguments,
    SummaryArguments,
    validate_arguments,
)
from hermes_mcp.results import CompactionResult
from hermes_mcp.search.recall import recall
from hermes_mcp.search.summaries import get_summary
from hermes_mcp.settings import find_database_path, load_settings
from hermes_mcp.store import Store
from hermes_mcp.summarizers.llm import create_summarizer
from hermes_mcp.usecases.compress import compress
from hermes_mcp.usecases.context import Caller, Context
from hermes_mcp.usecases.prune import prune


class Compactor:
    """The four tools as methods, with the same names and arguments. They raise `HermesError`.

    `home` holds `config.toml` and `hermes.db`. `settings` overrides the file and the environment,
    as in `{"compaction": {"tail_tokens": 8000}}`. One instance can serve any number of sessions at once.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        folder = None if home is None else Path(home)
        loaded = load_settings(folder, settings)
        self._context = Context(
            loaded, Store(find_database_path(folder)), create_summarizer(loaded.summarizer), Caller()
        )

    async def compress_context(self, /, **arguments: Unpack[CompressArguments]) -> CompactionResult:
        """Replace older turns with a summary, or store one from a host's log or from notes."""
        valid = await asyncio.to_thread(
            validate_arguments, CompressArguments, arguments, self._context.settings.limits
        )
        return await compress(self._context, valid)

    async def prune_tool_outputs(self, /, **arguments: Unpack[PruneArguments]) -> CompactionResult:
        """Replace old tool results with one-line stubs. No model is called."""
        valid = await asyncio.to_thread(
            validate_arguments, PruneArguments, arguments, self._context.settings.limits
        )
        return await asyncio.to_thread(prune, self._context, valid)

    async def get_summary(self, /, **arguments: Unpack[SummaryArguments]) -> str:
        """A session's summary as Markdown, or a list of recent sessions."""
        valid = validate_arguments(SummaryArguments, arguments, self._context.settings.limits)
        return await asyncio.to_thread(get_summary, self._context, valid)

    async def recall(self, /, **arguments: Unpack[RecallArguments]) -> str:
        """An original exactly, by `ref`, or ranked excerpts, by `query`."""
        valid = validate_arguments(RecallArguments, arguments, self._context.settings.limits)
        return await asyncio.to_thread(recall, self._context, valid)


def context_of(compactor: Compactor) -> Context:
    """For this package's own doors; not part of the public API."""
    return compactor._context


def for_caller(compactor: Compactor, caller: Caller) -> Compactor:
    """The same compactor as one caller may use it. Not part of the public API."""
    bound, context = copy.copy(compactor), compactor._context
    bound._context = replace(context, store=Store(context.store.database.path, caller.owner), caller=caller)
    return bound
