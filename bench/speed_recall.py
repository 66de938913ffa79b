"""How a search slows down as sessions pile up or grow, and what search by meaning costs."""

import random
from collections.abc import Iterator
from statistics import median

from bench.conversations import Message
from bench.needed_later import facts_in, whole_text
from bench.product import open_compactor, scratch_compactor, wait_for_vectors
from bench.speed_figures import Figure, ratio, seconds
from bench.speed_histories import Histories
from hermes_mcp import Compactor

FEW_SESSIONS, MANY_SESSIONS = 100, 1_000
SESSION_TOKENS, LONG_SESSION_TOKENS = 10_000, 200_000
_EMBEDDED_SESSIONS, _LONG_SESSION_QUERIES, _PAIRS = 30, 30, 7
_QUERY_WORDS = 8
_BUSY_TOKENS = 100_000
_IN_LONG = f"in one session of {LONG_SESSION_TOKENS:,} tokens"


async def recall(histories: Histories, model: str | None = None) -> list[Figure]:
    queries: list[tuple[str, str]] = []
    figures = []
    with scratch_compactor() as (few, _), scratch_compactor() as (many, home):
        for number in range(MANY_SESSIONS):
            session, messages = f"session-{number}", histories.take(SESSION_TOKENS)
            await many.compress_context(session_id=session, messages=messages, tail_tokens=0)
            if number < FEW_SESSIONS:
                await few.compress_context(session_id=session, messages=messages, tail_tokens=0)
                queries += [(session, query) for query in make_queries(messages, random.Random(number))]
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
        messages = histories.take(LONG_SESSION_TOKENS)
        await many.compress_context(session_id="long", messages=messages, tail_tokens=0)
        of_long = [
            ("long", query)
            for seed in range(_LONG_SESSION_QUERIES)
            for query in make_queries(messages, random.Random(seed))
        ]
        figures.append(await _time_queries(many, of_long, f"by query {_IN_LONG}", 50))
        if model:
            figures += await _by_meaning(open_compactor(home, model), queries, of_long)
            figures.append(await _beside_embedding(many, open_compactor(home, model), histories))
    return figures


async def _time_queries(
    compactor: Compactor, queries: list[tuple[str, str]], work: str, limit: int
) -> Figure:
    times = [await seconds(compactor.recall(query=query, session_id=session)) for session, query in queries]
    return Figure(
        f"recall {work}", median(times) * 1000, limit, "ms", f"the median of {len(queries)} queries"
    )


async def _by_meaning(compactor: Compactor, *query_sets: list[tuple[str, str]]) -> list[Figure]:
    """Time the queries of several words, since a name is searched for by words alone."""
    figures = []
    for queries, where in zip(
        query_sets, (f"in one session, {MANY_SESSIONS:,} stored", _IN_LONG), strict=True
    ):
        sessions = list(dict.fromkeys(session for session, _ in queries))[:_EMBEDDED_SESSIONS]
        for session in sessions:
            await wait_for_vectors(compactor, session)
        asked = [(session, query) for session, query in queries if session in sessions and " " in query]
        figures.append(await _time_queries(compactor, asked, f"by meaning {where}", 150))
    return figures


async def _beside_embedding(by_words: Compactor, by_meaning: Compactor, histories: Histories) -> Figure:
    """Time a compaction while the vectors of another session are being made, and one while none are."""
    beside, alone = [], []
    for number in range(_PAIRS):
        first, second = (histories.take(LONG_SESSION_TOKENS) for _ in range(2))
        alone.append(await seconds(by_words.compress_context(messages=first)))
        busy = f"busy-{number}"
        await by_words.compress_context(session_id=busy, messages=histories.take(_BUSY_TOKENS))
        if "By words alone" not in await by_meaning.recall(query="begin to embed", session_id=busy):
            raise ValueError("The vectors were made before the compaction that was to run beside them.")
        beside.append(await seconds(by_words.compress_context(messages=second)))
        await wait_for_vectors(by_meaning, busy)
    return ratio("first compress_context while vectors are made", beside, alone, "its time alone", 1.1)


def make_queries(messages: list[Message], chance: random.Random) -> Iterator[str]:
    """An exact name, and some words of the assistant's prose."""
    if names := sorted(name for name in facts_in(whole_text(messages)) if len(name) < 100):
        yield chance.choice(names)
    prose = [message["content"].split() for message in messages if message["role"] == "assistant"]
    if sentences := [words for words in prose if len(words) >= _QUERY_WORDS]:
        yield " ".join(chance.choice(sentences)[:_QUERY_WORDS])[:200]
