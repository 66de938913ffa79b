"""Where to cut a history: how long its tail is, and what must stay beside it."""

from collections.abc import Sequence

from hermes_mcp.engine.carry import find_carried, list_standing
from hermes_mcp.engine.load import History
from hermes_mcp.engine.rewrite import Layout
from hermes_mcp.model.conversation import Result, Step
from hermes_mcp.settings import CompactionSettings


def find_tail(history: History, tail_tokens: int, size: int, settings: CompactionSettings) -> int:
    """Find the tail's first step. If a context of `size` tokens fits whole, the last few messages stay."""
    steps = history.steps
    start = fit_newest(history, tail_tokens)
    fixed = (step for step in history.sent.steps if step.role == "fixed")
    size -= sum(history.costs[index] for step in fixed for index in step.messages)
    if start == 1 and find_latest_request(steps) == 0 and tail_tokens:
        size -= history.step_costs[0]  # it stays in any case
    return _find_last_messages(steps, settings.protect_last_n) if 0 < size <= tail_tokens else start


def lay_out_pruning(history: History, tail_tokens: int, settings: CompactionSettings) -> Layout:
    """Prune up to the tail. A result that no reply has followed yet stays whatever the budget."""
    tail = find_tail(history, tail_tokens, _count_before_pruning(history, settings), settings)
    return Layout(pruned_to=min(tail, _find_unanswered(history.steps)), seen=len(history.steps))


def find_latest_request(steps: Sequence[Step]) -> int | None:
    """Find the last step in which the person typed something or sent a picture."""
    for position in range(len(steps) - 1, -1, -1):
        if steps[position].request or _is_a_picture_sent(steps, position):
            return position
    return None


def _is_a_picture_sent(steps: Sequence[Step], position: int) -> bool:
    # In the middle of a turn, a message of media alone is how a host shows a tool's screenshot.
    step = steps[position]
    follows_a_turn = position == 0 or (
        steps[position - 1].role == "assistant" and not steps[position - 1].calls
    )
    return (
        step.role == "user" and follows_a_turn and any(passage.kind == "media" for passage in step.passages)
    )


def fit_newest(history: History, budget: int) -> int:
    """Find the first of the newest steps that fit `budget`. The newest stays even if it does not fit."""
    steps, costs = history.steps, history.step_costs
    if not steps or (budget == 0 and not _must_keep_newest(history)):
        return len(steps)
    start, spent = len(steps) - 1, costs[-1]
    while start > 0 and spent + costs[start - 1] <= budget:
        start -= 1
        spent += costs[start]
    return start


def _must_keep_newest(history: History) -> bool:
    """Tell whether the next message would be out of place if the history ended with anything else."""
    steps, sent = history.steps, history.sent
    if steps[-1].awaits_result or find_carried(history, len(steps), len(steps)):
        return True
    # A provider's own compaction is a reply too, though it is not among the steps.
    if "assistant" not in (steps[-1].role, sent.messages[-1].get("role")):
        return False
    fixed = list_standing(history, len(steps)) if sent.format.system_follows_user else []
    moves_system = any(step.messages[0] > history.opening for step in fixed)
    return moves_system or (sent.format.roles_alternate and sent.messages[-1].get("role") != "user")


def _find_last_messages(steps: Sequence[Step], count: int) -> int:
    """Find the first of the steps that hold the last `count` messages."""
    start = len(steps)
    while start > 0 and count > 0:
        start -= 1
        count -= len(steps[start].messages)
    return start


def _find_unanswered(steps: Sequence[Step]) -> int:
    """Find the first step that holds something which no reply has followed yet."""
    for position in range(len(steps) - 1, -1, -1):
        if steps[position].role == "assistant":
            read = (p for p in reversed(steps[position].passages) if p.kind in ("assistant", "result"))
            return position if isinstance(next(read, None), Result) else position + 1
    return 0


def _count_before_pruning(history: History, settings: CompactionSettings) -> int:
    """Count a size that pruning leaves as it is, so that pruning again chooses the same tail."""
    size = history.tokens + sum(history.already_pruned)
    thinking = (s.tokens - s.without_thinking for s in history.sizes if s.without_thinking is not None)
    return size if settings.keep_thinking else size - sum(thinking)
