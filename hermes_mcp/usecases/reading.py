"""A history, read and made ready: seen through our stubs, counted, and placed among the stored versions."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hermes_mcp.arguments import CompressArguments, validate_arguments
from hermes_mcp.compaction import plan, stubs
from hermes_mcp.compaction.prune import passage_tokens, result_tokens
from hermes_mcp.errors import InputError
from hermes_mcp.formats import History, read_history
from hermes_mcp.model.conversation import REF_PATTERN, Message, Original, Passage, Result, Step
from hermes_mcp.model.versions import Marker, Source, Version, read_marker
from hermes_mcp.store.records import Commit, Session
from hermes_mcp.text.tokens import TokenCounter
from hermes_mcp.transcripts import read_transcript
from hermes_mcp.usecases.context import Context


@dataclass(frozen=True, kw_only=True)
class Reading:
    session_id: str
    is_named: bool
    """The id came from the caller, a marker or the host, so a later call can be expected."""
    session: Session
    source: Source
    history: History
    counter: TokenCounter
    costs: list[int]
    """Of each message, as it was sent."""
    steps: list[Step]
    """The originals of the steps that may be summarized."""
    marked: Version | None
    """The stored version whose summary the history holds."""
    carried: tuple[Passage, ...]
    """Summaries of ours that the store does not know."""
    first_cut: int
    """A new summary must replace at least this many steps, because an old one is among them."""
    pruned: list[int]
    """The tokens that stubs have already taken out of each step."""
    mentioned: frozenset[str]

    @property
    def tokens(self) -> int:
        return sum(self.costs)

    @cached_property
    def step_costs(self) -> list[int]:
        return [sum(self.costs[index] for index in step.messages) for step in self.steps]

    @cached_property
    def fixed_tokens(self) -> int:
        fixed = (step for step in self.history.steps if step.role == "fixed")
        return sum(self.costs[index] for step in fixed for index in step.messages)

    def tail_start(self, tail_tokens: int, protect_last_n: int, size: int) -> int:
        """`size` is the whole history's, by which it either fits the budget or not."""
        start = plan.tail_start(self.steps, self.step_costs, tail_tokens)
        size -= self.fixed_tokens
        if start == 1 and plan.latest_request(self.steps) == 0 and tail_tokens:
            size -= self.step_costs[0]  # it stays in any case
        return plan.last_messages_start(self.steps, protect_last_n) if 0 < size <= tail_tokens else start

    def archive(self, first_step: int, extra: Iterable[Passage] = ()) -> Commit:
        """What the session does not hold yet."""
        originals: dict[str, Original] = {}
        numbered = [
            *enumerate(self.steps, first_step),
            (first_step + len(self.steps) - 1, Step("user", tuple(extra))),
        ]
        for number, step in numbered:
            for passage, call in step.walk_passages():
                is_new = passage.ref not in self.session.refs and passage.ref not in originals
                if is_new and (passage.text or isinstance(passage, Result)):
                    tokens = passage_tokens(passage, self.counter)
                    source = stubs.describe_without_secrets(call, 60) if call else ""
                    originals[passage.ref] = Original(
                        passage.ref, passage.text, tokens, passage.kind, source, max(number, 0)
                    )
        mentioned = self.mentioned.difference(self.session.refs)
        return Commit(list(originals.values()), mentioned, known_refs=len(self.session.refs))


def read(
    context: Context,
    messages: Sequence[Message],
    format_name: str | None,
    session_id: str | None,
    source: Source = "messages",
) -> Reading:
    history = read_history(messages, format_name)
    steps = [step for step in history.steps if step.role != "fixed"]
    markers = _markers(steps) if source == "messages" else {}
    named = (
        session_id
        or next((marker.session_id for marker in reversed(markers.values())), None)
        or context.caller.find_session_id()
    )
    if named == "*":
        raise InputError('`session_id` "*" means every session. Choose a name for this one, or leave it out.')
    session = context.store.session(named) if named else Session()
    known = {ref: version for ref, marker in markers.items() if (version := _stored(marker, named, session))}
    unknown = markers.keys() - known.keys()
    carried = tuple(passage for step in steps for passage in step.passages if passage.ref in unknown)
    steps, first_cut = _without_known_summaries(steps, markers.keys(), known.keys())

    stubbed = set(stubs.find_stub_refs(steps))
    originals = context.store.texts(stubbed)
    restored = [stubs.restore_step(step, originals) for step in steps] if stubbed else steps
    counter = TokenCounter(context.settings.compaction.token_scale)
    _count_with_help(context, counter, restored)
    shown = [*originals.values(), *(passage.text for passage in carried)]
    return Reading(
        session_id=named or f"s-{secrets.randbelow(10**15):015d}",  # digits always cost the same
        is_named=named is not None,
        session=session,
        source=source,
        history=history,
        counter=counter,
        costs=[counter.message(message) for message in messages],
        steps=restored,
        marked=next(reversed(known.values()), None),
        carried=carried,
        first_cut=first_cut,
        pruned=[
            0 if sent is whole else _saved(sent, whole, counter)
            for sent, whole in zip(steps, restored, strict=True)
        ],
        mentioned=frozenset(stubbed.union(*(re.findall(REF_PATTERN, text) for text in shown))),
    )


def read_log(context: Context, path: Path, session_id: str | None) -> Reading:
    log = read_transcript(path, context.settings.limits, context.settings.transcripts.folders)
    messages = validate_arguments(CompressArguments, {"messages": log.messages}, context.settings.limits)[
        "messages"
    ]
    reading = read(context, messages or [], log.format, session_id or log.session_id, "log")
    # A log's aborted calls are no fault of the caller's, and no provider will see them.
    return replace(reading, history=replace(reading.history, faults=list(log.warnings)))


def _markers(steps: Sequence[Step]) -> dict[str, Marker]:
    summaries = (passage for step in steps for passage in step.passages if passage.kind == "summary")
    return {passage.ref: marker for passage in summaries if (marker := read_marker(passage.text))}


def _stored(marker: Marker, session_id: str | None, session: Session) -> Version | None:
    same = (v for v in session.versions if (v.number, v.digest) == (marker.version, marker.digest))
    return next(same, None) if marker.session_id == session_id else None


def _without_known_summaries(
    steps: list[Step], ours: Iterable[str], known: Iterable[str]
) -> tuple[list[Step], int]:
    ours, known = set(ours), set(known)
    if not ours:
        return steps, 0
    kept: list[Step] = []
    first_cut = 0
    for step in steps:
        rest = tuple(passage for passage in step.passages if passage.ref not in known)
        if rest or not step.passages:
            kept.append(replace(step, passages=rest))
        if any(passage.ref in ours for passage in step.passages):
            first_cut = len(kept)
    return kept, first_cut


def _count_with_help(context: Context, counter: TokenCounter, steps: Sequence[Step]) -> None:
    """Take the archive's counts, so that a history sent again is not tokenized again."""
    wires = {
        passage.ref: passage.as_sent for step in steps for passage in step.passages if passage.kind != "media"
    }
    for ref, tokens in context.store.token_counts(wires).items():
        counter.remember(wires.pop(ref), tokens)
    counter.count_ahead(wires.values())


def _saved(sent: Step, whole: Step, counter: TokenCounter) -> int:
    def tokens(passage: Passage) -> int:
        if isinstance(passage, Result):
            return result_tokens(passage, counter)
        return passage_tokens(passage, counter)

    pairs = zip(whole.passages, sent.passages, strict=True)
    return int(counter.scale * sum(tokens(old) - tokens(stub) for old, stub in pairs if old is not stub))
