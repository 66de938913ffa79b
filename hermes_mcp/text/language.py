"""Text in any language: its lines, sentences and words, and the cue words of `data/cues.toml`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from hermes_mcp.model.conversation import REF_PATTERN

ANSI = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")


CJK = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
"""Scripts that write no spaces between words, or glue particles onto them."""

_BOUNDARY = re.compile(
    r"[.!?。！？।؟\n]"  # first and alone, so that the search can skip to it
    r"(?:(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!^\d\.)"
    r"(?!(?<=\d\.) (?:Jan|Feb|Mär|Apr|Mai|Jun|Jul|Aug|Sep|Okt|Nov|Dez))"  # a day, as German writes it
    r"[\"')*]*[ \t]+\n*"
    r"|(?<=\n)\n*|(?<![.!?])[。！？।؟]*\s*)",
    re.MULTILINE,
)
_WORD = re.compile(rf"[{CJK}]|[^\W{CJK}]+")
_SIGN_PAIR = re.compile(rf"(?![ぁ-ゟ]{{2}})[{CJK}]{{2}}")
"""Two hiragana are mostly an ending."""
_LOWERED_WORDS = bytes(
    ord(sign.lower() if re.match(r"\w", sign, re.ASCII) else " ") for sign in map(chr, range(256))
)


Cue = Literal[
    "rule", "preference", "assent", "objection", "withdrawal", "relative_time",
    "reason", "cause", "choice", "decided", "intent", "proposal", "reversal", "removal", "finding",
    "amendment", "change",
    "in_vain", "doubt", "looking", "open_work", "courtesy", "done", "failed", "refused", "cancelled",
]  # fmt: skip

_REF = re.compile(REF_PATTERN)
_ENDING = re.compile("(?:ing|ed|es|e|s)$")
_CUE_WORD = re.compile(r"\w+(?:'\w+)?")
_NORMALIZED_CHARS = 20_000


def fit_line(text: str, limit: int) -> str:
    text = text[: limit * 4]
    text = " ".join((ANSI.sub("", text) if "\x1b" in text else text).split())
    return text if len(text) <= limit else clip(text, limit - 1).rstrip() + "…"


def clip(text: str, limit: int) -> str:
    """Return a text's start, but no part of a ref, which would lead nowhere."""
    start = text.rfind("ref:", max(0, limit - 19), limit + 3)
    ref = _REF.match(text, start) if start >= 0 else None
    return text[: start if ref and start < limit < ref.end() else limit]


def split_sentences(text: str, longest: int = 600) -> Iterator[str]:
    """Split a text into pieces that join back into `text` exactly."""
    start = 0
    for end in [*(boundary.end() for boundary in _BOUNDARY.finditer(text)), len(text)]:
        while start < end:
            stop = (
                end
                if end - start <= longest
                else text.rfind(" ", start + 1, start + longest) + 1 or start + longest
            )
            yield text[start:stop]
            start = stop


def split_words(text: str) -> list[str]:
    if text.isascii():  # the same result, several times faster
        return text.encode().translate(_LOWERED_WORDS).decode().split()
    return _WORD.findall(text.lower())


def normalize(text: str) -> str:
    """Make a key under which texts that differ only in case and punctuation are the same.

    Past the start of a very long text, they must be the same exactly.
    """
    return " ".join(split_words(text[:_NORMALIZED_CHARS])) + text[_NORMALIZED_CHARS:] or text


def find_stems(text: str) -> set[str]:
    """Find the stems of the words that say what a text is about. A word with a digit counts whole."""
    common, words = load_common_words(), split_words(text)
    stems = {
        _ENDING.sub("", word)[:8] if word.isalpha() else word
        for word in words
        if word not in common and (len(word) > 2 or word.isdigit())
    }
    # A script without spaces is split into single signs, of which two make a word.
    pairs = () if text.isascii() else (a + b for a, b in pairwise(words))
    return stems | set(filter(_SIGN_PAIR.fullmatch, pairs))


class _Table(NamedTuple):
    by_first_word: dict[str, list[tuple[Cue, str]]]
    fragments: dict[Cue, list[str]]


def find_cues(text: str) -> set[Cue]:
    """Find which kinds of cue word a text holds.

    Looked up by first word, which is many times faster than one pattern of all the phrases.
    """
    table = _load_table()
    words = _CUE_WORD.findall(text.lower().replace("’", "'"))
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
def load_common_words() -> frozenset[str]:
    """Load the English words that say nothing about a subject."""
    return frozenset(_split_entries(_load_lists()["common"]["phrases"]))


@cache
def _load_lists() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("hermes_mcp") / "data" / "cues.toml").read_text("utf-8"))


@cache
def _load_table() -> _Table:
    table = _Table(defaultdict(list), {})
    for cue in get_args(Cue):
        for phrase in _split_entries(_load_lists()[cue]["phrases"]):
            table.by_first_word[phrase.split()[0]].append((cue, f" {phrase} "))
        table.fragments[cue] = _split_entries(_load_lists()[cue].get("fragments", ""))
    return table


def _split_entries(listed: str) -> list[str]:
    return [entry.strip() for entry in listed.split(",") if entry]


def replace_surrogates(text: str) -> str:
    """Replace each half of a surrogate pair that stands alone, which UTF-8 cannot hold."""
    try:
        text.encode("utf-16")
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text
