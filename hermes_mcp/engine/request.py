"""What a call asks for, parsed once from its arguments and the settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from hermes_mcp.arguments import CompressArguments, PruneArguments, validate_arguments
from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.locate import resolve_permitted_path
from hermes_mcp.hosts.logs.reader import HostLog
from hermes_mcp.hosts.logs.saved import read_transcript
from hermes_mcp.model.conversation import Message
from hermes_mcp.model.versions import Source
from hermes_mcp.results import Notice
from hermes_mcp.settings import CompactionSettings, Settings
from hermes_mcp.summarizers.base import Progress
from hermes_mcp.text.redaction import redact


async def ignore_progress(done: int, total: int) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Who is calling: whose store they use, which files they may name, and where their own log is."""

    owner: str | None = None
    """None for the compactor's own."""
    may_read: Literal["any_file", "host_logs", "nothing"] = "any_file"
    find_log: Callable[[], HostLog | None] = lambda: None
    """Blocking: it may wait for the host to write the call down."""
    session_id: str | None = None
    """The conversation that is calling, if a plugin or an adapter names it."""
    is_confined: bool = False
    """It may learn nothing of another session, not even by a ref."""
    progress: Progress = ignore_progress
    ends_process: bool = False
    """The process ends after the call, so nothing can be left to the background."""

    def find_session_id(self) -> str | None:
        log = self.find_log()
        return log.session_id if log else self.session_id


@dataclass(frozen=True)
class Budgets:
    """A call's limits, in tokens."""

    tail: int
    summary: int | None
    target: int | None
    trigger: int | None = None
    """Only if the call hands a history back."""
    is_tail_given: bool = False

    @property
    def share_of_trigger(self) -> int:
        """The size at or under which a compaction ends, so that there is room to work before the next."""
        return (self.trigger or 0) * 6 // 10

    @property
    def goal(self) -> int | None:
        """The size that a compaction aims for, if it has any."""
        goals = [self.target, self.share_of_trigger if self.trigger and not self.is_tail_given else None]
        return min((goal for goal in goals if goal is not None), default=None)

    def __str__(self) -> str:
        """Spell them as a version stores them, to tell a repeated call from a new one."""
        trigger = f"/{self.trigger}/{self.is_tail_given:d}" if self.trigger else ""
        return f"{self.tail}/{self.summary}/{self.target}{trigger}"


@dataclass(frozen=True, kw_only=True)
class Request:
    """What every request has: a history, and the means to name its session."""

    source: ClassVar[Source] = "messages"
    messages: Sequence[Message]
    format: str | None
    session_id: str | None
    find_session_id: Callable[[], str | None]
    """Asked only if neither the call nor a summary in the history names the session."""
    is_confined: bool
    """A ref in the history leads only to what the session itself holds."""
    dry_run: bool
    archives_all: bool
    """Originals that stay in the context are stored too."""
    settings: CompactionSettings
    cache_bytes: int
    """How much the process may keep of the histories that it has read."""
    quota_bytes: int
    """Once the owner's sessions hold so much, nothing more is stored. 0 is no quota."""


@dataclass(frozen=True, kw_only=True)
class PruneRequest(Request):
    """Replace old tool results in the caller's messages with stubs."""

    tail_tokens: int
    keep_tools: Sequence[str]
    min_saving_tokens: int
    prune_arguments: bool


@dataclass(frozen=True, kw_only=True)
class CompressRequest(Request):
    """What the three kinds of `compress_context` call share."""

    budgets: Budgets
    trigger_tokens: int | None
    notes: str | None
    """Even empty notes keep a repeated call from asking the model again."""
    base_version: int | None
    focus: str
    pin: Sequence[str]
    unpin: Sequence[str]
    gives_notes_or_pins: bool
    has_model: bool


@dataclass(frozen=True, kw_only=True)
class CompactMessages(CompressRequest):
    """Shrink the caller's messages, and hand them back."""

    may_edit: bool = True
    """False for a host that takes only a summary and a cut, and so keeps the tail whole."""
    prepare_at: float = 0
    """The share of the trigger from which a draft is started. 0 is never."""


@dataclass(frozen=True, kw_only=True)
class SaveLog(CompressRequest):
    """Store a summary of a host's log. Nothing is handed back."""

    source: ClassVar[Source] = "log"
    warnings: Sequence[Notice]
    """Damage found in the file."""


@dataclass(frozen=True, kw_only=True)
class SaveNotes(CompressRequest):
    """Store notes or pins, with no conversation. It is planned as an empty log is."""

    source: ClassVar[Source] = "log"


def parse_compress(
    arguments: CompressArguments, settings: Settings, caller: Caller, *, has_model: bool
) -> CompressRequest:
    """Tell the three kinds of call apart. A log is read from disk here."""
    session_id, notes = arguments.get("session_id"), arguments.get("notes")
    pin, unpin = arguments.get("pin") or (), arguments.get("unpin") or ()
    common: dict[str, Any] = {
        "find_session_id": caller.find_session_id,
        "is_confined": caller.is_confined,
        "dry_run": bool(arguments.get("dry_run")),
        "archives_all": settings.store.archive == "everything",
        "settings": settings.compaction,
        "cache_bytes": settings.limits.cache_mb * 2**20,
        "quota_bytes": settings.quotas.stored_bytes,
        "budgets": Budgets(
            _choose_tail(arguments.get("tail_tokens"), settings),
            arguments.get("summary_tokens"),
            arguments.get("target_tokens"),
            arguments.get("trigger_tokens") if "messages" in arguments else None,
            is_tail_given="tail_tokens" in arguments,
        ),
        "trigger_tokens": arguments.get("trigger_tokens"),
        "notes": notes and notes.strip(),
        "base_version": arguments.get("base_version"),
        "focus": arguments.get("focus") or "",
        "pin": _clean_pins(pin),
        "unpin": _clean_pins(unpin),
        "gives_notes_or_pins": bool(notes or pin or unpin),
        "has_model": has_model,
    }
    messages, transcript = arguments.get("messages"), arguments.get("transcript")
    if messages is not None:
        if transcript:
            raise InputError("Give `messages` or `transcript`, not both.")
        share, wire = 0 if caller.ends_process else settings.summarizer.prepare_at, arguments.get("format")
        return CompactMessages(
            messages=messages, format=wire, session_id=session_id, prepare_at=share, **common
        )
    if path := _find_log(transcript, settings, caller):
        log = read_transcript(path, settings.limits, settings.transcripts.folders)
        valid = validate_arguments(PruneArguments, {"messages": log.messages}, settings.limits)
        return SaveLog(
            messages=valid["messages"],
            format=log.format,
            session_id=session_id or log.session_id,
            warnings=log.warnings,
            **common,
        )
    if not (common["notes"] or pin or unpin):
        raise InputError(
            "This server cannot see your conversation. Pass `notes`: your own hand-off, with the goal, "
            "the user's rules, progress, decisions, exact names and next steps. "
            "A program passes `messages` instead."
        )
    return SaveNotes(messages=[], format=None, session_id=session_id, **common)


def parse_prune(arguments: PruneArguments, settings: Settings, caller: Caller) -> PruneRequest:
    if "messages" not in arguments:
        raise InputError("`messages` is required: the history to prune, as a list.")
    return PruneRequest(
        messages=arguments["messages"],
        format=arguments.get("format"),
        session_id=arguments.get("session_id"),
        find_session_id=caller.find_session_id,
        is_confined=caller.is_confined,
        dry_run=bool(arguments.get("dry_run")),
        archives_all=settings.store.archive == "everything",
        settings=settings.compaction,
        cache_bytes=settings.limits.cache_mb * 2**20,
        quota_bytes=settings.quotas.stored_bytes,
        tail_tokens=_choose_tail(arguments.get("tail_tokens"), settings),
        keep_tools=[*settings.compaction.keep_tools, *(arguments.get("keep_tools") or ())],
        min_saving_tokens=arguments.get("min_saving_tokens") or 0,
        prune_arguments=bool(arguments.get("prune_arguments")),
    )


def _choose_tail(given: int | None, settings: Settings) -> int:
    return settings.compaction.tail_tokens if given is None else given


def _clean_pins(texts: Sequence[str]) -> list[str]:
    return [redact(text.strip()) for text in texts if text.strip()]


def _find_log(transcript: str | None, settings: Settings, caller: Caller) -> Path | None:
    """Return the file that the caller names and may read, or else the caller's own log."""
    if not transcript:
        log = caller.find_log()
        return log.path if log else None
    if caller.may_read == "nothing":
        raise InputError(
            "This server reads no files for remote callers or named owners. "
            "Pass `messages` or `notes`, not `transcript`."
        )
    if caller.may_read == "host_logs":
        return resolve_permitted_path(transcript, settings.transcripts.folders)
    return Path(transcript).expanduser()
