"""What the next agent is left with when a conversation is compacted with no model and no tail."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from bench.conversations import Message
from bench.needed_later import count_tokens, whole_text
from bench.product import scratch_compactor

MANY_ROUNDS = 5
# The summary shows its session id, and prompts are filed under a hash of their text.
_SESSION = "bench"


@dataclass(frozen=True)
class Summary:
    """The compacted messages but the system's: the summary proper, and the repeated latest request."""

    text: str
    tokens: int


def summarize(messages: Sequence[Message], rounds: int = 1) -> Summary:
    """Compact in one session. Each round gets the result of the last, and the next part."""
    context = asyncio.run(_compact(split_evenly(messages, rounds)))
    left = [message for message in context if message["role"] != "system"]
    return Summary(whole_text(left), count_tokens(left))


async def _compact(parts: Iterable[Sequence[Message]]) -> list[Message]:
    context: list[Message] = []
    with scratch_compactor() as (compactor, _):
        for part in parts:
            context = [*context, *part]
            result = await compactor.compress_context(
                messages=context, format="openai", session_id=_SESSION, tail_tokens=0
            )
            context = result.messages or context
    return context


def split_evenly(messages: Sequence[Message], parts: int) -> list[Sequence[Message]]:
    """Parts of about equal tokens, with each call beside its result. Huge steps may make them fewer."""
    allowed = [at for at in range(1, len(messages)) if messages[at]["role"] in ("assistant", "user")]
    cuts = _nearest(messages, allowed, [part / parts for part in range(1, parts)])
    return [messages[start:end] for start, end in pairwise([0, *cuts, len(messages)])]


def mid_task_cuts(messages: Sequence[Message], shares: Sequence[float]) -> list[int]:
    """For each share of the tokens, the nearest assistant message that follows a tool result."""
    roles = pairwise(message["role"] for message in messages)
    allowed = [at for at, pair in enumerate(roles, 1) if pair == ("tool", "assistant")]
    return _nearest(messages, allowed, shares)


def _nearest(messages: Sequence[Message], allowed: Sequence[int], shares: Sequence[float]) -> list[int]:
    before = [0, *accumulate(count_tokens([message]) for message in messages)]

    def nearest(share: float) -> int:
        return min(allowed, key=lambda at: abs(before[at] - share * before[-1]))

    return sorted(set(map(nearest, shares))) if allowed else []
