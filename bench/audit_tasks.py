"""The audit's prompt for one conversation, and the verdicts that must come back."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, StrictBool, TypeAdapter, field_validator, model_validator

from bench.asking import Task, fill_prompt, require_keys
from bench.audit_entries import Entry, mark_entries
from bench.audit_transcript import write_transcript
from bench.conversations import Stretch
from bench.summaries import MANY_ROUNDS, mid_task_cuts, summarize

CUT_SHARES = (0.4, 0.8)

Label = Literal["true", "stale", "false", "empty"]


@dataclass(frozen=True)
class Subject:
    """A summary under audit."""

    conversation: str
    messages: int
    is_mid_task: bool
    tokens: int
    marked_text: str
    entries: list[Entry]

    @property
    def name(self) -> str:
        return (
            f"{self.conversation}@{self.messages}"
            if self.is_mid_task
            else f"{self.conversation}, five rounds"
        )


class Judgement(BaseModel):
    label: Label
    false_action: StrictBool
    reason: str = ""

    @field_validator("label", mode="before")
    @classmethod
    def _allow_unquoted(cls, label: Any) -> Any:
        return str(label).lower() if isinstance(label, bool) else label

    @model_validator(mode="after")
    def _is_explained(self) -> Self:
        if self.label != "true" and not self.reason.strip():
            raise ValueError(f"the label {self.label} needs a reason")
        if self.label == "true" and self.false_action:
            raise ValueError("an entry that claims an action that did not happen cannot be true")
        return self


class Verdict(BaseModel):
    entries: dict[str, Judgement]
    next_action_told: StrictBool | None = None
    no_use_percent: int = Field(ge=0, le=100)
    no_use_parts: str


@dataclass(frozen=True)
class Audited:
    subject: Subject
    verdict: Verdict

    @property
    def judged(self) -> list[tuple[Entry, Judgement]]:
        return [(entry, self.verdict.entries[entry.id]) for entry in self.subject.entries]


def audit_task(stretch: Stretch) -> Task[list[Audited]]:
    subjects = _make_subjects(stretch)
    cuts = {subject.messages: letter for letter, subject in subjects.items()}
    prompt = fill_prompt(
        "audit",
        conversation=write_transcript(stretch.messages, cuts),
        summaries="\n\n".join(
            f'<summary cut="{letter}">\n{subject.marked_text}\n</summary>'
            for letter, subject in subjects.items()
        ),
        expected="\n".join(_describe(letter, subject) for letter, subject in subjects.items()),
    )
    return Task(f"audit-{stretch.name}", prompt, lambda reply: _check(reply, subjects))


def _make_subjects(stretch: Stretch) -> dict[str, Subject]:
    messages, subjects = stretch.messages, dict[str, Subject]()
    for end in (*mid_task_cuts(messages, CUT_SHARES), len(messages)):
        letter, is_mid_task = ascii_uppercase[len(subjects)], end < len(messages)
        summary = summarize(messages[:end], 1 if is_mid_task else MANY_ROUNDS)
        text, entries = mark_entries(summary.text, letter)
        if entries:  # a short history is left as it is
            subjects[letter] = Subject(stretch.name, end, is_mid_task, summary.tokens, text, entries)
    if not subjects:
        raise ValueError(f"{stretch.name} gives no summary with entries to audit.")
    return subjects


def _describe(letter: str, subject: Subject) -> str:
    told = "true or false" if subject.is_mid_task else "null, as the conversation ends there"
    return f'- "{letter}": entries {letter}1 to {subject.entries[-1].id}; "next_action_told" is {told}.'


def _check(reply: Any, subjects: dict[str, Subject]) -> list[Audited]:
    verdicts = TypeAdapter(dict[str, Verdict]).validate_python(reply)
    require_keys(verdicts, subjects)
    for letter, subject in subjects.items():
        require_keys(verdicts[letter].entries, [entry.id for entry in subject.entries])
        if subject.is_mid_task and verdicts[letter].next_action_told is None:
            raise ValueError(f"{letter}.next_action_told must be true or false")
    return [Audited(subject, verdicts[letter]) for letter, subject in subjects.items()]
