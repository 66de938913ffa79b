"""Writing the new history: what is kept equals the input, but for the edits that a layout names."""

from dataclasses import dataclass

from hermes_mcp.compaction.prune import Edit, Pruner, apply_edits
from hermes_mcp.model.conversation import Message
from hermes_mcp.settings import CompactionSettings
from hermes_mcp.usecases.reading import Reading


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Positions among a reading's steps."""

    cut: int = 0
    """Steps before it give way to the summary."""
    request: int | None = None
    """The step before the cut whose request is repeated."""
    pruned_to: int = 0
    seen: int
    """How many steps there were when this layout was made. Later ones were written with it in place."""
    excerpt: tuple[int, int] | None = None


def edits_for(reading: Reading, layout: Layout, pruner: Pruner) -> list[Edit]:
    edits = pruner.stubs(reading.steps[layout.cut : layout.pruned_to])
    if layout.excerpt and layout.seen > layout.cut:
        edits += pruner.excerpts(reading.steps[layout.seen - 1], *layout.excerpt)
    return edits


def assemble(
    reading: Reading,
    layout: Layout,
    summary: str | None,
    settings: CompactionSettings,
    edits: list[Edit] | None = None,
) -> list[Message]:
    """Without a `summary`, every message stays."""
    history = reading.history
    if edits is None:
        edits = edits_for(reading, layout, Pruner(history, reading.counter, settings.keep_tools))
    if summary is None and not edits:
        return list(history.messages)
    messages: list[Message | None] = list(apply_edits(history.messages, edits))
    if not settings.keep_thinking:
        for step in reading.steps[layout.cut : layout.seen]:
            for index in step.messages:
                messages[index] = history.format.without_thinking(messages[index] or {})
    if summary is not None:
        messages = _with_summary(reading, layout, summary, messages)
    return [message for message in messages if message is not None]


def _with_summary(
    reading: Reading, layout: Layout, summary: str, messages: list[Message | None]
) -> list[Message | None]:
    wire = reading.history.format
    tail = {index for step in reading.steps[layout.cut :] for index in step.messages}
    tail_begins = min(tail, default=len(messages))
    before: list[int] = []
    after: list[int] = []
    opening = min((step.messages[0] for step in reading.history.steps if step.role != "fixed"), default=0)
    for step in reading.history.steps:
        is_system = bool(step.passages) and step.passages[0].kind == "system"
        if step.role != "fixed":
            continue
        if step.messages[0] > tail_begins:
            tail.update(step.messages)
        else:
            stays_behind_user = is_system and wire.system_follows_user and step.messages[0] > opening
            (after if stays_behind_user else before).extend(step.messages)
    return [
        *(messages[index] for index in before),
        wire.user_message(summary),
        *([] if layout.request is None else [request_message(reading, layout.request)]),
        *(messages[index] for index in [*after, *sorted(tail)]),
    ]


def request_message(reading: Reading, position: int) -> Message:
    """The person's own message, or their words alone if it also holds results or an old summary."""
    step = reading.steps[position]
    shares_a_summary = position < reading.first_cut and any(
        sent.messages == step.messages and sent.join_texts("summary") for sent in reading.history.steps
    )
    if step.role == "user" and not step.results and not shares_a_summary:
        return reading.history.messages[step.messages[0]]
    return reading.history.format.user_message(step.request)
