"""Which kinds of cue word a text holds. The words are data, in `data/cues.toml`."""

import re
import tomllib
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple, get_args

Cue = Literal["rule", "preference", "assent", "reason", "choice", "finding", "doubt", "looking", "open_work"]

_WORD = re.compile(r"\w+(?:'\w+)?")


class _Table(NamedTuple):
    by_first_word: dict[str, list[tuple[Cue, str]]]
    fragments: dict[Cue, list[str]]


def cues_in(text: str) -> set[Cue]:
    """Looked up by first word, which is many times faster than one pattern of all the phrases."""
    table = _table()
    words = _WORD.findall(text.lower().replace("’", "'"))
    spaced = f" {' '.join(words)} "
    found = {
        cue
        for word in table.by_first_word.keys() & words
        for cue, phrase in table.by_first_word[word]
        if (re.search(phrase.replace("*", r"\w*"), spaced) if "*" in phrase else phrase in spaced)
    }
    if not text.isascii():
        found.update(
            cue for cue, fragments in table.fragments.items() if any(map(text.__contains__, fragments))
        )
    return found


@cache
def common_words() -> frozenset[str]:
    """English words that say nothing about a subject."""
    return frozenset(_entries(_lists()["common"]["phrases"]))


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("hermes_mcp") / "data" / "cues.toml").read_text("utf-8"))


@cache
def _table() -> _Table:
    table = _Table(defaultdict(list), {})
    for cue in get_args(Cue):
        for phrase in _entries(_lists()[cue]["phrases"]):
            table.by_first_word[phrase.split()[0]].append((cue, f" {phrase} "))
        table.fragments[cue] = _entries(_lists()[cue].get("fragments", ""))
    return table


def _entries(listed: str) -> list[str]:
    return [entry.strip() for entry in listed.split(",") if entry]
