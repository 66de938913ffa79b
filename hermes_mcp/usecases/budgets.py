"""Sharing out the tokens of a new summary and its tail."""

from dataclasses import dataclass, replace

from hermes_mcp.arguments import MIN_SUMMARY_TOKENS
from hermes_mcp.compaction import plan
from hermes_mcp.settings import CompactionSettings
from hermes_mcp.usecases.assembly import Layout, assemble, request_message
from hermes_mcp.usecases.reading import Reading

NOTES_TOKENS = 8_000
"""Notes are kept whole up to this size."""
_SUMMARY_SHARE_OF_TARGET = 0.4


@dataclass(frozen=True)
class Budgets:
    tail: int
    summary: int | None
    target: int | None

    def __str__(self) -> str:
        return f"{self.tail}/{self.summary}/{self.target}"


def summary_layout(
    reading: Reading, cut: int, budgets: Budgets, least_summary: int, settings: CompactionSettings
) -> Layout:
    """The longest tail from `cut` on that leaves a summary its share of the target."""
    layout = _layout_at(reading, cut, budgets.tail)
    if budgets.target is None:
        return layout
    fixed = reading.counter.messages(assemble(reading, Layout(cut=len(reading.steps), seen=0), "", settings))
    room = budgets.target - fixed
    wanted = budgets.summary or min(settings.max_summary_tokens, int(room * _SUMMARY_SHARE_OF_TARGET))
    room -= max(least_summary, min(wanted, room // 2))
    for _ in range(2):  # a shorter tail may push the request out, which then needs room of its own
        request = (
            0 if layout.request is None else reading.counter.message(request_message(reading, layout.request))
        )
        tail = max(1, room - request)
        cut = max(cut, plan.tail_start(reading.steps, reading.step_costs, tail))
        layout = _layout_at(reading, cut, budgets.tail)
    if layout.cut < len(reading.steps) and reading.step_costs[-1] > tail:
        layout = replace(layout, excerpt=_excerpt_to_fit(reading, min(tail, budgets.tail)))
    return layout


def _layout_at(reading: Reading, cut: int, tail_tokens: int) -> Layout:
    cut = max(cut, reading.first_cut)
    request = plan.latest_request(reading.steps)
    newest = reading.steps[-1].results if cut < len(reading.steps) else []
    oversized = sum(reading.counter.count(result.text) > tail_tokens for result in newest)
    return Layout(
        cut=cut,
        request=request if request is not None and request < cut else None,
        seen=len(reading.steps),
        excerpt=(tail_tokens, tail_tokens // (2 * oversized)) if oversized else None,
    )


def _excerpt_to_fit(reading: Reading, tail_tokens: int) -> tuple[int, int] | None:
    sizes = [reading.counter.count(result.text) for result in reading.steps[-1].results]
    if not sizes:
        return None
    share = max(0, tail_tokens - max(0, reading.step_costs[-1] - sum(sizes))) // len(sizes)
    return share, share * 2 // 3


def least_summary(pin_tokens: int) -> int:
    return MIN_SUMMARY_TOKENS + pin_tokens


def summary_budget(
    asked: int | None, compressed: int, notes_tokens: int, settings: CompactionSettings
) -> int:
    """With notes, the ledger's half comes on top of them."""
    scaled = plan.summary_budget(compressed, settings)
    return asked or max(scaled, min(notes_tokens, NOTES_TOKENS * 9 // 8) + scaled // 2)
