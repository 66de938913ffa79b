"""Fitting a compaction to its budgets.

What gives way, in order: the newest results and images beyond the tail's budget; for a target or a
trigger, the tail, the rest of those results, and the summary; and only if that is not enough, huge texts.
"""

from bisect import bisect_left
from dataclasses import replace

from hermes_mcp.engine.carry import find_carried, move_past_ties
from hermes_mcp.engine.excerpts import Bulk, Excerpter
from hermes_mcp.engine.layout import find_latest_request
from hermes_mcp.engine.load import History
from hermes_mcp.engine.request import Budgets
from hermes_mcp.engine.rewrite import Layout, is_persons_message, rewrite
from hermes_mcp.model.versions import Caps
from hermes_mcp.settings import CompactionSettings

_SUMMARY_SHARE = 0.4
_CROWDED_SHARE_OF_TRIGGER = 0.9
"""A result above this would cross the trigger again within a step or two."""
_PERSONS_IMAGES = 4
"""So many of the latest request's pictures stay, however short the tail is."""


def lay_out_summary(
    history: History, cut: int, budgets: Budgets, least_summary: int, settings: CompactionSettings
) -> Layout:
    """Keep the longest tail from `cut` on that the budgets allow."""
    return _Fitter(history, budgets, least_summary, settings).fit(max(cut, history.first_cut))


class _Fitter:
    """Tries layouts and measures them, without their summary."""

    def __init__(self, history: History, budgets: Budgets, least: int, settings: CompactionSettings) -> None:
        self._history, self._budgets, self._least, self._settings = history, budgets, least, settings
        self._excerpter = Excerpter(history)
        steps = history.steps
        self._request = find_latest_request(steps)
        is_own = self._request is not None and is_persons_message(steps[self._request])
        self._pictures = self._excerpter.weigh(steps[self._request or 0]) if is_own else Bulk()
        self._results = (
            Bulk() if is_own and self._request == len(steps) - 1 else self._excerpter.weigh(steps[-1])
        )

    def fit(self, cut: int) -> Layout:
        budgets, steps = self._budgets, self._history.steps
        rest_of_step = self._history.step_costs[-1] - self._results.tokens
        room = max(budgets.tail - rest_of_step, budgets.tail // 2)
        if self._results.tokens > room:
            room -= room // 10  # for the reply that follows
        tokens, images = self._results.share(room, least_images=1)
        caps = Caps(result_tokens=tokens, images=images) if cut < len(steps) else Caps()
        caps = replace(caps, request_images=self._pictures.share(budgets.tail, _PERSONS_IMAGES)[1])
        longest = self._lay_out(cut, caps)
        if budgets.target is None and not budgets.trigger:
            return longest

        may_shrink = budgets.target is not None or not budgets.is_tail_given
        smallest = longest
        if may_shrink and cut < len(steps):
            tokens, images = self._results.share(0)
            smallest = self._lay_out(len(steps) - 1, replace(caps, result_tokens=tokens, images=images))
        floor = self._measure(smallest)
        texts = self._weigh_texts(smallest) if self._is_crowded(floor) else Bulk()
        cut_floor = self._measure(self._cap_texts(smallest, texts, 0)) if texts.tokens else floor
        cuts_texts = cut_floor < floor and self._is_worth_cutting(floor, cut_floor)
        floor = cut_floor if cuts_texts else floor
        limit = self._choose_limit(floor, cuts_texts)
        if limit is None:
            return longest
        room = limit - self._reserve_for_summary(limit - floor)
        if cuts_texts:
            # Now that they cannot be whole, they share the room with the tail.
            unused = room - self._measure(self._cap_texts(longest, texts, 0))
            longest = self._cap_texts(longest, texts, max(unused, (room - floor) // 2))
            smallest = self._cap_texts(smallest, texts, 0)
        layout = self._shrink(longest, smallest.cut, room) if may_shrink else longest
        return replace(layout if self._measure(layout) + self._least <= limit else smallest, limit=limit)

    def _shrink(self, layout: Layout, last_cut: int, room: int) -> Layout:
        """Shorten the tail until the layout fits `room`, and then cut the newest results down."""
        if self._measure(layout) <= room:
            return layout
        cuts, caps = range(layout.cut, max(layout.cut, last_cut)), layout.caps
        too_long = bisect_left(cuts, True, key=lambda cut: self._measure(self._lay_out(cut, caps)) <= room)
        layout = self._lay_out(cuts.start + too_long, caps)
        if self._measure(layout) <= room or layout.cut == len(self._history.steps):
            return layout
        whole = replace(layout, caps=replace(caps, result_tokens=None, images=None))
        tokens, images = self._results.share(room - self._measure(whole) + self._results.tokens)
        return replace(layout, caps=replace(caps, result_tokens=tokens, images=images))

    def _is_crowded(self, floor: int) -> bool:
        target, trigger, size = self._budgets.target, self._budgets.trigger, floor + self._least
        return (target is not None and size > target) or bool(
            trigger and size > trigger * _CROWDED_SHARE_OF_TRIGGER
        )

    def _is_worth_cutting(self, floor: int, cut_floor: int) -> bool:
        """Tell whether huge texts must give way. They do not for a trigger that is out of reach anyway."""
        target, trigger = self._budgets.target, self._budgets.trigger or 0
        return (target is not None and floor + self._least > target) or cut_floor + self._least < trigger

    def _choose_limit(self, floor: int, cuts_texts: bool) -> int | None:
        """Choose the size to aim for: halfway to the trigger, if its share is out of reach."""
        budgets, size = self._budgets, floor + self._least
        limits = [] if budgets.target is None else [budgets.target]
        if budgets.trigger and size < budgets.trigger and (cuts_texts or not budgets.is_tail_given):
            share = budgets.share_of_trigger
            limits.append(share if size <= share else (size + budgets.trigger) // 2)
        elif budgets.trigger and size <= (uncrowded := int(budgets.trigger * _CROWDED_SHARE_OF_TRIGGER)):
            limits.append(uncrowded)  # the tail was given, so only the summary gives way
        return min(limits, default=None)

    def _reserve_for_summary(self, room: int) -> int:
        wanted = self._budgets.summary or min(self._settings.max_summary_tokens, int(room * _SUMMARY_SHARE))
        return max(self._least, min(wanted, room // 2))

    def _weigh_texts(self, layout: Layout) -> Bulk:
        steps = (self._history.steps[position] for position in layout.capped)
        return replace(
            self._pictures, sizes=[size for step in steps for size in self._excerpter.weigh_texts(step)]
        )

    def _cap_texts(self, layout: Layout, texts: Bulk, room: int) -> Layout:
        tokens, images = texts.share(room)
        counts = (count for count in (images, layout.caps.request_images) if count is not None)
        caps = replace(layout.caps, text_tokens=tokens, request_images=min(counts, default=None))
        return replace(layout, caps=caps)

    def _lay_out(self, cut: int, caps: Caps) -> Layout:
        history = self._history
        cut, seen = move_past_ties(history, cut), len(history.steps)
        return Layout(
            cut=cut, carried=find_carried(history, cut, seen), request=self._request, seen=seen, caps=caps
        )

    def _measure(self, layout: Layout) -> int:
        return rewrite(self._history, layout, "", self._settings).tokens
