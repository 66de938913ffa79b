"""Load, the first stage and the only one that reads the store: the history, and its session's state."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from hermes_mcp.engine.lineage import Position, hash_step, locate
from hermes_mcp.engine.readings import Resent
from hermes_mcp.engine.request import CompactMessages, CompressRequest, Request, SaveNotes
from hermes_mcp.engine.sizes import Size, measure_message
from hermes_mcp.engine.stubs import find_stub_refs, restore_step
from hermes_mcp.errors import InputError, NotFoundError, QuotaError
from hermes_mcp.events.log import classify_step
from hermes_mcp.formats import ParsedMessages, parse_messages
from hermes_mcp.formats.base import MessageCounter
from hermes_mcp.formats.polls import mark_polls
from hermes_mcp.model.conversation import REF_PATTERN, Step, make_passage, make_ref, once_per_step
from hermes_mcp.model.memory import Memory, StepOutline, list_refs, rebuild_step
from hermes_mcp.model.versions import Marker, Version, make_session_id, read_marker
from hermes_mcp.store.protocol import Session, Store, StoredDraft, explain_unknown_session
from hermes_mcp.summarizers.notes import absorb_summary
from hermes_mcp.text.tokens import TokenCounter

_FEW_CHARS = 20_000
"""To count so many takes no longer than to look them up, or to start a thread."""


@dataclass(frozen=True, kw_only=True)
class History:
    """The conversation that was sent: counted, and with the originals in place of our stubs."""

    sent: ParsedMessages
    """The messages exactly as they came."""
    steps: list[Step]
    """The steps that may be summarized: no fixed step, and no summary that the store knows."""
    counter: TokenCounter
    message_counter: MessageCounter
    sizes: Sequence[Size]
    """Of each message, as it was sent."""
    already_pruned: list[int]
    """The tokens that stubs have already taken out of each step."""
    included: Version | None
    """The stored version whose summary the messages include."""
    unknown_summaries: frozenset[str]
    """The refs of summaries in our form that the store does not know, such as edited ones."""
    first_cut: int
    """A new summary must replace at least this many steps, because an old one is among them."""
    mentioned: frozenset[str]
    """The refs that stubs and unknown summaries point to."""
    missing: Sequence[str] = ()
    """The refs in stubs and summaries that the store does not hold."""

    @cached_property
    def costs(self) -> list[int]:
        return [size.tokens for size in self.sizes]

    @cached_property
    def tokens(self) -> int:
        return sum(self.costs)

    @cached_property
    def step_costs(self) -> list[int]:
        return [sum(self.costs[index] for index in step.messages) for step in self.steps]

    @cached_property
    def positions(self) -> dict[int, int]:
        """Maps the index of a message to the position of its step, if that is one of `steps`."""
        return {index: position for position, step in enumerate(self.steps) for index in step.messages}

    @cached_property
    def opening(self) -> int:
        """The index of the first message that is not fixed."""
        return min((step.messages[0] for step in self.sent.steps if step.role != "fixed"), default=0)


@dataclass(frozen=True, kw_only=True)
class State:
    """All that the store knows and a later stage may need. Pruning needs only the first five."""

    session_id: str
    is_named: bool
    """The id came from the caller, a summary or the host, so a later call can be expected."""
    session: Session
    position: Position
    refusal: str = ""
    """Why nothing may be stored, if the owner's quota is full."""
    memory: Memory = field(default_factory=Memory)
    """The parent version's."""
    pins: tuple[str, ...] = ()
    """The newest version's: pins belong to the session, so they outlive a rewind."""
    summaries: Mapping[int, str] = field(default_factory=dict)
    """The texts of the matched, the parent and the included version, by number."""
    unsent_tail: Sequence[Step] = ()
    """The parent's tail, if the history goes on without it. No summary has read those steps."""
    backlog: Sequence[Step] = ()
    """The steps of `memory.backlog`, if a model may read them in this call."""
    drafts: Sequence[StoredDraft] = ()

    def require_room(self) -> None:
        if self.refusal:
            raise QuotaError(self.refusal)


def load(request: Request, store: Store) -> tuple[History, State]:
    resent = Resent(request, store.owner)
    sent = parse_messages(request.messages, request.format, resent.earlier.sent, resent.unchanged)
    markers = _find_markers(sent.steps) if request.source == "messages" else {}
    named = (
        request.session_id
        or next((marker.session_id for marker in reversed(markers.values())), None)
        or request.find_session_id()
    )
    if named == "*":
        raise InputError('`session_id` "*" means every session. Choose a name for this one, or leave it out.')
    session, drafts = _read_session(named, store) if named else (Session(), [])
    summaries = {ref: _find_version(marker, named, session) for ref, marker in markers.items()}
    reach = session.refs if request.is_confined else None
    history = _load_history(sent, resent, summaries, store, reach)
    if request.source == "messages" and (missing := _find_missing(history, session, store, reach)):
        history = replace(history, missing=missing)
    resent.keep(sent, history.sizes)
    call = (str(request.budgets), request.focus) if isinstance(request, CompressRequest) else ()
    state = State(
        session_id=named or make_session_id("s"),
        is_named=named is not None,
        session=session,
        drafts=drafts,
        position=locate(history.steps, request.source, session.versions, history.included, *call),
        refusal=_check_quota(request, store),
    )
    if isinstance(request, CompressRequest):
        _check_session(request, state)
        state = _load_versions(request, history, state, store)
    return history, state


def _read_session(session_id: str, store: Store) -> tuple[Session, list[StoredDraft]]:
    """Read a session with its drafts. If one has gone in between, a new version may have used it."""
    while True:
        session = store.read_session(session_id)
        drafts = store.read_drafts(session_id) if session.drafts else []
        if {draft.token for draft in drafts}.issuperset(session.drafts):
            return session, drafts


def _check_quota(request: Request, store: Store) -> str:
    if request.dry_run or not request.quota_bytes or (held := store.measure_bytes()) < request.quota_bytes:
        return ""
    return (
        f"Nothing was stored or compacted: your sessions hold {held:,} bytes, and the quota is "
        f"{request.quota_bytes:,} (quotas.stored_mb). get_summary and recall still work. "
        "To go on, have some sessions deleted (`hermes-mcp sessions delete`) or the quota raised."
    )


def _find_missing(
    history: History, session: Session, store: Store, reach: Collection[str] | None
) -> list[str]:
    """Find the refs that the history shows and that `recall` could not open, even after this call."""
    shown = {ref for step in history.sent.steps for ref in _list_shown_refs(step)}
    if not (unheld := shown.difference(session.refs)):
        return []
    unheld -= {passage.ref for step in history.steps for passage in step.passages}
    return sorted(unheld - store.find_archived(unheld) if reach is None else unheld)


@once_per_step
def _list_shown_refs(step: Step) -> Sequence[str]:
    summaries = (passage.text for passage in step.passages if passage.kind == "summary")
    return (*find_stub_refs(step), *(ref for text in summaries for ref in re.findall(REF_PATTERN, text)))


def _find_markers(steps: Sequence[Step]) -> dict[str, Marker]:
    summaries = (passage for step in steps for passage in step.passages if passage.kind == "summary")
    return {passage.ref: marker for passage in summaries if (marker := read_marker(passage.text))}


def _find_version(marker: Marker, session_id: str | None, session: Session) -> Version | None:
    same = (v for v in session.versions if (v.number, v.digest) == (marker.version, marker.digest))
    return next(same, None) if marker.session_id == session_id else None


def _load_history(
    sent: ParsedMessages,
    resent: Resent,
    summaries: Mapping[str, Version | None],
    store: Store,
    reach: Collection[str] | None,
) -> History:
    """Restore and count the steps.

    `summaries` has the version, if stored, of each summary's ref. With `reach`, no other ref is followed.
    """
    known = {ref: version for ref, version in summaries.items() if version}
    unknown = frozenset(summaries.keys() - known.keys())
    steps = [step for step in sent.steps if step.role != "fixed"]
    steps, first_cut = _drop_summaries(steps, summaries, known) if summaries else (steps, 0)
    stubbed = {ref for step in steps for ref in find_stub_refs(step)}
    originals = store.read_texts(stubbed if reach is None else stubbed.intersection(reach))
    restored = [restore_step(step, originals) for step in steps] if stubbed else steps
    counter = resent.earlier.counter
    _count_ahead(restored, counter, store)
    is_read_alike = resent.earlier.sent is not None and resent.earlier.sent.format is sent.format
    sizes = list(resent.earlier.sizes[: resent.unchanged if is_read_alike else 0])
    costs = zip([size.tokens for size in sizes], sent.messages, strict=False)
    message_counter = MessageCounter(sent.format, counter, costs)
    for index in range(len(sizes), len(sent.messages)):
        sizes.append(measure_message(sent.messages[index], sent.passages[index], message_counter))
    pointing = [*originals.values(), *(p.text for step in steps for p in step.passages if p.ref in unknown)]
    pointing += [text for step in steps for text in _list_results_without_media(step)]
    mentioned = frozenset(stubbed.union(*(re.findall(REF_PATTERN, text) for text in pointing)))
    return History(
        sent=sent,
        steps=mark_polls(restored),
        counter=counter,
        message_counter=message_counter,
        sizes=sizes,
        already_pruned=[_count_saving(*pair, counter) for pair in zip(steps, restored, strict=True)],
        included=next(reversed(known.values()), None),
        unknown_summaries=unknown,
        first_cut=first_cut,
        mentioned=mentioned if reach is None else mentioned.intersection(reach),
    )


@once_per_step
def _list_results_without_media(step: Step) -> Sequence[str]:
    """List the results that name images which they no longer hold."""
    return tuple(result.text for result in step.results if result.media_count > len(result.media))


def _drop_summaries(
    steps: list[Step], summaries: Collection[str], known: Collection[str]
) -> tuple[list[Step], int]:
    """Return the steps without the known summaries, and how many of them reach to the last summary."""
    kept: list[Step] = []
    first_cut = 0
    for step in steps:
        rest = tuple(passage for passage in step.passages if passage.ref not in known)
        if len(rest) == len(step.passages):
            kept.append(step)
        elif rest:
            kept.append(replace(step, passages=rest))
        if any(passage.ref in summaries for passage in step.passages):
            first_cut = len(kept)
    return kept, first_cut


def _count_ahead(steps: Sequence[Step], counter: TokenCounter, store: Store) -> None:
    """Count every new passage, from the archive where it can, so that no process tokenizes it again."""
    passages = [p for step in steps for p in step.passages if p.kind != "media" and p.as_sent not in counter]
    if sum(len(passage.as_sent) for passage in passages) < _FEW_CHARS:
        return
    # The same arguments can be encoded in many ways, each with a count of its own.
    wires = {(p.ref if p.as_sent is p.text else make_ref(p.as_sent)): p.as_sent for p in passages}
    for ref, tokens in store.read_token_counts({passage.ref for passage in passages}).items():
        if ref in wires:
            counter.remember(wires.pop(ref), tokens)
    if sum(map(len, wires.values())) >= _FEW_CHARS:
        with counter.count_meanwhile(wires.values()):
            for step in steps:  # the summary or the report will need it
                classify_step(step)


def _count_saving(sent: Step, restored: Step, counter: TokenCounter) -> int:
    if sent is restored:
        return 0
    pairs = zip(restored.passages, sent.passages, strict=True)
    count = counter.count_with_media
    return int(counter.scale * sum(count(old) - count(stub) for old, stub in pairs if old is not stub))


def _check_session(request: CompressRequest, state: State) -> None:
    """Raise if the request refers to a session or a version that is not stored."""
    if isinstance(request, SaveNotes) and request.unpin and not state.session.exists:
        if request.session_id:
            raise explain_unknown_session(request.session_id)
        raise InputError("`unpin` needs the `session_id` of the pins.")
    if (request.base_version or 0) > (stored := len(state.session.versions)):
        raise NotFoundError(
            f"`base_version` is {request.base_version}, "
            f"but session {state.session_id!r} has {stored} versions."
        )


def _load_versions(request: CompressRequest, history: History, state: State, store: Store) -> State:
    """Add what the stored versions hold."""
    session_id, versions, position = state.session_id, state.session.versions, state.position
    if not versions:
        return state
    summaries, memory = {}, Memory()
    if parent := position.parent:
        summaries[parent.number], memory = _read_version(state, parent.number, store)
    newest = memory if parent is versions[-1] else _read_version(state, len(versions), store)[1]
    state = replace(state, memory=memory, pins=newest.pins)
    if memory.backlog and request.has_model and not (request.notes or request.dry_run):
        state = replace(state, backlog=_rebuild_steps(memory.backlog.steps, store))
    if not isinstance(request, CompactMessages):
        return state
    if memory.tail and not position.matched:
        sent = set(map(hash_step, history.steps))
        tail = _rebuild_steps(memory.tail, store)
        state = replace(state, unsent_tail=[step for step in tail if hash_step(step) not in sent])
    for version in (position.matched, history.included):
        if version and version.number not in summaries:
            summaries[version.number] = store.read_summary(session_id, version.number)
    return replace(state, summaries=summaries)


def _read_version(state: State, number: int, store: Store) -> tuple[str, Memory]:
    """Read a version. If its memory is damaged, the store gives an ancestor's, so add what its text says."""
    summary, memory = store.read_version(state.session_id, number)
    if state.session.damaged_versions.get(number) == "memory":
        memory = absorb_summary(memory, make_passage("summary", summary))
    return summary, memory


def _rebuild_steps(outlines: Sequence[StepOutline], store: Store) -> list[Step]:
    originals = store.read_texts(list_refs(outlines))
    return [rebuild_step(outline, originals) for outline in outlines]
