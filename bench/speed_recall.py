"""How a search slows down as sessions pile up."""

import random
from collections.abc import Iterator
from statistics import median

from bench.conversations import Message
from bench.needed_later import facts_in, whole_text
from bench.product import scratch_compactor
from bench.speed_figures import Figure, ratio, seconds
from bench.speed_histories import Histories

FEW_SESSIONS, MANY_SESSIONS = 100, 1_000
SESSION_TOKENS = 10_000
_QUERY_WORDS = 8


async def recall(histories: Histories) -> list[Figure]:
    queries: list[tuple[str, str]] = []
    figures = []
    with scratch_compactor() as (few, _), scratch_compactor() as (many, _):
        for number in range(MANY_SESSIONS):
            session, messages = f"session-{number}", histories.take(SESSION_TOKENS)
            await many.compress_context(session_id=session, messages=messages, tail_tokens=0)
            if number < FEW_SESSIONS:
                await few.compress_context(session_id=session, messages=messages, tail_tokens=0)
                queries += [(session, query) for query in _queries(messages, random.Random(number))]
        for scope, where in ((None, "in one session"), ("*", "in all sessions")):
            slow, fast = [], []
            for session, query in queries:
                slow.append(await seconds(many.recall(query=query, session_id=scope or session)))
                fast.append(await seconds(few.recall(query=query, session_id=scope or session)))
            work = f"recall by query {where}, {MANY_SESSIONS:,} stored"
            figures += [
                Figure(work, median(slow) * 1000, 50, "ms", f"the median of {len(queries)} queries"),
                ratio(work, [median(slow)], [median(fast)], f"its time with {FEW_SESSIONS}", 2),
            ]
    return figures


def _queries(messages: list[Message], chance: random.Random) -> Iterator[str]:
    """An exact name, and some words of the assistant's prose."""
    if names := sorted(name for name in facts_in(whole_text(messages)) if len(name) < 100):
        yield chance.choice(names)
    prose = [message["content"].split() for message in messages if message["role"] == "assistant"]
    if sentences := [words for words in prose if len(words) >= _QUERY_WORDS]:
        yield " ".join(chance.choice(sentences)[:_QUERY_WORDS])[:200]
