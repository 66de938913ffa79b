"""What any database must offer. `tests/store/test_contract.py` holds every implementation to it.

All methods block, may be called from any thread, and raise `StoreError` if the database fails. A damaged
record fails only a call that asks for that record alone, and no write keeps another waiting for long.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from hermes_mcp.errors import NotFoundError, StoreError
from hermes_mcp.model.conversation import REF_PATTERN, Kind, Original, Repeat
from hermes_mcp.model.figures import DayFigures, Figures
from hermes_mcp.model.memory import Memory, Narrative
from hermes_mcp.model.versions import Pruning, Version
from hermes_mcp.results import Usage

LOCAL_OWNER = "local"
"""The owner of all that is stored without an owner's name or a token."""

MOST_HOLDERS = 400
"""A search of all sessions finds only this many originals for a phrase: the newest."""

STALLED_SECONDS = 3.0
"""A claim that has not been renewed for so long is not waited for."""

ROW_BYTES = 100
"""What a session, and each place of an original in it, counts towards a quota beyond its text."""

VersionPart = Literal["summary", "memory", "header"]
"""From the greatest loss to the least. A version that has lost its summary has lost its memory too."""


@dataclass(frozen=True)
class Damage:
    """A record that cannot be read back as it was stored."""

    owner: str
    session_id: str
    part: Literal["original", "pruning", "draft"] | VersionPart
    ref: str = ""
    version: int = 0

    def __str__(self) -> str:
        if self.version:
            return f"the {self.part} of version {self.version}"
        if self.ref:
            return f"the original {self.ref}"
        return (
            "the record of the last pruning" if self.part == "pruning" else "a model's cached reply or draft"
        )


@dataclass(frozen=True)
class Session:
    """A session's version headers and the refs that it holds. One that is not stored yet has neither."""

    exists: bool = False
    versions: Sequence[Version] = ()
    """A damaged one has a stand-in, which covers no steps and which no summary's marker names."""
    pruning: Pruning | None = None
    """None if it is damaged."""
    refs: Collection[str] = frozenset()
    """Those of damaged originals too."""
    damaged_versions: Mapping[int, VersionPart] = field(default_factory=dict)
    """The greatest loss of each, by number."""
    last_steps: Mapping[Kind, int] = field(default_factory=dict)
    """The highest step at which it has an original or a repeat of each kind."""
    drafts: Sequence[str] = ()
    """Their tokens."""

    def find_readable_version(self) -> int:
        """Find the newest version whose summary can be read. If there is none, the newest."""
        numbers = range(len(self.versions), 0, -1)
        return next((n for n in numbers if self.damaged_versions.get(n) != "summary"), len(self.versions))


@dataclass(frozen=True)
class SessionListing:
    """One row of an owner's list of sessions."""

    session_id: str
    goal: str
    versions: int
    updated_at: float


@dataclass(frozen=True)
class OwnedSession(SessionListing):
    """One row of an administrator's list of sessions."""

    owner: str
    originals: int


@dataclass(frozen=True)
class NewVersion:
    """A version to store, with its summary, its memory and the line that lists its session."""

    version: Version
    summary: str
    memory: Memory
    goal: str


@dataclass(frozen=True, kw_only=True)
class StoredDraft:
    """A narrative that a model writes ahead of need. A damaged one has only its token."""

    token: str
    basis: str = ""
    """The hash of the narrative that it goes on from."""
    chain: str = ""
    """The chain over the steps that it covers."""
    seen: str = ""
    """The chain over all steps of which the model was shown anything."""
    narrative: Narrative | None = None
    error: str = ""
    error_for_log: str = ""
    """Why the model wrote none, as a `SummarizerError` says it. After a timeout there is only the second."""
    usage: Usage | None = None
    is_running: bool = False
    """Somebody is writing it. This is found out when it is read."""


@dataclass(frozen=True)
class Commit:
    """What one call stores, all or nothing."""

    originals: Sequence[Original] = ()
    mentioned: Collection[str] = ()
    """Refs already in the archive that the session shows, and so must keep alive."""
    version: NewVersion | None = None
    pruning: Pruning | None = None
    """It replaces the stored one. A new version without one clears that."""
    known_refs: int = 0
    """How many refs the session had when the call read it."""
    repeats: Sequence[Repeat] = ()
    """Of originals that the session holds, or gets with this commit."""
    adopts_shown: bool = True
    """The session also gets the originals of other sessions whose refs its new summary shows."""
    spent_drafts: Collection[str] = ()
    """The tokens of drafts to remove."""
    figures: Figures = field(default_factory=Figures)
    """What to add to the session's figures of the day."""

    def list_mentioned(self) -> set[str]:
        """List the refs that the session is to hold, if they are archived, beyond its own originals."""
        shown = re.findall(REF_PATTERN, self.version.summary) if self.version and self.adopts_shown else []
        return {*self.mentioned, *shown}


class Entry(NamedTuple):
    """A place where a searchable original stands in a session: its first, or a repeat. It lacks the text."""

    ref: str
    session_id: str
    kind: Kind
    source: str
    step: int
    tokens: int

    @property
    def tool(self) -> str:
        """The name of the tool, for a call or a result."""
        return self.source.partition("(")[0] if self.kind in ("call", "result") else ""


class Phrase(NamedTuple):
    """Literal text to look up in the search index, in any case and with or without accents."""

    text: str
    held: Literal["in_a_row", "as_start", "scattered"] = "in_a_row"
    """How an original holds its words: in a row, as the start of a longer word, or each anywhere."""


@dataclass(frozen=True)
class Slice:
    """Some characters of an original."""

    text: str
    whole_length: int


@dataclass(frozen=True)
class DumpedVersion:
    """A stored version, whole."""

    header: Version
    created_at: float
    summary: str
    memory: Memory


@dataclass(frozen=True)
class SessionDump:
    """A stored session, whole, in a form that any database can take in."""

    session_id: str
    goal: str
    created_at: float
    pruning: Pruning | None
    versions: list[DumpedVersion]
    originals: list[Original]
    repeats: Sequence[Repeat] = ()
    damage: Sequence[Damage] = ()
    """What it lacks. A damaged version is there as its stand-in, with what `read_version` gives."""


@dataclass(frozen=True, kw_only=True)
class Belongings:
    """What a session has beyond its dump. An export leaves it behind, and a copy of the store does not."""

    updated_at: float
    counted: Mapping[str, str]
    """By ref, the ref of the text that an original's `tokens` counts."""
    replies: Mapping[str, str]
    drafts: Sequence[StoredDraft]
    vectors: Mapping[str, Mapping[str, bytes]]
    """By model and ref."""
    figures: Mapping[str, Figures]
    """By day."""


@dataclass(frozen=True)
class TokenListing:
    """A token's name and state."""

    name: str
    created_at: float
    digest: str | None = field(repr=False)

    @property
    def revoked(self) -> bool:
        return self.digest is None


class VersionConflictError(Exception):
    """Another call stored the session's next version first."""


class Claim(Protocol):
    """One call's right to write a draft. Only `settle` blocks or raises."""

    def renew(self) -> None:
        """Show that the work goes on."""

    def settle(self, draft: StoredDraft | None) -> None:
        """Store what became of the draft or, with None, remove it. If it has been removed, do nothing."""

    def release(self) -> None:
        """End the claim, within a moment. The death of its process does so too, within `STALLED_SECONDS`."""


class Store(Protocol):
    """One owner's sessions and originals. Nothing of another owner can be reached through it."""

    owner: str

    def read_session(self, session_id: str) -> Session:
        """Return the session, or an empty one if it is not stored."""

    def list_sessions(self, limit: int | None = None) -> list[SessionListing]:
        """List the sessions that have a summary, most recently changed first."""

    def read_summary(self, session_id: str, number: int) -> str:
        """Return a version's summary. Raises `NotFoundError`, or `StoreError` if it is damaged."""

    def read_version(self, session_id: str, number: int) -> tuple[str, Memory]:
        """Return a version's summary and its memory, or raise `NotFoundError`.

        For one that is damaged, it gives that of the nearest ancestor, or else an empty one.
        """

    def read_texts(self, refs: Collection[str]) -> dict[str, str]:
        """Return the exact text of each ref that is archived and sound."""

    def read_slice(self, ref: str, start: int, end: int) -> Slice | None:
        """Return some characters of an original, or None if it is not archived or is damaged.

        A slice from 0 checks the whole text. Any other need check, and cost, only as much as it reads.
        """

    def find_archived(self, refs: Collection[str]) -> set[str]:
        """Find the refs that are archived, sound or not."""

    def find_damaged(self, refs: Collection[str]) -> set[str]:
        """Find the refs that are archived but damaged. Committing such an original again mends it."""

    def read_token_counts(self, refs: Collection[str]) -> dict[str, int]:
        """Return the stored counts of these originals, each under the ref of the text that was `counted`."""

    def commit(self, session_id: str, commit: Commit) -> None:
        """Store all of a commit, or nothing.

        Raises `VersionConflictError` unless a new version has the session's next number, and `StoreError`
        if the session has lost refs since it was read.
        """

    def read_reply(self, session_id: str, key: str) -> str | None:
        """Return a model's reply that was saved under this key, unless it is damaged."""

    def save_reply(self, session_id: str, key: str, text: str, draft: str | None = None) -> None:
        """Keep a model's reply until the session stores a version that a model wrote.

        One for a `draft` is kept only if the session still has that, so it brings no deleted session back.
        """

    def claim_draft(self, session_id: str, draft: StoredDraft, read: Session) -> Claim | None:
        """Store an unwritten draft, unless the session has got a version or a draft since it was `read`."""

    def read_drafts(self, session_id: str) -> list[StoredDraft]:
        """Return a session's drafts, the oldest first."""

    def find_holders(self, phrases: Collection[Phrase], session_id: str | None) -> dict[Phrase, set[str]]:
        """Find the refs that hold each phrase, in one session or, with None, in all.

        An English word matches its regular forms. Raises `NotFoundError` for an unknown session.
        """

    def list_entries(self, session_id: str) -> list[Entry]:
        """List a session's searchable originals in the order of the conversation. An unknown one has none."""

    def list_newest_entries(self, limit: int) -> list[Entry]:
        """List the searchable originals of all sessions, from the last step of the last one changed."""

    def find_entries(self, refs: Collection[str], sessions: int) -> list[Entry]:
        """Find where each searchable original stands in so many of the newest `sessions` that hold it."""

    def read_vectors(self, model: str, refs: Collection[str]) -> dict[str, bytes]:
        """Return what a model made of each of these originals, unless that is missing or damaged."""

    def find_embedded(self, model: str, refs: Collection[str]) -> set[str]:
        """Find the refs that have a model's vectors, without reading or checking those."""

    def save_vectors(self, model: str, made: Mapping[str, bytes]) -> None:
        """Keep a model's vectors, by ref, for as long as their originals. Other refs are passed over."""

    def measure_bytes(self) -> int:
        """Add up the compressed originals, versions and replies of each session, and `ROW_BYTES` a row."""

    def add_figures(self, session_id: str | None, day: str, counts: Figures) -> None:
        """Add to a session's figures or, if it is not stored, to those of none. This changes no session."""

    def count_summarizer_tokens(self, day: str) -> int:
        """Add up what the summarizer read and wrote on a day, for deleted sessions too."""


class Database(Protocol):
    """The stores of all owners, and their administration."""

    @property
    def location(self) -> str:
        """Where it is, in words that are safe to print."""

    def open_store(self, owner: str = LOCAL_OWNER) -> Store:
        """Return one owner's store."""

    def check(self) -> None:
        """Raise `StoreError` if the database cannot be used or its structure is damaged."""

    def find_damage(self) -> list[Damage]:
        """Read every record, and list the damaged ones. An original is listed for each session with it."""

    def keep_open(self) -> AbstractContextManager[object]:
        """Hold whatever makes a long-running server's calls cheaper."""

    def list_sessions(self, owner: str | None = None, before: float | None = None) -> list[OwnedSession]:
        """List the sessions of one owner or all that last changed before a time, newest first."""

    def delete_sessions(self, owner: str, session_ids: Collection[str]) -> None:
        """Delete sessions, and the originals that no other holds. If one is unknown, delete none."""

    def expire_sessions(self, before: float, owner: str | None = None) -> int:
        """Delete the sessions that last changed before a time, and return how many."""

    def dump_session(self, owner: str, session_id: str) -> SessionDump:
        """Return all that can be read of a session, or raise `NotFoundError`."""

    def dump_belongings(self, owner: str, session_id: str) -> Belongings:
        """Return all else that can be read of a session, or raise `NotFoundError`."""

    def restore_session(self, owner: str, dump: SessionDump, belongings: Belongings | None = None) -> bool:
        """Store a whole session. Return False, storing nothing, if its id is taken."""

    def list_figures(self, owner: str | None = None, since: str = "") -> list[DayFigures]:
        """List the figures of one owner or all, from a day on, the oldest first."""

    def restore_token(self, token: TokenListing) -> None:
        """Store a token as another database listed it, unless its name is taken."""

    def add_token(self, name: str, digest: str) -> bool:
        """Give a new or revoked name a token's hash. Return False if the name has a live token."""

    def revoke_token(self, name: str) -> None:
        """Forget a name's hash, but keep the name listed."""

    def list_tokens(self) -> list[TokenListing]:
        """List every name, in order, revoked ones too."""

    def find_token(self, digest: str) -> str | None:
        """Return the name whose live token has this hash."""


def explain_unknown_session(session_id: str) -> NotFoundError:
    return NotFoundError(
        f'There is no session {session_id!r}. get_summary(session_id="*") lists the stored ones.'
    )


def explain_deleted_session() -> StoreError:
    """Fail a call whose session has lost refs since it was read, for it left out those that it found."""
    return StoreError("The session was deleted during this call, and nothing was stored. Call again.")
