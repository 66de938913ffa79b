"""The Index: exact strings, ranked by how likely the agent is to need them again.

What it has typed once, it tends to type again, even much later. What it has only seen, it needs soon or
never. So each term has two scores, of which one fades slowly and one quickly.
"""

import heapq
import re
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from hermes_mcp.events.calls import describe_call, find_argument
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.log import Logged
from hermes_mcp.events.output import WHOLE_CHARS
from hermes_mcp.events.shell import Command, get_base_name
from hermes_mcp.model.conversation import Call, Passage, Result, Step
from hermes_mcp.model.memory import Term
from hermes_mcp.text.language import ANSI, fit_line

COMMANDS, ERRORS, _SEARCHES = "commands", "errors", "searches"
_KEPT_TERMS = 1_000
_NEGLIGIBLE, _WORTH_SHOWING, _WORTH_SHOWING_WHEN_IDLE = 0.05, 0.09, 1.0
_COMPACTION_ECHO = re.compile(r"<local-command-stdout>Compacted\b[^<]*+")
"""Claude Code's answer to /compact, which lists the commands of the hooks that ran."""
_TAG = re.compile(r"</?[\w-]+(?: [^<>\n]*)?>")
_SERIAL = re.compile(r"[a-f]*\d[\da-f]*")
_DIGIT = re.compile(r"\d")
_GENERATED = re.compile(r"node_modules/|site-packages/|\.git/|^/dev/|\.(?:pyc|beam|class|o|map)$")
_SERIES_LENGTH, _LISTING_LENGTH = 10, 25
_SCANNED_CHARS, _COMMAND_CHARS = 60_000, 120
_HOOK_CHARS = 2_000
"""A commit or an install that prints more is mostly a build's log."""
_CROWD = 150
_SLOW_HALF_LIFE, _FAST_HALF_LIFE = 80, 6
"""In steps."""


class _Sighting(NamedTuple):
    slow: float
    fast: float


_TYPED = _Sighting(1.0, 0.3)
_ASKED = _Sighting(0.8, 0.4)
_SAID = _Sighting(0.4, 0.4)
_READ = _Sighting(0.14, 1.0)
_PRINTED = _Sighting(0.09, 0.4)
_DEFINED = _Sighting(0.06, 0.1)
_VALUE = _Sighting(4.0, 0)


def update_terms(
    known: Sequence[Term], steps: Sequence[tuple[int, Step]], events: Sequence[Logged]
) -> tuple[tuple[Term, ...], int]:
    """Return the terms worth keeping after `steps`, likeliest first, and how many error lines were new."""
    if not steps:
        return tuple(known), 0
    tally, by_step = (
        _Tally(known, steps[-1][0]),
        {at: list(run) for at, run in groupby(events, lambda logged: logged[0])},
    )
    for tally.step, step in steps:
        for passage in step.passages:
            if not isinstance(passage, Call | Result):
                tally.read_text(passage)
            elif isinstance(passage, Result) and passage.call is None:
                tally.read_result(passage.text, "a tool", _READ)
        for _, event in by_step.get(tally.step, ()):
            if event.kind != "ours":
                tally.read_event(event)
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
            sighting = _ASKED if passage.typed else _SAID
            self._scan(
                passage.typed or passage.text, sighting, f"said by the {passage.kind}", is_crowded=True
            )
        elif passage.kind != "media":
            source = "thinking" if passage.kind == "thinking" else "from the host"
            text = _COMPACTION_ECHO.sub(" ", ANSI.sub("", passage.text[:_SCANNED_CHARS]))
            self._scan(_TAG.sub(" ", text), _PRINTED, source)

    def read_event(self, event: ToolEvent) -> None:
        values = (
            value[:_SCANNED_CHARS] for key, value in event.call.fields.items() if not key.endswith(".status")
        )
        source, text = _name_source(event), "\n".join(values)[:_SCANNED_CHARS]
        self._scan(text, _TYPED, source)
        if event.changed:
            self._count(find_definitions(text), _DEFINED, source, defines=True)
            self._count(find_constants(text), _VALUE, source, defines=True)
        if event.outcome in ("done", "unknown"):
            own = filter(_is_worth_repeating, event.commands)
            self._count([(command.text, f"`{command.text}`") for command in own], _TYPED, COMMANDS)
        if event.result and not (
            event.commands and event.has_effect and len(event.output.text) > _HOOK_CHARS
        ):
            is_printed = bool(event.commands) and not (event.only_looks or _RECORD.match(event.output.text))
            is_listing = event.only_looks and not event.touches
            is_wrapped = event.output.envelope and len(event.result.text) < WHOLE_CHARS
            text = event.output.text if is_wrapped else event.result.text
            self.read_result(
                text, source, _PRINTED if is_printed else _READ, is_crowded=is_printed or is_listing
            )
        if event.outcome == "failed" and (error := event.error):
            self.new_errors += error not in self._scores
            # A failed edit says only that the agent misquoted a file.
            sighting = _DEFINED if event.kind == "edit" or event.only_looks else _TYPED
            self._count([(error, fit_line(error, 140))], sighting, ERRORS, defines=True)

    def read_result(self, text: str, source: str, sighting: _Sighting, *, is_crowded: bool = False) -> None:
        text = ANSI.sub("", text[:_SCANNED_CHARS])
        self._count(find_data_fields(text), _READ, source)
        self._scan(strip_field_names(text), sighting, source, is_crowded=is_crowded)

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
        """Keep only a few of a column of ids or a listing that was merely seen.

        They show the pattern; `recall` has all.
        """
        counts: Counter[tuple[str, str]] = Counter()
        for key in keys:
            text, source, _ = self._origins[key]
            if _GENERATED.search(text) and self._scores[key][0] < _SAID.slow:
                continue
            is_listed = source != ERRORS and ("/" in key or (source == _SEARCHES and "." in key))
            series = (
                source,
                text.rpartition("/")[0]
                if is_listed
                else _SERIAL.sub("#", key)
                if _DIGIT.search(key)
                else key,
            )
            counts[series] += 1
            most = _LISTING_LENGTH if is_listed else _SERIES_LENGTH
            is_used = self._scores[key][0] >= _SAID.slow
            if counts[series] == 1 or (source != ERRORS and (counts[series] <= most or is_used)):
                yield key

    def _fade(self, sighting: _Sighting, step: int) -> tuple[float, float]:
        age = max(0, self._last - step)
        return sighting.slow * 0.5 ** (age / _SLOW_HALF_LIFE), sighting.fast * 0.5 ** (age / _FAST_HALF_LIFE)

    def _scan(self, text: str, sighting: _Sighting, source: str, *, is_crowded: bool = False) -> None:
        """Count a text's terms. In a listing, a log or a paste, the more there are the less each counts."""
        if sum(self._fade(sighting, self.step)) > _NEGLIGIBLE:
            found = self._scanner.scan(text[:_SCANNED_CHARS])
            share = _CROWD / max(len(found), _CROWD) if is_crowded else 1
            self._count(found.items(), _Sighting(sighting.slow * share, sighting.fast * share), source)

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


def choose_terms(terms: Sequence[Term], *, has_tail: bool, is_idle: bool) -> list[Term]:
    """Choose the terms that are worth their tokens. Between tasks, those are the ones that were used."""
    if has_tail:
        return list(terms)
    if is_idle:
        return [term for term in terms if _estimate_chance(term.key, term.slow) >= _WORTH_SHOWING_WHEN_IDLE]
    return [term for term in terms if _estimate_chance(term.key, term.slow + term.fast) >= _WORTH_SHOWING]


def _estimate_chance(key: str, score: float) -> float:
    """Estimate how likely a term is to be needed. Hyphenated words are mostly prose; paths are typed most."""
    if key.rpartition(".")[2] in _FILE_TYPES or ("/" in key and "://" not in key):
        return score * 2
    return score / 3 if "-" in key and key.replace("-", "").isalpha() else score


def _is_worth_repeating(command: Command) -> bool:
    """Tell whether a command is a project's own way to build, test or run, not one that any agent knows."""
    is_common = command.only_looks or command.is_silent or command.effect or command.program == "git"
    return (
        bool(command.operands)
        and not is_common
        and len(command.text) < _COMMAND_CHARS
        and "\n" not in command.text
    )


def _name_source(event: ToolEvent) -> str:
    """Name a call as the source of terms: briefly, and alike for similar calls, since each opens a line."""
    paths = {touch.path for touch in event.attempts} or {find_argument(event.call, "path")} - {""}
    if len(paths) == 1:
        return fit_line(get_base_name(paths.pop()), 80)
    if paths:
        return "files read" if event.only_looks else "files changed"
    if command := next((c for c in event.commands if not c.only_looks), None):
        return f"`{fit_line(f'{command.program} {command.subcommand * command.subcommand.isalpha()}', 30)}`"
    return _SEARCHES if event.only_looks else describe_call(event.call, 44)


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
_EPHEMERAL = re.compile(
    r"__\w+__|0x[0-9a-f]{9,}|\d+(?:ms|s|px)|[dl]?[rwx-]{5,10}|tool_use_error|system-reminder"
)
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
