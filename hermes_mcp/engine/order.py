"""The order of the messages that stay around a summary."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from hermes_mcp.engine.carry import list_standing
from hermes_mcp.engine.load import History


def order_around_summary(
    history: History, cut: int, seen: int, carried: Collection[int], repeated: int | None
) -> tuple[list[int], list[int]]:
    """List the messages in front of the summary, and behind it: carried steps, the request, the tail."""
    sent, steps = history.sent, history.steps
    tail = {index for step in steps[cut:] for index in step.messages}
    tail_begins = min(tail, default=len(sent.messages))
    for step in (step for step in sent.steps if step.role == "fixed"):
        ends_history = step is sent.steps[-1] and sent.format.must_be_last(sent.messages[-1])
        if step.messages[0] > tail_begins or ends_history:
            tail.update(step.messages)
    request = None if repeated is None else steps[repeated].messages[0]
    before: list[int] = []
    kept = [] if request is None else [request]
    for position in carried:
        (before if sent.ties.leader in steps[position].messages else kept).extend(steps[position].messages)
    moved: list[int] = []
    for step in list_standing(history, seen):
        if (index := step.messages[0]) not in tail:
            follows_user = sent.format.system_follows_user and index > history.opening
            is_system = sent.messages[index].get("role") in ("system", "developer")
            (moved if follows_user and is_system else before).extend(step.messages)
    after = [*sorted(kept), *sorted(tail)]
    return sorted(before), _place_system_messages(history, after, moved, request) if moved else after


def _place_system_messages(
    history: History, order: Sequence[int], moved: Sequence[int], request: int | None
) -> list[int]:
    """Put each system message between a user message and a reply, as near as may be to where it stood.

    It goes behind what stays of the earlier steps, since it may undo them. One that the next user message
    clears stays behind the last one that came before it.
    """
    sent = history.sent
    are_users = [index == request or sent.messages[index].get("role") == "user" for index in order]
    slots = [at for at, pair in enumerate(pairwise([True, *are_users, False])) if pair == (True, False)]
    # Nothing may come between a hosted call's step and the reply that holds its result.
    continuing = {tie.later for tie in sent.ties.ties if not tie.block and tie.earlier != tie.later}
    free = [at for at in slots if at == len(order) or order[at] not in continuing] or slots
    expiring = {hold.place[0] for hold in sent.ties.holds}
    placed: defaultdict[int, list[int]] = defaultdict(list)
    for index in moved:
        stood_at = bisect_left(order, index)
        if index in expiring:
            follows = max((at + 1 for at in range(stood_at) if are_users[at]), default=0)
            placed[slots[bisect_left(slots, follows)]].append(index)
        else:
            placed[free[min(bisect_left(free, stood_at), len(free) - 1)]].append(index)
    return [index for at in range(len(order) + 1) for index in (*placed.get(at, ()), *order[at : at + 1])]
