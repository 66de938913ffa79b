"""Search by meaning: how near each original is to a query, as far as the vectors are ready."""

import time
from dataclasses import dataclass, field

from hermes_mcp.embedding.embedder import ModelStoppedError
from hermes_mcp.search.chunks import Nearness
from hermes_mcp.search.indexer import Indexer, name_vectors
from hermes_mcp.search.scope import WRITTEN, Scope
from hermes_mcp.store.protocol import Entry

_MOST_ORIGINALS = 10_000
_MESSAGES_A_SECOND, _OUTPUTS_A_SECOND = 1_000, 10
"""The most that a search waits for. With more, search after search would wait in vain."""
_QUERY_SECONDS = 2
_CAUSES = {
    "stopped": "the model is loading",
    "loading": "the model is loading",
    "downloading": "the model is not downloaded yet, and `hermes-mcp doctor` waits for that",
    "failed": "the model failed, and `hermes-mcp doctor` says why",
}


@dataclass(frozen=True)
class Meaning:
    """What a search by meaning found, and what it must say that it left out."""

    nearness: dict[str, Nearness] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def search_by_meaning(
    query: str, scope: Scope, indexer: Indexer, seconds: float, *, is_last: bool
) -> Meaning:
    """Measure the originals that have vectors, and queue the others.

    It waits up to `seconds` for what may be ready by then or, in a process's last call, for everything.
    """
    from hermes_mcp.search.nearness import measure_nearness  # it needs the extra

    deadline = time.monotonic() + seconds
    entries = scope.list_newest(_MOST_ORIGINALS + 1)
    if not entries:
        return Meaning()
    ready = indexer.embedder.prepare(seconds)
    if ready.state != "ready":
        if scope.session_id is not None:
            indexer.add_session(scope.store, scope.session_id)
        return Meaning(remarks=[f"[By words alone: {_CAUSES[ready.state]}.]"])
    remarks = []
    if len(entries) > _MOST_ORIGINALS:
        entries = sorted(entries, key=lambda entry: entry.kind not in WRITTEN)[:_MOST_ORIGINALS]
        advice = " Name a session to reach older ones." * (scope.session_id is None)
        remarks.append(f"[Only {_MOST_ORIGINALS:,} recent originals were searched by meaning.{advice}]")
    by_ref, model = {entry.ref: entry for entry in entries}, name_vectors(ready)
    asked = indexer.embedder.embed(ready, "query", query)
    packed = scope.store.read_vectors(model, by_ref)
    if missing := [entry for ref, entry in by_ref.items() if ref not in packed]:
        indexer.add_urgent(scope.store, missing)
        awaited = missing if is_last else _choose_awaited(missing, seconds)
        indexer.wait_for(scope.store, [entry.ref for entry in awaited], deadline - time.monotonic())
        packed |= scope.store.read_vectors(model, [entry.ref for entry in missing])
    try:
        vector = asked.result(_QUERY_SECONDS)
    except (ModelStoppedError, TimeoutError):
        return Meaning(remarks=["[By words alone: the model did not answer.]"])
    if lacking := len(by_ref) - len(packed):
        remarks.append(f"[By words alone for {lacking:,} of {len(by_ref):,} originals: no vectors yet.]")
    return Meaning(measure_nearness(vector, packed), remarks)


def _choose_awaited(missing: list[Entry], seconds: float) -> list[Entry]:
    messages = [entry for entry in missing if entry.kind in WRITTEN]
    if len(messages) > _MESSAGES_A_SECOND * seconds:
        return []
    return messages if len(missing) - len(messages) > _OUTPUTS_A_SECOND * seconds else missing
