"""Histories of any length, spliced from real conversations."""

import json
import random
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import count, cycle

from bench.conversations import Message, Stretch
from bench.needed_later import count_tokens

_STEPS_IN_A_RUN = 10

Step = list[Message]


class Histories:
    """Runs of steps in a fixed shuffled order, so that a short history is a fair sample of a long one.

    No text is handed out twice: a repeat gets a serial number, or the store would save itself the work.
    """

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        steps = [step for stretch in stretches for step in _steps(stretch.messages) if _is_complete(step)]
        if not any(map(count_tokens, steps)):
            raise ValueError("The folder holds no conversation.")
        runs = [steps[start : start + _STEPS_IN_A_RUN] for start in range(0, len(steps), _STEPS_IN_A_RUN)]
        random.Random(0).shuffle(runs)
        self._steps = cycle(step for run in runs for step in run)
        self._serials = count()
        self._seen: set[str] = set()

    def take(self, tokens: int) -> list[Message]:
        """A request, and the next steps until they come to `tokens`."""
        messages = self._distinct([{"role": "user", "content": "Carry on with the work."}])
        while tokens > 0:
            step = self._distinct(next(self._steps))
            messages += step
            tokens -= count_tokens(step)
        return messages

    def _distinct(self, original: Step) -> Step:
        step, serial = deepcopy(original), next(self._serials)
        for place, message in enumerate(step):
            if message["content"] and self._is_repeat(message["content"]):
                message["content"] += f"\n({serial}.{place})"
            if message["role"] == "tool":
                message["tool_call_id"] += f"-{serial}"
        for place, call in enumerate(step[0].get("tool_calls", [])):
            call["id"] += f"-{serial}"
            function = call["function"]
            if self._is_repeat(function["arguments"]):
                numbered = {**json.loads(function["arguments"]), "serial": f"{serial}.{place}"}
                function["arguments"] = json.dumps(numbered, ensure_ascii=False)
        return step

    def _is_repeat(self, text: str) -> bool:
        seen = text in self._seen
        self._seen.add(text)
        return seen


def _steps(messages: Sequence[Message]) -> Iterator[Step]:
    starts = [position for position, message in enumerate(messages) if message["role"] != "tool"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        if messages[start]["role"] != "system":
            yield list(messages[start:end])


def _is_complete(step: Step) -> bool:
    calls = sorted(call["id"] for call in step[0].get("tool_calls", []))
    return calls == sorted(result["tool_call_id"] for result in step[1:])
