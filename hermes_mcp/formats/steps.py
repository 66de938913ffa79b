"""Grouping the passages that a format reads into steps, and pairing results with their calls."""

from __future__ import annotations

from collections import defaultdict, deque
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from hermes_mcp.formats.ties import Ties
from hermes_mcp.model.conversation import Call, Kind, Passage, Place, Result, Step
from hermes_mcp.results import Notice


class StepBuilder:
    """Collects the passages of each message, in order, from a format's `read`.

    A result is paired within its step, because call ids may repeat. Only a call that stays open is answered
    in a later step, which is then tied to the call's and has a copy of the call.
    """

    def __init__(self) -> None:
        self.passages: list[list[Passage]] = []
        """What was read from each message."""
        self.ties = Ties()
        self._steps: list[_OpenStep] = []
        self._reply: _OpenStep | None = None
        self._signed: _OpenStep | None = None
        self._compaction: Place = ()
        self._orphans: list[int] = []
        self._callers: dict[str, int] = {}
        """A call's id, to the position of the last step that made it."""

    def fork(self) -> StepBuilder:
        """Return a builder that reads on from here, and leaves this one as it is.

        The two share the steps that no later message can change.
        """
        fork = copy(self)
        fork.passages, fork.ties = [*self.passages], self.ties.fork()
        fork._orphans, fork._callers = [*self._orphans], {**self._callers}
        unfinished = (self._reply, self._signed, *self._steps[-1:], *(s for s in self._steps if s.unanswered))
        copies = {step: step.fork() for step in unfinished if step}
        fork._steps = list(map(copies.get, self._steps, self._steps))
        fork._reply, fork._signed = self._reply and copies[self._reply], self._signed and copies[self._signed]
        return fork

    def add(self, role: Literal["user", "fixed"], index: int, passages: list[Passage]) -> None:
        """Add a user message, or a `fixed` one such as a system prompt, as a step of its own."""
        self.passages[index] += passages
        self._steps.append(_OpenStep(role, [index], list(passages)))

    def add_turn(self, speaker: Kind, index: int, passages: list[Passage]) -> None:
        """Add a message of a format in which the user's role holds the results, and replies join."""
        if speaker == "user":
            self.add_user_message(index, passages)
        elif speaker == "system":
            self.add("fixed", index, passages)
        else:
            self.add_reply(index, passages, joins=True)

    def add_user_message(self, index: int, passages: list[Passage]) -> None:
        """Add a message in the user's role, which belongs to the step before it if it has any result."""
        if any(isinstance(passage, Result) for passage in passages):
            self.add_results(index, passages, in_user_message=True)
        else:
            self.add("user", index, passages)
        self.ties.note_user_message(index)

    def add_reply(self, index: int, passages: list[Passage], *, joins: bool) -> None:
        """Add an assistant message. With `joins`, the provider reads consecutive ones as one reply."""
        self.passages[index] += passages
        reply = self._reply
        if not (joins and reply and reply is self._steps[-1] and self._continues(reply, passages)):
            if self._steps and self._steps[-1].role == "user":
                self.ties.end_turn(index)
            reply = self._reply = _OpenStep("assistant")
            self._steps.append(reply)
        reply.messages.append(index)
        self._extend(reply, index, passages)

    def mark_calls_hidden(self) -> None:
        """Say that the current reply may have calls that only the provider can see."""
        self._steps[-1].hides_calls = True

    def mark_reply_fixed(self, compaction: Place) -> None:
        """Keep the current reply for its compaction, which supersedes any before it."""
        if self._signed:
            self._signed.role = "assistant"
            # Were its step carried, the old compaction would come to lie behind the new, and undo it.
            self.ties.detachable.append(self._compaction)
        self._signed, self._compaction = self._steps[-1], compaction
        self._signed.role = "fixed"

    def answer(self, index: int, *, call_id: str = "", tool: str = "") -> tuple[int | None, Call | None]:
        """Close the open call that has this id, or else this tool's name. Pass the pair to `read_result`."""
        key = ("id", call_id) if call_id else ("tool", tool) if tool else ("any", "")
        if self._reply and (answered := self._reply.close_call(key)):
            return answered
        if late := self.ties.find_open_call(call_id):
            return None, late
        if not (tool or (self._steps and self._steps[-1].hides_calls)):
            self._orphans.append(index)
        return None, None

    def answer_by_id_or_name(self, index: int, call_id: str, tool: str) -> tuple[int | None, Call | None]:
        """Close an open call in a format whose calls or results may lack an id, and then pair in order."""
        keys = [("id", call_id), ("tool without id", tool)] if call_id else [("tool", tool)]
        if self._reply and (answered := next(filter(None, map(self._reply.close_call, keys)), None)):
            return answered
        if not (late := self.ties.find_open_call(call_id or tool)):
            self._orphans.append(index)
        return None, late

    def find_open_text_call(self) -> str:
        """Find the tool of an open call that was written as text, and so has no id."""
        calls = [self._reply.calls[position] for position in self._reply.unanswered] if self._reply else []
        return next((call.tool for call in calls if not call.id), "")

    def reopen(self, call_id: str) -> None:
        """Make one step of everything since a call whose result comes late."""
        start = self._callers.get(call_id, len(self._steps))
        step = self._steps[start] if start < len(self._steps) else None
        if step and step is not self._reply and any(step.calls[at].id == call_id for at in step.unanswered):
            self._fuse(start)

    def add_results(self, index: int, passages: list[Passage], *, in_user_message: bool = False) -> None:
        """Add a message that holds results to the step that made their calls."""
        self.passages[index] += passages
        answers = any(isinstance(passage, Result) and passage.call is not None for passage in passages)
        if self._reply and (answers or (self._reply is self._steps[-1] and self._answers_late(passages))):
            step = self._reply
        else:
            step = self._place_orphans(in_user_message)
        if index not in step.messages[-1:]:
            step.messages.append(index)
        self._extend(step, index, passages)
        step.has_results = True

    def build_steps(self) -> list[Step]:
        """Return the steps, which ends the reading. One that a fork has built too is the same object."""
        if self._signed and self._signed.calls:  # their results must be able to shrink, so it is only carried
            self._signed.role, self.ties.leader = "assistant", self._signed.messages[0]
            self.ties.hold("compaction", "", (self.ties.leader,))
        steps: list[Step] = []
        thoughts: defaultdict[int, list[Step]] = defaultdict(list)
        for step in self._steps:
            built, only_thinks = step.built
            if only_thinks and steps and steps[-1].role != "fixed":  # an edit removes it
                thoughts[len(steps) - 1].append(built)
            else:
                steps.append(built)
        for position, later in thoughts.items():
            parts = [steps[position], *later]
            passages = tuple(passage for part in parts for passage in part.passages)
            steps[position] = Step(parts[0].role, passages, tuple(at for p in parts for at in p.messages))
        return steps

    def list_faults(self) -> list[Notice]:
        aborted = [step.messages[0] for step in self._steps[:-1] if step.unanswered]
        found = {
            ("orphaned_result", "a result that answers no call"): self._orphans,
            ("unanswered_call", "a call that got no result"): aborted,
        }
        return [
            Notice(code, f"The input has {fault} at messages[{at[0]}] ({len(at)} in all).")
            for (code, fault), at in found.items()
            if at
        ]

    def _continues(self, reply: _OpenStep, passages: list[Passage]) -> bool:
        if reply.role == "fixed" and any(self.ties.is_open_in_turn(call.id) for call in reply.calls):
            return True  # the summary follows this step, and must not come between a call and its result
        if reply.has_results:
            return False
        # Two plain messages in a row need nothing from each other, so a cut may fall between them.
        said = [passage for passage in passages if passage.kind != "thinking"]
        kinds = [passage.kind for passage in (*reply.passages[-1:], *said[:1])]
        return bool(reply.calls) or kinds != ["assistant", "assistant"]

    def _extend(self, step: _OpenStep, index: int, passages: list[Passage]) -> None:
        for passage in passages:
            if isinstance(passage, Call):
                step.add_call(passage)
                if passage.needs_result:
                    step.await_result(len(step.calls) - 1)
                self._callers[passage.id] = len(self._steps) - 1
                if passage.stays_open or passage.caller:
                    self.ties.note_call(passage, index)
            elif isinstance(passage, Result) and passage.call_id:
                step.passages.append(self._tie_result(step, index, passage))
            else:
                step.passages.append(passage)

    def _tie_result(self, step: _OpenStep, index: int, result: Result) -> Result:
        """Enter a result in the ties, and give a late one its call."""
        if result.call is not None:
            self.ties.note_first_result(step.calls[result.call], result, index)
        elif call := self.ties.note_late_result(result, index):
            if id(call) not in step.positions:
                step.add_call(replace(call, place=None, needs_result=False))
                step.positions[id(call)] = len(step.calls) - 1
            return replace(result, call=step.positions[id(call)])
        return result

    def _answers_late(self, passages: list[Passage]) -> bool:
        results = (passage for passage in passages if isinstance(passage, Result))
        return any(self.ties.find_open_call(result.call_id) for result in results)

    def _place_orphans(self, in_user_message: bool) -> _OpenStep:
        """Choose the step for results that answer no call. A user message would merge with a summary."""
        last = self._steps[-1] if self._steps else None
        if last and last is self._reply and (last.unanswered or last.hides_calls or not last.has_results):
            return last
        if last and in_user_message and last.role != "fixed":
            return last
        self._steps.append(_OpenStep("assistant"))
        return self._steps[-1]

    def _fuse(self, start: int) -> None:
        first, later = self._steps[start], self._steps[start + 1 :]
        self._steps[start + 1 :] = [step for step in later if step.role != "assistant"]
        self._reply = first
        if self._steps[-1] not in (first, self._signed):  # a fork may share it, and it can change again
            self._steps[-1] = self._steps[-1].fork()
        for step in later:
            if step.role == "assistant":
                first.absorb(step)
                self._callers.update((step.calls[position].id, start) for position in step.unanswered)


@dataclass(eq=False)
class _OpenStep:
    role: Literal["user", "assistant", "fixed"]
    messages: list[int] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    unanswered: dict[int, None] = field(default_factory=dict)
    queues: defaultdict[tuple[str, str], deque[int]] = field(default_factory=lambda: defaultdict(deque))
    """The calls that await a result, by each key that a result may find them by."""
    positions: dict[int, int] = field(default_factory=dict)
    """Where each call is in `calls`, by its identity."""
    has_results: bool = False
    hides_calls: bool = False

    @cached_property
    def built(self) -> tuple[Step, bool]:
        """The finished step, and whether it is a reply of thinking alone."""
        only_thinks = self.role == "assistant" and all(found.kind == "thinking" for found in self.passages)
        return Step(self.role, tuple(self.passages), tuple(self.messages)), only_thinks

    def fork(self) -> _OpenStep:
        return replace(
            self,
            messages=[*self.messages],
            passages=[*self.passages],
            calls=[*self.calls],
            unanswered={**self.unanswered},
            queues=defaultdict(deque, {key: queue.copy() for key, queue in self.queues.items()}),
            positions={**self.positions},
        )

    def add_call(self, call: Call) -> None:
        self.positions[id(call)] = len(self.calls)
        self.calls.append(call)
        self.passages.append(call)

    def await_result(self, position: int) -> None:
        call = self.calls[position]
        self.unanswered[position] = None
        for key in (
            ("id", call.id) if call.id else ("tool without id", call.tool),
            ("tool", call.tool),
            ("any", ""),
        ):
            self.queues[key].append(position)

    def close_call(self, key: tuple[str, str]) -> tuple[int, Call] | None:
        queue = self.queues.get(key)
        while queue:
            if (position := queue.popleft()) in self.unanswered:
                del self.unanswered[position]
                return position, self.calls[position]
        return None

    def absorb(self, later: _OpenStep) -> None:
        shift = len(self.calls)
        self.messages += later.messages
        self.passages += [
            replace(passage, call=passage.call + shift)
            if isinstance(passage, Result) and passage.call is not None
            else passage
            for passage in later.passages
        ]
        self.calls += later.calls
        self.positions.update((call, position + shift) for call, position in later.positions.items())
        for position in later.unanswered:
            self.await_result(position + shift)
