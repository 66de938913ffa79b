"""The scorer: which exact strings did the agent go on to use, and are they still in its context?

It takes only the vocabulary from the product, so that counting needs no network.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from bench.conversations import Message, Stretch, text_of
from hermes_mcp.text.tokens import get_encoding

FIRST_CUT_TOKENS = 40_000
CUT_EVERY_TOKENS = 15_000
CALLS_AHEAD = 25
MIN_FACTS = 5
MIN_FACT_CHARS = 6

_CANDIDATE = re.compile(r"[\w./-]+", re.ASCII)
_FILE_NAME = re.compile(
    r"[\w.-]+\.(py|[cm]?[jt]sx?|exs?|heex|rs|go|rb|java|[ch]|cpp|sh|sql|html|css|md|txt|jsonl?|ya?ml|toml)"
)
_PLAIN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[\W_]+")


@dataclass(frozen=True)
class Cut:
    name: str
    messages: list[Message]
    needed: frozenset[str]


def find_cuts(
    stretch: Stretch, first: int = FIRST_CUT_TOKENS, every: int = CUT_EVERY_TOKENS
) -> Iterator[Cut]:
    messages, tokens, next_cut = stretch.messages, 0, first
    seen: set[str] = set()
    for position, message in enumerate(messages):
        if tokens >= next_cut and message["role"] == "assistant":
            next_cut = tokens + every
            needed = seen & used_unprompted(messages[position:])
            if len(needed) >= MIN_FACTS:
                yield Cut(f"{stretch.name}@{position}", messages[:position], frozenset(needed))
        tokens += count_tokens([message])
        seen |= facts_in(whole_text([message]))


def used_unprompted(later: Sequence[Message]) -> set[str]:
    """Facts in the next calls' arguments that no result or user message had shown again by then."""
    used: set[str] = set()
    shown: set[str] = set()
    calls_left = CALLS_AHEAD
    for message in later:
        if message["role"] != "assistant":
            shown |= facts_in(text_of(message.get("content")))
        for text in arguments_of(message)[:calls_left]:
            used |= facts_in(text) - shown
            calls_left -= 1
        if not calls_left:
            break
    return used


@cache
def facts_in(text: str) -> frozenset[str]:
    """Paths (their last two parts), symbols, ids and hashes, but no plain words."""
    names = (name for word in set(_CANDIDATE.findall(text)) for name in _names(word.strip("./-")))
    return frozenset(name for name in names if len(name) >= MIN_FACT_CHARS and not _PLAIN.fullmatch(name))


def _names(word: str) -> list[str]:
    if "/" in word:
        return ["/".join(word.split("/")[-2:]).lstrip("/")]
    return [word] if _FILE_NAME.fullmatch(word) else word.split(".")


def missing(cut: Cut, after: Sequence[Message]) -> list[str]:
    text = whole_text(after)
    return sorted(fact for fact in cut.needed if fact not in text)


def sightings(fact: str, messages: Sequence[Message]) -> dict[str, int]:
    """For each kind of text that held the fact, how many steps before the cut it last did."""
    found: dict[str, int] = {}
    steps = 1
    for message in reversed(messages):
        role: str = message["role"]
        if fact in text_of(message.get("content")):
            found.setdefault({"assistant": "prose", "tool": "result"}.get(role, role), steps)
        if any(fact in text for text in arguments_of(message)):
            found.setdefault("argument", steps)
        steps += role != "tool"
    return found


def whole_text(messages: Sequence[Message]) -> str:
    return "\n".join(texts_in(messages))


def texts_in(messages: Sequence[Message]) -> list[str]:
    return [
        text for message in messages for text in (text_of(message.get("content")), *arguments_of(message))
    ]


def arguments_of(message: Message) -> list[str]:
    """Each call's argument values, decoded, so that neither keys nor escapes pass for facts."""
    return [_decoded(call["function"]["arguments"]) for call in message.get("tool_calls") or []]


@cache
def _decoded(arguments: str) -> str:
    try:
        return "\n".join(_values(json.loads(arguments)))
    except ValueError:
        return arguments


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _values(entry)
    else:
        yield str(value)


def count_tokens(messages: Sequence[Message]) -> int:
    """o200k tokens of the text, tool names and arguments, the same for every system."""
    tokens = 0
    for message in messages:
        tokens += text_tokens(text_of(message.get("content")))
        for call in message.get("tool_calls") or []:
            tokens += text_tokens(call["function"]["name"]) + text_tokens(call["function"]["arguments"])
    return tokens


@cache
def text_tokens(text: str) -> int:
    return len(get_encoding().encode_ordinary(text))
