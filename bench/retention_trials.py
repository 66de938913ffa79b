"""One compaction of one cut, scored: by this product, or from what a peer returned."""

import asyncio
import re
import time
from dataclasses import dataclass, replace

from bench.needed_later import Cut, count_tokens, missing, text_tokens
from bench.peers import Compacted
from bench.product import scratch_compactor
from hermes_mcp import Compactor
from hermes_mcp.results import CompactionResult
from hermes_mcp.settings import CompactionSettings

_INDEX = re.compile(r"^## Index$.*?(?=^## |^</context_summary>|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Trial:
    retention: float
    tokens_after: int
    seconds: float | None
    missed: list[str]
    not_recalled: list[str] | None = None
    index_share: float | None = None


def score(cut: Cut, compacted: Compacted) -> Trial:
    missed = missing(cut, compacted.messages)
    return Trial(
        1 - len(missed) / len(cut.needed), count_tokens(compacted.messages), compacted.seconds, missed
    )


def try_ours(cut: Cut, tail_tokens: int | None) -> Trial:
    with scratch_compactor() as (compactor, _):
        return asyncio.run(_compact_and_recall(compactor, cut, tail_tokens))


async def _compact_and_recall(compactor: Compactor, cut: Cut, tail_tokens: int | None) -> Trial:
    start = time.perf_counter()
    result = await compactor.compress_context(messages=cut.messages, format="openai", tail_tokens=tail_tokens)
    trial = score(cut, Compacted(result.messages or [], time.perf_counter() - start))
    not_recalled = [
        fact
        for fact in trial.missed
        if not shows(await compactor.recall(query=fact, session_id=result.session_id), fact)
    ]
    index_share = _index_share(cut, result) if tail_tokens == 0 else None
    return replace(trial, not_recalled=not_recalled, index_share=index_share)


def shows(page: str, fact: str) -> bool:
    """Whether a hit holds the fact. The header, and the line on how to read on, may only echo the query."""
    lines = page.rstrip().split("\n")[1:]
    if lines and "offset" in lines[-1]:
        lines.pop()
    return any(fact in line for line in lines)


def _index_share(cut: Cut, result: CompactionResult) -> float:
    """A result does not state its budget. With no tail, that follows from all but the system messages."""
    rule = CompactionSettings()
    replaced = result.tokens_before - count_tokens([m for m in cut.messages if m["role"] == "system"])
    budget = min(max(replaced * rule.summary_ratio, rule.min_summary_tokens), rule.max_summary_tokens)
    return sum(map(text_tokens, _INDEX.findall(result.summary or ""))) / budget
