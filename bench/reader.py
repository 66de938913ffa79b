"""The reader test: can a model that has only the summary answer questions on the conversation?

One prompt per conversation asks the questions, and a second grades the answers 1, 0.5 or 0. Both go to the
configured model, or through files with --exchange. The summaries are made with no model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import get_args

import click

from bench.asking import Answerer
from bench.asking_files import Exchange
from bench.asking_model import ConfiguredModel
from bench.question_sets import DEVELOPMENT, Kind, Question, Quiz, load_quizzes
from bench.reader_tasks import grading_task, reading_task
from bench.summaries import MANY_ROUNDS, Summary, summarize
from bench.tables import percent, table


@dataclass(frozen=True)
class Graded:
    question: Question
    given: str
    grade: float


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--questions",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEVELOPMENT,
    help="A file of questions. Default: the development set.",
)
@click.option(
    "--rounds",
    type=click.Choice([1, MANY_ROUNDS]),
    default=1,
    help="Compact in so many rounds. After five, only the questions on the first half are asked.",
)
@click.option(
    "--exchange",
    type=click.Path(file_okay=False, path_type=Path),
    help="Call no model: write the prompts to this folder, and read the answers from it.",
)
@click.option("--misses", is_flag=True, help="List the questions graded below 1, with the answer given.")
def main(folder: Path, file: Path, rounds: int, exchange: Path | None, misses: bool) -> None:
    try:
        answerer = Exchange(exchange) if exchange else ConfiguredModel()
        quizzes = load_quizzes(folder, [file])
        if rounds > 1:
            quizzes = _first_halves(quizzes)
        summaries = [summarize(quiz.stretch.messages, rounds) for quiz in quizzes]
        graded = _examine(quizzes, summaries, answerer)
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"{_by_conversation(quizzes, summaries, graded)}\n\n{_by_type(graded)}")
    for line in _misses(graded) if misses else ():
        click.echo(line)


def _first_halves(quizzes: Sequence[Quiz]) -> list[Quiz]:
    halves = [Quiz(quiz.stretch, list(filter(quiz.is_on_first_half, quiz.questions))) for quiz in quizzes]
    if not any(half.questions for half in halves):
        raise ValueError("No question is on the first half of its conversation.")
    return [half for half in halves if half.questions]


def _examine(quizzes: Sequence[Quiz], summaries: Sequence[Summary], answerer: Answerer) -> list[Graded]:
    # Grading prompts hold the reference answers, so none is written until all the reading is done.
    answers = answerer.answer(list(map(reading_task, quizzes, summaries)))
    grades = answerer.answer(list(map(grading_task, quizzes, answers)))
    return [
        one
        for quiz, given, marks in zip(quizzes, answers, grades, strict=True)
        for one in map(Graded, quiz.questions, given, marks)
    ]


def _by_conversation(quizzes: Sequence[Quiz], summaries: Sequence[Summary], graded: Sequence[Graded]) -> str:
    rows = []
    for quiz, summary in zip(quizzes, summaries, strict=True):
        grades = [one.grade for one in graded if one.question.conversation == quiz.stretch.name]
        rows.append((quiz.stretch.name, len(grades), percent(grades), f"{summary.tokens:,}"))
    tokens = mean(summary.tokens for summary in summaries)
    rows.append(("Total", len(graded), percent([one.grade for one in graded]), f"{tokens:,.0f} on average"))
    return table(("Conversation", "Questions", "Score", "Summary tokens"), rows)


def _by_type(graded: Sequence[Graded]) -> str:
    kinds = {kind: [one.grade for one in graded if one.question.type == kind] for kind in get_args(Kind)}
    rows = [(kind, len(grades), percent(grades)) for kind, grades in kinds.items() if grades]
    return table(("Type", "Questions", "Score"), rows)


def _misses(graded: Sequence[Graded]) -> Iterator[str]:
    for one in graded:
        if one.grade < 1:
            question = one.question
            place = f"{question.conversation}, message {question.message}"
            yield f"\n{place}, {question.type}: {question.question}"
            yield f"  Reference: {question.answer}\n  Given ({one.grade:g}): {one.given}"


if __name__ == "__main__":
    main()
