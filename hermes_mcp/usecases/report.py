"""The report in each result: where the tokens were, where they are, and what is now only recallable."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hermes_mcp.compaction.prune import passage_tokens
from hermes_mcp.events.outcomes import read_outcome
from hermes_mcp.formats import History, read_history
from hermes_mcp.formats.content import as_text
from hermes_mcp.model.conversation import Kind, Message, Step
from hermes_mcp.model.memory import Ledger
from hermes_mcp.model.versions import Shown
from hermes_mcp.results import Report, Retention
from hermes_mcp.summary.files import update_files
from hermes_mcp.text.tokens import TokenCounter, count_opaque
from hermes_mcp.usecases.reading import Reading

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


def tokens_by_kind(history: History, total: int, counter: TokenCounter) -> dict[str, int]:
    """`other` is the rest: a host's own text, ids and framing."""
    counts = Counter(dict.fromkeys(_KINDS.values(), 0))
    for step in history.steps:
        for passage in step.passages:
            if passage.kind in _KINDS:
                counts[_KINDS[passage.kind]] += passage_tokens(passage, counter)
    counts["thinking"] += sum(map(count_opaque, _sealed_thinking(history.messages)))
    scaled = {kind: int(tokens * counter.scale) for kind, tokens in counts.items()}
    return {**scaled, "other": max(0, total - sum(scaled.values()))}


def _sealed_thinking(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        content = message.get("content")
        for part in (message, *(content if isinstance(content, list) else ())):
            if isinstance(part, dict) and part.get("type") in ("reasoning", "thinking"):
                yield as_text(part.get("encrypted_content") or part.get("signature"))


def report(
    reading: Reading, after: list[Message] | None, kept: Sequence[Step], ledger: Ledger, shown: Shown
) -> Report:
    """`ledger` and `shown` account for the summarized steps. Stubs keep paths and error lines."""
    counter = reading.counter
    all_files = update_files(ledger.files, enumerate(kept))
    files = update_files((), enumerate(kept)) if ledger.files else all_files
    new_files = len(all_files) - len(ledger.files)
    errors = {
        read_outcome(call, result).error for step in kept for call, result in step.pair_calls() if result
    } - {""}
    typed = sum(bool(passage.typed) for step in kept for passage in step.passages)
    files_in_context = max(len(files), shown.files + new_files)
    before = tokens_by_kind(reading.history, reading.tokens, counter)
    return Report(
        tokens_before=before,
        tokens_after=before if after == reading.history.messages else _tokens_after(reading, after),
        user_messages=Retention(
            shown.user_messages + typed, max(0, ledger.user_messages - shown.user_messages)
        ),
        files=Retention(files_in_context, len(all_files) - files_in_context),
        errors=Retention(shown.errors + len(errors), max(0, ledger.errors - shown.errors)),
    )


def _tokens_after(reading: Reading, after: list[Message] | None) -> dict[str, int] | None:
    if after is None:
        return None
    history = read_history(after, reading.history.format.name)
    return tokens_by_kind(history, reading.counter.messages(after), reading.counter)
