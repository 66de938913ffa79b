"""The steps under summary, with what several readers need to know about them worked out once."""

import re
from dataclasses import dataclass
from functools import cached_property

from hermes_mcp.events.calls import find_command, find_touches, is_ours, shows_content
from hermes_mcp.events.outcomes import find_tally, has_failed
from hermes_mcp.model.conversation import Call, Result, Step
from hermes_mcp.model.memory import Item
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive.statements import (
    Statement,
    Thought,
    group_statements,
    join_statements,
    split_statements,
)
from hermes_mcp.summary.files import get_file_name

_CLOSING_TOOL = re.compile(r"attempt_completion|plan_mode_respond|final_answer|task_done|finish|respond")
_THINKING_TOOL = re.compile(r"think|.*sequential_?thinking")
_TAGGED_THINKING = re.compile(r"<think(?:ing)?>(.*?)(?:</think(?:ing)?>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Exchange:
    step: int
    call: Call
    result: Result | None
    command: str
    failed: bool
    changed: list[str]
    """The files that it created, edited or deleted."""
    read: list[str]

    @cached_property
    def tally(self) -> str:
        return find_tally(self.call, self.result) if self.command and self.result else ""

    @property
    def is_service(self) -> bool:
        """Neither a shell nor a file tool: an API, a search, another agent."""
        return not (self.command or self.changed or shows_content(self.call))


@dataclass(frozen=True)
class Speech:
    """What the assistant said in one step, as plain statements."""

    said: list[Statement]
    thought: list[Statement]
    closes_turn: bool


class Stretch:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.steps = dict(enumerate(assignment.steps, assignment.first_step))
        self.last = assignment.first_step + len(assignment.steps) - 1
        self.retired: set[str] = set()
        """Topics whose old items no longer hold."""
        self.quoted: set[str] = set()
        """Statements, and refs of calls, that an item already has."""

    def find_earlier(self, topic_prefix: str) -> list[Item]:
        return [item for item in self.assignment.previous.items if item.topic.startswith(topic_prefix)]

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return [
            _read_exchange(number, call, result)
            for number, step in self.steps.items()
            for call, result in step.pair_calls()
            if not any(tool.fullmatch(call.tool) for tool in (_CLOSING_TOOL, _THINKING_TOOL))
            and not is_ours(call)
        ]

    @cached_property
    def speeches(self) -> dict[int, Speech]:
        return {number: _read_speech(step) for number, step in self.steps.items() if step.role == "assistant"}

    def quote(self, chosen: list[Statement], limit: int) -> str:
        """As many of the statements as fit and are not quoted yet. No later item will repeat them."""
        fresh = [statement for statement in chosen if statement not in self.quoted]
        taken = next(iter(group_statements(fresh, limit)), [])
        self.quoted.update(taken)
        return join_statements(taken)


def join_file_names(paths: list[str], limit: int = 8) -> str:
    names = list(dict.fromkeys(map(get_file_name, paths)))
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")


def _read_exchange(number: int, call: Call, result: Result | None) -> Exchange:
    failed = result is not None and has_failed(call, result)
    touched = [] if failed else find_touches(call, result)
    changed = [path for path, action in touched if action != "read"]
    read = [path for path, action in touched if action == "read"]
    return Exchange(number, call, result, find_command(call), failed, changed, read)


def _read_speech(step: Step) -> Speech:
    text = step.join_texts("assistant")
    said, thought = (
        [_TAGGED_THINKING.sub("", text)],
        [step.join_texts("thinking"), *_TAGGED_THINKING.findall(text)],
    )
    closes_turn = not step.calls
    for call in step.calls:
        longest = max(call.fields.values(), key=len, default="")
        if _CLOSING_TOOL.fullmatch(call.tool):
            said.append(call.fields.get("result") or longest)
            closes_turn = True
        elif _THINKING_TOOL.fullmatch(call.tool):
            thought.append(longest)
        elif isinstance(plan := call.fields.get("plan"), str):
            said.append(plan)
    return Speech(
        [*map(Statement, split_statements("\n".join(said)))],
        [*map(Thought, split_statements("\n".join(thought)))],
        closes_turn,
    )


def is_planning(call: Call) -> bool:
    return bool(re.search(r"todo|plan|task_?(?:create|update|list|get)", call.tool.lower()))
