"""A prompt with the JSON that must come back, whoever answers it."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any, Generic, Protocol, TypeVar

from pydantic import ValidationError

Answer = TypeVar("Answer")

_FENCED = re.compile(r"^```(?:json)?\s*$(.*?)^```\s*$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Task(Generic[Answer]):
    name: str
    prompt: str
    check: Callable[[Any], Answer]
    """Turns the decoded JSON into an answer, or raises `ValueError`."""

    def read(self, reply: str) -> Answer:
        fenced = _FENCED.search(reply)
        try:
            return self.check(json.loads(fenced[1] if fenced else reply))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON ({error})") from None
        except ValidationError as error:
            problem = error.errors()[0]
            raise ValueError(f"{'.'.join(map(str, problem['loc'])) or 'it'}: {problem['msg']}") from None


class Answerer(Protocol):
    def answer(self, tasks: Sequence[Task[Answer]]) -> list[Answer]:
        """Answer every task, in order, or raise `ValueError`."""
        ...


def fill_prompt(name: str, **parts: str) -> str:
    path = Path(__file__).parent / "prompts" / f"{name}.md"
    return Template(path.read_text(encoding="utf-8")).substitute(parts)


def require_keys(given: Collection[str], wanted: Collection[str]) -> None:
    """A partial answer would be scored on what its author found easy."""
    if missing := [key for key in wanted if key not in given]:
        raise ValueError(f"it has nothing for {', '.join(missing)}")
    if extra := [key for key in given if key not in wanted]:
        raise ValueError(f"the prompt has no {', '.join(extra)}")
