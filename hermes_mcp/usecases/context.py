"""What a use case works with: the settings, the caller's store, and what is known of the caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hermes_mcp.settings import Settings
from hermes_mcp.store import LOCAL_OWNER, Store
from hermes_mcp.summarizers.base import Progress, Summarizer
from hermes_mcp.transcripts import HostLog


async def _ignore_progress(done: int, total: int) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Caller:
    owner: str = LOCAL_OWNER
    may_read: Literal["any_file", "host_logs", "nothing"] = "any_file"
    find_log: Callable[[], HostLog | None] = lambda: None
    """Blocking: it may wait for the host to write the call down."""
    progress: Progress = _ignore_progress

    def find_session_id(self) -> str | None:
        log = self.find_log()
        return log.session_id if log else None


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    model: Summarizer | None
    caller: Caller
