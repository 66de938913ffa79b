"""This product as the benchmarks run it: in a scratch home, with no summarizer."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hermes_mcp import Compactor
from hermes_mcp.embedding.embedder import is_extra_installed

_PATIENCE_SECONDS = 1_800


def open_compactor(
    home: Path, model: str | None = None, summarizer: dict[str, object] | None = None, url: str = ""
) -> Compactor:
    """A compactor with default settings. It searches by meaning only with a `model`."""
    if model and not is_extra_installed():
        raise ValueError("Search by meaning needs the extra `semantic`.")
    search = {"model": model} if model else {"by_meaning": False}
    with patch.dict(os.environ, clear=True):  # neither a key nor a setting of the user's may reach it
        author = summarizer or {"provider": "extractive"}
        return Compactor(home, {"summarizer": author, "search": search, "store": {"url": url}})


@contextmanager
def scratch_compactor(model: str | None = None, url: str = "") -> Iterator[tuple[Compactor, Path]]:
    """Such a compactor, and its home."""
    with tempfile.TemporaryDirectory() as home:
        yield open_compactor(Path(home), model, url=url), Path(home)


async def compress_and_index(compactor: Compactor, session_id: str, **arguments: Any) -> None:
    """Make a call, and do at once the indexing that it leaves for later."""
    result = await compactor.compress_context(session_id=session_id, **arguments)
    await asyncio.to_thread(compactor.store.find_holders, [], result.session_id)


async def wait_for_vectors(compactor: Compactor, session_id: str) -> None:
    """Search until the answer no longer says that it is by words alone."""
    for _ in range(_PATIENCE_SECONDS * 2):
        heading = (await compactor.recall(query="is it ready", session_id=session_id)).partition("\n")[0]
        if "By words alone" not in heading:
            return
        if "failed" in heading:
            break
        await asyncio.sleep(0.5)
    raise ValueError(f"The vectors were not made. {heading}")
