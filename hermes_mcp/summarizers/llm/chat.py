"""What a provider's client offers. Each provider's module has a `connect(endpoint) -> Chat`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from hermes_mcp.errors import SummarizerError

Ending = Literal["complete", "length", "refusal", "unfinished"]

STAND_IN_KEY = "none"
"""Given to the SDKs so that they search for no credentials. The endpoint sets the real header."""

_PASSING_STATUSES = (408, 409, 429)


@dataclass(frozen=True)
class Prompt:
    instructions: str
    material: str
    max_tokens: int
    entries: int = 0
    """How many numbered entries `material` shows."""


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending
    input_tokens: int
    output_tokens: int


class RequestError(SummarizerError):
    """No reply came. `status` is None if the server did not answer at all."""

    def __init__(
        self, detail: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(_find_message(detail))
        self.status = status
        wait = (headers or {}).get("retry-after", "")
        self.retry_after = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status >= 500 or self.status in _PASSING_STATUSES


class Chat(Protocol):
    async def send(self, prompt: Prompt) -> Reply:
        """Make one request, with no retry and no time limit, or raise `RequestError`."""
        ...

    async def close(self) -> None: ...


def _find_message(body: object) -> str:
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        return _find_message(inner)
    return str(body)
