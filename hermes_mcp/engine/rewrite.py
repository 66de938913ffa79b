"""Writing the new history. What is kept equals the input, but for the edits that a layout names."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hermes_mcp.engine.carry import find_loose_blocks
from hermes_mcp.engine.edits import Edit, apply_edits, remove_blocks
from hermes_mcp.engine.excerpts import Excerpter
from hermes_mcp.engine.load import History
from hermes_mcp.engine.order import order_around_summary
from hermes_mcp.engine.pruner import Pruner
from hermes_mcp.model.conversation import Message, Passage, Place, Step, make_passage
from hermes_mcp.model.versions import Caps
from hermes_mcp.settings import CompactionSettings


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What becomes of each step, as positions in `History.steps`."""

    cut: int = 0
    """Steps before it give way to the summary."""
    carried: frozenset[int] = frozenset()
    """Steps before the cut that stay too, with stubs."""
    request: int | None = None
    """The step of the latest request. If that leaves, the request is repeated after the summary."""
    pruned_to: int = 0
    """Steps before it get stubs."""
    seen: int
    """How many steps there were when this layout was made. Later ones keep their thinking."""
    caps: Caps = field(default_factory=Caps)
    excerpt: tuple[int, int] | None = None
    """In place of caps, if the layout was stored by database 1."""
    limit: int | None = None
    """The tokens that the whole may have, which leaves the summary the rest."""

    @property
    def repeated(self) -> int | None:
        leaves = self.request is not None and self.request < self.cut and self.request not in self.carried
        return self.request if leaves else None

    @property
    def capped(self) -> list[int]:
        """The steps whose huge texts are cut down, if there is a cap on those."""
        newest = [self.seen - 1] if self.seen > self.cut else []
        return sorted({*self.carried, *newest, *([] if self.request is None else [self.request])})


Origin = int | tuple[Literal["summary", "user"], str]
"""Where a message came from: its index among those sent, or the text that we wrote it from."""


class Source(NamedTuple):
    """The message among those sent that one of a new history is, or was made from."""

    position: int | None
    """None if we wrote it, or joined it from two."""
    is_edited: bool


@dataclass(frozen=True)
class Rewritten:
    """A new history, with what was done to make it."""

    messages: list[Message]
    tokens: int
    origins: Sequence[Origin] | None
    """None if blocks were removed, so that the passages that were sent no longer describe the messages."""
    edits: Sequence[Edit] = ()
    stripped: Collection[int] = ()
    """The indexes of the sent messages that lost their thinking."""
    originals: Sequence[Passage] = ()
    """What it has refs to, beyond the history's own passages."""
    sources: Sequence[Source] = ()
    """One for each message. None at all if they are just those that were sent."""


def rewrite(
    history: History,
    layout: Layout,
    summary: str | None,
    settings: CompactionSettings,
    pruner: Pruner | None = None,
) -> Rewritten:
    """Apply a layout. Without a `summary`, every message stays and is only edited."""
    sent, steps = history.sent, history.steps
    loose: dict[int, list[Place]] = {}
    words: Passage | None = None
    if summary is not None:
        loose = find_loose_blocks(history, layout.carried, layout.seen, layout.request)
        words = _separate_request(history, layout, loose)
    edits = _make_edits(
        history, layout, pruner or Pruner(history, settings.keep_tools), has_words=bool(words)
    )
    if summary is None and not (edits or layout.caps.drops_thinking):
        return Rewritten(list(sent.messages), history.tokens, range(len(sent.messages)))
    originals = [original for edit in edits for original in edit.originals]
    edited: list[Message | None] = list(apply_edits(sent.messages, edits))
    for index, places in loose.items():
        edited[index] = remove_blocks(edited[index] or {}, places)

    order: list[Origin] = list(range(len(edited)))
    if summary is not None:
        said = _cut_words(history, words, layout.caps, originals) if words else None
        before, after = order_around_summary(
            history, layout.cut, layout.seen, layout.carried, layout.repeated
        )
        request = None if layout.repeated is None else steps[layout.repeated].messages[0]
        order = [
            *before,
            ("summary", summary),
            *(("user", said) if said and i == request else i for i in after),
        ]
    entries = [
        (message, origin)
        for origin in order
        if (
            message := edited[origin]
            if isinstance(origin, int)
            else sent.format.write_user_message(origin[1])
        )
    ]
    unsigned = {
        index for at in (*layout.carried, *range(layout.cut, layout.seen)) for index in steps[at].messages
    }
    if sent.ties.has_citations:
        entries = _mend_citations(history, entries, unsigned)
    stripped: set[int] = set()
    if not settings.keep_thinking:
        entries = _strip_thinking(history, entries, unsigned, stripped)
    messages = _join_new_neighbours(history, entries)
    origins = None if loose else [origin for _, origin in entries]
    tokens = history.message_counter.count_all(messages)
    return Rewritten(
        messages, tokens, origins, edits, stripped, originals, _trace(history, entries, messages)
    )


def is_persons_message(step: Step) -> bool:
    return step.role == "user" and not step.results


_Entry = tuple[Message, Origin]


def _make_edits(history: History, layout: Layout, pruner: Pruner, *, has_words: bool) -> list[Edit]:
    steps, caps, excerpter = history.steps, layout.caps, Excerpter(history)
    edits = pruner.make_stubs(steps[layout.cut : layout.pruned_to])
    old = (
        at for at in sorted(layout.carried) if not (at == layout.request and is_persons_message(steps[at]))
    )
    edits += Pruner(history).make_stubs(steps[at] for at in old)
    if layout.seen > layout.cut and layout.excerpt:
        edits += excerpter.cut_results_by_estimate(steps[layout.seen - 1], *layout.excerpt)
    if layout.seen > layout.cut and (caps.result_tokens, caps.images) != (None, None):
        edits += excerpter.cut_results(steps[layout.seen - 1], caps.result_tokens, caps.images)
    if layout.request is not None and caps.request_images is not None and not has_words:
        edits += excerpter.cut_results(steps[layout.request], None, caps.request_images)
    for position in layout.capped if caps.text_tokens is not None else ():
        if not (has_words and position == layout.request):
            edits += excerpter.cut_texts(steps[position], caps.text_tokens or 0)
    return edits + [
        edit for at in _find_cut_off_replies(history, layout) for edit in pruner.stub_words(steps[at])
    ]


def _find_cut_off_replies(history: History, layout: Layout) -> Iterator[int]:
    """Find the carried replies whose answer leaves. A later "yes" would seem to answer them."""
    for position in sorted(layout.carried):
        step, following = history.steps[position], position + 1
        is_answered = following >= layout.cut or following in layout.carried or following == layout.repeated
        last = history.sent.passages[max(step.messages)]
        ends_with_results = (
            bool(last) and all(passage.kind != "assistant" for passage in last) and step.results
        )
        if not (is_answered or ends_with_results or history.sent.ties.leader in step.messages):
            yield position


def _separate_request(history: History, layout: Layout, loose: dict[int, list[Place]]) -> Passage | None:
    """Part what stays from any old summary. Return the request's words if its message cannot stay."""
    staying = [*layout.carried, *([] if layout.repeated is None else [layout.repeated])]
    words = None
    for position in staying:
        step = history.steps[position]
        is_separable = position != layout.repeated or is_persons_message(step)
        sent = (history.sent.passages[index] for index in step.messages if position < history.first_cut)
        for summary in (passage for passages in sent for passage in passages if passage.kind == "summary"):
            if summary.place and len(summary.place) > 2 and is_separable:
                loose.setdefault(int(summary.place[0]), []).append(summary.place[:3])
            else:
                is_separable = False
        if position == layout.repeated and not is_separable:
            words = make_passage("user", step.request)
    return words


def _cut_words(history: History, words: Passage, caps: Caps, originals: list[Passage]) -> str:
    if caps.text_tokens is None or not (excerpt := Excerpter(history).cut_words(words, caps.text_tokens)):
        return words.text
    originals.append(words)
    return excerpt


def _mend_citations(history: History, entries: list[_Entry], unsigned: set[int]) -> list[_Entry]:
    """Mend the citations. Add the first message that changes, and all later ones, to `unsigned`."""
    mended = history.sent.format.mend_citations(history.sent.messages, [message for message, _ in entries])
    follows_edit = False
    for new, (old, origin) in zip(mended, entries, strict=True):
        follows_edit = follows_edit or new is not old
        if follows_edit and isinstance(origin, int):
            unsigned.add(origin)
    return [(new, origin) for new, (_, origin) in zip(mended, entries, strict=True)]


def _strip_thinking(
    history: History, entries: list[_Entry], unsigned: Collection[int], stripped: set[int]
) -> list[_Entry]:
    kept: list[_Entry] = []
    for message, origin in entries:
        new: Message | None = message
        if (
            isinstance(origin, int)
            and origin in unsigned
            and history.sizes[origin].without_thinking is not None
        ):
            new = history.sent.format.strip_thinking(message)
            stripped.update([origin] if new is not message else [])
        kept += [] if new is None else [(new, origin)]
    return kept


def _trace(history: History, entries: Sequence[_Entry], messages: Sequence[Message]) -> list[Source]:
    positions = {id(message): origin for message, origin in entries if isinstance(origin, int)}
    found = ((positions.get(id(message)), message) for message in messages)
    return [Source(at, at is None or message is not history.sent.messages[at]) for at, message in found]


def _join_new_neighbours(history: History, entries: Sequence[_Entry]) -> list[Message]:
    messages: list[Message] = []
    previous: Origin | None = None
    for message, origin in entries:
        were_neighbours = isinstance(origin, int) and previous == origin - 1
        messages += (
            [message]
            if were_neighbours or not messages
            else history.sent.format.join(messages.pop(), message)
        )
        previous = origin
    return messages
