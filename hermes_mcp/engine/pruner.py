"""The edits that put stubs in place of results, images and long arguments."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hermes_mcp.engine.edits import Edit, get_value
from hermes_mcp.engine.load import History
from hermes_mcp.engine.stubs import (
    describe_result,
    write_argument_stub,
    write_media_stub,
    write_result_stub,
    write_words_stub,
)
from hermes_mcp.events.log import find_event
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Call, Passage, Result, Step, make_passage

_LONG_ARGUMENT_CHARS = 400


@dataclass(frozen=True)
class Pruner:
    """Makes the stubs of steps. Each depends on its own step alone, so it is the same every time."""

    history: History
    keep_tools: Collection[str] = ()
    prune_arguments: bool = False

    def make_stubs(self, steps: Iterable[Step]) -> list[Edit]:
        """Replace results, the person's pictures and, if asked, long arguments."""
        kept = frozenset(tool.lower() for tool in self.keep_tools)
        key = "stubs", kept, self.prune_arguments
        edits: list[Edit] = []
        for step in steps:
            if (stubs := step.derived.get(key)) is None:
                stubs = list(self._stub_step(step, kept))
                # Any other value becomes part of a message that the caller may change.
                if all(isinstance(stub.value, str) for stub in stubs):
                    step.derived[key] = stubs
            edits += stubs
        return edits

    def describe(self, step: Step, call: Call | None, result: Result) -> str:
        """Describe a result for its stub or its excerpt, once however many layouts are tried."""
        if (key := ("description", id(result))) not in step.derived:
            tokens = self.history.counter.count_with_media(result)
            step.derived[key] = describe_result(call, find_event(step, call, result), tokens)
        return str(step.derived[key])

    def count_result(self, result: Result) -> int:
        """Count, unscaled, what a stub would replace of a result as it was sent."""
        sent, places = self.history.sent, (result.place, *result.more_places) if result.place else ()
        return sum(
            sent.format.count(get_value(sent.messages, place), self.history.counter) for place in places
        )

    def replace_result(self, result: Result, text: str) -> list[Edit]:
        """Put a stub or an excerpt in place of a result, if that is shorter."""
        assert result.place
        sent = self.history.sent
        old = get_value(sent.messages, result.place)
        new = sent.format.write_result_stub(old, text)
        if sent.format.count(new, self.history.counter) >= self.count_result(result):
            return []
        is_short = isinstance(old, str) or (len(result.text) <= len(text) and not result.media)
        if is_short and not result.more_places and len(to_text(new)) >= len(to_text(old)):
            return []
        emptied = (Edit(place, "", "result", "") for place in result.more_places)
        return [Edit(result.place, new, "result", text), *emptied]

    def stub_media(self, media: Passage, stub: str) -> list[Edit]:
        sent, place = self.history.sent, media.place
        value = place and sent.format.write_media_stub(sent.messages[int(place[0])], place, stub)
        return [Edit(place, value, "user", stub)] if place and value else []

    def stub_words(self, step: Step) -> list[Edit]:
        """Replace what the assistant says in a step."""
        sent, edits = self.history.sent, []
        for passage in step.passages:
            if passage.kind == "assistant" and passage.place:
                stub = write_words_stub(passage)
                value = sent.format.write_text_excerpt(get_value(sent.messages, passage.place), stub)
                edits.append(Edit(passage.place, value, "assistant", stub))
        return edits

    def _stub_step(self, step: Step, kept: Collection[str]) -> Iterator[Edit]:
        for found, call in step.walk_passages():
            if call and _is_one_of(call, kept):
                continue
            if isinstance(found, Result):
                yield from self._stub_result(step, call, found)
            elif found.kind == "media":
                yield from self.stub_media(found, write_media_stub(found))
            elif self.prune_arguments and isinstance(found, Call):
                yield from self._stub_arguments(found)

    def _stub_result(self, step: Step, call: Call | None, result: Result) -> list[Edit]:
        # What says that a job is running also names the job.
        if not result.place or result.typed or result.is_running:
            return []
        return self.replace_result(result, write_result_stub(result, self.describe(step, call, result)))

    def _stub_arguments(self, call: Call) -> list[Edit]:
        if not call.place or len(call.text) < _LONG_ARGUMENT_CHARS:
            return []
        fmt, count = self.history.sent.format, self.history.counter.count
        old = get_value(self.history.sent.messages, call.place)
        arguments = fmt.read_arguments(old)
        if not isinstance(arguments, dict):
            return []
        values = set(call.fields.values())
        originals: list[Passage] = []

        def shorten(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: shorten(entry) for key, entry in value.items()}
            if isinstance(value, list):
                return [shorten(entry) for entry in value]
            if not isinstance(value, str) or len(value) < _LONG_ARGUMENT_CHARS or value not in values:
                return value
            original = make_passage("call", value)
            if count(stub := write_argument_stub(original)) >= count(value):
                return value
            originals.append(original)
            return stub

        new = fmt.write_arguments(old, shorten(arguments))
        return [Edit(call.place, new, "call", to_text(new), tuple(originals))] if originals else []


def _is_one_of(call: Call, tools: Collection[str]) -> bool:
    name = call.tool.lower()
    return name in tools or name.rpartition("__")[2] in tools  # hosts prefix a server's tools
