"""Writing the new history. What is kept equals the input, but for the edits that a layout names."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hermes_mcp.engine.load import History
from hermes_mcp.engine.stubs import (
    write_argument_stub,
    write_media_stub,
    write_result_excerpt,
    write_result_stub,
)
from hermes_mcp.formats.base import to_text
from hermes_mcp.model.conversation import Call, Kind, Message, Passage, Place, Result, Step, make_passage
from hermes_mcp.settings import CompactionSettings

_LONG_ARGUMENT_CHARS = 400
_MIN_EXCERPT_TOKENS = 120


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What becomes of each step, as positions in `History.steps`."""

    cut: int = 0
    """Steps before it give way to the summary."""
    repeated: int | None = None
    """The step before the cut whose request is repeated after the summary."""
    pruned_to: int = 0
    """Steps before it get stubs."""
    seen: int
    """How many steps there were when this layout was made. Later ones keep their thinking."""
    excerpt: tuple[int, int] | None = None
    """In the last step seen, results over the first number of tokens are cut to the second."""


@dataclass(frozen=True)
class Edit:
    """A shorter value for one place in the messages."""

    place: Place
    value: Any
    kind: Kind
    text: str
    """What the value reads as, and of which kind, for the report."""
    originals: tuple[Passage, ...] = ()
    """What the value has refs to, beyond the history's own passages."""


Origin = int | tuple[Kind, str]
"""Where a message came from: its index among those sent, or the text that we wrote it from."""


@dataclass(frozen=True)
class Rewritten:
    """A new history, with what was done to make it."""

    messages: list[Message]
    tokens: int
    origins: Sequence[Origin]
    edits: Sequence[Edit] = ()
    stripped: Collection[int] = ()
    """The indexes of the sent messages that lost their thinking."""


def rewrite(
    history: History,
    layout: Layout,
    summary: str | None,
    settings: CompactionSettings,
    pruner: "Pruner | None" = None,
) -> Rewritten:
    """Apply a layout. Without a `summary`, every message stays and is only edited."""
    sent, pruner = history.sent, pruner or Pruner(history, settings.keep_tools)
    edits = pruner.make_stubs(history.steps[layout.cut : layout.pruned_to])
    if layout.excerpt and layout.seen > layout.cut:
        edits += pruner.make_excerpts(history.steps[layout.seen - 1], *layout.excerpt)
    if summary is None and not edits:
        return Rewritten(list(sent.messages), history.tokens, range(len(sent.messages)))
    edited = _apply_edits(sent.messages, edits)
    stripped: dict[int, Message | None] = {}
    for step in () if settings.keep_thinking else history.steps[layout.cut : layout.seen]:
        for index in step.messages:
            if (kept := sent.format.strip_thinking(edited[index])) is not edited[index]:
                stripped[index] = kept

    def keep(indexes: Iterable[int]) -> list[tuple[Message, Origin]]:
        found = ((stripped.get(index, edited[index]), index) for index in indexes)
        return [(message, index) for message, index in found if message is not None]

    if summary is None:
        entries = keep(range(len(edited)))
    else:
        before, after = _order_around_summary(history, layout.cut)
        entries = [*keep(before), (sent.format.write_user_message(summary), ("summary", summary))]
        entries += [] if layout.repeated is None else [repeat_request(history, layout.repeated)]
        entries += keep(after)
    messages = [message for message, _ in entries]
    tokens = history.message_counter.count_all(messages)
    return Rewritten(messages, tokens, [origin for _, origin in entries], edits, stripped.keys())


def repeat_request(history: History, position: int) -> tuple[Message, Origin]:
    """Return the person's own message, or their words alone if it also holds results or an old summary."""
    step = history.steps[position]
    shares_a_summary = position < history.first_cut and any(
        sent.messages == step.messages and sent.join_texts("summary") for sent in history.sent.steps
    )
    if step.role == "user" and not step.results and not shares_a_summary:
        return history.sent.messages[step.messages[0]], step.messages[0]
    return history.sent.format.write_user_message(step.request), ("user", step.request)


def _order_around_summary(history: History, cut: int) -> tuple[list[int], list[int]]:
    """List the messages that stay in front of the summary, and those that follow it and the request."""
    sent = history.sent
    tail = {index for step in history.steps[cut:] for index in step.messages}
    tail_begins = min(tail, default=len(sent.messages))
    before: list[int] = []
    after: list[int] = []
    opening = min((step.messages[0] for step in sent.steps if step.role != "fixed"), default=0)
    for step in (step for step in sent.steps if step.role == "fixed"):
        if step.messages[0] > tail_begins:
            tail.update(step.messages)
        else:
            is_system = bool(step.passages) and step.passages[0].kind == "system"
            stays_behind_user = is_system and sent.format.system_follows_user and step.messages[0] > opening
            (after if stays_behind_user else before).extend(step.messages)
    return before, [*after, *sorted(tail)]


@dataclass(frozen=True)
class Pruner:
    """Makes the edits that shrink steps. Each depends on its own step alone, so it is the same every time."""

    history: History
    keep_tools: Collection[str] = ()
    prune_arguments: bool = False

    def make_stubs(self, steps: Iterable[Step]) -> list[Edit]:
        """Replace results, the person's pictures and, if asked, long arguments."""
        kept = {tool.lower() for tool in self.keep_tools}
        edits: list[Edit] = []
        for step in steps:
            for found, call in step.walk_passages():
                if isinstance(found, Result) and not (call and _is_one_of(call, kept)):
                    edits += self._stub_result(call, found)
            for found in step.passages:
                if found.kind == "media" and found.place:
                    edits += self._stub_media(found, found.place)
                elif self.prune_arguments and isinstance(found, Call) and not _is_one_of(found, kept):
                    edits += self._stub_arguments(found)
        return edits

    def make_excerpts(self, step: Step, over: int, size: int) -> list[Edit]:
        """Cut each result of more than `over` tokens down to about `size`."""
        edits: list[Edit] = []
        counter = self.history.counter
        for result, call in step.walk_passages():
            if not isinstance(result, Result):
                continue
            tokens = counter.count(result.text)
            if result.place and tokens > max(over, _MIN_EXCERPT_TOKENS):
                chars = len(result.text) * max(size, _MIN_EXCERPT_TOKENS) // tokens
                excerpt = write_result_excerpt(call, result, counter.count_with_media(result), chars)
                edits += self._replace_if_shorter(result.place, excerpt)
        return edits

    def _stub_result(self, call: Call | None, result: Result) -> list[Edit]:
        if not result.place or result.typed:
            return []
        stub = write_result_stub(call, result, self.history.counter.count_with_media(result))
        return self._replace_if_shorter(result.place, stub)

    def _replace_if_shorter(self, place: Place, stub: str) -> list[Edit]:
        fmt, counter = self.history.sent.format, self.history.counter
        old = _get_value(self.history.sent.messages, place)
        new = fmt.write_result_stub(old, stub)
        if fmt.count(new, counter) >= fmt.count(old, counter):
            return []
        return [] if isinstance(old, str) and len(stub) >= len(old) else [Edit(place, new, "result", stub)]

    def _stub_media(self, media: Passage, place: Place) -> list[Edit]:
        sent, stub = self.history.sent, write_media_stub(media)
        value = sent.format.write_media_stub(sent.messages[int(place[0])], place, stub)
        return [] if value is None else [Edit(place, value, "user", stub)]

    def _stub_arguments(self, call: Call) -> list[Edit]:
        if not call.place or len(call.text) < _LONG_ARGUMENT_CHARS:
            return []
        fmt, count = self.history.sent.format, self.history.counter.count
        old = _get_value(self.history.sent.messages, call.place)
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


def _apply_edits(messages: Sequence[Message], edits: Iterable[Edit]) -> list[Message]:
    edited = list(messages)
    for edit in edits:
        index = int(edit.place[0])
        edited[index] = _replace_value(edited[index], edit.place[1:], edit.value)
    return edited


def _replace_value(container: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    copy = container.copy()
    copy[place[0]] = _replace_value(container[place[0]], place[1:], value)
    return copy


def _get_value(container: Any, place: Place) -> Any:
    for key in place:
        container = container.get(key) if isinstance(container, dict) else container[key]
    return container


def _is_one_of(call: Call, tools: Collection[str]) -> bool:
    name = call.tool.lower()
    return name in tools or name.rpartition("__")[2] in tools  # hosts prefix a server's tools
