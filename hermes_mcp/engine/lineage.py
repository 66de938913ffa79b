"""Finding where a history stands among its session's versions: continued, repeated, rewound or unrelated.

Every prefix of a history has a chain, a hash over its steps, and a version stores the chain of the steps
that it covers. The versions made from one growing history are a thread. A session has several threads when
it is fed by several chats, or by a host's log and its plugin.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from hermes_mcp.model.conversation import Call, Step, fingerprint, once_per_step
from hermes_mcp.model.versions import Coverage, Source, Version

_OPENING_STEPS = 64


@dataclass(frozen=True, kw_only=True)
class Position:
    """Where a history stands among the stored versions."""

    matched: Version | None
    """The version that this very call made before, or else the newest whose steps the history begins with."""
    parent: Version | None
    """The version that the next one builds on: the matched one, or a later one from notes or another chat."""
    cut: int
    """The first step that the matched version's summary does not replace."""
    first_unread: int
    """The first step that no summary has read. It lies after `cut` if an earlier tail was shorter."""
    offset: int
    """How many steps of the session lie before this history's first."""
    chains: dict[str, int]
    """Maps the chain over the first n steps to n."""
    opening: tuple[str, ...]
    """Short hashes of the first steps, by which an edited history is still recognized."""
    is_same_call: bool
    """The matched version was made from just this history, with these budgets."""
    diverged: bool
    """A later version of this thread covers steps that the history lacks, and the call is no repeat."""

    @property
    def end(self) -> str:
        """The chain over the whole history."""
        return next(reversed(self.chains))

    @property
    def first_chained(self) -> int:
        """The first step that the included summary does not cover."""
        return next(iter(self.chains.values()))

    def get_chain(self, position: int) -> str:
        """Return the chain over the steps before `position`."""
        return next(chain for chain, at in self.chains.items() if at >= position)

    def number_step(self, position: int) -> int:
        """Return the session-wide number, from 1, of the step at `position`."""
        return self.offset + position + 1


@once_per_step
def hash_step(step: Step) -> str:
    """Hash a step, ignoring what callers and providers change: thinking, cache marks, the order of keys."""
    parts: list[str] = [step.role]
    for passage in step.passages:
        if isinstance(passage, Call):
            parts += [passage.tool, *(part for pair in sorted(passage.fields.items()) for part in pair)]
        elif passage.kind != "thinking" and not (passage.kind == "media" and step.results):
            parts.append(passage.ref)
    return fingerprint(*parts)


def mark_passages(step: Step) -> list[str]:
    """Name the passages by which a step is known again, even if it has lost some or joined another."""
    return [passage.ref[-8:] for passage in step.passages if passage.kind not in ("thinking", "media")]


def locate(
    steps: Sequence[Step],
    source: Source,
    versions: Sequence[Version],
    included: Version | None,
    budgets: str = "",
    focus: str = "",
) -> Position:
    """Find the position of `steps`, which follow the summary of `included` if that is given."""
    position = _match(steps, source, versions, included, budgets)
    last = position.matched
    if not (focus and last and last.coverage and last is versions[-1]) or included or last.notes:
        return position
    if last.coverage.edge.end == position.end and last.focus != fingerprint(focus):
        # The same steps with another focus are read again, in place of that version.
        return _match(steps, source, versions[:-1], None, budgets)
    return position


def _match(
    steps: Sequence[Step], source: Source, versions: Sequence[Version], included: Version | None, budgets: str
) -> Position:
    """Match the version that this very call made before, or else the newest whose chain the history has."""
    digests = [hash_step(step) for step in steps]
    seed: str = source
    skipped = 0
    if included and included.coverage and included.coverage.source == source:
        # The summary stands for the steps that it covers, so the chain goes on from theirs.
        seed, skipped = included.coverage.chain, _count_covered(steps, included.coverage)
    chains = {
        chain: at
        for at, chain in enumerate(accumulate(digests[skipped:], fingerprint, initial=seed), skipped)
    }
    # A host opens every chat with the same instructions, so those say nothing about which chat this is.
    spoken = (
        digest for digest, step in zip(digests, steps, strict=True) if step.role != "user" or step.typed
    )
    opening = tuple(digest[:8] for digest in islice(spoken, _OPENING_STEPS))

    matching = [(v, v.coverage) for v in versions if v.coverage and v.coverage.chain in chains]
    if not matching:
        return _place_unmatched(versions, source, chains, opening)
    end = next(reversed(chains))
    same_call = [pair for pair in matching if (pair[1].edge.end, pair[1].budgets) == (end, budgets)]
    matched, coverage = (same_call or matching)[-1]
    # Later versions of this thread tell of steps that the history lacks. Notes and other chats still hold.
    still_valid, was_rewound = {matched.number: matched}, False
    for version in versions[matched.number :]:
        if version.coverage and version.coverage.thread == coverage.thread:
            was_rewound = True
        elif version.parent in still_valid:
            still_valid[version.number] = version
    ancestry = _walk_ancestry(matched, versions)
    return Position(
        matched=matched,
        parent=still_valid[max(still_valid)],
        cut=chains[coverage.chain],
        first_unread=max(chains.get(v.coverage.chain, 0) for v in ancestry if v.coverage),
        offset=coverage.steps - chains[coverage.chain],
        chains=chains,
        opening=opening,
        is_same_call=bool(same_call),
        diverged=was_rewound and not same_call,
    )


def _count_covered(steps: Sequence[Step], coverage: Coverage) -> int:
    """Count the steps that follow a summary although it covers them: carried ones, and the request."""
    carried, request = Counter(coverage.carried), coverage.request
    for position, step in enumerate(steps):
        marks = Counter(mark_passages(step) if coverage.carried else ())
        if marks and all(count <= carried[mark] for mark, count in marks.items()):
            carried.subtract(marks)
        elif request == fingerprint(step.request):
            request = ""
        else:
            return position
    return len(steps)


def _walk_ancestry(version: Version, versions: Sequence[Version]) -> Iterator[Version]:
    yield version
    while version.parent:
        version = versions[version.parent - 1]
        yield version


def _place_unmatched(
    versions: Sequence[Version], source: Source, chains: dict[str, int], opening: tuple[str, ...]
) -> Position:
    """Start an edited history again where its thread did. Any other builds on the newest version."""
    # Each thread that opened as this history does: its source, and the version that it built on.
    alike = [
        (version.coverage.source, versions[version.parent - 1] if version.parent else None)
        for version in versions
        if version.coverage and _opens_alike(version.coverage.opening, opening)
    ]
    edited = [parent for came_from, parent in alike if came_from == source]
    parent = edited[-1] if edited else versions[-1] if versions else None
    earlier = alike[0][1] if alike else parent  # a conversation has the same step numbers from any source
    return Position(
        matched=None,
        parent=parent,
        cut=0,
        first_unread=0,
        offset=earlier.steps if earlier else 0,
        chains=chains,
        opening=opening,
        is_same_call=False,
        diverged=bool(edited),
    )


def _opens_alike(stored: tuple[str, ...], sent: tuple[str, ...]) -> bool:
    """Tell whether two histories share their first two steps, or most. Two chats may well share one."""
    same = [old == new for old, new in zip(stored, sent, strict=False)]
    return same[:2] == [True, True] or sum(same) > max(1, len(same) / 2)
