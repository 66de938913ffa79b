"""Plays one generated conversation against a compactor, and checks every call."""

import json
import random
import re
import traceback
from collections import Counter
from dataclasses import dataclass, field

from hermes_mcp import HermesError
from tests.generated.checks import history_failures, size_failures
from tests.generated.continuation import continued
from tests.generated.json_values import dumped, holds_whole

_REF = re.compile(r"ref:[a-z0-9]+")


@dataclass(frozen=True)
class Failure:
    format: str
    seed: int
    kind: str
    cause: str


@dataclass
class Tally:
    conversations: int = 0
    statuses: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def add(self, other):
        self.conversations += other.conversations
        self.statuses += other.statuses
        self.failures += other.failures


class Play:
    """A client that calls the compactor as its conversation grows, and sometimes rewinds or retries."""

    def __init__(self, conversation, seed, store):
        self.conversation, self.format, self.seed, self.store = conversation, conversation.format, seed, store
        self.random = random.Random(f"play {self.format} {seed}")
        self.calls = []
        self._failures, self._statuses = {}, Counter()
        self._archived = {}
        # Each result so far with the later messages: the histories that the model may have seen.
        self._seen = []

    async def run(self):
        total = len(self.conversation.batches)
        resends = self.random.random() < 0.35
        calls = self.random.choice((1, 1, 1, 1, 2, 2, 2, 3))
        ends = sorted(set(self.random.choices(range(total // 2 + 1, total + 1), k=calls)))
        if self.random.random() < 0.3:
            ends[-1] = total
        history, start = [], 0
        for end in ends:
            if resends:
                history, start = [], 0
            history = continued(history, self.conversation.between(start, end), self.format)
            history, start = await self._call(history, end), end
            if history is None:
                break
        else:
            if self.random.random() < 0.1:
                end = self.random.randrange(total // 3, ends[-1])
                await self._call(self.conversation.between(0, end), end)
        failures = [Failure(self.format, self.seed, *entry) for entry in self._failures.items()]
        return Tally(1, self._statuses, failures)

    def _choose_call(self):
        choose = self.random.choice
        arguments = {"session_id": f"{self.format}-{self.seed}", "format": self.format}
        arguments["tail_tokens"] = choose((0, self.random.randint(1, 250), self.random.randint(100, 700)))
        if self.random.random() < 0.3:
            return "prune_tool_outputs", arguments | {"prune_arguments": choose((False, True))}
        budgets = {
            "summary_tokens": choose((None, 300, 300, 300, 400, 600)),
            "target_tokens": choose((None, None, self.random.randint(400, 1_500))),
            "trigger_tokens": choose((None, None, None, self.random.randint(400, 2_000))),
        }
        if budgets["trigger_tokens"] and choose((False, True)):
            del arguments["tail_tokens"]  # so that the tail shrinks for the trigger
        return "compress_context", arguments | {name: value for name, value in budgets.items() if value}

    async def _call(self, sent, end):
        """The messages to go on from, or None if they are too broken for that."""
        tool, arguments = self._choose_call()
        result = await self._ask(tool, arguments, sent)
        if result is None:
            return None
        messages = result.messages
        self._note(size_failures(sent, result))
        if messages != sent:
            with_later = continued(messages, self.conversation.between(end), self.format)
            self._note(
                history_failures(
                    self.format, sent, messages, with_later=with_later, seen_histories=self._seen
                )
            )
            self._seen.append(with_later)
            self._archived |= self.store.read_archived(arguments["session_id"], self._archived)
            self._note(self._lost_originals(sent, messages))
            await self._open_refs(messages)
        if self.random.random() < 0.1:
            again = await self._ask(tool, arguments, sent, is_retry=True)
            if again and again.messages != messages:
                self._note([("a retry gave other messages", f"{result.status}, then {again.status}")])
        return None if any(kind.startswith(("invalid", "refused")) for kind in self._failures) else messages

    async def _ask(self, tool, arguments, sent, is_retry=False):
        given = json.loads(dumped(sent))
        call = {"tool": tool, "arguments": arguments, "sent": sent}
        self.calls.append(call)
        try:
            result = await getattr(self.store.compactor, tool)(messages=given, **arguments)
        except Exception as error:
            call["error"] = traceback.format_exc()
            self._statuses["error"] += 1
            self._note([(f"raised {type(error).__name__}", str(error))])
            return None
        call |= {"status": result.status, "reason": result.reason, "result": result.messages}
        self._statuses["retry" if is_retry else ": ".join(filter(None, (result.status, result.reason)))] += 1
        if given != sent:
            self._note([("the input was mutated", tool)])
        return result

    def _lost_originals(self, sent, messages):
        before, after = dumped(sent), "\n".join([dumped(messages), *self._archived.values()])
        for marker, text in self.conversation.originals.items():
            was_sent = marker in before or text in before
            if was_sent and not holds_whole(after, text) and holds_whole(before, text):
                start = before.find(marker if marker in text else text)
                yield "an original is neither kept nor archived", before[max(0, start - 70) : start + 30]

    async def _open_refs(self, messages):
        """Recall each ref that was not seen in the database, and the last one, to test `recall` itself."""
        refs = _REF.findall(dumped(messages))
        for ref in sorted((set(refs) - self._archived.keys()) | set(refs[-1:])):
            try:
                await self.store.compactor.recall(ref=ref)
            except HermesError as error:
                self._note([("dead ref", f"{ref}: {error}")])

    def _note(self, failures):
        for kind, cause in failures:
            self._failures.setdefault(kind, f"call {len(self.calls)}: " + " ".join(cause.split())[:200])
