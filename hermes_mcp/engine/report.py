"""The report in each result: where the tokens were, where they are, and what is now only recallable."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter

from hermes_mcp.engine.load import History
from hermes_mcp.engine.rewrite import Origin, Rewritten, Source
from hermes_mcp.engine.sizes import KINDS, sum_by_kind
from hermes_mcp.events.log import follow_events
from hermes_mcp.formats import read_messages
from hermes_mcp.model.conversation import Kind, Step
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import Notice, Report, Retention
from hermes_mcp.summary.files import count_files

_NAMES: Mapping[Kind, str] = {"call": "tool_calls", "result": "tool_results"}


def make_report(
    history: History, rewritten: Rewritten | None, kept: Sequence[Step], ledger: Ledger, shown: Shown
) -> Report:
    """Report on the `kept` steps, and on the summarized ones by their `ledger` and what of it is `shown`."""
    # Stubs keep paths and error lines, so a pruned step counts as kept.
    events = list(follow_events(enumerate(kept)))
    paths = [path for _, event in events for path, _ in event.touches]
    all_files = count_files(paths, ledger.files)
    files = count_files(paths) if ledger.files else all_files
    files_in_context = max(files, shown.files + all_files - len(ledger.files))
    errors = {event.error for _, event in events if event.outcome == "failed"} - {""}
    typed = sum(1 for step in kept for passage in step.passages if passage.typed)
    before = after = _name_sums(history, [size.by_kind for size in history.sizes], history.tokens)
    if rewritten:
        after = _name_sums(history, _measure(history, rewritten), rewritten.tokens)
    return Report(
        tokens_before=before,
        tokens_after=after,
        user_messages=Retention(
            shown.user_messages + typed, max(0, ledger.user_messages - shown.user_messages)
        ),
        files=Retention(files_in_context, all_files - files_in_context),
        errors=Retention(shown.errors + len(errors), max(0, ledger.errors - shown.errors)),
    )


def warn_of_missing_refs(history: History) -> Iterator[Notice]:
    if missing := history.missing:
        more = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        yield Notice(
            "unknown_refs",
            f"The history's summary or stubs show {missing[0]}{more}, which `recall` cannot open here. "
            "They were deleted, or archived for another owner or in another store: "
            "replicas must share one (store.url).",
        )


def _measure(history: History, rewritten: Rewritten) -> list[Sequence[int]]:
    """Measure a new history by kind, from the sent messages and their edits."""
    counter, fmt, origins = history.counter, history.sent.format, rewritten.origins
    if origins is None or any(edit.kind == "user" and len(edit.place) > 3 for edit in rewritten.edits):
        read = read_messages(rewritten.messages, fmt).passages
        whole, sizes = [], [(p.kind, counter.count_passage(p)) for passages in read for p in passages]
        sealed = sum(map(fmt.count_sealed_thinking, rewritten.messages))
    else:
        sources = rewritten.sources or [Source(at, is_edited=False) for at in range(len(origins))]
        same = {at for at, is_edited in sources if at is not None and not is_edited}
        whole = [history.sizes[at].by_kind for at in same]
        sizes = list(_measure_edited(history, rewritten, (at for at in origins if at not in same)))
        pairs = zip(rewritten.messages, sources, strict=True)
        sealed = sum(fmt.count_sealed_thinking(message) for message, source in pairs if source.is_edited)
    return [*whole, sum_by_kind([*sizes, ("thinking", sealed)])]


def _measure_edited(
    history: History, rewritten: Rewritten, origins: Iterable[Origin]
) -> Iterator[tuple[Kind, int]]:
    """Yield the kind and size of each passage of the messages that were written or edited."""
    counter, edits = history.counter, {edit.place: edit for edit in rewritten.edits}
    for origin in origins:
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


def _name_sums(history: History, sizes: Sequence[Sequence[int]], total: int) -> dict[str, int]:
    """Add up sizes under the report's names. `other` is the rest: a host's own text, ids and framing."""
    sums = ((kind, sum(map(itemgetter(column), sizes))) for column, kind in enumerate(KINDS))
    scaled = {_NAMES.get(kind, kind): int(tokens * history.counter.scale) for kind, tokens in sums}
    rest = total - sum(scaled.values())
    scaled[max(scaled, key=scaled.__getitem__)] += min(rest, 0)  # a block's JSON counts more than its values
    return {**scaled, "other": max(rest, 0)}
