"""Where to cut a history: how long its tail is, and what must shrink for the whole to meet a target."""

from collections.abc import Sequence
from dataclasses import replace

from hermes_mcp.engine.load import History
from hermes_mcp.engine.request import Budgets
from hermes_mcp.engine.rewrite import Layout, repeat_request, rewrite
from hermes_mcp.model.conversation import Step
from hermes_mcp.settings import CompactionSettings

_SUMMARY_SHARE_OF_TARGET = 0.4


def find_tail(history: History, tail_tokens: int, size: int, settings: CompactionSettings) -> int:
    """Find the tail's first step. If a context of `size` tokens fits whole, the last few messages stay."""
    steps = history.steps
    start = _fit_newest(history, tail_tokens)
    fixed = (step for step in history.sent.steps if step.role == "fixed")
    size -= sum(history.costs[index] for step in fixed for index in step.messages)
    if start == 1 and find_latest_request(steps) == 0 and tail_tokens:
        size -= history.step_costs[0]  # it stays in any case
    return _find_last_messages(steps, settings.protect_last_n) if 0 < size <= tail_tokens else start


def lay_out_pruning(history: History, tail_tokens: int, settings: CompactionSettings) -> Layout:
    """Prune up to the tail. A result that no reply has followed yet stays whatever the budget."""
    tail = find_tail(history, tail_tokens, _count_before_pruning(history, settings), settings)
    return Layout(pruned_to=min(tail, _find_unanswered(history.steps)), seen=len(history.steps))


def lay_out_summary(
    history: History, cut: int, budgets: Budgets, least_summary: int, settings: CompactionSettings
) -> Layout:
    """Keep the longest tail from `cut` on that leaves a summary its share of the target."""
    layout = _cut_at(history, cut, budgets.tail)
    if budgets.target is None:
        return layout
    room = budgets.target - rewrite(history, Layout(cut=len(history.steps), seen=0), "", settings).tokens
    wanted = budgets.summary or min(settings.max_summary_tokens, int(room * _SUMMARY_SHARE_OF_TARGET))
    room -= max(least_summary, min(wanted, room // 2))
    for _ in range(2):  # a shorter tail may push the request out, which then needs room of its own
        request = [] if layout.repeated is None else [repeat_request(history, layout.repeated)[0]]
        tail = max(1, room - history.message_counter.count_all(request))
        cut = max(cut, _fit_newest(history, tail))
        layout = _cut_at(history, cut, budgets.tail)
    if layout.cut < len(history.steps) and history.step_costs[-1] > tail:
        layout = replace(layout, excerpt=_size_excerpts(history, min(tail, budgets.tail)))
    return layout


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


def _fit_newest(history: History, budget: int) -> int:
    """Find the first of the newest steps that fit `budget`. The newest stays even if it does not fit."""
    steps, costs = history.steps, history.step_costs
    if not steps or (budget == 0 and not steps[-1].awaits_result):
        return len(steps)
    start, spent = len(steps) - 1, costs[-1]
    while start > 0 and spent + costs[start - 1] <= budget:
        start -= 1
        spent += costs[start]
    return start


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
            return position if steps[position].results else position + 1
    return 0


def _count_before_pruning(history: History, settings: CompactionSettings) -> int:
    """Count a size that pruning leaves as it is, so that pruning again chooses the same tail."""
    size = history.tokens + sum(history.already_pruned)
    for message, cost in zip(history.sent.messages, history.costs, strict=True):
        kept = message if settings.keep_thinking else history.sent.format.strip_thinking(message)
        if kept is not message:
            size -= cost - (history.message_counter.count(kept) if kept else 0)
    return size


def _cut_at(history: History, cut: int, tail_tokens: int) -> Layout:
    """Lay out a cut, with an excerpt of each newest result that is larger than the whole tail may be."""
    cut = max(cut, history.first_cut)
    request = find_latest_request(history.steps)
    newest = history.steps[-1].results if cut < len(history.steps) else []
    oversized = sum(history.counter.count(result.text) > tail_tokens for result in newest)
    return Layout(
        cut=cut,
        repeated=request if request is not None and request < cut else None,
        seen=len(history.steps),
        excerpt=(tail_tokens, tail_tokens // (2 * oversized)) if oversized else None,
    )


def _size_excerpts(history: History, tail_tokens: int) -> tuple[int, int] | None:
    """Share the tail's tokens among the newest step's results."""
    sizes = [history.counter.count(result.text) for result in history.steps[-1].results]
    if not sizes:
        return None
    share = max(0, tail_tokens - max(0, history.step_costs[-1] - sum(sizes))) // len(sizes)
    return share, share * 2 // 3
