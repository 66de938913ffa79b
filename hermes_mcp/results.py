"""What `compress_context` and `prune_tool_outputs` return, and the Python API's list of sessions."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from hermes_mcp.model.conversation import Message
from hermes_mcp.model.versions import Method

Status = Literal["compacted", "pruned", "unchanged", "saved"]
Reason = Literal[
    "below_trigger",
    "within_target",
    "already_compacted",
    "nothing_to_compact",
    "not_smaller",
    "nothing_to_prune",
    "below_min_saving",
]


@dataclass(frozen=True)
class Notice:
    """A fallback taken, or a fault found in the input."""

    code: str
    message: str


@dataclass(frozen=True)
class Usage:
    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    requests: int


@dataclass(frozen=True)
class Retention:
    in_context: int
    recallable_only: int


@dataclass(frozen=True)
class Report:
    tokens_before: dict[str, int]
    tokens_after: dict[str, int] | None
    user_messages: Retention
    files: Retention
    errors: Retention


@dataclass(frozen=True, kw_only=True)
class CompactionResult:
    status: Status
    reason: Reason | None = None
    next_step: str | None = None
    session_id: str
    version: int | None = None
    parent_version: int | None = None
    method: Method | None = None
    is_replay: bool = field(default=False, compare=False)
    """Not compared, so that a repeated call's result still equals the first."""
    messages: list[Message] | None = None
    summary: str | None = None
    tokens_before: int
    tokens_after: int | None
    usage: Usage | None = None
    report: Report | None = None
    warnings: list[Notice] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON values. Unlike `asdict`, this does not copy the messages."""
        return {
            **_convert_to_json(self),
            "warnings": [_convert_to_json(warning) for warning in self.warnings],
        }


@dataclass(frozen=True)
class SessionInfo:
    """One stored session, as `list_sessions` gives it."""

    session_id: str
    goal: str
    """Empty if it has no summary."""
    versions: int
    originals: int
    updated_at: float
    """In seconds since the epoch."""


def _convert_to_json(value: Any) -> Any:
    if not is_dataclass(value):
        return value
    return {entry.name: _convert_to_json(getattr(value, entry.name)) for entry in fields(value)}
