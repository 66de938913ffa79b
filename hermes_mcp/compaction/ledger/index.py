"""The Index: exact strings, ranked by how likely the agent is to need them again.

What it has typed once, it tends to type again, even much later. What it has only seen, it needs soon or
never. So each term has two scores, of which one fades slowly and one quickly.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hermes_mcp.compaction import actions, outputs
from hermes_mcp.compaction.ledger import terms
from hermes_mcp.compaction.ledger.touches import touches
from hermes_mcp.conversation import Call, Passage, Result, Step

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


class Term(NamedTuple):
    """A tuple, since a thousand are stored with every version."""

    key: str
    text: str
    source: str
    """Where it first came up or, if `defined`, where it got the signature or value in `text`."""
    slow: float
    fast: float
    step: int
    """When the two scores were taken."""
    defined: bool = False


def with_new_terms(known: Sequence[Term], steps: Sequence[tuple[int, Step]]) -> tuple[tuple[Term, ...], int]:
    """The terms worth keeping after `steps`, likeliest first, and how many error lines were new."""
    if not steps:
        return tuple(known), 0
    tally = _Tally(known, steps[-1][0])
    for tally.step, step in steps:
        for passage in step.passages:
            if not isinstance(passage, Call | Result):
                tally.read_text(passage)
        for call, result in step.exchanges():
            if actions.is_ours(call):
                continue
            source = _source(call)
            tally.read_call(call, source)
            if result:
                tally.read_result(call, result, source)
        for result in step.results:
            if result.call is None:
                tally.read_result(None, result, "a tool")
    return tally.best(), tally.new_errors


class _Tally:
    """Scores as they will stand at the last step."""

    def __init__(self, known: Sequence[Term], last_step: int) -> None:
        self.step = self._last = last_step
        self.new_errors = 0
        self._scores = {
            term.key: list(self._faded(_Sighting(term.slow, term.fast), term.step)) for term in known
        }
        self._origins = {term.key: (term.text, term.source, term.defined) for term in known}
        self._scanner = terms.Scanner()

    def read_text(self, passage: Passage) -> None:
        if passage.kind in ("user", "assistant", "notes"):
            self._scan(passage.typed or passage.text, _SAID, f"said by the {passage.kind}")
        elif passage.kind != "media":
            source = "thinking" if passage.kind == "thinking" else "from the host"
            self._scan(_TAG.sub(" ", passage.text[:_SCANNED_CHARS]), _PRINTED, source)

    def read_call(self, call: Call, source: str) -> None:
        command = actions.without_plumbing(actions.command_of(call))
        text = "\n".join(value for key, value in call.fields.items() if not key.endswith(".status"))[
            :_SCANNED_CHARS
        ]
        self._scan(text, _TYPED, source)
        if not command or "<<" in command:
            self._count(terms.definitions(text), _DEFINED, source, defines=True)
            self._count(terms.constants(text), _VALUE, source, defines=True)
        elif len(command) < 120 and actions.is_worth_repeating(command):
            self._count([(command, f"`{command}`")], _TYPED, COMMANDS)

    def read_result(self, call: Call | None, result: Result, source: str) -> None:
        text = result.text[:_SCANNED_CHARS]
        self._count(terms.data_fields(text), _READ, source)
        is_printed = call is not None and actions.command_of(call) and not actions.shows_content(call)
        self._scan(terms.without_field_names(text), _PRINTED if is_printed else _READ, source)
        error = outputs.outcome_of(call, result).error
        if error:
            self.new_errors += error not in self._scores
            # A failed edit says only that the agent misquoted a file.
            sighting = _DEFINED if call and actions.path_of(call) else _TYPED
            self._count([(error, actions.one_line(error, 140))], sighting, ERRORS, defines=True)

    def best(self) -> tuple[Term, ...]:
        scores = self._scores
        likely = {key: chance for key in scores if (chance := _chance(key, sum(scores[key]))) > _NEGLIGIBLE}
        keys = heapq.nlargest(_KEPT_TERMS, likely, key=lambda key: (likely[key] / (len(key) + 20), key))
        return tuple(
            Term(key, text, source, round(scores[key][0], 4), round(scores[key][1], 4), self._last, defined)
            for key in self._without_long_series(keys)
            for text, source, defined in [self._origins[key]]
        )

    def _without_long_series(self, keys: list[str]) -> Iterator[str]:
        """Of a column of ids that was only seen, a few show the pattern, and `recall` has the rest."""
        counts: Counter[tuple[str, str]] = Counter()
        for key in keys:
            series = self._origins[key][1], _SERIAL.sub("#", key) if _DIGIT.search(key) else key
            counts[series] += 1
            if counts[series] <= _SERIES_LENGTH or self._scores[key][0] >= _SAID.slow:
                yield key

    def _faded(self, sighting: _Sighting, step: int) -> tuple[float, float]:
        age = max(0, self._last - step)
        return sighting.slow * 0.5 ** (age / _SLOW_HALF_LIFE), sighting.fast * 0.5 ** (age / _FAST_HALF_LIFE)

    def _scan(self, text: str, sighting: _Sighting, source: str) -> None:
        if sum(self._faded(sighting, self.step)) > _NEGLIGIBLE:
            self._count(self._scanner.scan(text[:_SCANNED_CHARS]).items(), sighting, source)

    def _count(
        self, found: Iterable[tuple[str, str]], sighting: _Sighting, source: str, *, defines: bool = False
    ) -> None:
        slow, fast = self._faded(sighting, self.step)
        for key, text in found:
            scores = self._scores.get(key)
            if scores is None or defines:
                self._origins[key] = (text, source, defines)
            if scores is None:
                self._scores[key] = [slow, fast]
            else:
                scores[0] += slow
                scores[1] += fast


def _chance(key: str, score: float) -> float:
    """Hyphenated words are mostly prose, which any reader could spell."""
    return score / 3 if "-" in key and key.replace("-", "").isalpha() else score


def _source(call: Call) -> str:
    """Short, and the same for similar calls, since each source opens a line."""
    command = actions.command_of(call)
    paths = {path for path, _ in touches(call, None)} or {actions.path_of(call)} - {""}
    if len(paths) == 1:
        return actions.one_line("/".join(paths.pop().split("/")[-2:]), 80)
    if paths:
        return "files read" if actions.shows_content(call) else "files changed"
    if command:
        program = command.split(maxsplit=2)[:2]
        return f"`{actions.one_line(' '.join(program if program[-1].isalpha() else program[:1]), 30)}`"
    return actions.describe(call, 44)
