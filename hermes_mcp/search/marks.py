"""The marks of a statement: the figures, names and words by which a later message may refer to it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from hermes_mcp.search import weights
from hermes_mcp.search.query import is_calendar_word, is_function_word
from hermes_mcp.text.language import CJK, split_sentences, split_words

_MOST_MARKS, _MOST_WORDS = 14, 6
_FEW_NAMES = 2
_STEM_CHARS = 7
_NUMERALS = frozenset("一二三四五六七八九十百千万")
_STAMP = re.compile(r"\s*[(\[][^()\[\]\n]{0,30}\d[:/-]\d[^()\[\]\n]{0,30}[)\]]")
"""The time that some hosts put before each message."""
_INSIDE_FIGURE = re.compile(r"[,.:'\u00a0\u202f ](?<=\d.)(?:(?=\d{3}\b)|(?<=[.:])(?=\d))")
_THOUSAND = re.compile(r"k(?<=\dk)\b")
_CURRENCY = re.compile("[$€£¥₹]")
_DIGIT = re.compile(r"\d")
_FIGURE = re.compile(r" (\d+)(?:st|nd|rd|th)?(?= (\w*))")
_CAPITALIZED = re.compile(r"\b[^\W\d_a-z]\w{2,}")
_SIGN = re.compile(f"(?![ぁ-ゟ])[{CJK}]")


class Mark(NamedTuple):
    """Something that a statement has, as `spell` would write it."""

    text: str
    sort: Literal["figure", "name", "opening", "subject", "word"]
    """An `opening` begins a sentence, so it may be a name. A `subject` is a word of the query, or a unit."""
    weight: float

    def among(self, holders: int) -> "Mark":
        """Return this mark as it weighs if so many messages have it."""
        share = min(1, weights.FEW_HOLDERS / holders)
        return self._replace(weight=self.weight * (share**0.25 if self.sort == "subject" else share))


@dataclass(frozen=True)
class Statement:
    """What is known of a sentence or two, for telling whether another text is about them."""

    marks: list[Mark]
    units: dict[str, str]
    """Each figure's unit, or nothing. A weekday or a month counts as a figure."""

    def lacks_a_figure_of(self, spelled: str) -> bool:
        """Tell whether a text has a figure that could take the place of one of its own."""
        sizes = {_measure(figure) for figure in self.units}
        new = _read_units(spelled).keys() - self.units.keys() if sizes else set()
        return any(abs(_measure(figure) - size) <= 1 for figure in new for size in sizes)

    def lacks_a_name_of(self, text: str) -> bool:
        own = {mark.text for mark in self.marks}
        return any(mark.sort == "name" and mark.text not in own for mark in _mark_names(text, []))

    def has_other_unit(self, mark: Mark, spelled: str) -> bool:
        """Tell whether a text has the mark's figure only as a count of something else."""
        own = self.units.get(figure := mark.text.strip())
        other = _read_units(spelled).get(figure) if own else None
        # Any word may follow a figure. Only a plural is likely to be its unit.
        return bool(own and other and own[:3] != other[:3] and other.endswith("s"))


def spell(text: str) -> str:
    """Spell a text as its lowercase words between spaces, with 4,000 and 4k as 4000, and 4.2.7 as 427."""
    if _DIGIT.search(text):
        text = _THOUSAND.sub("000", _INSIDE_FIGURE.sub("", _strip_stamp(text)))
        text = _CURRENCY.sub(" currency ", text)
    return f" {' '.join(split_words(text))} "


def read_statement(text: str, subjects: Iterable[str]) -> Statement:
    spelled = spell(text)
    units, words = _read_units(spelled), spelled.split()
    names = list(dict.fromkeys(_mark_names(text, words)))
    # In German every noun has a capital.
    share = min(1, _FEW_NAMES / max(1, sum(mark.sort == "name" for mark in names)))
    marks = [*_mark_figures(units, words), *(mark._replace(weight=mark.weight * share) for mark in names)]
    named = {mark.text.strip() for mark in marks}
    asked = tuple(map(_cut_stem, subjects))
    plain = {
        word for word in words if len(word) > 3 and word.isalpha() and not is_function_word(word)
    } - named
    stems = list(dict.fromkeys(map(_cut_stem, sorted(plain, key=lambda word: (-len(word), word)))))
    stems += (
        f"{first} {second} "
        for first, second in pairwise(words)
        if _SIGN.match(first) and _SIGN.match(second)
    )
    on_subject = [stem for stem in stems if stem.startswith(asked) or stem.replace(" ", "") in asked]
    marks += (Mark(f" {stem}", "subject", weights.SUBJECT) for stem in on_subject)
    others = [stem for stem in stems if stem not in on_subject][:_MOST_WORDS]
    marks += (Mark(f" {stem}", "word", weights.WORD) for stem in others)
    return Statement(list(dict.fromkeys(marks))[:_MOST_MARKS], units)


def weigh_marks(marks: Iterable[Mark]) -> float:
    """Add up the evidence of shared marks. The second of a sort adds less, since they come together."""
    by_sort: dict[str, list[float]] = {}
    for mark in marks:
        by_sort.setdefault("name" if mark.sort == "opening" else mark.sort, []).append(mark.weight)
    return sum(
        weight / place
        for some in by_sort.values()
        for place, weight in enumerate(sorted(some, reverse=True), 1)
    )


def _strip_stamp(text: str) -> str:
    stamp = _STAMP.match(text)
    return text[stamp.end() :] if stamp else text


def _cut_stem(word: str) -> str:
    return word.removesuffix("s")[:_STEM_CHARS]


def _read_units(spelled: str) -> dict[str, str]:
    return dict.fromkeys(filter(is_calendar_word, spelled.split()), "") | {
        figure: unit if unit.isalpha() and not is_function_word(unit) else ""
        for figure, unit in _FIGURE.findall(spelled)
    }


def _measure(figure: str) -> int:
    """Count a figure's digits. A day or a month is like no number."""
    return len(figure) if figure.isdigit() else -2


def _mark_figures(units: dict[str, str], words: list[str]) -> Iterator[Mark]:
    for unit in sorted({*units.values(), "currency"}.intersection(words)):
        yield Mark(f" {unit} ", "subject", weights.UNIT)
    for numeral, following in pairwise(words):
        if numeral in _NUMERALS and _SIGN.match(following):
            yield Mark(f" {numeral} {following} ", "figure", weights.SMALL_FIGURE)
    for figure, unit in units.items():
        if _measure(figure) > 2:
            yield Mark(f" {figure} ", "figure", weights.FIGURE)
        elif len(figure) > 1:
            yield Mark(f" {figure} ", "figure", weights.SMALL_FIGURE)
        if len(figure) <= 2 and unit:
            yield Mark(f" {figure} {unit} ", "figure", weights.FIGURE)


def _mark_names(text: str, words: list[str]) -> Iterator[Mark]:
    for sentence in split_sentences(_strip_stamp(text)):
        for found in _CAPITALIZED.finditer(sentence.lstrip()):
            word = found[0].lower()
            if found[0][0].isupper() and not (is_function_word(word) or is_calendar_word(word)):
                yield Mark(f" {word} ", "name" if found.start() else "opening", weights.NAME)
    for word in words:
        if len(word) > 4 and not (word.isalpha() or word.isdigit()):
            yield Mark(f" {word} ", "name", weights.NAME)
