"""A query as the words to look for, each with the forms that it may take."""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise
from typing import Any

from hermes_mcp.search import weights
from hermes_mcp.store.protocol import Phrase
from hermes_mcp.text.language import CJK, split_words

_MOST_WORDS = 32
_PUNCTUATION = "\"'`?!,;:.()[]{}¿¡？。、«»„“”‘’"
_CLITIC = re.compile(r"^(?:[cdjlmnst]|qu|dell|all|nell)['’](?=\w\w)|['’]s$", re.IGNORECASE)
_UNSPACED = re.compile(f"[{CJK}]+")
_HIRAGANA = re.compile("[ぁ-ゟ]+")
_SEPARATOR = re.compile(rf"[/\\:=(),、，。？]+|[{CJK}]+")
_IDENTIFIER = re.compile(
    r"\w_|_\w|\w\w[/\\.:]+\w\w|\d\.\d+\.\d|^--\w|[a-z][a-z][A-Z]|[A-Za-z]-?\d{3}|\d[a-zA-Z]+\d|\d{6}"
)
_FEW_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?: [^\W\d_]+){0,2}[?？]?")
_NUMBER = re.compile(r"[1-9]\d{3,8}|[1-9]\d{0,2}(?:[,.]\d{3}){1,2}")
_SPELLINGS = (("ß", "ss"), ("ä", "ae"), ("ö", "oe"), ("ü", "ue"), ("ё", "е"))
_QUOTED = re.compile(r'["“„«]([^"“”«»]*\w[^"“”«»]*)["”“»]')
_ROLE = re.compile(r"\bthe (user|assistant)\b")
_SHORTEST_STEM = 4


@dataclass(frozen=True)
class Word:
    """One thing that a query asks for."""

    text: str
    forms: tuple[tuple[Phrase, float], ...]
    """From the nearest to the loosest, each with the share of the word's weight that it earns."""
    stem: str = ""
    """What a compound would hold of it. Only an ordinary word has one."""

    @property
    def phrase(self) -> Phrase:
        """The word as it was typed."""
        return self.forms[0][0]


@dataclass(frozen=True)
class Query:
    """What `recall` was asked."""

    text: str
    words: list[Word]
    identifiers: list[str]
    """The names, paths, ids and hashes in it."""
    is_quoted: bool = False

    @cached_property
    def roles(self) -> set[str]:
        """Whom it may ask about, of "the user" and "the assistant"."""
        return set(_ROLE.findall(self.text.lower()))

    @property
    def is_literal(self) -> bool:
        """Whether it is one string to be found as it is, and nothing that could be put in other words."""
        return self.identifiers == [self.text.strip(_PUNCTUATION)] or not self.words

    @property
    def is_exact(self) -> bool:
        """Whether an original that has it letter for letter goes first. Any text may have a word or two."""
        return self.is_quoted or bool(self.identifiers) or not _FEW_PLAIN_WORDS.fullmatch(self.text)

    def omit(self, names: Collection[str]) -> str:
        """Return the text without speakers' names, which a model would take for its subject."""
        words = {word for name in names for word in split_words(name)}
        kept = [word for word in self.text.split() if words.isdisjoint(split_words(word)[:1])]
        return " ".join(kept) if words and kept else self.text


def parse_query(text: str) -> Query:
    if quoted := _QUOTED.fullmatch(text):
        return replace(parse_query(quoted[1]), is_quoted=True)
    typed = [_CLITIC.sub("", word.strip(_PUNCTUATION)) for word in unicodedata.normalize("NFC", text).split()]
    typed = [word for word in typed if re.search(r"[^\W_]", word)]
    language, function_words = max(
        _load_function_words().items(), key=lambda row: sum(word.lower() in row[1] for word in typed)
    )
    is_english = language == "en" and any(word.lower() in function_words for word in typed)
    # In capitals, "US" or "WHO" is a name.
    kept = [word for word in typed if word.lower() not in function_words or word[1:].isupper()] or typed
    words = {word.text: word for each in kept for word in _read_word(each, is_english=is_english)}
    for pair in pairwise(typed):
        if set(pair) <= set(kept):
            words.setdefault(" ".join(pair).lower(), make_fragment(" ".join(pair), weights.PAIR))
    parts = (part for word in kept for part in _UNSPACED.split(word))
    identifiers = [part for part in parts if _IDENTIFIER.search(part)]
    return Query(text, list(words.values())[:_MOST_WORDS], identifiers[:_MOST_WORDS])


def make_fragment(text: str, share: float) -> Word:
    """Make a word that has one form: a part of a longer one, or several in a row."""
    return Word(text.lower(), ((Phrase(text), share),))


def _read_word(typed: str, *, is_english: bool) -> Iterator[Word]:
    """Yield a word, and the parts of a path or of a script without spaces."""
    yield _inflect(typed, is_english=is_english)
    for part in _SEPARATOR.split(typed):
        if len(part) > 2 and part != typed and re.search(r"[^\W_]", part):
            yield _inflect(part, is_english=is_english)
    if "-" in typed and all(part.isalpha() for part in typed.split("-")):
        yield from (make_fragment(part, weights.PART) for part in typed.split("-") if len(part) > 2)
    for run in _UNSPACED.findall(typed):
        pairs = (first + second for first, second in pairwise(run))
        yield from (make_fragment(pair, weights.SIGN_PAIR) for pair in pairs if not _HIRAGANA.fullmatch(pair))


def _inflect(typed: str, *, is_english: bool) -> Word:
    """Give a word its forms. In most languages they differ in their last letters, so no grammar is needed."""
    word = typed.lower()
    forms = dict.fromkeys(map(Phrase, (typed, *_respell(word, is_english=is_english))), 1.0)
    if not word.isalpha() or _UNSPACED.search(word) or _IDENTIFIER.search(typed):
        return Word(word, tuple(forms.items()))
    forms |= {Phrase(form): weights.IRREGULAR for form in _load_irregulars().get(word, ()) if form != word}
    shortest = _SHORTEST_STEM if word.isascii() else _SHORTEST_STEM - 1
    if len(word) < shortest:
        return Word(word, tuple(forms.items()))
    stem = word[: max(shortest, len(word) - 2)]
    for start in (word, stem, word[: max(_SHORTEST_STEM + 1, len(word) - 4)]):
        forms.setdefault(Phrase(start, "as_start"), weights.weigh_start(len(start) / len(word)))
    # English has few compounds, and many words that end alike by chance.
    return Word(word, tuple(forms.items()), word if is_english or len(stem) < _SHORTEST_STEM else stem)


def _respell(word: str, *, is_english: bool) -> list[str]:
    """List the other ways to write a word or a number that the index keeps apart."""
    if _NUMBER.fullmatch(word):
        number = int(re.sub(r"\D", "", word))
        spellings = [str(number), f"{number:,}"]
    elif is_english or not word.isalpha():
        spellings = []
    else:
        spellings = [word.replace(one, other) for pair in _SPELLINGS for one, other in (pair, pair[::-1])]
        spellings += (f"{word[:at]}ё{word[at + 1 :]}" for at, letter in enumerate(word[:12]) if letter == "е")
    return [spelling for spelling in dict.fromkeys(spellings) if spelling != word]


def list_parts(word: Word) -> tuple[list[Phrase], list[Phrase]]:
    """List what a compound could begin with and end in, the longest first."""
    text = word.text if word.stem else ""
    cuts = range(_SHORTEST_STEM, len(text) - 2)
    ends = (text[cut - 1 :] for cut in cuts)
    return (
        [Phrase(text[:cut]) for cut in reversed(cuts)],
        [Phrase(end[:-2], "as_start") if len(end) > 7 else Phrase(end) for end in ends],
    )


def is_function_word(word: str) -> bool:
    return word in _join_languages("function_words")


def is_calendar_word(word: str) -> bool:
    return word in _join_languages("calendar")


@cache
def _load_tables() -> dict[str, Any]:
    return tomllib.loads((files("hermes_mcp") / "data" / "search.toml").read_text("utf-8"))


@cache
def _load_function_words() -> dict[str, frozenset[str]]:
    return {language: frozenset(text.split()) for language, text in _load_tables()["function_words"].items()}


@cache
def _join_languages(table: str) -> frozenset[str]:
    return frozenset(" ".join(_load_tables()[table].values()).split())


@cache
def _load_irregulars() -> dict[str, list[str]]:
    groups = (group.split() for group in _load_tables()["irregular"]["en"].split(","))
    return {form: group for group in groups for form in group}
