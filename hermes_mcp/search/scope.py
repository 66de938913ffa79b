"""What one search looks at: a session or all of them, and what it has read of that so far."""

from collections.abc import Collection, Iterable
from functools import cached_property

from hermes_mcp.model.conversation import Kind
from hermes_mcp.store.protocol import Entry, Phrase, Store

SPOKEN: frozenset[Kind] = frozenset({"user", "assistant"})
WRITTEN: frozenset[Kind] = SPOKEN | {"notes"}
"""The prose of the user and of the assistant."""
MOST_PLACES = 5
"""How many places of one text are hits. More would crowd out the other texts."""

_NEWEST_ENTRIES = 1_000
_SKIMMED_TOKENS, _SKIMMED_TOKENS_OF_ALL = 200_000, 40_000
_ROW_TOKENS = 60
"""What it costs to read an original at all."""


class Scope:
    """The originals of one session or, with None, of all. Each is read from the store once at most."""

    def __init__(self, store: Store, session_id: str | None) -> None:
        self.store, self.session_id = store, session_id
        self._outlines: dict[str, list[Entry]] = {}
        self._texts: dict[str, str | None] = {}

    @cached_property
    def sample(self) -> list[Entry]:
        """The originals among which a word's rarity is judged: a session's, or the newest of all."""
        return self.list_newest(_NEWEST_ENTRIES)

    def list_newest(self, limit_of_all: int) -> list[Entry]:
        """List a session's originals, or that many of all sessions', the newest first."""
        if self.session_id is None:
            return self.store.list_newest_entries(limit_of_all)
        return self.list_entries(self.session_id)[::-1]

    def list_entries(self, session_id: str) -> list[Entry]:
        if session_id not in self._outlines:
            self._outlines[session_id] = self.store.list_entries(session_id)
        return self._outlines[session_id]

    def find_entries(self, refs: Collection[str]) -> list[Entry]:
        if self.session_id is None:
            return self.store.find_entries(refs, MOST_PLACES)
        return [entry for entry in self.sample if entry.ref in refs]

    def find_holders(self, phrases: Collection[Phrase]) -> dict[Phrase, set[str]]:
        return self.store.find_holders(phrases, self.session_id)

    def read(self, entries: Iterable[Entry]) -> dict[Entry, str]:
        """Read the texts of those that are sound."""
        entries = list(entries)
        unread = {entry.ref for entry in entries}.difference(self._texts)
        self._texts |= dict.fromkeys(unread) | self.store.read_texts(unread)
        return {entry: text for entry in entries if (text := self._texts[entry.ref]) is not None}

    def skim(self, entries: Iterable[Entry]) -> dict[Entry, str]:
        """Read as many as a search can afford: the prose first, and else in their order."""
        room = _SKIMMED_TOKENS_OF_ALL if self.session_id is None else _SKIMMED_TOKENS
        chosen = []
        for entry in sorted(entries, key=lambda entry: entry.kind not in WRITTEN):
            if entry.tokens + _ROW_TOKENS <= room:
                chosen.append(entry)
                room -= entry.tokens + _ROW_TOKENS
        return self.read(chosen)
