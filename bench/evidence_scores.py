"""The scorer: which of the phrases that an answer rests on are still in the summary?"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import mean

from bench.question_sets import Question, Quiz
from bench.summaries import MANY_ROUNDS, Summary, summarize

Holds = Callable[[str, str], bool]

# An underscore inside a name is no emphasis.
_IGNORED = re.compile(r"[\s*`]+|(?<![^\W_])_+|_+(?![^\W_])")


@dataclass(frozen=True)
class Finding:
    question: Question
    lost: list[list[str]]
    """Each lost phrase, as the list of its alternatives."""

    @property
    def share(self) -> float:
        return 1 - len(self.lost) / len(self.question.evidence)


@dataclass(frozen=True)
class Score:
    """The findings on one conversation."""

    name: str
    one_round: list[Finding]
    five_rounds: list[Finding]
    first_half: list[Finding]
    """Those of `five_rounds` whose question is on the first half."""
    tokens_one_round: int
    tokens_five_rounds: int


@dataclass(frozen=True)
class Totals:
    """Shares are means over questions, and tokens over conversations."""

    questions: int
    one_round: float
    five_rounds: float
    first_half_questions: int
    first_half: float | None
    tokens_one_round: float
    tokens_five_rounds: float


def holds_phrase(text: str, phrase: str) -> bool:
    return _plain(phrase) in _plain(text)


@lru_cache(maxsize=16)
def _plain(text: str) -> str:
    return _IGNORED.sub("", text).casefold()


def score(quiz: Quiz, holds: Holds = holds_phrase) -> Score:
    once, often = summarize(quiz.stretch.messages), summarize(quiz.stretch.messages, MANY_ROUNDS)
    first, last = _search(quiz, once, holds), _search(quiz, often, holds)
    early = [finding for finding in last if quiz.is_on_first_half(finding.question)]
    return Score(quiz.stretch.name, first, last, early, once.tokens, often.tokens)


def _search(quiz: Quiz, summary: Summary, holds: Holds) -> list[Finding]:
    findings = []
    for question in quiz.questions:
        phrases = ([entry] if isinstance(entry, str) else entry for entry in question.evidence)
        lost = [forms for forms in phrases if not any(holds(summary.text, form) for form in forms)]
        findings.append(Finding(question, lost))
    return findings


def add_up(scores: Sequence[Score]) -> Totals:
    once, early = _shares(s.one_round for s in scores), _shares(s.first_half for s in scores)
    return Totals(
        questions=len(once),
        one_round=mean(once),
        five_rounds=mean(_shares(s.five_rounds for s in scores)),
        first_half_questions=len(early),
        first_half=mean(early) if early else None,
        tokens_one_round=mean(s.tokens_one_round for s in scores),
        tokens_five_rounds=mean(s.tokens_five_rounds for s in scores),
    )


def _shares(groups: Iterable[list[Finding]]) -> list[float]:
    return [finding.share for findings in groups for finding in findings]
