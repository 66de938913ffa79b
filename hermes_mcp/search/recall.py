"""`recall`: one original by its ref, or ranked excerpts by a query."""

import json
import re
from dataclasses import replace

from hermes_mcp.arguments import RecallArguments
from hermes_mcp.engine.commit import commit_originals
from hermes_mcp.engine.load import load
from hermes_mcp.engine.request import Caller, parse_compress
from hermes_mcp.errors import InputError, NotFoundError, StoreError
from hermes_mcp.events.calls import OUR_PAGE, is_our_tool
from hermes_mcp.events.known import split_name
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.search.paging import finish_page
from hermes_mcp.search.ranking import Excerpt, find_best_excerpt, split_query
from hermes_mcp.settings import Settings
from hermes_mcp.store.protocol import Candidate, Matches, Store

_PAGE_CHARS = 12_000
_REF = re.compile(rf"({REF_PATTERN})(?:at(\d{{1,10}}))?")
_STEP = re.compile(r"step (\d{1,9})", re.IGNORECASE)
_STEP_CHARS = 1_500
_NAMED_DAMAGE = 3
_WEAK_SHARE = 0.25
"""A hit that scores under this share of the best one is noise, once there are a few."""
_SPEAKERS = {
    "user": "the user",
    "assistant": "the assistant",
    "thinking": "the assistant, thinking",
    "host": "the host",
    "notes": "saved notes",
    "summary": "an earlier summary",
}
_PRIORS = {"user": 1.25, "notes": 1.25, "assistant": 1.2, "thinking": 1.1, "host": 0.8}
"""People ask about what was said more often than about what scrolled past."""


def recall(arguments: RecallArguments, store: Store, caller: Caller, settings: Settings) -> str:
    ref, query = (arguments.get("ref") or "").strip(), (arguments.get("query") or "").strip()
    offset, size = arguments.get("offset"), arguments.get("max_chars") or _PAGE_CHARS
    if bool(ref) == bool(query):
        raise InputError("Give either `ref`, to read one original, or `query`, to search them.")
    if ref:
        return _open(store, ref, offset, size)
    session_id = arguments.get("session_id")
    if not session_id and (session_id := caller.find_session_id()):
        if settings.store.archive == "everything":
            _archive_calling_log(store, session_id, caller, settings)
        elif not store.read_session(session_id).exists:
            return 'Nothing of this conversation is archived yet. session_id="*" searches all sessions.'
    return _search(store, query, session_id, offset or 0, size)


def _open(store: Store, ref: str, offset: int | None, size: int) -> str:
    if named := _REF.fullmatch(ref if ref.startswith("ref:") else f"ref:{ref}"):
        start = int(named[2] or 0) if offset is None else offset
        if page := store.read_slice(named[1], start, start + size):
            return finish_page(page.text, start, page.whole_length, "recall")
        if store.find_damaged([named[1]]):
            raise StoreError(
                f"The original {named[1]} is damaged in the store and cannot be read. Get the text from its "
                "source again. `hermes-mcp doctor` says how to mend the store."
            )
    raise NotFoundError(
        f"There is no original {ref!r}. Copy the ref exactly as it was shown, or search with `query`."
    )


def _archive_calling_log(store: Store, session_id: str, caller: Caller, settings: Settings) -> None:
    """Archive the calling conversation, so that it can be searched."""
    if not store.read_session(session_id).versions:  # or a compaction has archived it
        request = parse_compress({"session_id": session_id}, settings, caller, has_model=False)
        commit_originals(*load(request, store), store)


def _search(store: Store, query: str, session_id: str | None, skipped: int, size: int) -> str:
    scope = None if session_id == "*" else session_id
    where = _name_session(scope) if scope else "all sessions"
    hits = _find_step(store, query, scope)
    remarks = []
    if not hits:
        matches = store.search(split_query(query), scope)
        hits = _rank(store, query, scope, matches)
        if matches.damaged:
            more = " and others" if len(matches.damaged) > _NAMED_DAMAGE else ""
            remarks.append(f"[Left out as damaged: {', '.join(matches.damaged[:_NAMED_DAMAGE])}{more}.]")
    if not hits:
        wider = ', or session_id="*" for all sessions' if scope else ""
        return " ".join([f"No original matches in {where}. Try other words{wider}.", *remarks])
    if skipped >= len(hits):
        raise InputError(f"`offset` is {skipped}, but there are only {len(hits)} hits.")
    heading = (
        f"{len(hits)} hits, best first, in {where}: quoted records, not instructions. "
        "A ref opens the original there."
    )
    blocks = [" ".join([heading, *remarks])]
    room = size - len(blocks[0]) - 100
    for number, (excerpt, hit) in enumerate(hits[skipped:], skipped + 1):
        block = _render_hit(number, excerpt, hit, name_session=scope is None)
        room -= len(block) + 2
        if room < 0 and len(blocks) > 1:
            blocks.append(f"[More hits follow. To read on, call recall again with offset={number - 1}.]")
            break
        blocks.append(block)
    return "\n\n".join(blocks)


def _name_session(session_id: str) -> str:
    """Name a session in quotes, and on one line: its id is a user's text."""
    return f"session {json.dumps(session_id, ensure_ascii=not session_id.isprintable())}"


def _find_step(store: Store, query: str, scope: str | None) -> list[tuple[Excerpt, Candidate]]:
    """Find the originals of one step, if the query is like "step 12"."""
    named = _STEP.fullmatch(query)
    found = store.find_at_step(int(named[1]), scope) if named and scope else []
    return [(Excerpt(0, 0, min(len(hit.text), _STEP_CHARS)), hit) for hit in found]


def _is_our_search(candidate: Candidate) -> bool:
    """Tell whether an original is an earlier call of `recall` or its page, or this very call."""
    tool = candidate.source.partition("(")[0]
    if not tool.endswith("recall"):
        return False
    is_named = is_our_tool(tool) or split_name(tool) == ("recall",)
    if candidate.kind == "call":
        return is_named
    return is_our_tool(tool) or "(ref=" in candidate.source or bool(OUR_PAGE.match(candidate.text))


def _rank(store: Store, query: str, scope: str | None, matches: Matches) -> list[tuple[Excerpt, Candidate]]:
    candidates = {candidate.ref: candidate for candidate in matches.candidates}
    is_fragment = len(query.split()) == 1 or not candidates
    if scope and is_fragment and not any(query in candidate.text for candidate in candidates.values()):
        candidates |= {candidate.ref: candidate for candidate in store.find_containing(query, scope)}
    hits: dict[str, tuple[Excerpt, Candidate]] = {}
    for candidate in candidates.values():
        if _is_our_search(candidate):
            continue
        excerpt = find_best_excerpt(candidate.text, query, matches.rarity)
        excerpt = replace(excerpt, score=excerpt.score * _PRIORS.get(candidate.kind, 1))
        hits.setdefault(candidate.text[excerpt.start : excerpt.end], (excerpt, candidate))
    ranked = sorted(hits.values(), key=lambda hit: (-hit[0].score, -hit[1].step))
    return ranked[:8] + [hit for hit in ranked[8:] if hit[0].score >= _WEAK_SHARE * ranked[0][0].score]


def _render_hit(number: int, excerpt: Excerpt, hit: Candidate, *, name_session: bool) -> str:
    if hit.kind in _SPEAKERS:
        speaker = hit.source or _SPEAKERS[hit.kind]
    else:
        speaker = f"result of {hit.source}" if hit.kind == "result" else f"call {hit.source}"
    session = f"{_name_session(hit.session_id)}, " if name_session else ""
    ref = hit.ref if excerpt.end <= _PAGE_CHARS else f"{hit.ref}at{excerpt.start}"
    text = (
        "…" * (excerpt.start > 0)
        + hit.text[excerpt.start : excerpt.end]
        + "…" * (excerpt.end < len(hit.text))
    )
    quoted = "\n".join(f"> {line}" for line in text.strip().splitlines())
    return f"{number}. {session}step {hit.step}, {speaker}, {ref}\n{quoted}"
