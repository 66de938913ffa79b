"""What an original earns from those around it, since an answer seldom repeats its question."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from hermes_mcp.search import weights
from hermes_mcp.search.scope import SPOKEN, Scope
from hermes_mcp.store.protocol import Entry

_MOST_SESSIONS = 5
_QUESTION_CHARS = 200


def share_scores(best: Mapping[Entry, float], scope: Scope) -> dict[Entry, float]:
    """Work out what the `best` originals, given in order, pass on to others in their sessions."""
    shares: defaultdict[Entry, float] = defaultdict(float)
    texts = scope.read(entry for entry in best if entry.kind in SPOKEN)
    questions = {entry for entry, text in texts.items() if _asks(text)}
    for session_id in list(dict.fromkeys(entry.session_id for entry in best))[:_MOST_SESSIONS]:
        entries = scope.list_entries(session_id)
        for giver, taker, share in (*_pair_messages(entries, best, questions), *_pair_calls(entries, best)):
            shares[taker] += share * best[giver]
    return shares


def _asks(text: str) -> bool:
    return any(mark in text[-_QUESTION_CHARS:] for mark in "?？؟")


def _pair_messages(
    entries: Sequence[Entry], givers: Mapping[Entry, float], questions: set[Entry]
) -> Iterator[tuple[Entry, Entry, float]]:
    messages = [entry for entry in entries if entry.kind in SPOKEN]
    for at, giver in enumerate(messages):
        if giver not in givers:
            continue
        shares = {at - distance: share for distance, share in weights.NEIGHBOURS.items()}
        if giver in questions:
            shares[at + 1] = weights.QUESTION
        if giver.kind == "user":
            end = next(
                (to for to in range(at + 1, len(messages)) if messages[to].kind == "user"), len(messages)
            )
            if end - 1 > at + 1:
                shares[end - 1] = weights.QUESTION if giver in questions else weights.REQUEST
        yield from ((giver, messages[to], share) for to, share in shares.items() if 0 <= to < len(messages))


def _pair_calls(
    entries: Sequence[Entry], givers: Mapping[Entry, float]
) -> Iterator[tuple[Entry, Entry, float]]:
    """Pair each result with the last call of its label. A call that is repeated is archived only once."""
    calls: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (entry.step, entry.kind != "call")):
        if entry.kind == "call":
            calls[entry.source] = entry
        elif entry.kind == "result" and (call := calls.get(entry.source)) and call in givers:
            yield call, entry, weights.CALL
