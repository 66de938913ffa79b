"""The Index: exact strings, ranked by how likely the agent is to need them again.

What it has typed once, it tends to type again, even much later. What it has only seen, it needs soon or
never. So each term has two scores, of which one fades slowly and one quickly.
"""

import heapq
import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from hermes_mcp.events.calls import (
    describe_call,
    find_command,
    find_path,
    find_touches,
    is_ours,
    is_worth_repeating,
    shows_content,
    strip_plumbing,
)
from hermes_mcp.events.outcomes import read_outcome
from hermes_mcp.model.conversation import Call, Passage, Result, Step
from hermes_mcp.model.memory import Term
from hermes_mcp.text.language import fit_line

COMMANDS, ERRORS = "commands", "errors"
_KEPT_TERMS = 1_000
_NEGLIGIBLE = 0.05
_TAG = re.compile(r"</?[\w-]+(?: [^<>\n]*)?>")
_SERIAL = re.compile(r"[a-f]*\d[\da-f]*")
_DIGIT = re.compile(r"\d")
_SERIES_LENGTH = 10
_SCANNED_CHARS = 60_000
_SLOW_HALF_LIFE, _FAST_HALF_LIFE = 80, 6
"""In steps."""


class _Sighting(NamedTuple):
    slow: float
    fast: float


_TYPED = _Sighting(1.0, 0.3)
_SAID = _Sighting(0.4, 0.4)
_READ = _Sighting(0.14, 1.0)
_PRINTED = _Sighting(0.09, 0.4)
_DEFINED = _Sighting(0.06, 0.1)
_VALUE = _Sighting(4.0, 0)


def update_terms(known: Sequence[Term], steps: Sequence[tuple[int, Step]]) -> tuple[tuple[Term, ...], int]:
    """Return the terms worth keeping after `steps`, likeliest first, and how many error lines were new."""
    if not steps:
        return tuple(known), 0
    tally = _Tally(known, steps[-1][0])
    for tally.step, step in steps:
        for passage in step.passages:
            if not isinstance(passage, Call | Result):
                tally.read_text(passage)
        for call, result in step.pair_calls():
            if is_ours(call):
                continue
            source = _name_source(call)
            tally.read_call(call, source)
            if result:
                tally.read_result(call, result, source)
        for result in step.results:
            if result.call is None:
                tally.read_result(None, result, "a tool")
    return tally.pick_best(), tally.new_errors


class _Tally:
    """Scores as they will stand at the last step."""

    def __init__(self, known: Sequence[Term], last_step: int) -> None:
        self.step = self._last = last_step
        self.new_errors = 0
        self._scores = {
            term.key: list(self._fade(_Sighting(term.slow, term.fast), term.step)) for term in known
        }
        self._origins = {term.key: (term.text, term.source, term.defined) for term in known}
        self._scanner = Scanner()

    def read_text(self, passage: Passage) -> None:
        if passage.kind in ("user", "assistant", "notes"):
            self._scan(passage.typed or passage.text, _SAID, f"said by the {passage.kind}")
        elif passage.kind != "media":
            source = "thinking" if passage.kind == "thinking" else "from the host"
            self._scan(_TAG.sub(" ", passage.text[:_SCANNED_CHARS]), _PRINTED, source)

    def read_call(self, call: Call, source: str) -> None:
        command = strip_plumbing(find_command(call)[:_SCANNED_CHARS])
        text = "\n".join(value for key, value in call.fields.items() if not key.endswith(".status"))[
            :_SCANNED_CHARS
        ]
        self._scan(text, _TYPED, source)
        if not command or "<<" in command:
            self._count(find_definitions(text), _DEFINED, source, defines=True)
            self._count(find_constants(text), _VALUE, source, defines=True)
        elif len(command) < 120 and is_worth_repeating(command):
            self._count([(command, f"`{command}`")], _TYPED, COMMANDS)

    def read_result(self, call: Call | None, result: Result, source: str) -> None:
        text = result.text[:_SCANNED_CHARS]
        self._count(find_data_fields(text), _READ, source)
        is_printed = call is not None and find_command(call) and not shows_content(call)
        self._scan(strip_field_names(text), _PRINTED if is_printed else _READ, source)
        error = read_outcome(call, result).error
        if error:
            self.new_errors += error not in self._scores
            # A failed edit says only that the agent misquoted a file.
            sighting = _DEFINED if call and find_path(call) else _TYPED
            self._count([(error, fit_line(error, 140))], sighting, ERRORS, defines=True)

    def pick_best(self) -> tuple[Term, ...]:
        scores = self._scores
        likely = {
            key: chance for key in scores if (chance := _estimate_chance(key, sum(scores[key]))) > _NEGLIGIBLE
        }
        keys = heapq.nlargest(_KEPT_TERMS, likely, key=lambda key: (likely[key] / (len(key) + 20), key))
        return tuple(
            Term(key, text, source, round(scores[key][0], 4), round(scores[key][1], 4), self._last, defined)
            for key in self._thin_long_series(keys)
            for text, source, defined in [self._origins[key]]
        )

    def _thin_long_series(self, keys: list[str]) -> Iterator[str]:
        """Keep only a few of a column of ids that was merely seen.

        They show the pattern; `recall` has all.
        """
        counts: Counter[tuple[str, str]] = Counter()
        for key in keys:
            series = self._origins[key][1], _SERIAL.sub("#", key) if _DIGIT.search(key) else key
            counts[series] += 1
            if counts[series] <= _SERIES_LENGTH or self._scores[key][0] >= _SAID.slow:
                yield key

    def _fade(self, sighting: _Sighting, step: int) -> tuple[float, float]:
        age = max(0, self._last - step)
        return sighting.slow * 0.5 ** (age / _SLOW_HALF_LIFE), sighting.fast * 0.5 ** (age / _FAST_HALF_LIFE)

    def _scan(self, text: str, sighting: _Sighting, source: str) -> None:
        if sum(self._fade(sighting, self.step)) > _NEGLIGIBLE:
            self._count(self._scanner.scan(text[:_SCANNED_CHARS]).items(), sighting, source)

    def _count(
        self, found: Iterable[tuple[str, str]], sighting: _Sighting, source: str, *, defines: bool = False
    ) -> None:
        slow, fast = self._fade(sighting, self.step)
        for key, text in found:
            scores = self._scores.get(key)
            if scores is None or defines:
                self._origins[key] = (text, source, defines)
            if scores is None:
                self._scores[key] = [slow, fast]
            else:
                scores[0] += slow
                scores[1] += fast


def _estimate_chance(key: str, score: float) -> float:
    """Estimate how likely a term is to be needed. Hyphenated words are mostly prose, so they count less."""
    return score / 3 if "-" in key and key.replace("-", "").isalpha() else score


def _name_source(call: Call) -> str:
    """Name a call as the source of terms: briefly, and alike for similar calls, since each opens a line."""
    command = find_command(call)
    paths = {path for path, _ in find_touches(call, None)} or {find_path(call)} - {""}
    if len(paths) == 1:
        return fit_line("/".join(paths.pop().rsplit("/", 2)[-2:]), 80)
    if paths:
        return "files read" if shows_content(call) else "files changed"
    if command:
        program = command.split(maxsplit=2)[:2]
        return f"`{fit_line(' '.join(program if program[-1].isalpha() else program[:1]), 30)}`"
    return describe_call(call, 44)


def _build_blanking_table(signs: str) -> bytes:
    kept = f"{string.ascii_letters}{string.digits}{signs}".encode()
    return bytes(byte if byte in kept else ord(" ") for byte in range(256))


_ALL_BUT_NAMES_TO_SPACES = _build_blanking_table("_")
_ALL_BUT_CANDIDATES_TO_SPACES = _build_blanking_table("_#$@~/.:%+-")
_CURRENCIES = ("$", "€", "£", "¥", "USD", "EUR", "GBP", "CHF")
_AMOUNT = re.compile(
    r"[$€£¥]\d[\d.,]{0,20}\d|\d(?<![\w.,]\d)[\d.,]{0,20}+ ?(?:[€£]|USD\b|EUR\b|GBP\b|CHF\b)", re.ASCII
)
_URL = re.compile(r"https?://[^\s\"'<>)\]\\`]{4,160}")
_DISTINCT = re.compile(r"[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|\d[A-Za-z]|\w_|_\w|\w-\w")
_PATH = re.compile(r"(?:[\w.@~+-]*/)*[\w@+-][\w.@+-]*\.[A-Za-z]\w{0,5}|(?:[\w.@~-]*/){2,}[\w.-]+")
_WHOLE = re.compile(
    r"\d{4}-\d\d-\d\d|#?\d{6,24}|v?\d+\.\d+\.\d+"  # a date, a number, a version
    r"|@[\w-]+/[\w-]+|[\w.+-]++@[\w-]+\.[\w.]+"  # a package, an address
    r"|\w++(?:-\w++)+(?:\.\d+)+"  # a ticket's subtask
)
_EPHEMERAL = re.compile(r"__\w+__|0x[0-9a-f]{9,}|\d+(?:ms|s|px)")
_SPLIT = re.compile(r"[/.:@#%+$~]+")
_FILE_TYPES = frozenset(
    re.findall(
        r"\w+",
        "js jsx mjs cjs ts tsx py pyi ex exs eex heex rs go rb java kt swift c h cc cpp cs php sh sql "
        "css scss htm html vue svelte md mdx rst txt json jsonl yml yaml toml ini cfg xml csv lock pdf png "
        "jpg jpeg svg xls xlsx doc docx zip gz ipynb proto tf",
    )
)
_DEFINITION = re.compile(
    r"\b(?:def|defp|defmodule|class|function|fn|func|interface|type|struct|enum|trait|module) "
    r"(?P<name>[A-Za-z_][\w.?!]{3,60})(?P<parameters>\([^()\n]{0,70}\))?"
)
_METHOD = re.compile(
    r"^[ \t]+(?:[a-z]+ ){0,3}(\w{4,60})\([^()\n]{0,120}\)(?:: [^={\n]{1,60})? \{", re.MULTILINE
)
_KEYWORDS = frozenset({"function", "constructor", "catch", "switch", "while", "init", "__init__"})
_CONSTANT = re.compile(
    r"^[ \t+]*(?:export |pub |static |final |const )*(?P<name>[A-Z][A-Z0-9_]{3,40}(?=[: ])|@[a-z_]{4,40})"
    r"(?::[^=\n]{1,30})? (?:= )?(?P<value>[\d\"':\[][^\n]{0,48}?);?$",
    re.MULTILINE,
)
_RECORD = re.compile(r'\s*+\[?\s*+\{\s*+"')
_FIELD_NAME = re.compile(r'"[a-z_]+":')
_FIELD = re.compile(r'"(?P<name>[A-Za-z_][\w ]{1,30})": ?(?P<value>"[^"\\\n]{1,60}"|-?[\d.]{1,40}(?=[\s,}]))')


class Scanner:
    """Finds terms, each as its key and the way to show it. It judges each distinct word only once."""

    def __init__(self) -> None:
        self._plain: set[str] = set()
        self._terms: dict[str, list[tuple[str, str]]] = {}

    def scan(self, text: str) -> dict[str, str]:
        candidates = (
            set(_encode_ascii(text).translate(_ALL_BUT_CANDIDATES_TO_SPACES).decode().split()) - self._plain
        )
        for candidate in candidates.difference(self._terms):
            if found := _split_terms(candidate):
                self._terms[candidate] = found
            else:
                self._plain.add(candidate)
        found = list(chain.from_iterable(map(self._terms.__getitem__, sorted(candidates - self._plain))))
        exact = [url.rstrip(".,;:") for url in _URL.findall(text)] if "://" in text else []
        exact += _AMOUNT.findall(text) if any(map(text.__contains__, _CURRENCIES)) else []
        return dict(found) | {term: term for term in exact}


def _encode_ascii(text: str) -> bytes:
    """Encode a text for splitting into names.

    Splitting bytes by a table is far faster than a pattern. An escaped line break is no part of a name.
    """
    return text.encode("ascii", "replace").replace(b"\\n", b" ")


def make_mention_test(text: str) -> Callable[[str], bool]:
    """Make a test for whether the text holds a key, other than as a part of a longer name."""
    names = set(_encode_ascii(text).translate(_ALL_BUT_NAMES_TO_SPACES).decode().split())
    return lambda key: key in names if key.isidentifier() else key in text


def find_keys(text: str) -> set[str]:
    return set(Scanner().scan(text))


def _split_terms(candidate: str) -> list[tuple[str, str]]:
    """Split a word into terms, each with its key. A path's key is its last two parts."""
    word = candidate.rstrip(".:-/+#%@").lstrip("-+:%")
    if not 5 <= len(word) <= 200 or (word.isalpha() and word[1:].islower()):
        return []
    if word.isidentifier():
        return [(word, word)] if _is_a_name(word) else []
    if word.startswith(("ref:", "http:", "https:")):
        return []
    if _WHOLE.fullmatch(word):
        return [(word, word)]
    path = word.partition(":")[0]
    if ("/" in path or path.rpartition(".")[2] in _FILE_TYPES) and _PATH.fullmatch(path):
        return [("/".join(path.split("/")[-2:]), path)]
    parts = [part.strip("-") for part in _SPLIT.split(word) if len(part) >= 6]
    return [(part, part) for part in parts if _is_a_name(part)]


def _is_a_name(word: str) -> bool:
    is_distinct = 6 <= len(word) <= 64 and _DISTINCT.search(word) and word.lower() != word.upper()
    return bool(is_distinct) and not _EPHEMERAL.fullmatch(word)


def find_definitions(text: str) -> Iterator[tuple[str, str]]:
    """Find each name that the text defines, with its signature."""
    for found in _DEFINITION.finditer(text):
        name = found["name"].rstrip(".")
        if found["parameters"] or _DISTINCT.search(name):
            yield name.rpartition(".")[2], name + (found["parameters"] or "")


def find_defined_names(text: str) -> list[str]:
    names = [name for name, _ in find_definitions(text)] + _METHOD.findall(text)
    return list(dict.fromkeys(name for name in names if name not in _KEYWORDS))


def find_constants(text: str) -> Iterator[tuple[str, str]]:
    for found in _CONSTANT.finditer(text):
        if not found["value"].endswith(("[", '"""', "(", ",")):
            yield found["name"].lstrip("@"), f"{found['name']} = {found['value']}"


def find_data_fields(text: str) -> Iterator[tuple[str, str]]:
    """Find numbers, dates and ids in a JSON record, with the names that give them meaning."""
    if _RECORD.match(text):
        for found in _FIELD.finditer(text, 0, 20_000):
            value = found["value"].strip('" ')
            shown = f"{found['name']}={value}"
            if len(value) >= 3 and any(map(str.isdigit, value)):
                yield (value if len(value) >= 6 else shown), shown


def strip_field_names(text: str) -> str:
    return _FIELD_NAME.sub("", text) if _RECORD.match(text) else text
