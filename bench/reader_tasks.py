"""The reader test's two prompts: one to answer the questions, and one to grade the answers."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter

from bench.asking import Task, fill_prompt, require_keys
from bench.question_sets import Quiz
from bench.summaries import Summary


def _check_grade(grade: float) -> float:
    if grade not in (0, 0.5, 1):
        raise ValueError("a grade is 1, 0.5 or 0")
    return grade


_ANSWERS = TypeAdapter(dict[str, Annotated[str, Field(pattern=r"\S")]])
_GRADES = TypeAdapter(dict[str, Annotated[float, Field(strict=True), AfterValidator(_check_grade)]])


def reading_task(quiz: Quiz, summary: Summary) -> Task[list[str]]:
    questions = "\n".join(f"{number}. {q.question}" for number, q in enumerate(quiz.questions, 1))
    prompt = fill_prompt("read", summary=summary.text, questions=questions, count=str(len(quiz.questions)))
    return Task(
        f"read-{quiz.stretch.name}", prompt, lambda reply: _in_order(_ANSWERS.validate_python(reply), quiz)
    )


def grading_task(quiz: Quiz, answers: Sequence[str]) -> Task[list[float]]:
    items = {
        number: {"question": question.question, "reference": question.answer, "given": given}
        for number, (question, given) in enumerate(zip(quiz.questions, answers, strict=True), 1)
    }
    prompt = fill_prompt(
        "grade", items=json.dumps(items, indent=1, ensure_ascii=False), count=str(len(items))
    )
    return Task(
        f"grade-{quiz.stretch.name}", prompt, lambda reply: _in_order(_GRADES.validate_python(reply), quiz)
    )


def _in_order(reply: dict[str, Any], quiz: Quiz) -> list[Any]:
    numbers = [str(number) for number in range(1, len(quiz.questions) + 1)]
    require_keys(reply, numbers)
    return [reply[number] for number in numbers]
