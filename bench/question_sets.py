"""Questions on saved conversations, each with its answer and the phrases that the answer rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from bench.conversations import Stretch, load_folder

DEVELOPMENT = Path(__file__).parent / "questions" / "development.json"

Kind = Literal["intent", "artifact", "decision", "error", "state", "detail"]
_Phrase = Annotated[str, Field(pattern=r"[^\s*_`]")]  # one of nothing but markup would be found anywhere


class Question(BaseModel):
    conversation: str
    type: Kind
    message: int = Field(ge=0)
    """The index of the last message that the answer needs."""
    question: str
    answer: str
    evidence: list[_Phrase | Annotated[list[_Phrase], Field(min_length=1)]] = Field(min_length=1)
    """An inner list holds alternatives."""


@dataclass(frozen=True)
class Quiz:
    """A conversation and the questions on it."""

    stretch: Stretch
    questions: list[Question]

    def is_on_first_half(self, question: Question) -> bool:
        """A state is left out, since the second half is expected to overtake it."""
        return question.type != "state" and question.message < len(self.stretch.messages) / 2


def load_quizzes(folder: Path, files: Sequence[Path]) -> list[Quiz]:
    questions = [question for path in files for question in _read(path)]
    stretches = load_folder(folder)
    quizzes = [
        Quiz(find_stretch(stretches, name), [q for q in questions if q.conversation == name])
        for name in dict.fromkeys(question.conversation for question in questions)
    ]
    for quiz in quizzes:
        last = max(question.message for question in quiz.questions)
        if last >= len(quiz.stretch.messages):
            raise ValueError(f"A question names message {last}, past the end of {quiz.stretch.name}.")
    return quizzes


def find_stretch(stretches: Sequence[Stretch], name: str) -> Stretch:
    found = [stretch for stretch in stretches if stretch.name == name]
    if len(found) != 1:
        raise ValueError(
            f"The folder has {len(found) or 'no'} conversations named {name}. "
            "A name is a file's stem, # and the number of a stretch, as in talk#1."
        )
    return found[0]


def _read(path: Path) -> list[Question]:
    try:
        questions = TypeAdapter(list[Question]).validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"{path} is no list of questions: {problem['msg']} at {problem['loc']}") from None
    if not questions:
        raise ValueError(f"{path} has no questions.")
    return questions
