"""`recall`: one original by its ref, or ranked excerpts by a query."""

import re
from collections.abc import Collection, Iterator

from hermes_mcp.arguments import RecallArguments
from hermes_mcp.engine.commit import commit_originals
from hermes_mcp.engine.load import load
from hermes_mcp.engine.request import Caller, parse_compress
from hermes_mcp.errors import InputError, NotFoundError, QuotaError, StoreError
from hermes_mcp.model.conversation import REF_PATTERN
from hermes_mcp.search.excerpts import Excerpt
from hermes_mcp.search.hits import PAGE_CHARS, Hit, render_page
from hermes_mcp.search.indexer import Indexer
from hermes_mcp.search.later import LaterMessages
from hermes_mcp.search.matching import match_words
from hermes_mcp.search.meaning import Meaning, search_by_meaning
from hermes_mcp.search.paging import finish_page
from hermes_mcp.search.query import parse_query
from hermes_mcp.search.ranking import Ranking, rank
from hermes_mcp.search.scope import Scope
from hermes_mcp.settings import Settings
from hermes_mcp.store.protocol import Store

_REF = re.compile(rf"({REF_PATTERN})(?:at(\d{{1,10}}))?")
_STEP = re.compile(r"step (\d{1,9})", re.IGNORECASE)
_STEP_CHARS = 1_500
_NAMED_DAMAGE = 3


def recall(
    arguments: RecallArguments, store: Store, caller: Caller, settings: Settings, indexer: Indexer | None
) -> str:
    ref, query = (arguments.get("ref") or "").strip(), (arguments.get("query") or "").strip()
    offset, size = arguments.get("offset"), arguments.get("max_chars") or PAGE_CHARS
    if bool(ref) == bool(query):
        raise InputError("Give either `ref`, to read one original, or `query`, to search them.")
    if ref:
        reach = store.read_session(caller.session_id or "").refs if caller.is_confined else None
        return _open(store, ref, offset, size, reach)
    session_id = None if caller.is_confined else arguments.get("session_id")
    wider = "" if caller.is_confined else ' session_id="*" searches all sessions.'
    gaps: list[str] = []
    if not session_id and (session_id := caller.find_session_id()):
        archives_log = settings.store.archive == "everything" and caller.find_log()
        if archives_log:
            gaps = _archive_calling_log(store, session_id, caller, settings)
        if (gaps or not archives_log) and not store.read_session(session_id).exists:
            return " ".join([f"Nothing of this conversation is archived yet.{wider}", *gaps])
    scope = Scope(store, None if session_id == "*" else session_id or None)
    if hits := _find_step(query, scope):
        return render_page(hits, lambda _: (), scope.session_id, (), offset or 0, size)
    parsed = parse_query(query)
    matches, meaning = match_words(parsed, scope), Meaning()
    if indexer and not (parsed.is_literal or _STEP.fullmatch(query)):
        subject, seconds = parsed.omit(matches.speakers), settings.search.wait_seconds
        meaning = search_by_meaning(subject, scope, indexer, seconds, is_last=caller.ends_process)
    ranking = rank(parsed, scope, matches, meaning.nearness)
    remarks = [*gaps, *meaning.remarks, *_list_remarks(ranking)]
    later = LaterMessages(parsed, scope).find
    return render_page(
        ranking.hits, later, scope.session_id, remarks, offset or 0, size, may_widen=not caller.is_confined
    )


def _open(store: Store, ref: str, offset: int | None, size: int, reach: Collection[str] | None) -> str:
    """Return a page of an original. One that is out of `reach` is answered as if there were none."""
    named = _REF.fullmatch(ref if ref.startswith("ref:") else f"ref:{ref}")
    if named and (reach is None or named[1] in reach):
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


def _archive_calling_log(store: Store, session_id: str, caller: Caller, settings: Settings) -> list[str]:
    """Archive the calling conversation, so that it can be searched. Return a remark if it cannot be."""
    if not store.read_session(session_id).versions:  # or a compaction has archived it
        request = parse_compress({"session_id": session_id}, settings, caller, has_model=False)
        try:
            commit_originals(*load(request, store), store)
        except QuotaError:
            return ["[The newest turns were not searched: the storage quota is full (quotas.stored_mb).]"]
    return []


def _find_step(query: str, scope: Scope) -> list[Hit]:
    """Find the originals of one step, if the query is like "step 12"."""
    named = _STEP.fullmatch(query)
    if not named or scope.session_id is None:
        return []
    texts = scope.read(entry for entry in scope.list_entries(scope.session_id) if entry.step == int(named[1]))
    return [Hit(entry, text, Excerpt(0, min(len(text), _STEP_CHARS))) for entry, text in texts.items()]


def _list_remarks(ranking: Ranking) -> Iterator[str]:
    if ranking.hits and not ranking.has_words:
        yield "[No original has these words. These are the nearest in meaning, and may be beside the point.]"
    if ranking.damaged:
        more = " and others" if len(ranking.damaged) > _NAMED_DAMAGE else ""
        yield f"[Left out as damaged: {', '.join(ranking.damaged[:_NAMED_DAMAGE])}{more}.]"
