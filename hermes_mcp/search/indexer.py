"""Giving originals their vectors, in the background.

A text is read, embedded with no transaction open, and saved in a short write of its own.
"""

import heapq
import itertools
import logging
import threading
from collections.abc import Collection, Iterable

from hermes_mcp.embedding.embedder import Embedder, ModelStoppedError, Status
from hermes_mcp.errors import StoreError
from hermes_mcp.search.chunks import CHUNK_RULE, cut_chunks, pack_vectors, rank_kind
from hermes_mcp.store.protocol import Entry, Store

logger = logging.getLogger("hermes_mcp")

_DELAY_SECONDS = 2
"""After a compaction. A process that ends at once, such as a hook, then never starts the model."""
_BATCH_TEXTS, _BATCH_TOKENS = 32, 2_000

_Key = tuple[str, str]
"""An owner and a ref."""


def name_vectors(ready: Status) -> str:
    """Name the vectors that a model makes, for the store."""
    return f"{ready.detail}/{CHUNK_RULE}"


class Indexer:
    """A queue of originals that lack vectors, with a thread while it is not empty.

    Messages go before tools' output, and among those the ones that a search waits for.
    """

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._changed = threading.Condition()
        self._is_working = False
        self._sessions: dict[tuple[str, str], Store] = {}
        """By owner and id, the sessions whose originals have not been looked through."""
        self._waiting: dict[_Key, tuple[Store, Entry]] = {}
        self._order: list[tuple[int, int, _Key]] = []
        """A heap, which may have a key twice or no longer in use."""
        self._serial = itertools.count()

    def add_session(self, store: Store, session_id: str) -> None:
        """Embed what a session lacks, soon. This returns at once."""
        with self._changed:
            self._sessions[store.owner, session_id] = store
            self._start()

    def add_urgent(self, store: Store, entries: Iterable[Entry]) -> None:
        with self._changed:
            self._enqueue(store, entries, -next(self._serial) - 1)
            self._start()
            self._changed.notify_all()

    def wait_for(self, store: Store, refs: Collection[str], seconds: float) -> None:
        """Wait until these originals have left the queue."""
        keys = {(store.owner, ref) for ref in refs}
        with self._changed:
            self._changed.wait_for(lambda: keys.isdisjoint(self._waiting), seconds)

    def _enqueue(self, store: Store, entries: Iterable[Entry], urgency: int) -> None:
        for entry in entries:
            key = (store.owner, entry.ref)
            if urgency < 0 or key not in self._waiting:
                heapq.heappush(self._order, (rank_kind(entry.kind), urgency, key))
            self._waiting[key] = (store, entry)

    def _start(self) -> None:
        if not self._is_working:
            self._is_working = True
            threading.Thread(target=self._work, name="hermes-mcp vectors", daemon=True).start()

    def _work(self) -> None:
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting, _DELAY_SECONDS)
            while self._embed_some():
                pass
        except BaseException as error:
            # What is dropped is queued again by the next search or compaction.
            with self._changed:
                self._sessions, self._waiting, self._order, self._is_working = {}, {}, [], False
                self._changed.notify_all()
            if isinstance(error, StoreError):
                logger.warning("vectors were not saved: %s", error)
            elif not isinstance(error, ModelStoppedError):
                raise

    def _embed_some(self) -> bool:
        """Embed the next batch. Return False, and end the work, if nothing is left."""
        ready = self.embedder.prepare(None, awaits_download=True)
        if ready.state != "ready":
            raise ModelStoppedError
        model = name_vectors(ready)
        self._look_through_sessions(model)
        with self._changed:
            batch = self._take_batch()
            if not batch:
                self._is_working = bool(self._sessions)
                return self._is_working
        store, refs = batch[0][0], [entry.ref for _, entry in batch]
        # Another process may have done them meanwhile.
        texts = store.read_texts(set(refs).difference(store.read_vectors(model, refs)))
        made = {
            entry.ref: self._embed(ready, entry, texts[entry.ref]) for _, entry in batch if entry.ref in texts
        }
        if made:
            store.save_vectors(model, made)
        with self._changed:
            for ref in refs:
                del self._waiting[store.owner, ref]
            self._changed.notify_all()
        return True

    def _look_through_sessions(self, model: str) -> None:
        with self._changed:
            sessions, self._sessions = self._sessions, {}
        for (_, session_id), store in sessions.items():
            entries = store.list_entries(session_id)
            done = store.find_embedded(model, [entry.ref for entry in entries])
            with self._changed:
                self._enqueue(store, (entry for entry in entries if entry.ref not in done), 0)

    def _take_batch(self) -> list[tuple[Store, Entry]]:
        """Take the next few originals of one owner and kind. They stay `_waiting` until they are saved."""
        batch: dict[_Key, tuple[Store, Entry]] = {}
        group, room = None, _BATCH_TOKENS
        while self._order and len(batch) < _BATCH_TEXTS and room > 0:
            rank, _, key = self._order[0]
            if batch and (rank, key[0]) != group:
                break
            heapq.heappop(self._order)
            if key in self._waiting:
                group, batch[key] = (rank, key[0]), self._waiting[key]
                room -= batch[key][1].tokens
        return list(batch.values())

    def _embed(self, ready: Status, entry: Entry, text: str) -> bytes:
        return pack_vectors(
            (span, self.embedder.embed(ready, "passage", text[slice(*span)]).result())
            for span in cut_chunks(text, entry.kind)
        )
