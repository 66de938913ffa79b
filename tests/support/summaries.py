"""Getting a summary of made-up turns, and reading its sections."""

import re

from hermes_mcp import Compactor
from tests.support.histories import history, work


async def summarize(*turns, format="anthropic", session_id="test", **arguments):
    """Some reading comes first, so that a summary is smaller than even the shortest story."""
    messages = history(format, turns[0], *work(3, tokens=6_000, start=900), *turns[1:])
    result = await Compactor().compress_context(
        messages=messages, session_id=session_id, **{"tail_tokens": 0, **arguments}
    )
    assert result.status == "compacted"
    return result.summary


def section(summary, heading):
    found = re.search(
        rf"^###? {heading}\n(.*?)(?=^###? |^</context_summary>)", summary, re.DOTALL | re.MULTILINE
    )
    return found[1] if found else ""
