"""A session's versions: what each covers, and the marker by which a summary names its version."""

import html
import re
import secrets
from dataclasses import dataclass, field
from typing import Literal

from hermes_mcp.model.conversation import REF_PATTERN, fingerprint

Source = Literal["messages", "log"]
Method = Literal["model", "notes", "extractive"]


SUMMARY_OPENING = "<context_summary"

_SUMMARY = re.compile(
    r'<context_summary session="(?P<session>[^"\n]{1,1200})" version="(?P<version>\d{1,9})" digest="\w*">'
    r"(?P<body>.*)</context_summary>",
    re.DOTALL,
)


@dataclass(frozen=True, kw_only=True)
class Caps:
    """How far the things that must stay in a history are cut down. None is no limit."""

    result_tokens: int | None = None
    """For each result of the newest step."""
    images: int | None = None
    """How many stay in the newest step."""
    request_images: int | None = None
    """How many stay in the latest request."""
    text_tokens: int | None = None
    """For each huge paste, reply or argument."""
    drops_thinking: bool = False
    """Signed thinking goes even if nothing else is edited."""

    def __bool__(self) -> bool:
        return self != Caps()


@dataclass(frozen=True, kw_only=True)
class Edge:
    """How the call that stored this left the newest steps, so that a replay gives the same bytes."""

    end: str
    """The chain over the whole history of that call."""
    excerpt: tuple[int, int] | None = None
    """Only from database 1: results over the first number of tokens were cut to about the second."""
    caps: Caps = field(default_factory=Caps)


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """Which steps a version's summary replaces, and how the history around it was laid out."""

    source: Source
    """Whether the steps were sent as messages or read from a log."""
    thread: int
    """The number of the thread's first version."""
    chain: str
    """The hash chain over the steps that the summary replaces."""
    steps: int
    """How many steps of the session lie before the cut."""
    edge: Edge
    request: str = ""
    """The fingerprint of the request that was repeated after the summary."""
    carried: tuple[str, ...] = ()
    """The ends of the refs of all that was carried over the cut, by which those steps are known again."""
    budgets: str = ""
    """The call's budgets, as `Budgets` spells them."""
    opening: tuple[str, ...] = ()
    """In a thread's first version, its first steps: an edited history still shares most of them."""


@dataclass(frozen=True)
class Shown:
    """What a summary holds in full, for the report."""

    user_messages: int = 0
    files: int = 0
    errors: int = 0


@dataclass(frozen=True, kw_only=True)
class Version:
    """The header of one stored summary. A version never changes."""

    number: int
    parent: int | None
    digest: str
    """The hash of the summary's text, which its marker repeats."""
    method: Method | None
    steps: int
    """The highest step number that it or an ancestor was sent."""
    coverage: Coverage | None = None
    """None if it was made from notes or pins alone."""
    notes: str = ""
    focus: str = ""
    """Both are fingerprints of what the call was given."""
    shown: Shown = field(default_factory=Shown)


@dataclass(frozen=True, kw_only=True)
class Pruning:
    """The session's last call that only pruned."""

    version: int | None
    """The version whose summary that history included."""
    chain: str
    """The hash chain over the steps that were pruned."""
    edge: Edge


@dataclass(frozen=True)
class Marker:
    """What the tag around a summary says, by which the summary is recognized when it comes back."""

    session_id: str
    version: int
    digest: str
    """Of the body as it came back, so that an edited summary is not taken for the stored one."""
    body: str


def make_session_id(prefix: str) -> str:
    """Make a new session's id. Digits always cost the same."""
    return f"{prefix}-{secrets.randbelow(10**15):015d}"


def name_branch(session_id: str, opening: str) -> str:
    """Name the session of another conversation under one thread's id, by the ref of its first words."""
    return f"{session_id}/{opening.removeprefix('ref:')}"


def is_branch_of(name: str, session_id: str) -> bool:
    thread, _, opening = name.rpartition("/")
    return thread == session_id and bool(re.fullmatch(f"{REF_PATTERN}|ref:", f"ref:{opening}"))


def hash_body(body: str) -> str:
    return fingerprint(*body.split())[:8]


def add_marker(body: str, session_id: str, version: int) -> str:
    attributes = f'session="{html.escape(session_id)}" version="{version}" digest="{hash_body(body)}"'
    return f"{SUMMARY_OPENING} {attributes}>\n{body}\n</context_summary>"


def read_marker(text: str) -> Marker | None:
    found = _SUMMARY.fullmatch(text)
    if not found:
        return None
    return Marker(
        html.unescape(found["session"]), int(found["version"]), hash_body(found["body"]), found["body"]
    )
