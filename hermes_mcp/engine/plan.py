"""Plan, the second stage: choose what a `compress_context` call does. It is pure, and asks no model."""

from dataclasses import dataclass, replace

from hermes_mcp.engine.carry import find_carried
from hermes_mcp.engine.drafts import describe_draft, expect_cut, find_usable, may_cut_at, may_start_draft
from hermes_mcp.engine.fit import lay_out_summary
from hermes_mcp.engine.layout import find_latest_request, find_tail, lay_out_pruning
from hermes_mcp.engine.load import History, State
from hermes_mcp.engine.request import CompactMessages, CompressRequest
from hermes_mcp.engine.rewrite import Layout, Rewritten, rewrite
from hermes_mcp.engine.update import (
    Drafted,
    Update,
    count_least_summary,
    find_additions,
    is_other_work,
    plan_update,
)
from hermes_mcp.model.versions import Caps, Edge, Pruning, Version
from hermes_mcp.results import Reason
from hermes_mcp.store.protocol import Session, StoredDraft

_LEAST_ROOM = 200
"""Tokens of an empty summary. Replacing less than this cannot save anything."""


@dataclass(frozen=True, kw_only=True)
class Leave:
    """Hand the history back as it came, and store no version."""

    reason: Reason
    version: Version | None
    """The stored version that the result names."""
    update: None = None


@dataclass(frozen=True, kw_only=True)
class Save:
    """Store a version, from a log, notes or pins, and leave the history as it is."""

    update: Update | None
    """None if an earlier call stored just this, as `version`. The caller gets `saved` again."""
    version: Version | None = None
    reason: Reason | None = None
    """Why the messages, if any were given, stay as they are."""


@dataclass(frozen=True, kw_only=True)
class Prune:
    """Hand back the history with stubs or excerpts in it, and no new summary."""

    rewritten: Rewritten
    record: Pruning | None
    """What a later call needs to prune in the same way. None if this is such a call."""
    reason: Reason
    """Why the history is unchanged, should it come out no smaller."""
    update: Update | None
    """Notes or pins that are stored meanwhile."""


@dataclass(frozen=True, kw_only=True)
class Reuse:
    """Hand back the history with a stored version's summary in it, as an earlier call did."""

    rewritten: Rewritten
    version: Version
    layout: Layout
    reason: Reason
    update: Update | None


@dataclass(frozen=True, kw_only=True)
class Summarize:
    """Write a new version, and hand back the history with its summary in it."""

    layout: Layout
    update: Update
    awaits: str | None = None
    """The token of a draft that will serve once it is written."""


Plan = Leave | Save | Prune | Reuse | Summarize


@dataclass(frozen=True, kw_only=True)
class Prepare:
    """Have the model write a draft for a compaction that is still to come. It goes beside a `Plan`."""

    update: Update
    draft: StoredDraft
    session: Session
    """As it was read."""


def make_plan(request: CompressRequest, history: History, state: State) -> Plan:
    planner = _Planner(request, history, state)
    return planner.plan_messages() if isinstance(request, CompactMessages) else planner.plan_log()


def plan_ahead(request: CompressRequest, history: History, state: State, plan: Plan) -> Prepare | None:
    """Plan a draft, if `plan` leaves the context below the trigger but past `prepare_at` of it."""
    if not (isinstance(request, CompactMessages) and request.prepare_at and request.trigger_tokens):
        return None
    if not isinstance(plan, Leave | Prune | Reuse) or plan.reason != "below_trigger" or plan.update:
        return None
    size = history.tokens if isinstance(plan, Leave) else min(history.tokens, plan.rewritten.tokens)
    if size < request.prepare_at * request.trigger_tokens:
        return None
    return plan_draft(request, history, state, request.trigger_tokens - size)


def plan_draft(request: CompressRequest, history: History, state: State, growth: int) -> Prepare | None:
    """Plan a draft for a compaction that is due after `growth` more tokens, if that will need the model."""
    can_ask = request.has_model and request.notes is None and not request.dry_run
    if not (can_ask and state.is_named and history.steps and may_start_draft(request, state)):
        return None
    return _Planner(request, history, state).prepare(growth)


def plan_repeat(request: CompressRequest, history: History, state: State) -> Plan:
    """Plan the last compaction again, for when a new version turns out to say the same."""
    return _Planner(request, history, state).repeat()


def plan_without_summary(request: CompressRequest, history: History, state: State) -> Plan:
    """Plan to store only the notes and pins, for when a new summary turns out to be no smaller."""
    return _Planner(replace(request, has_model=False), history, state).leave("not_smaller", history.included)


class _Planner:
    """The choices of one plan. `plan_messages` and `plan_log` try them in order, the cheapest first."""

    def __init__(self, request: CompressRequest, history: History, state: State) -> None:
        self._request, self._history, self._state = request, history, state
        self._position = state.position
        self._additions = find_additions(request, state)

    def plan_messages(self) -> Plan:
        request, history = self._request, self._history
        if not history.steps:
            reason: Reason = "already_compacted" if history.included else "nothing_to_compact"
            return self.leave(reason, self._position.parent)
        # A caller may resend the full history, while its model sees the last compaction of it.
        size = history.tokens
        if request.trigger_tokens is not None:
            last = self._apply_last("below_trigger")
            size = min(size, self._measure(last))
            if size < request.trigger_tokens:
                return self._store_additions(last)
        target = request.budgets.target
        if target is not None and history.tokens <= target:
            return self.leave("within_target", history.included)
        if self._position.is_same_call and self._is_match_current:
            return self._repeat_if_it_fits(size)
        if pruned := self._prune_if_enough():
            return self._store_additions(pruned)
        if self._position.is_same_call:
            return self._summarize_if_worthwhile(self._lay_out_match())
        layout = self._lay_out_anew(size)
        return self._summarize_from_draft(layout) or self._summarize_if_worthwhile(layout)

    def prepare(self, growth: int) -> Prepare | None:
        request, history = self._request, self._history
        if self._prune_if_enough():
            return None
        size = min(history.tokens, self._measure(self._apply_last("below_trigger")))
        by_budget, tail = self._find_cut(size, growth), request.budgets.tail
        cut = self._lay_out_from(by_budget).cut
        room = tail if cut == by_budget and tail < size + growth else None
        layout = self._lay_out_from(expect_cut(history, cut, room, growth))
        if not self._position.first_unread < layout.cut < len(history.steps):
            return None
        draft = describe_draft(request, history, self._state, layout.cut)
        return Prepare(update=self._update(layout), draft=draft, session=self._state.session)

    def plan_log(self) -> Plan:
        history, parent, trigger = self._history, self._position.parent, self._request.trigger_tokens
        if not history.steps:
            return self.repeat() if parent else self.leave("nothing_to_compact", None)
        if trigger is not None and sum(history.step_costs[self._position.first_unread :]) < trigger:
            return self.leave("below_trigger", parent)
        if self._position.is_same_call and self._is_match_current:
            return self.repeat()
        return Save(update=self._update(Layout(cut=len(history.steps), seen=len(history.steps))))

    def leave(self, reason: Reason, version: Version | None) -> Plan:
        """Plan no change to the history. New notes and pins are still stored."""
        return self._store_additions(Leave(reason=reason, version=version))

    def repeat(self) -> Plan:
        """Plan the answer that the same call got before. New notes and pins are still stored."""
        if isinstance(self._request, CompactMessages):
            return self._store_additions(self._apply_last("already_compacted"))
        return Save(update=self._update(None) if self._additions else None, version=self._position.parent)

    def _prune_if_enough(self) -> Prune | None:
        """Plan stubs alone, if they reach the target and there are no new notes."""
        request = self._request
        if request.budgets.target is None or self._additions.notes:
            return None
        pruned = self._prune(lay_out_pruning(self._history, request.budgets.tail, request.settings))
        return pruned if pruned.rewritten.tokens <= (request.budgets.goal or 0) else None

    def _summarize_from_draft(self, usual: Layout) -> Summarize | None:
        """Plan a summary on a draft. The steps since are the tail if they may be, and else extracted."""
        usable = find_usable(self._request, self._state)
        if usable is None:
            return None
        layout = usual
        if may_cut_at(self._history, self._request.budgets, usable.cut, usual.cut):
            at_draft = self._lay_out_from(usable.cut)
            layout = at_draft if at_draft.cut == usable.cut else usual
        plan = self._summarize_if_worthwhile(layout) if layout.cut >= usable.cut else None
        if not (isinstance(plan, Summarize) and plan.update.asks_model):
            return None
        if usable.draft.narrative is None:
            return Summarize(layout=usual, update=self._update(usual), awaits=usable.draft.token)
        drafted = Drafted(usable.draft.narrative, len(plan.update.steps) - (layout.cut - usable.cut))
        return replace(plan, update=replace(plan.update, drafted=drafted))

    def _repeat_if_it_fits(self, size: int) -> Plan:
        """Repeat the last answer, unless that call was sent excerpts where this one has the whole texts."""
        plan, goal = self.repeat(), self._request.budgets.goal
        if isinstance(plan, Reuse) and goal is not None and plan.rewritten.tokens > goal:
            last, layout = self._lay_out_match(), self._lay_out_anew(size)
            if layout.caps and not last.caps:
                return Summarize(layout=layout, update=replace(self._update(layout), is_repeat=False))
        return plan

    def _summarize_if_worthwhile(self, layout: Layout) -> Plan:
        """Plan a summary, unless the last one would do, or there is too little for one to replace."""
        history, goal = self._history, self._request.budgets.goal
        if self._cuts_as_match_did(layout) and self._is_match_current:
            last = self._apply_last("nothing_to_compact")
            version = history.included if isinstance(last, Prune) else last.version
            if version is self._position.matched and (goal is None or self._measure(last) <= goal):
                return self._store_additions(last)
        excerpted = self._prune(replace(layout, cut=0, carried=frozenset()))
        if layout.limit is not None and excerpted.rewritten.tokens > layout.limit:
            caps = replace(layout.caps, drops_thinking=True)
            excerpted = self._prune(replace(layout, cut=0, carried=frozenset(), caps=caps))
        room = excerpted.rewritten.tokens - self._rewrite(layout, "").tokens
        steps_that_leave = layout.cut - (0 if layout.repeated is None else 1)
        covers_something = steps_that_leave > 0 or history.included
        if covers_something and (room > _LEAST_ROOM or is_other_work(history, self._state)):
            return Summarize(layout=layout, update=self._update(layout))
        return self._store_additions(excerpted)

    def _prune(self, layout: Layout) -> Prune:
        included = self._history.included
        record = Pruning(
            version=included.number if included else None,
            chain=self._position.get_chain(layout.pruned_to),
            edge=Edge(end=self._position.end, excerpt=layout.excerpt, caps=layout.caps),
        )
        return Prune(rewritten=self._rewrite(layout), record=record, reason="nothing_to_compact", update=None)

    def _apply_last(self, reason: Reason) -> Leave | Prune | Reuse:
        """Apply the session's last pruning, or else the matched version, to this history."""
        included, matched, chains = self._history.included, self._position.matched, self._position.chains
        pruning = self._state.session.pruning
        if (
            pruning
            and pruning.version == (included and included.number)
            and {pruning.chain, pruning.edge.end} <= chains.keys()
        ):
            edge, seen = pruning.edge, chains[pruning.edge.end]
            layout = Layout(
                request=find_latest_request(self._history.steps[:seen]),
                pruned_to=chains[pruning.chain],
                seen=seen,
                caps=edge.caps,
                excerpt=edge.excerpt,
            )
            return Prune(rewritten=self._rewrite(layout), record=None, reason=reason, update=None)
        if not (matched and matched.coverage):
            return Leave(reason=reason, version=included)
        has_same_cut = included and included.coverage and included.coverage.chain == matched.coverage.chain
        # Below the trigger, not even a newer summary of the same steps may break the prompt cache.
        if has_same_cut and (included is matched or reason == "below_trigger"):
            return Leave(reason=reason, version=included)
        layout = self._lay_out_match()
        # Rewound to the cut: the summary would end the history, and was written to have a tail behind it.
        if layout.cut == len(self._history.steps) and matched.coverage.edge.end not in chains:
            return Leave(reason=reason, version=included)
        rewritten = self._rewrite(layout, self._state.summaries[matched.number])
        return Reuse(rewritten=rewritten, version=matched, layout=layout, reason=reason, update=None)

    def _store_additions(self, plan: Leave | Prune | Reuse) -> Plan:
        """Make a plan store the call's new notes and pins too, if it has any."""
        if not self._additions:
            return plan
        update = self._update(None)
        return (
            Save(update=update, reason=plan.reason)
            if isinstance(plan, Leave)
            else replace(plan, update=update)
        )

    @property
    def _is_match_current(self) -> bool:
        """Whether the matched version has all that a new one would: the notes, the pins, a model's work."""
        request, position, memory = self._request, self._position, self._state.memory
        awaits_model = memory.backlog and request.has_model and request.notes is None
        is_newest = position.matched is position.parent or not isinstance(request, CompactMessages)
        return is_newest and not (
            self._additions.notes or self._additions.pins != memory.pins or awaits_model
        )

    def _cuts_as_match_did(self, layout: Layout) -> bool:
        matched = self._position.matched
        if not (matched and matched.coverage and matched.coverage.budgets == str(self._request.budgets)):
            return False
        last = self._lay_out_match()
        return (layout.cut, layout.repeated) == (last.cut, last.repeated) and not layout.caps

    def _lay_out_anew(self, size: int) -> Layout:
        return self._lay_out_from(self._find_cut(size))

    def _find_cut(self, size: int, growth: int = 0) -> int:
        """Find where the tail's budget cuts a context of `size` tokens, which may grow first."""
        request, history = self._request, self._history
        cut = find_tail(history, request.budgets.tail, size + growth, request.settings)
        if history.included or size < history.tokens:  # what has left the context does not come back
            cut = max(cut, min(self._position.cut, len(history.steps) - 1), self._position.first_chained)
        return cut

    def _lay_out_from(self, cut: int) -> Layout:
        request, history = self._request, self._history
        least = count_least_summary(self._additions.pins, history.counter)
        layout = lay_out_summary(history, cut, request.budgets, least, request.settings)
        is_kept_whole = isinstance(request, CompactMessages) and not request.may_edit
        return replace(layout, caps=Caps()) if is_kept_whole else layout

    def _lay_out_match(self) -> Layout:
        """Lay the history out as the call that made the matched version did."""
        position, steps = self._position, self._history.steps
        assert position.matched and position.matched.coverage
        coverage, cut = position.matched.coverage, max(position.cut, self._history.first_cut)
        seen = position.chains.get(coverage.edge.end)
        edge = Edge(end="") if seen is None else coverage.edge
        seen = len(steps) if seen is None else seen
        carried = find_carried(self._history, cut, seen, with_holds=bool(coverage.carried) or not edge.end)
        request = find_latest_request(steps[: cut if coverage.request else seen])
        goal = self._request.budgets.goal
        return Layout(
            cut=cut,
            carried=carried,
            request=request,
            seen=seen,
            caps=edge.caps,
            excerpt=edge.excerpt,
            limit=goal,
        )

    def _measure(self, plan: Leave | Prune | Reuse) -> int:
        return self._history.tokens if isinstance(plan, Leave) else plan.rewritten.tokens

    def _rewrite(self, layout: Layout, summary: str | None = None) -> Rewritten:
        return rewrite(self._history, layout, summary, self._request.settings)

    def _update(self, layout: Layout | None) -> Update:
        return plan_update(self._request, self._history, self._state, self._additions, layout)
