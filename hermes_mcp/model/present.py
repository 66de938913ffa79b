"""Where the work stands. Extraction folds each new step into this, and writes the hand-over from it."""

from dataclasses import dataclass, field
from typing import Literal

TodoStatus = Literal["pending", "in_progress", "blocked", "done"]


@dataclass(frozen=True, slots=True)
class Said:
    """Some words, and the step that they are from."""

    step: int
    text: str

    @property
    def asks(self) -> bool:
        return any(mark in self.text for mark in ("?", "？", "か。"))


@dataclass(slots=True)
class Request:
    """Something that the person asked for."""

    step: int
    text: str
    answers: str = ""
    """The assistant's question that it replies to."""
    replied_at: int = 0
    """The step that ended its turn, or 0 while the assistant is at work on it."""
    changed_at: int = 0
    """The last step of its turn that changed something, or 0."""
    paths: list[str] = field(default_factory=list)
    """The files changed in its turn."""
    is_waiting: bool = False
    """Its turn ended with a question, before anything was done."""
    cause: str = ""
    """The newest diagnosis of its turn."""


@dataclass(frozen=True, slots=True)
class Job:
    """A call that is still running."""

    handle: str
    step: int
    tool: str
    arguments: dict[str, str]


@dataclass(slots=True)
class Failure:
    """A call that was not done, and has not succeeded since."""

    step: int
    text: str
    error: str = ""
    outcome: Literal["failed", "refused", "cancelled"] = "failed"
    blocks: bool = False
    """It stays open until it succeeds. Any other is soon left behind, as an agent's probes are."""
    is_slip: bool = False
    """It matters only within its turn: an edit misquoted its file, or a mere run was cancelled."""
    comment: str = ""
    """What the assistant made of it."""
    tried: list[str] = field(default_factory=list)
    """The comments on earlier runs that ended in the same error."""
    changed: list[str] = field(default_factory=list)
    """The files changed since."""


@dataclass(slots=True)
class Todo:
    """One entry of the assistant's to-do list."""

    step: int
    text: str
    status: TodoStatus


@dataclass(slots=True)
class Unverified:
    """The files changed since the last commit, or since the last test run."""

    since: int = 0
    paths: list[str] = field(default_factory=list)
    name: str = ""
    """The check that was run."""
    by_tests: bool = False
    """It ran tests, so a linter or a build does not stand in for it."""


@dataclass(slots=True)
class Present:
    """All that is open. What closes leaves it, and becomes an entry about the past."""

    task: Request | None = None
    latest: Request | None = None
    """The newest request, if it only follows up on the task."""
    question: Said | None = None
    """What the assistant's last reply asks, or leaves open."""
    offer: Said | None = None
    """A plan that the assistant has put forward, and that has no answer yet."""
    plan: Said | None = None
    """The approved plan."""
    outline: Said | None = None
    """The steps that the assistant has set itself in this turn."""
    intent: Said | None = None
    """What the assistant said last in this turn."""
    aim: Said | None = None
    """The last change that it announced, if none has been made since."""
    todos: dict[str, Todo] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    """By what was run."""
    uncommitted: Unverified = field(default_factory=Unverified)
    untested: Unverified = field(default_factory=Unverified)
    uses_git: bool = False

    @property
    def request(self) -> Request:
        """The newest request. Before the first, it is a blank one."""
        return self.latest or self.task or Request(0, "")

    @property
    def is_idle(self) -> bool:
        """Whether the latest request has had its last reply."""
        return bool(self.request.replied_at)
