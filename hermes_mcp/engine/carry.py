"""What stays although it lies before the cut: steps that are tied to the tail, running calls, standing state.

It is judged as of the steps that a layout has seen, so that a replay on a longer history keeps the same.
"""

from collections import defaultdict
from collections.abc import Collection

from hermes_mcp.engine.load import History
from hermes_mcp.formats.ties import Hold
from hermes_mcp.model.conversation import Place, Step


def find_carried(history: History, cut: int, seen: int, *, with_holds: bool = True) -> frozenset[int]:
    """Find the steps before the cut that the history is invalid without and, `with_holds`, wrong without."""
    ties = history.sent.ties
    if not (ties.ties or ties.holds):
        return frozenset()
    positions = history.positions
    needs: defaultdict[int, list[int]] = defaultdict(list)
    holds = (hold for hold in _list_holds(history, seen) if with_holds or hold.place[0] == ties.leader)
    wanted = [positions.get(int(hold.place[0])) for hold in holds]
    for tie in ties.ties:
        earlier, later = positions.get(tie.earlier), positions.get(tie.later)
        if earlier is None or later is None:
            continue
        if later >= cut:
            wanted.append(earlier)
        else:
            needs[earlier] += [later] if tie.is_mutual else []
            needs[later] += [] if tie.block else [earlier]
    carried: set[int] = set()
    while wanted:
        position = wanted.pop()
        if position is not None and position < cut and position not in carried:
            carried.add(position)
            wanted += needs[position]
    return frozenset(carried)


def move_past_ties(history: History, cut: int) -> int:
    """Move a cut out of a program, or from between a hosted call and its result, if a step follows."""
    positions, moved = history.positions, cut
    spans = (
        (positions.get(tie.earlier), positions.get(tie.later))
        for tie in history.sent.ties.ties
        if not tie.block
    )
    for earlier, later in sorted((a, b) for a, b in spans if a is not None and b is not None):
        if earlier < moved <= later:
            moved = later + 1
    return moved if moved < len(history.steps) else cut


def find_loose_blocks(
    history: History, carried: Collection[int], seen: int, request: int | None
) -> dict[int, list[Place]]:
    """Find, by message, what does not come along.

    That is a result whose call leaves or follows it, whatever is detachable, and words beside an upload.
    """
    ties, positions = history.sent.ties, history.positions
    leader = None if ties.leader is None else positions.get(ties.leader)
    loose: defaultdict[int, list[Place]] = defaultdict(list)
    for tie in ties.ties if carried else ():
        earlier, later = positions.get(tie.earlier), positions.get(tie.later)
        if (
            tie.block
            and later in carried
            and earlier != later
            and (earlier not in carried or later == leader)
        ):
            loose[tie.later].append(tie.block)
    for place in ties.detachable:
        if positions.get(int(place[0])) in carried:
            loose[int(place[0])].append(place)
    for index, places in _find_held_blocks(history, set(carried) - {request}, seen).items():
        key = str(next(iter(places))[1])
        blocks = ((index, key, at) for at in range(len(history.sent.messages[index][key])))
        loose[index] += [block for block in blocks if block not in places]
    return {index: places for index, places in loose.items() if places}


def _find_held_blocks(history: History, carried: Collection[int | None], seen: int) -> dict[int, set[Place]]:
    """Find the person's messages that are carried only for some of their blocks, and those blocks."""
    held: defaultdict[int, set[Place]] = defaultdict(set)
    for hold in _list_holds(history, seen) if carried else ():
        position = history.positions.get(index := int(hold.place[0]), -1)
        if position in carried and len(hold.place) == 3 and not history.steps[position].results:
            held[index].add(hold.place)
    return held


def list_standing(history: History, seen: int) -> list[Step]:
    """List the fixed steps, but for those that have expired or been superseded."""
    fixed = [step for step in history.sent.steps if step.role == "fixed"]
    ended = {hold.place[0] for hold in history.sent.ties.holds}
    ended.difference_update(hold.place[0] for hold in _list_holds(history, seen))
    return [step for step in fixed if step.messages[0] not in ended]


def _list_holds(history: History, seen: int) -> list[Hold]:
    horizon = max(history.steps[seen - 1].messages) + 1 if seen else 0
    return [hold for hold in history.sent.ties.holds if hold.is_in_force(horizon)]
