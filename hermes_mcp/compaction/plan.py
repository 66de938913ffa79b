"""Where to cut, and how large the summary may be."""

from collections.abc import Sequence

from hermes_mcp.model.conversation import Step
from hermes_mcp.settings import CompactionSettings


def tail_start(steps: Sequence[Step], costs: Sequence[int], budget: int) -> int:
    """The first step of the newest ones that fit `budget`. The newest stays even if it does not fit."""
    if not steps or (budget == 0 and not steps[-1].awaits_result):
        return len(steps)
    start, spent = len(steps) - 1, costs[-1]
    while start > 0 and spent + costs[start - 1] <= budget:
        start -= 1
        spent += costs[start]
    return start


def last_messages_start(steps: Sequence[Step], count: int) -> int:
    """The first step of those that hold the last `count` messages."""
    start = len(steps)
    while start > 0 and count > 0:
        start -= 1
        count -= len(steps[start].messages)
    return start


def unseen_start(steps: Sequence[Step]) -> int:
    """The first step that holds something which no reply has followed yet."""
    for position in range(len(steps) - 1, -1, -1):
        if steps[position].role == "assistant":
            return position if steps[position].results else position + 1
    return 0


def latest_request(steps: Sequence[Step]) -> int | None:
    for position in range(len(steps) - 1, -1, -1):
        if steps[position].request or _is_a_picture_sent(steps, position):
            return position
    return None


def _is_a_picture_sent(steps: Sequence[Step], position: int) -> bool:
    """In the middle of a turn, a message of media alone is how a host shows a tool's screenshot."""
    step = steps[position]
    follows_a_turn = position == 0 or (
        steps[position - 1].role == "assistant" and not steps[position - 1].calls
    )
    return (
        step.role == "user" and follows_a_turn and any(passage.kind == "media" for passage in step.passages)
    )


def summary_budget(compressed_tokens: int, settings: CompactionSettings) -> int:
    scaled = int(compressed_tokens * settings.summary_ratio)
    return max(settings.min_summary_tokens, min(scaled, settings.max_summary_tokens))
