"""Search: does `recall` show the messages that answer a question?

Each chat in CHATS is compacted with no tail, and each of its questions goes to `recall` with
max_chars=4000. A question scores the share of its evidence messages that the page shows whole.

Paraphrases are facts planted in each conversation, and questions that share no content word with them.
One is found if its fact is whole in the first 2,000 characters.
"""

import asyncio
import json
import random
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click

from bench.conversations import Message, load_folder, text_of
from bench.needed_later import count_tokens
from bench.postgres import Postgres, scratch_postgres
from bench.product import scratch_compactor, wait_for_vectors
from bench.tables import percent, table

PARAPHRASES = Path(__file__).with_name("questions") / "paraphrases.json"
DISTRACTORS = PARAPHRASES.with_name("distractors.json")
PAGE_CHARS, OPENING_CHARS = 4_000, 2_000

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_LONGEST_STRETCHES = 3


@dataclass(frozen=True)
class Question:
    text: str
    evidence: list[str]
    group: str
    """The row that it counts in."""


@dataclass(frozen=True)
class Haystack:
    messages: list[Message]
    questions: list[Question]


@dataclass(frozen=True)
class Answer:
    question: Question
    missed: list[str]
    seconds: float

    @property
    def score(self) -> float:
        return 1 - len(self.missed) / len(self.question.evidence)


def load_chats(folder: Path) -> list[Haystack]:
    chats = []
    for path in sorted(folder.glob("*.json")):
        try:
            chat = json.loads(path.read_bytes())
            texts = [text_of(message["content"]) for message in chat["messages"]]
            questions = [
                Question(entry["question"], [texts[at] for at in entry["evidence"]], path.stem)
                for entry in chat["questions"]
                if entry["evidence"]
            ]
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} is not a chat with questions: {error!r}") from error
        chats.append(Haystack(chat["messages"], questions))
    if not chats:
        raise ValueError(f"There is no chat in {folder}.")
    return chats


def plant_paraphrases(messages: list[Message], which: str, setting: str) -> Haystack:
    """Spread one set's facts and the distractors over a conversation, each before one of its replies.

    Without distractors in its own language, a fact would be found by its language alone.
    """
    facts = [entry for entry in json.loads(PARAPHRASES.read_bytes()) if entry["set"] == which]
    distractors = [text for texts in json.loads(DISTRACTORS.read_bytes()).values() for text in texts]
    extra = [{"role": fact["role"], "content": fact["fact"]} for fact in facts]
    extra += [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(distractors)]
    random.Random(0).shuffle(extra)
    gaps = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    planted = list(messages)
    for number, message in reversed(list(enumerate(extra))):
        planted.insert(gaps[number * len(gaps) // len(extra)], message)
    rows = {True: f"English, in {setting}", False: f"Other languages, in {setting}"}
    questions = [Question(fact["question"], [fact["fact"]], rows[fact["language"] == "en"]) for fact in facts]
    return Haystack(planted, questions)


def ask(
    haystacks: Sequence[Haystack], chars: int, model: str | None = None, postgres: Postgres | None = None
) -> list[Answer]:
    """Put every question to its own conversation, and read the first `chars` of each page."""
    answers = []
    for haystack in haystacks:
        answers += asyncio.run(
            _ask_one(haystack, chars, model, postgres.create_database() if postgres else "")
        )
    return answers


def shows(page: str, text: str) -> bool:
    quoted = " ".join(line.removeprefix(">") for line in page.splitlines())
    return " ".join(text.split()) in " ".join(quoted.split())


async def _ask_one(haystack: Haystack, chars: int, model: str | None, url: str) -> list[Answer]:
    answers = []
    with scratch_compactor(model, url) as (compactor, _):
        await compactor.compress_context(session_id="s", messages=haystack.messages, tail_tokens=0)
        await wait_for_vectors(compactor, "s")
        for question in haystack.questions:
            start = time.perf_counter()
            page = await compactor.recall(query=question.text, session_id="s", max_chars=PAGE_CHARS)
            seconds = time.perf_counter() - start
            missed = [text for text in question.evidence if not shows(page[:chars], text)]
            answers.append(Answer(question, missed, seconds))
    return answers


@click.command(help=__doc__)
@click.argument("chats", type=_FOLDER)
@click.option("--model", help="Search by meaning too, with this hub name or folder. It needs the extra.")
@click.option("--conversations", type=_FOLDER, help="Also plant paraphrases in this folder's three longest.")
@click.option("--set", "which", type=click.Choice(["development", "held_out"]), default="held_out")
@click.option("--misses", is_flag=True, help="List each question with the evidence that was not shown.")
@click.option("--postgres", is_flag=True, help="Store in a scratch PostgreSQL, and not in SQLite.")
def main(
    chats: Path, model: str | None, conversations: Path | None, which: str, misses: bool, postgres: bool
) -> None:
    try:
        haystacks = load_chats(chats)
        planted = [plant_paraphrases(chat.messages, which, "chats") for chat in haystacks]
        stretches = [each.messages for each in load_folder(conversations)] if conversations else []
        longest = sorted(stretches, key=count_tokens)[-_LONGEST_STRETCHES:]
        planted += [plant_paraphrases(messages, which, "agents' work") for messages in longest]
        with scratch_postgres() if postgres else nullcontext() as server:
            results = {
                "Chat": ask(haystacks, PAGE_CHARS, model, server),
                "Paraphrases": ask(planted, OPENING_CHARS, model, server),
            }
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    click.echo("\n\n".join(_table(title, answers) for title, answers in results.items()))
    for answers in results.values() if misses else ():
        for answer in answers:
            for text in answer.missed:
                click.echo(f"\n{answer.question.group}: {answer.question.text}\n  {text}")


def _table(title: str, answers: Sequence[Answer]) -> str:
    groups: dict[str, list[Answer]] = {}
    for answer in answers:
        groups.setdefault(answer.question.group, []).append(answer)
    rows = [
        (
            name,
            len(some),
            percent([answer.score for answer in some]),
            f"{median(answer.seconds for answer in some) * 1000:.0f} ms",
        )
        for name, some in [*sorted(groups.items()), ("Total", answers)]
    ]
    return table((title, "Questions", "Score", "Median time"), rows)


if __name__ == "__main__":
    main()
