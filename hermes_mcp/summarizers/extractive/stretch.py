"""The steps under summary as the readers see them: each a moment, with its events and its statements."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from hermes_mcp.events.calls import describe_call, shorten_command
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.shell import Command, get_base_name
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import Item
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summarizers.extractive.statements import Paragraph, Statement, split_paragraphs

SAID = "said:"
"""Opens the topic of the assistant's findings and remarks, which count for less as the work goes on."""
CLAIM = "claim:"
"""Opens the topic of a report, which the user may yet contradict."""
_NAME_CHARS = 120
_SEARCHED_CHARS = 1_000_000
"""How much of a reply is searched for thinking in tags: more than a model writes at once."""
_TAGGED_THINKING = re.compile(r"<think(?:ing)?>(.*?)(?:</think(?:ing)?>|\Z)", re.DOTALL)


@dataclass
class Moment:
    """One step: what was called in it, and what the assistant said."""

    number: int
    step: Step
    events: list[ToolEvent]
    text: str
    thinking: str
    request: str
    """What the person typed: as a message, or in answer to a report."""
    closes_turn: bool = False
    is_aside: bool = False
    """It is of a turn that no person asked for and that changed nothing, such as the answer to a poll."""
    ends_work: bool = False
    """It commits, or closes a turn that changed something."""
    quoted: set[Statement] = field(default_factory=set)
    """The statements that an entry already has."""

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        return split_paragraphs(self.text) if self.text else []

    @cached_property
    def thoughts(self) -> list[Statement]:
        return list(chain.from_iterable(split_paragraphs(self.thinking))) if self.thinking else []

    @property
    def said(self) -> list[Statement]:
        """The statements that no entry has yet."""
        return [said for paragraph in self.paragraphs for said in paragraph if said not in self.quoted]

    @cached_property
    def has_changes(self) -> bool:
        return any(event.changed or (event.has_effect and event.outcome == "done") for event in self.events)

    def attribute(self, text: str) -> str:
        return f"{self.step.speaker}: {text}" if self.step.speaker and text else text


def read_moments(assignment: Assignment, *, is_idle: bool) -> list[Moment]:
    """Read an assignment's steps and its tail. `is_idle` says that the turn before them has ended."""
    steps, by_step = [*assignment.steps, *assignment.tail], defaultdict(list)
    for number, event in assignment.events:
        by_step[number].append(event)
    moments = [_read_moment(at, step, by_step[at]) for at, step in enumerate(steps, assignment.first_step)]
    unasked: list[Moment] = []
    has_changes = False
    for moment, following in zip(moments, [*steps[1:], None], strict=False):
        # The answer to a report may come as its result, within the step.
        moment.closes_turn &= bool(moment.request) or not (following and following.role == "assistant")
        has_changes |= moment.has_changes
        commits = any(c.effect == "commit" for event in moment.events for c in event.succeeded)
        if has_changes and (moment.closes_turn or commits):
            moment.ends_work, has_changes = True, False
        if moment.request or moment.has_changes:
            unasked, is_idle = [], False
        elif unasked or (is_idle and moment.step.role == "user"):
            unasked.append(moment)
        if moment.closes_turn:
            for aside in unasked:
                aside.is_aside, aside.closes_turn = True, False
            unasked, is_idle = [], True
    return moments


def _read_moment(number: int, step: Step, events: list[ToolEvent]) -> Moment:
    text = step.join_texts("assistant")[:_SEARCHED_CHARS]
    said, thought = (
        [_TAGGED_THINKING.sub("", text)],
        [step.join_texts("thinking"), *_TAGGED_THINKING.findall(text)],
    )
    for event in events:
        if event.kind in ("report", "thinking"):
            words = event.call.fields.get("result") or max(event.call.fields.values(), key=len, default="")
            (said if event.kind == "report" else thought).append(words)
    work = [event for event in events if event.kind not in ("report", "thinking", "ours")]
    answers = (event.result.typed for event in events if event.kind == "report" and event.result)
    request = step.request or "\n".join(filter(None, answers))
    moment = Moment(number, step, work, "\n\n".join(said).strip(), "\n\n".join(thought).strip(), request)
    # A provider's own tools run inside a reply, which then goes on.
    ends_in_words = bool(text) and not any(call.needs_result for call in step.calls)
    if ends_in_words and moment.said and moment.said[-1].is_announcement and moment.said[-1].endswith(":"):
        ends_in_words = False  # it was cut off
    moment.closes_turn = ends_in_words or any(event.kind == "report" for event in events)
    return moment


def retire(step: int, *topics: str) -> Iterator[Item]:
    """Yield an empty entry on each topic, which replaces the earlier one with nothing."""
    return (Item("context", "", 0, step, topic) for topic in topics)


def name_call(event: ToolEvent, command: Command | None, limit: int = _NAME_CHARS) -> str:
    if command:
        return f"`{shorten_command(command.text, limit)}`"
    if event.attempts:
        return f"{event.call.tool[:60]}({', '.join(touch.path for touch in event.attempts[:4])})"
    return describe_call(event.call, limit // 2)


def join_file_names(paths: Iterable[str], limit: int = 8) -> str:
    names = list(dict.fromkeys(map(get_base_name, paths)))
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
