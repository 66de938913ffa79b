"""Versions, and finding where a history stands among them.

A history is named by a chain of hashes over its steps. The versions made from one growing history are
a thread. A session has several when it is fed by several chats, or by a host's log and its plugin.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from hermes_mcp.model.conversation import Call, Step, fingerprint
from hermes_mcp.model.versions import Source, Version

_OPENING_STEPS = 64


@dataclass(frozen=True, kw_only=True)
class Position:
    anchor: Version | None
    """The newest version made from this same history."""
    base: Version | None
    """The version whose memory goes on: the anchor, or a later one that the history does not contradict."""
    cut: int
    """The first step that the anchor does not cover."""
    start: int
    """The first step that no summary has read. It lies after `cut` if the anchor was given a longer tail."""
    offset: int
    """How many steps of the session lie before this history's first."""
    chains: dict[str, int]
    """The chain over the first n steps, to n."""
    opening: tuple[str, ...]
    diverged: bool

    @property
    def end(self) -> str:
        return next(reversed(self.chains))

    def chain_at(self, position: int) -> str:
        return next(chain for chain, at in self.chains.items() if at >= position)

    def number_of(self, position: int) -> int:
        """The session-wide number, from 1, of the step at `position`."""
        return self.offset + position + 1


def hash_step(step: Step) -> str:
    """Blind to what callers and providers change in passing: thinking, cache marks, the order of keys."""
    parts: list[str] = [step.role]
    for passage in step.passages:
        if isinstance(passage, Call):
            parts += [passage.tool, *(part for pair in sorted(passage.fields.items()) for part in pair)]
        elif passage.kind != "thinking" and not (passage.kind == "media" and step.results):
            parts.append(passage.ref)
    return fingerprint(*parts)


def locate(
    steps: Sequence[Step], source: Source, versions: Sequence[Version], marked: Version | None, budgets: str
) -> Position:
    """`marked` is the version whose summary stands in front of `steps`."""
    digests = [hash_step(step) for step in steps]
    seed: str = source
    skipped = 0
    if marked and marked.coverage and marked.coverage.source == source:
        repeats_request = bool(steps) and marked.coverage.request == fingerprint(steps[0].request)
        seed, skipped = marked.coverage.chain, int(repeats_request)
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
    end = next(reversed(chains))
    same_call = [pair for pair in matching if (pair[1].edge.end, pair[1].budgets) == (end, budgets)]
    if not matching:
        return _without_anchor(versions, source, chains, opening)
    anchor, coverage = (same_call or matching)[-1]
    heirs = {anchor.number: anchor}
    for version in versions[anchor.number :]:
        if version.parent in heirs and not (version.coverage and version.coverage.thread == coverage.thread):
            heirs[version.number] = version
    diverged = not same_call and any(
        version.coverage and version.coverage.thread == coverage.thread
        for version in versions[anchor.number :]
    )
    return Position(
        anchor=anchor,
        base=heirs[max(heirs)],
        cut=chains[coverage.chain],
        start=max(chains.get(v.coverage.chain, 0) for v in _ancestry(anchor, versions) if v.coverage),
        offset=coverage.steps - chains[coverage.chain],
        chains=chains,
        opening=opening,
        diverged=diverged,
    )


def _ancestry(version: Version, versions: Sequence[Version]) -> Iterator[Version]:
    yield version
    while version.parent:
        version = versions[version.parent - 1]
        yield version


def _without_anchor(
    versions: Sequence[Version], source: Source, chains: dict[str, int], opening: tuple[str, ...]
) -> Position:
    """An edited history starts again where its thread did. Any other updates the newest version."""
    # Each thread that opened as this history does: its source, and the version that it built on.
    alike = [
        (version.coverage.source, versions[version.parent - 1] if version.parent else None)
        for version in versions
        if version.coverage and _is_edit(version.coverage.opening, opening)
    ]
    edited = [parent for came_from, parent in alike if came_from == source]
    base = edited[-1] if edited else versions[-1] if versions else None
    earlier = alike[0][1] if alike else base  # a conversation has the same step numbers from any source
    return Position(
        anchor=None,
        base=base,
        cut=0,
        start=0,
        offset=earlier.steps if earlier else 0,
        chains=chains,
        opening=opening,
        diverged=bool(edited),
    )


def _is_edit(stored: tuple[str, ...], sent: tuple[str, ...]) -> bool:
    # Two chats may well open with the same words, so one shared step proves nothing.
    same = [old == new for old, new in zip(stored, sent, strict=False)]
    return same[:2] == [True, True] or sum(same) > max(1, len(same) / 2)
