"""Long chats as quizzes, in which a short literal answer is its own evidence.

A chat is a JSON object with `messages` and `questions`. Each question has `question`, `answer` and
`evidence`, the indexes of the messages that hold the answer.
"""

import json
import re
from pathlib import Path

from bench.conversations import Stretch, text_of
from bench.question_sets import Question, Quiz

MAX_ANSWER_WORDS = 5

_WORD = re.compile(r"[^\W_]+")


def load_chats(folder: Path) -> list[Quiz]:
    quizzes = [quiz for quiz in map(_load, sorted(folder.glob("*.json"))) if quiz.questions]
    if not quizzes:
        raise ValueError(f"No chat in {folder} has a question with a short literal answer.")
    return quizzes


def holds_words(text: str, answer: str) -> bool:
    """Whole words only, since an answer such as "art" is part of many others."""
    return _words(answer) in _words(text)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _load(path: Path) -> Quiz:
    try:
        chat = json.loads(path.read_bytes())
        messages, questions = chat["messages"], []
        for entry in chat["questions"]:
            answer = str(entry["answer"])
            is_short = 0 < len(_WORD.findall(answer)) <= MAX_ANSWER_WORDS
            places = [at for at in entry["evidence"] if holds_words(text_of(messages[at]["content"]), answer)]
            if is_short and places:
                questions.append(
                    Question(
                        conversation=path.stem,
                        type="detail",
                        message=max(places),
                        question=entry["question"],
                        answer=answer,
                        evidence=[answer],
                    )
                )
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not a chat with questions: {error!r}") from error
    return Quiz(Stretch(path.stem, messages), questions)
