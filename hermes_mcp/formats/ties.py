"""What binds a history's messages beyond their steps: late results, programs, and standing state."""

from copy import copy
from dataclasses import dataclass
from typing import Self

from hermes_mcp.model.conversation import Call, Place, Result


@dataclass(frozen=True, slots=True)
class Tie:
    """A later message that is valid only with an earlier one, which holds its call or its program."""

    earlier: int
    later: int
    is_mutual: bool
    """The earlier one needs the later too. It does not need a mere report of progress."""
    block: Place | None = None
    """The part of the later message that is tied, if the rest is valid without it."""


@dataclass(slots=True)
class Hold:
    """A part of a message that must stay in the history, such as a running call or a loaded tool."""

    place: Place
    until: int | None = None
    """The index of the message that ends it."""

    def is_in_force(self, horizon: int) -> bool:
        """Tell whether it holds in a history of the first `horizon` messages."""
        return self.until is None or self.until >= horizon


class Ties:
    """The ties and holds of one history, noted as its messages are read."""

    def __init__(self) -> None:
        self.ties: list[Tie] = []
        self.holds: list[Hold] = []
        self.has_citations = False
        self.leader: int | None = None
        """The message with the provider's own compaction, if its step has calls. It precedes our summary."""
        self.detachable: list[Place] = []
        """What a carried step leaves behind: blocks that cannot shrink, and superseded compactions."""
        self._current: dict[tuple[str, str], Hold] = {}
        self._made: dict[str, tuple[Call, int]] = {}
        """By id, each call that a later step may refer to, with the index of its message."""
        self._open: set[str] = set()
        self._open_in_turn: set[str] = set()
        self._until_user: list[Hold] = []

    def fork(self) -> Self:
        """Return a copy, of which nothing changes when the other does."""
        fork, holds = copy(self), {id(hold): Hold(hold.place, hold.until) for hold in self.holds}
        fork.ties, fork.holds, fork.detachable = [*self.ties], [*holds.values()], [*self.detachable]
        fork._current = {key: holds[id(hold)] for key, hold in self._current.items()}
        fork._until_user = [holds[id(hold)] for hold in self._until_user]
        fork._made, fork._open, fork._open_in_turn = {**self._made}, {*self._open}, {*self._open_in_turn}
        return fork

    def hold(self, kind: str, name: str, place: Place) -> None:
        """Keep what lies at `place` until the same kind and name is released, or is held elsewhere."""
        self.release(kind, name, int(place[0]))
        self._current[kind, name] = Hold(place)
        self.holds.append(self._current[kind, name])

    def release(self, kind: str, name: str, index: int) -> None:
        if hold := self._current.pop((kind, name), None):
            hold.until = index

    def hold_until_user_message(self, index: int) -> None:
        self._until_user.append(Hold((index,)))
        self.holds.append(self._until_user[-1])

    def let_go(self, index: int) -> None:
        """Say that a fixed message does not outlive a cut."""
        self.holds.append(Hold((index,), until=-1))

    def note_user_message(self, index: int) -> None:
        while self._until_user:
            self._until_user.pop().until = index

    def find_open_call(self, call_id: str) -> Call | None:
        return self._made[call_id][0] if call_id in self._open else None

    def is_open_in_turn(self, call_id: str) -> bool:
        return call_id in self._open and call_id in self._open_in_turn

    def note_call(self, call: Call, index: int) -> None:
        if call.caller in self._made:
            caller, made_at = self._made[call.caller]
            self.ties.append(Tie(made_at, index, is_mutual=True))
            if call.caller in self._open:
                self._keep_open(call.caller, caller, made_at)
        if call.stays_open:
            self._keep_open(call.id, call, index)

    def note_first_result(self, call: Call, result: Result, index: int) -> None:
        """Note a result in the step of its call."""
        if not result.is_running:
            self.close(result.call_id, index)
        elif result.call_id not in self._open:
            self._keep_open(result.call_id, call, index)

    def note_late_result(self, result: Result, index: int) -> Call | None:
        """Tie a result to its open call, and return that."""
        if result.call_id not in self._open:
            return None
        call, made_at = self._made[result.call_id]
        self.ties.append(Tie(made_at, index, not result.is_running, None if call.caller else result.block))
        if not result.is_running:
            self.close(result.call_id, index)
        return call

    def note_sequel(self, call_id: str, index: int) -> None:
        """Tie a message to the open call that it ends, such as a request that was approved."""
        if call_id in self._open:
            self.ties.append(Tie(self._made[call_id][1], index, is_mutual=True))
            self.close(call_id, index)

    def close(self, call_id: str, index: int) -> None:
        self._open.discard(call_id)
        self.release("call", call_id, index)

    def end_turn(self, index: int) -> None:
        """Let go of the calls that the provider left unfinished, since it has begun another turn."""
        for call_id in self._open_in_turn:
            self.release("call", call_id, index)
        self._open_in_turn.clear()

    def _keep_open(self, call_id: str, call: Call, index: int) -> None:
        self._made[call_id] = call, index
        self._open.add(call_id)
        if ("call", call_id) not in self._current or self._current["call", call_id].place != (index,):
            self.hold("call", call_id, (index,))
        if call.stays_open == "turn":
            self._open_in_turn.add(call_id)
        else:
            self._open_in_turn.discard(call_id)
