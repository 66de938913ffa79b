"""What every adapter does before a model call, and the two tools that it gives the agent.

The framework's own history is never changed. Each request gets the session's last compaction applied to it.
"""

import asyncio
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, Unpack

from hermes_mcp.adapters.fallback import Entry, LastCompactions
from hermes_mcp.adapters.threads import Thread
from hermes_mcp.adapters.views import Own, Translation
from hermes_mcp.arguments import FOCUS_CHARS, CompressArguments, make_storable, validate_arguments
from hermes_mcp.blocking import SyncCompactor
from hermes_mcp.compactor import Compactor
from hermes_mcp.engine.commit import Outcome
from hermes_mcp.engine.request import Caller
from hermes_mcp.errors import HermesError, InputError, NotFoundError
from hermes_mcp.formats import FORMATS, read_messages
from hermes_mcp.model.conversation import Message, Step
from hermes_mcp.results import CompactionResult
from hermes_mcp.summarizers.llm.function import Ask

RECALL, COMPRESS = "recall", "compress_context"
DESCRIPTIONS = {
    RECALL: "Get back what left your context. Pass `ref`, as a summary or a hit shows it, for that original "
    "exactly, or `query` (words, a name, a question) to search this conversation. `offset` reads on. "
    "Call it before you guess at an earlier detail or run a tool again to see it.",
    COMPRESS: "Have older turns summarized before your next one, such as after a finished stage of work. "
    "`focus` says what the summary should cover most closely. It also happens by itself when needed.",
}
COMPRESS_REPLY = "Noted. Older turns give way to a summary if that saves room. Go on with the work."

_TRIGGER_TOKENS, _LEAST_TRIGGER = 100_000, 500
_ASKED_TAIL_SHARE = 5
"""A compaction that the agent asks for keeps at most a fifth of the trigger, or it might free nothing."""
_LAST_STEP_MESSAGES = 64
_NO_LIMITS = {"max_request_mb": 2**20, "max_messages": 10**9}
_log = logging.getLogger("hermes_mcp")


class Options(TypedDict, total=False):
    """The arguments that all adapters share. docs/frameworks.md explains them."""

    trigger_tokens: int
    target_tokens: int | None
    tail_tokens: int | None
    summary_tokens: int | None
    prepare_at: float | None
    compactor: Compactor | SyncCompactor | None
    on_compaction: Callable[[CompactionResult], object] | None


@dataclass(frozen=True, kw_only=True)
class ModelCall(Generic[Own]):
    """What a framework is about to send, and how to ask the model that it goes to."""

    thread: Thread
    messages: Sequence[Own]
    system: str
    tools: Sequence[object]
    """Their definitions, as JSON values."""
    ask: Ask


class Core(Generic[Own]):
    """Serves any number of threads at once. Bad options raise here, so that nothing need raise in a run."""

    def __init__(self, translation: Translation[Own], *, has_model: bool, **options: Unpack[Options]) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            known = ", ".join(["model", *Options.__annotations__])
            raise InputError(f"Unknown argument `{unknown[0]}`. The arguments are: {known}.")
        self._translation, self._has_model = translation, has_model
        self._on_compaction = options.pop("on_compaction", None)
        if not (self._on_compaction is None or callable(self._on_compaction)):
            raise InputError("`on_compaction` must be a function that takes a CompactionResult.")
        self._compactor = _open_compactor(options.pop("compactor", None), options.pop("prepare_at", None))
        budgets = validate_arguments(CompressArguments, options, self._compactor.settings.limits)
        self._trigger = budgets.get("trigger_tokens", _TRIGGER_TOKENS) or 0
        if self._trigger < _LEAST_TRIGGER:
            raise InputError(
                f"`trigger_tokens` is {self._trigger}; a summary and a turn need {_LEAST_TRIGGER:,}."
            )
        self._budgets: CompressArguments = {**budgets, "trigger_tokens": self._trigger}
        self._last = LastCompactions()

    def identify(self, name: object, messages: Iterable[Own], *, is_nested: bool = False) -> Thread:
        """Describe a framework's thread, reading no further than the user's first words."""
        steps = (step for message in messages for step in self._read([self._translation.view(message)]))
        said = (passage.ref for step in steps for passage in step.passages if passage.kind == "user")
        return Thread(str(name), next(said, ""), is_nested)

    async def compact(self, call: ModelCall[Own]) -> list[Own]:
        """Return the messages to send. Those that stay as they are, are the framework's own objects."""
        views = await asyncio.to_thread(list, map(self._translation.view, call.messages))
        try:
            entries = await self._compact(call, views)
        except Exception as error:
            entries = await asyncio.to_thread(self._last.apply, call.thread, views)
            _log_failure(error, "The last compaction is used again." if entries else "Nothing is compacted.")
        return [self._restore(call.messages, entry) for entry in entries] if entries else list(call.messages)

    async def recall(self, find_thread: Callable[[], Thread], /, **arguments: Any) -> str:
        """Answer the agent's call of `recall`, from its own session alone. A failure is an answer too."""
        try:
            _, compactor = await self._confine(find_thread())
            return await compactor.recall(**arguments)
        except (InputError, NotFoundError) as error:
            return f"Error: {error}"
        except Exception as error:
            _log_failure(error, "`recall` gave no answer.")
            return "Error: the archive cannot be read just now."

    async def _confine(self, thread: Thread) -> tuple[str, Compactor]:
        session_id = await asyncio.to_thread(thread.find_session, self._compactor.store)
        caller = Caller(session_id=session_id, is_confined=True, may_read="nothing")
        return session_id, self._compactor.bind(caller)

    async def _compact(self, call: ModelCall[Own], views: list[Message]) -> list[Entry] | None:
        session_id, compactor = await self._confine(call.thread)
        compactor = compactor.borrow(call.ask, insists=self._has_model)
        # A system message always stays, so all budgets cover it. Its `tools` are counted and not read.
        tools = json.dumps(call.tools, ensure_ascii=False, default=str)
        messages = [{"role": "system", "content": call.system, "tools": tools}, *views]
        arguments = {"session_id": session_id, "messages": messages, "format": self._translation.format}
        is_new = False
        if asked := await asyncio.to_thread(self._read_agents_request, views):
            is_new = self._report((await compactor.compress(arguments | asked)).result)
        outcome = await compactor.compress({**arguments, **self._budgets})
        is_new |= self._report(outcome.result)
        if is_new and await asyncio.to_thread(self._last.is_outdated, call.thread, views):
            _log.warning(
                "hermes-mcp: Older messages have changed, so they were summarized again. "
                "Whatever edits them on every turn must run after compaction."
            )
        for warning in outcome.result.warnings:
            if warning.code in ("still_over_trigger", "target_not_reached", "damaged_version"):
                _log.warning("hermes-mcp: %s", warning.message)
        if entries := _list_entries(outcome):
            await asyncio.to_thread(self._last.remember, call.thread, views, entries, is_new=is_new)
        return entries

    def _read_agents_request(self, views: Sequence[Message]) -> dict[str, Any] | None:
        """Return the arguments for a compaction that the newest reply asks for, if it does.

        The history itself says so, which holds across a checkpoint and needs no state.
        """
        steps = self._read(views[-_LAST_STEP_MESSAGES:])
        calls = next((step.calls for step in reversed(steps) if step.role == "assistant"), [])
        if not (call := next((call for call in calls if call.tool == COMPRESS), None)):
            return None
        tail = self._budgets.get("tail_tokens", self._compactor.settings.compaction.tail_tokens) or 0
        focus = call.fields.get("focus", "")
        return {
            "trigger_tokens": 1,
            "tail_tokens": min(tail, self._trigger // _ASKED_TAIL_SHARE),
            "summary_tokens": self._budgets.get("summary_tokens"),
            "focus": "" if focus == "null" else focus[:FOCUS_CHARS],
        }

    def _read(self, views: Sequence[Message]) -> list[Step]:
        messages = make_storable(views, self._compactor.settings.limits)
        return read_messages(messages, FORMATS[self._translation.format]).steps

    def _report(self, result: CompactionResult) -> bool:
        """Tell of a compaction if it is new, and return whether it is."""
        if result.is_replay or result.status not in ("compacted", "pruned"):
            return False
        _log.info(
            "status=%s tokens_before=%d tokens_after=%s",
            result.status,
            result.tokens_before,
            result.tokens_after,
        )
        if self._on_compaction:
            with surviving("`on_compaction` did not finish."):
                self._on_compaction(result)
        return True

    def _restore(self, messages: Sequence[Own], entry: Entry) -> Own:
        if entry.position is None:
            return self._translation.write(entry.written or {})
        own = messages[entry.position]
        return own if entry.written is None else self._translation.edit(own, entry.written)


@contextmanager
def surviving(consequence: str = "Nothing is compacted.") -> Iterator[None]:
    """Log a failure and go on, since ours must never end the agent's run."""
    try:
        yield
    except Exception as error:
        _log_failure(error, consequence)


def _log_failure(error: Exception, consequence: str) -> None:
    # Another error's message may quote the conversation, so it is logged only when asked for.
    is_ours = isinstance(error, HermesError)
    cause = getattr(error, "for_log", str(error)) if is_ours else f"{type(error).__name__} was raised."
    _log.warning("hermes-mcp: %s %s", cause, consequence, exc_info=_log.isEnabledFor(logging.DEBUG))


def _open_compactor(given: Compactor | SyncCompactor | None, prepare_at: float | None) -> Compactor:
    """Return a compactor of our own, with drafts on, and without the size limits that nobody set.

    They guard a server. This history is in the process already, and is sent whole however long it gets.
    """
    given = given.awaitable if isinstance(given, SyncCompactor) else Compactor() if given is None else given
    if not isinstance(given, Compactor):
        raise InputError(f"`compactor` must be a Compactor or a SyncCompactor, not a {type(given).__name__}.")
    compactor, limits, terms = given.bind(Caller()), given.settings.limits, given.settings.summarizer
    share = terms.prepare_at_in_hosts if prepare_at is None else prepare_at
    if not (isinstance(share, int | float) and 0 <= share < 1):
        raise InputError(f"`prepare_at` is {share!r:.40}; it must be a share below 1, or 0 for no drafts.")
    lifted = {name: value for name, value in _NO_LIMITS.items() if name not in limits.model_fields_set}
    compactor.settings = given.settings.model_copy(
        update={
            "limits": limits.model_copy(update=lifted),
            "summarizer": terms.model_copy(update={"prepare_at": share}),
        }
    )
    return compactor


def _list_entries(outcome: Outcome) -> list[Entry]:
    """List the messages of a smaller history, without the system message that was put in front."""
    pairs = zip(outcome.sources, outcome.result.messages or (), strict=False)
    return [
        Entry(None if position is None else position - 1, message if is_edited else None)
        for (position, is_edited), message in pairs
        if position != 0
    ]
