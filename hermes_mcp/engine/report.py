"""The report in each result: where the tokens were, where they are, and what is now only recallable."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hermes_mcp.engine.load import History
from hermes_mcp.engine.rewrite import Rewritten
from hermes_mcp.formats import read_messages
from hermes_mcp.model.conversation import Kind, Message, Step
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import Report, Retention
from hermes_mcp.summary.files import update_files

_KINDS: dict[Kind, str] = {
    "system": "system",
    "user": "user",
    "assistant": "assistant",
    "thinking": "thinking",
    "call": "tool_calls",
    "result": "tool_results",
    "media": "media",
    "summary": "summary",
}


def make_report(
    history: History, rewritten: Rewritten | None, kept: Sequence[Step], ledger: Ledger, shown: Shown
) -> Report:
    """Report on the `kept` steps, and on the summarized ones by their `ledger` and what of it is `shown`."""
    # Stubs keep paths and error lines, so a pruned step counts as kept.
    events = list(history.events.follow(enumerate(kept)))
    all_files = update_files(ledger.files, events)
    files = update_files((), events) if ledger.files else all_files
    files_in_context = max(len(files), shown.files + len(all_files) - len(ledger.files))
    errors = {event.error for _, event in events if event.outcome == "failed"} - {""}
    typed = sum(bool(passage.typed) for step in kept for passage in step.passages)
    sizes = (
        (p.kind, history.counter.count_passage(p)) for passages in history.sent.passages for p in passages
    )
    before = after = _sum_by_kind(history, sizes, history.sent.messages, history.tokens)
    if rewritten:
        after = _sum_by_kind(history, _measure(history, rewritten), rewritten.messages, rewritten.tokens)
    return Report(
        tokens_before=before,
        tokens_after=after,
        user_messages=Retention(
            shown.user_messages + typed, max(0, ledger.user_messages - shown.user_messages)
        ),
        files=Retention(files_in_context, len(all_files) - files_in_context),
        errors=Retention(shown.errors + len(errors), max(0, ledger.errors - shown.errors)),
    )


def _measure(history: History, rewritten: Rewritten) -> Iterator[tuple[Kind, int]]:
    """Yield the kind and size of each passage of a new history, from the sent ones and their edits."""
    counter, edits = history.counter, {edit.place: edit for edit in rewritten.edits}
    if rewritten.origins is None or any(
        edit.kind == "user" and len(edit.place) > 3 for edit in rewritten.edits
    ):
        for passages in read_messages(rewritten.messages, history.sent.format).passages:
            yield from ((passage.kind, counter.count_passage(passage)) for passage in passages)
        return
    for origin in rewritten.origins:
        if not isinstance(origin, int):
            yield origin[0], counter.count_unscaled(origin[1])
            continue
        follows_stub = False
        for passage in history.sent.passages[origin]:
            if follows_stub and passage.kind == "media" and not passage.place:
                continue  # it was inside that result
            edit = edits.get(passage.place) if passage.place else None
            follows_stub = edit is not None and edit.kind == "result"
            if edit:
                yield edit.kind, counter.count_unscaled(edit.text)
            elif not (passage.is_signed and origin in rewritten.stripped):
                yield passage.kind, counter.count_passage(passage)


def _sum_by_kind(
    history: History, sizes: Iterable[tuple[Kind, int]], messages: Sequence[Message], total: int
) -> dict[str, int]:
    """Add up sizes under the report's names. `other` is the rest: a host's own text, ids and framing."""
    counts = Counter(dict.fromkeys(_KINDS.values(), 0))
    for kind, tokens in sizes:
        if kind in _KINDS:
            counts[_KINDS[kind]] += tokens
    counts["thinking"] += sum(map(history.sent.format.count_sealed_thinking, messages))
    scaled = {kind: int(tokens * history.counter.scale) for kind, tokens in counts.items()}
    rest = total - sum(scaled.values())
    scaled[max(scaled, key=scaled.__getitem__)] += min(rest, 0)  # a block's JSON counts more than its values
    return {**scaled, "other": max(rest, 0)}
