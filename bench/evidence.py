"""Evidence kept: how many of the phrases that a question's answer rests on are in the summary.

It calls no model. Case, whitespace, emphasis and backticks are ignored. A question scores the share of its
phrases found, and the figures are means over questions.

In a chat, a question counts if its answer has at most five words and occurs word for word in one of its
evidence messages. It is kept if the summary has those words in a row, anywhere.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from bench.evidence_chats import holds_words, load_chats
from bench.evidence_scores import Score, Totals, add_up, score
from bench.question_sets import DEVELOPMENT, load_quizzes
from bench.tables import table

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_COLUMNS = ("Questions", "One round", "Five rounds", "First half, five rounds", "Tokens, one", "Tokens, five")


def measure(folder: Path, files: Sequence[Path] = (DEVELOPMENT,)) -> Totals:
    """The totals on the questions in `files`, for a test to hold against floors."""
    return add_up(_score_conversations(folder, files))


def measure_chats(folder: Path) -> Totals:
    return add_up(_score_chats(folder))


@click.command(help=__doc__)
@click.argument("folder", type=_FOLDER)
@click.option(
    "--questions",
    "files",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="A file of questions; repeatable. Default: the development set.",
)
@click.option("--chats", type=_FOLDER, help="Also score the chats with questions in this folder.")
@click.option("--misses", is_flag=True, help="List each lost phrase, with its question and message.")
def main(folder: Path, files: Sequence[Path], chats: Path | None, misses: bool) -> None:
    try:
        groups = {"Conversation": _score_conversations(folder, files or (DEVELOPMENT,))}
        if chats:
            groups["Chat"] = _score_chats(chats)
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    click.echo("\n\n".join(_table(title, scores) for title, scores in groups.items()))
    for scores in groups.values() if misses else ():
        for line in _misses(scores):
            click.echo(line)


def _score_conversations(folder: Path, files: Sequence[Path]) -> list[Score]:
    return [score(quiz) for quiz in load_quizzes(folder, files)]


def _score_chats(folder: Path) -> list[Score]:
    return [score(quiz, holds_words) for quiz in load_chats(folder)]


def _table(title: str, scores: Sequence[Score]) -> str:
    rows = [_row(one.name, add_up([one])) for one in scores]
    return table((title, *_COLUMNS), [*rows, _row("Total", add_up(scores))])


def _row(name: str, totals: Totals) -> Sequence[object]:
    return (
        name,
        totals.questions,
        f"{totals.one_round:.1%}",
        f"{totals.five_rounds:.1%}",
        "" if totals.first_half is None else f"{totals.first_half:.1%} of {totals.first_half_questions}",
        f"{totals.tokens_one_round:,.0f}",
        f"{totals.tokens_five_rounds:,.0f}",
    )


def _misses(scores: Sequence[Score]) -> Iterator[str]:
    for one in scores:
        for once, often in zip(one.one_round, one.five_rounds, strict=True):
            question = once.question
            if once.lost or often.lost:
                yield f"\n{one.name}, message {question.message}, {question.type}: {question.question}"
            for forms in [*once.lost, *(forms for forms in often.lost if forms not in once.lost)]:
                when = {"one round": once.lost, "five rounds": often.lost}
                rounds = " and ".join(name for name, lost in when.items() if forms in lost)
                yield f"  {' OR '.join(map(repr, forms))}  (lost in {rounds})"


if __name__ == "__main__":
    main()
