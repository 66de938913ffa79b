"""The steps under summary as the readers see them: calls as exchanges, and prose as statements."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from hermes_mcp.events.calls import find_command, find_touches, is_ours, shows_content
from hermes_mcp.events.outcomes import find_tally, has_failed
from hermes_mcp.model.conversation import Call, Result, Step
from hermes_mcp.model.memory import Item
from hermes_mcp.summarizers.base import Assignment
from hermes_mcp.summary.files import get_file_name
from hermes_mcp.text.language import Cue, find_cues, split_sentences

Text = TypeVar("Text", bound=str)
STATEMENT_CHARS = 420
_READ_CHARS = 12_000
_SEARCHED_CHARS = 1_000_000
"""How much of a reply is searched for thinking in tags: more than a model writes at once."""
_SHORT_CODE_CHARS = 100
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<function=.*?(?:</function>|\Z)", re.DOTALL)
_DECORATION = re.compile(r"\*\*|[✅✓✔🎉✨]\ufe0f?")
_FILE_LINK = re.compile(r"\[([^\]]{1,300})\]\((?:</[^>]{1,400}>|/(?:[^()\s]|\([^()\s]*\)){1,400})\)")
_HEADING = re.compile(r"#{1,6} +(.*?):?|\*\*([^*]+?):?\*\*:?")
_ENTRY = re.compile(r"[-*•+] +|(?=\d{1,2}[.)] )|\| *")
_STOPS = ".:;!?。！？"


_FILLERS = r"(?:(?:ok(?:ay)?|good|great|perfect|right|now|next|first|then|finally|also|and|so)\b\W+)*"
_INTENT = r"(?:let['’]?(?: me|s)|(?:i|we)(?:['’]ll| will| (?:also )?need to| should|['’]m going to))\b"
_ANNOUNCEMENT = re.compile(rf"\W*{_FILLERS}{_INTENT}", re.IGNORECASE)
_LEAD_IN = re.compile(rf"^{_FILLERS}(?:{_INTENT} )?{_FILLERS}", re.IGNORECASE)
_OPEN_WORK_HEADING = re.compile(r"\W*(?:\w+ )?(?:next|remaining|todo|to do|follow-?ups?)\b", re.IGNORECASE)
_PLAN_LEAD = re.compile(r"plan|steps|need|will|['’]ll|let me|to do|remain")
_EXACT = re.compile(r"`[^`]+`|[a-z][A-Z]\w*|\w_\w+|\w[/.][a-z]\w+|\d[\d.,]*\b(?![.)] )", re.ASCII)


_CLOSING_TOOL = re.compile(r"attempt_completion|plan_mode_respond|final_answer|task_done|finish|respond")
_THINKING_TOOL = re.compile(r"think|.*sequential_?thinking")
_TAGGED_THINKING = re.compile(r"<think(?:ing)?>(.*?)(?:</think(?:ing)?>|\Z)", re.DOTALL)


def split_statements(markdown: str) -> list[str]:
    """Split Markdown into sentences, but keep a list with the line that leads into it."""
    found: list[str] = []
    heading, in_list = "", False
    for raw in _NOT_PROSE.sub(_keep_short_code, markdown[:_READ_CHARS]).splitlines():
        line = " ".join(raw.split())
        if titled := _HEADING.fullmatch(line):
            heading, in_list = f"{titled[1] or titled[2]}: ", False
        elif re.search(r"\w", line):
            entry = _ENTRY.match(line)
            text = heading + line[entry.end() if entry else 0 :].rstrip("| ")
            text = _FILE_LINK.sub(r"\1", _DECORATION.sub("", text)).strip()
            goes_on = bool(found) and not heading and (found[-1].endswith(":") or (entry and in_list))
            parts = [part.strip() for part in split_sentences(text, STATEMENT_CHARS)]
            if entry and len(text) <= STATEMENT_CHARS:
                parts = [text]
            if not parts:  # a link with a blank label
                continue
            if goes_on and len(found[-1]) + len(parts[0]) < STATEMENT_CHARS and (entry or text[0] == "`"):
                parts[0] = join_statements([found.pop(), parts[0]])
            found += filter(None, parts)
            heading, in_list = "", bool(entry)
    return found


def join_statements(parts: Sequence[str]) -> str:
    """Join statements, with a semicolon after a line of a list, which ends with no stop."""
    return "".join(part + (" " if part[-1] in _STOPS else "; ") for part in parts)[:-1].removesuffix(";")


def group_statements(found: Iterable[Text], limit: int = STATEMENT_CHARS) -> list[list[Text]]:
    parts: list[list[Text]] = []
    for statement in found:
        if not parts or sum(map(len, parts[-1])) + len(statement) > limit:
            parts.append([])
        parts[-1].append(statement)
    return parts


def _keep_short_code(block: re.Match[str]) -> str:
    code = block[0].partition("\n")[2].removesuffix("```").strip()
    is_short = block[0].startswith("```") and 0 < len(code) <= _SHORT_CODE_CHARS
    return f"`{' '.join(code.split())}`" if is_short else ""


class Statement(str):
    """One statement of the assistant's, judged by its cue words and its exact strings."""

    @property
    def is_question(self) -> bool:
        return self.endswith(("?", "？"))

    @cached_property
    def _cues(self) -> set[Cue]:
        return find_cues(self)

    @cached_property
    def worth(self) -> float:
        """How much it tells: about 0 for filler, 1 for a fact, 3 or more for a reasoned choice with names."""
        cues = self._cues
        score = 0.45 * min(len(_EXACT.findall(self)), 4) + min(len(self.encode()), 120) / 200
        score += 1.5 * ("reason" in cues) + ("choice" in cues) + 0.5 * ("finding" in cues)
        if _ANNOUNCEMENT.match(self):
            score -= 0.3 if self.is_intent else 1.4
        return score - (isinstance(self, Thought) and ("doubt" in cues or self.is_question))

    @property
    def is_decision(self) -> bool:
        return not self.is_question and not self._cues.isdisjoint(("reason", "choice"))

    @property
    def is_intent(self) -> bool:
        """Whether it announces something other than a look at something."""
        found = _ANNOUNCEMENT.match(self)
        return found is not None and "looking" not in find_cues(self[found.end() :][:24])

    @property
    def is_next_step(self) -> bool:
        return "open_work" in self._cues or bool(_OPEN_WORK_HEADING.match(self))

    @property
    def is_plan(self) -> bool:
        lead, first, rest = self.partition(" 1. ")
        return bool(first and " 2. " in rest and _PLAN_LEAD.search(lead.lower()))

    @property
    def without_lead_in(self) -> str:
        """The statement without its opening: `Now let me add X:` says no more than `add X`."""
        return _LEAD_IN.sub("", self).rstrip(".:")


class Thought(Statement):
    """A statement made in thinking. That wavers, so what it only wonders about is worth less."""


@dataclass(frozen=True)
class Exchange:
    """One call with its result, and what was read from the two."""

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
        """Whether the tool is neither a shell nor a file tool: an API, a search, another agent."""
        return not (self.command or self.changed or shows_content(self.call))


@dataclass(frozen=True)
class Speech:
    """What the assistant said in one step, as plain statements."""

    said: list[Statement]
    thought: list[Statement]
    closes_turn: bool


class Stretch:
    """The steps of one assignment, and what the readers have quoted or retired so far."""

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
        """Join as many of the statements as fit and are not quoted yet. No later item will repeat them."""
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
    text = step.join_texts("assistant")[:_SEARCHED_CHARS]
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
