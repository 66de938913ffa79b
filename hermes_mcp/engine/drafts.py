"""The part of planning that concerns drafts: which stored one serves a call, and where a new one ends.

A draft is a narrative that the model writes ahead of need, for the steps that the next compaction is expected
to replace. All here is pure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_mcp.engine.layout import find_latest_request, fit_newest
from hermes_mcp.engine.load import History, State
from hermes_mcp.engine.request import Budgets, CompressRequest
from hermes_mcp.model.conversation import fingerprint
from hermes_mcp.store.protocol import StoredDraft

_MOST_DRAFTS = 2
"""Between two versions. A history whose old messages change on every turn would start one each time."""
_TAIL_OVERRUN = 0.1
"""Of the trigger. A longer tail brings the next compaction forward."""


@dataclass(frozen=True)
class Usable:
    """A stored draft of steps that the history has."""

    draft: StoredDraft
    cut: int
    """The first step that it has not read."""


def describe_draft(request: CompressRequest, history: History, state: State, cut: int) -> StoredDraft:
    """Key a new draft to all that the model will be shown, which includes the latest request."""
    position, latest = state.position, find_latest_request(history.steps) or 0
    return StoredDraft(
        token="",  # it gets one when it is claimed
        basis=_hash_basis(request, state),
        chain=position.get_chain(cut),
        seen=position.get_chain(max(cut, latest + 1)),
    )


def find_usable(request: CompressRequest, state: State) -> Usable | None:
    """Find the draft that is, or will be, a narrative of this history's unread steps."""
    matching = _list_matching(_list_current(request, state), state)
    alive = (each for each in matching if _is_alive(each.draft))
    return max(alive, key=lambda each: (bool(each.draft.narrative), each.cut), default=None)


def may_start_draft(request: CompressRequest, state: State) -> bool:
    """Tell whether this history has no drafts but dead ones. One that failed is not tried again."""
    current = _list_current(request, state)
    matching = (each.draft for each in _list_matching(current, state))
    is_tried = any(_is_alive(draft) or draft.error_for_log for draft in matching)
    return len(current) < _MOST_DRAFTS and not is_tried


def expect_cut(history: History, cut: int, room: int | None, growth: int) -> int:
    """Move today's `cut` as far as still leaves a whole tail once the history has grown by `growth` tokens.

    `room` is the tail's budget, or None if something else has set the cut.
    """
    if room is None:
        room = sum(history.step_costs[max(cut - 1, 0) :])
    # The newest step may still change.
    return min(max(cut, fit_newest(history, max(1, room - growth))), len(history.steps) - 1)


def may_cut_at(history: History, budgets: Budgets, cut: int, usual_cut: int) -> bool:
    """Tell whether the tail may be just the steps since a draft. One that the caller set has no such play."""
    if not budgets.trigger or budgets.is_tail_given or cut >= len(history.steps):
        return False
    return sum(history.step_costs[cut:usual_cut]) <= budgets.trigger * _TAIL_OVERRUN


def _is_alive(draft: StoredDraft) -> bool:
    """Tell whether a draft is written, or being written."""
    return bool(draft.narrative) or draft.is_running


def _list_current(request: CompressRequest, state: State) -> list[StoredDraft]:
    """List the drafts that go on from the session's narrative as it is now."""
    basis = _hash_basis(request, state) if state.drafts else ""
    return [draft for draft in state.drafts if draft.basis == basis]


def _list_matching(drafts: Sequence[StoredDraft], state: State) -> list[Usable]:
    chains = state.position.chains
    return [
        Usable(draft, chains[draft.chain]) for draft in drafts if {draft.chain, draft.seen} <= chains.keys()
    ]


def _hash_basis(request: CompressRequest, state: State) -> str:
    """Hash what a draft builds on. New notes or a new summary change it, and pins do not."""
    memory, position = state.memory, state.position
    backlog = len(memory.backlog.steps) if memory.backlog else 0
    unread = position.number_step(position.first_unread), len(state.unsent_tail), backlog
    entries = (f"{item.section} {item.text}" for item in memory.narrative.items)
    return fingerprint(request.focus, str(unread), str(memory.narrative.file_notes), *entries)
