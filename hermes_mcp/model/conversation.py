"""A conversation in the neutral form that every format is read into: steps, made of passages."""

import hashlib
import re
import string
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Literal, TypeVar

Message = dict[str, Any]
"""One entry of a history, as the provider's API spells it."""

Place = tuple[int | str, ...]
"""The indexes and keys that lead from a history to one value inside it."""

Kind = Literal[
    "system", "user", "host", "assistant", "thinking", "call", "result", "media", "summary", "notes"
]
"""`user` text holds something that the person typed; `host` text only has the user's role."""

REF_PATTERN = r"ref:[a-z][0-9]{15}"
_MEDIA_LINE = re.compile(rf"^\[(\w+) ({REF_PATTERN})\]$", re.MULTILINE)


def make_ref(text: str) -> str:
    """Name a text by its content. Digits, because they cost a third of a token each."""
    number = int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])
    letter, digits = divmod(number % (26 * 10**15), 10**15)
    return f"ref:{string.ascii_lowercase[letter]}{digits:015d}"


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """One original: the unit that is archived, searched, and named by a ref."""

    kind: Kind
    text: str
    ref: str
    typed: str = ""
    """The part of `text` that the person typed."""
    speaker: str = ""
    """The name that the message gives its author."""
    place: Place | None = None
    """Where a stub may be written. None if the provider would refuse one."""
    is_unknown: bool = False
    """It is the JSON of a block that the format does not know."""
    is_signed: bool = False
    """It is thinking that the format's `strip_thinking` removes."""

    @property
    def as_sent(self) -> str:
        """The text as the provider receives it, which is what it costs."""
        return self.text


@dataclass(frozen=True, slots=True, kw_only=True)
class Call(Passage):
    """A tool call. Its text is its arguments."""

    tool: str
    id: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The arguments as plain text, nested ones under keys like `edits.0.path`, raw ones under ``""``."""
    wire: str = ""
    """The arguments in the format's own encoding."""
    needs_result: bool = True
    """The provider refuses a history in which the next message does not answer it."""
    stays_open: Literal["", "turn", "until_answered"] = ""
    """How long a result may come in a later step: not at all, in the same turn, or at any time."""
    caller: str = ""
    """The id of the program that made it."""
    shape: Literal["object", "typed", "text"] = "object"
    """What its arguments must remain: any object, one with the same types of values, or any text."""

    @property
    def as_sent(self) -> str:
        return self.wire


@dataclass(frozen=True, slots=True, kw_only=True)
class Result(Passage):
    """A tool's result."""

    call: int | None = None
    """Position among the step's calls. None for an orphan."""
    flagged: bool = False
    """The format itself marks it as an error."""
    lead: str = ""
    """The words by which a host marks a result in user text. A stub keeps them."""
    call_id: str = ""
    """By it, a result finds a call that stays open."""
    block: Place | None = None
    """Where the whole of it lies, if a history without its call may leave it out."""
    is_running: bool = False
    """Another result for the same call is to come."""
    more_places: tuple[Place, ...] = ()
    """Where the rest of its text lies, such as a `stderr`. A stub empties those."""
    media: tuple[Passage, ...] = ()
    """Its images and files, each with a place if a stub can stand for it alone."""

    @property
    def media_count(self) -> int:
        """How many images and files it names. Each follows it as a passage of its own."""
        return len(self.list_media())

    def list_media(self) -> list[tuple[str, str]]:
        """List the type and the ref of each image and file that it names."""
        return _MEDIA_LINE.findall(self.text) if " ref:" in self.text else []


def make_passage(kind: Kind, text: str, place: Place | None = None, *, typed: str = "") -> Passage:
    return Passage(kind=kind, text=text, ref=make_ref(text), typed=typed, place=place)


def join_fields(fields: Mapping[str, str]) -> str:
    """Join arguments as they are archived: decoded, so that they can be read and searched."""
    return "\n".join(f"{key}: {value}" if key else value for key, value in fields.items())


@dataclass(frozen=True, slots=True)
class Step:
    """A user message, or an assistant message with all its results. Cuts fall only between steps.

    A `fixed` step is never summarized: a system message, or a provider's own signed compaction.
    """

    role: Literal["user", "assistant", "fixed"]
    passages: tuple[Passage, ...]
    messages: tuple[int, ...] = ()
    """Indexes into the history."""
    calls: list[Call] = field(init=False, repr=False, compare=False)
    results: list[Result] = field(init=False, repr=False, compare=False)
    derived: dict[Hashable, Any] = field(init=False, repr=False, compare=False, default_factory=dict)
    """What has been worked out from this step alone. It serves every later call that resends the step."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "calls", [found for found in self.passages if isinstance(found, Call)])
        object.__setattr__(self, "results", [found for found in self.passages if isinstance(found, Result)])

    @property
    def typed(self) -> str:
        return "\n".join(passage.typed for passage in self.passages if passage.typed)

    @property
    def request(self) -> str:
        """What the person typed as a message, not as an answer inside a tool's result."""
        return "\n".join(passage.typed for passage in self.passages if passage.kind == "user")

    @property
    def speaker(self) -> str:
        return next((passage.speaker for passage in self.passages if passage.speaker), "")

    @property
    def awaits_result(self) -> bool:
        return any(call.needs_result and result is None for call, result in self.pair_calls())

    def join_texts(self, kind: Kind) -> str:
        return "\n".join(passage.text for passage in self.passages if passage.kind == kind)

    def pair_calls(self) -> Iterator[tuple[Call, Result | None]]:
        """Yield each call with its result, if it has one."""
        answers = {result.call: result for result in self.results}
        for position, call in enumerate(self.calls):
            yield call, answers.get(position)

    def walk_passages(self) -> Iterator[tuple[Passage, Call | None]]:
        """Yield each passage, with the call that it is or that it answers."""
        return ((passage, self.find_call(passage)) for passage in self.passages)

    def find_call(self, passage: Passage) -> Call | None:
        """Find the call that one of its passages is or answers."""
        if isinstance(passage, Result) and passage.call is not None:
            return self.calls[passage.call]
        return passage if isinstance(passage, Call) else None


Derived = TypeVar("Derived")


def once_per_step(derive: Callable[[Step], Derived]) -> Callable[[Step], Derived]:
    """Keep a pure function's result with the step. Calls share it, so nobody may change it."""

    @wraps(derive)
    def remember(step: Step) -> Derived:
        try:
            known: Derived = step.derived[derive]
        except KeyError:
            known = step.derived[derive] = derive(step)
        return known

    return remember


@dataclass(frozen=True, slots=True)
class Original:
    """A passage as the archive holds it."""

    ref: str
    text: str
    tokens: int
    kind: Kind
    source: str
    """For a call or a result, the call in a few words. For a message, its speaker's name, if it has one."""
    step: int
    encoding: str = ""
    """For a call, the ref of its arguments as they were encoded, which is what `tokens` counts."""

    @property
    def counted(self) -> str | None:
        """The ref of the text that `tokens` counts, if that is known. Media have a flat rate."""
        return (self.encoding or None) if self.kind in ("call", "media") else self.ref


@dataclass(frozen=True, slots=True)
class Repeat:
    """A later place of an original in its session, such as a second "No." or the same test run again."""

    ref: str
    kind: Kind
    source: str
    step: int
