"""What a provider's client offers. Each provider's module has a `connect(endpoint) -> Chat`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Ending = Literal["complete", "length", "refusal", "unfinished"]

STAND_IN_KEY = "none"
"""Given to the SDKs so that they search for no credentials. The endpoint sets the real header."""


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


class Tokens(NamedTuple):
    """What one response was billed."""

    read: int
    written: int


class Chat(Protocol):
    async def send(self, prompt: Prompt, effort: str | None) -> Reply:
        """Make one request, with no retry and no time limit, or raise as `read_response` does."""
        ...

    async def close(self) -> None: ...


class Sender(Protocol):
    """Gets a reply to each prompt of one narrative, or raises `SummarizerError`."""

    model: str

    async def send(self, prompt: Prompt) -> Reply: ...


class UnansweredError(Exception):
    """The narrative cannot go on until a host has put these prompts to its model."""

    def __init__(self, prompts: Sequence[Prompt]) -> None:
        super().__init__()
        self.prompts = prompts
