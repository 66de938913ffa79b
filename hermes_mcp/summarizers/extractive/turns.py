"""The turns: which request sets the task, what each turn came to, and what its last reply asks."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermes_mcp.model.memory import Item
from hermes_mcp.model.present import Present, Request, Said
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.plans import leave_plans
from hermes_mcp.summarizers.extractive.runs import leave_failures
from hermes_mcp.summarizers.extractive.statements import (
    Statement,
    find_worth,
    join_statements,
    take_statements,
)
from hermes_mcp.summarizers.extractive.stretch import CLAIM, SAID, Moment
from hermes_mcp.text.language import find_cues, find_stems, fit_line, split_sentences, split_words

REQUEST_CHARS = 280
_ASKED_CHARS, _OUTCOME_CHARS, _QUESTION_CHARS, _BARE_CHARS = 90, 300, 480, 20
_ANSWER_WORDS, _LONG_ANSWER_WORDS = 14, 50
"""A longer reply to a question says for itself what it is about, and a still longer one is a new request."""
_SHORT_REPLY_PARAGRAPHS, _MOST_PATHS = 5, 40
_ABOUT_A_FAULT = re.compile(
    r"fix|bug|why|fail|err|crash|slow|wrong|broke|issue|problem|n.t |not "
    r"|arregl|corri|repar|fehler|[^\x00-\x7f]",
    re.I,
)
_GOES_ON = re.compile(
    r"\W*+(?:no|nope|also|and|but|btw|actually|wait|hm+|this|that|it|its|they|same)\b", re.I
)
_ASKS_ABOUT = re.compile(r"\W*+(?:where|what|why|how|which|who|is|are|does|did|will|was)\b", re.IGNORECASE)
_REMINDER = re.compile(r"(?:n.t|not|never) forget", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,.!;、。！，]\s*+")


def follow_turn(present: Present, moment: Moment) -> Iterator[Item]:
    """Fold in what the assistant did about the latest request."""
    request = present.request
    if moment.step.role != "assistant" or moment.is_aside or (request.replied_at and moment.closes_turn):
        _note_late_question(present, moment)
        return
    present.question, request.replied_at = None, 0
    request.changed_at = moment.number if moment.has_changes else request.changed_at
    actions = {path: action for event in moment.events for path, action in event.touches if action != "read"}
    paths = dict.fromkeys([*request.paths, *actions])
    request.paths = [path for path in paths if actions.get(path) != "deleted"][-_MOST_PATHS:]
    if moment.closes_turn:
        yield from _close_turn(present, request, moment)


def _note_late_question(present: Present, moment: Moment) -> None:
    """Note a question that is asked outside a turn, as in an alert that answers a poll."""
    if moment.said and moment.said[-1].is_question and (asked := _find_left_open(moment, has_changes=False)):
        present.question = Said(moment.number, join_statements(asked))


def _close_turn(present: Present, request: Request, moment: Moment) -> Iterator[Item]:
    """Yield the turn's one line: the request, the cause and the outcome."""
    for answered in (request, present.task or request):
        answered.replied_at = answered.replied_at or moment.number
    left_open = _find_left_open(moment, has_changes=bool(request.changed_at))
    present.question = Said(moment.number, join_statements(left_open)) if left_open else None
    present.intent = present.aim = present.outline = None
    request.is_waiting = bool(left_open) and not (request.changed_at or "done" in moment.said[0].cues)
    told = [
        s
        for s in moment.said
        if s.worth
        and not (
            s.is_open_work
            or (s.is_announcement and s.worth < weights.TELLING)
            or (s.is_decision and "decided" in s.cues)
        )
    ]
    outcome = take_statements([said for said in told if not said.endswith(":")] or told, _OUTCOME_CHARS)
    moment.quoted.update(outcome, (said for said in left_open if said.is_open_work))
    has_request = request.changed_at and _strip_assent(request.text)
    has_cause = request.cause and _ABOUT_A_FAULT.search(request.text) and request.cause not in moment.text
    if not (outcome := outcome or (moment.said[:1] if has_cause else [])):
        return
    is_proposal = not request.changed_at and any("proposal" in said.cues for said in outcome)
    parts = [
        f'Asked "{fit_line(request.text, _ASKED_CHARS)}" ' if has_request else "",
        f'Diagnosis: "{request.cause}" ' if has_cause else "",
        moment.step.speaker
        or ("Proposed" if is_proposal else "Reported then" if request.changed_at else "Replied"),
        f': "{join_statements(outcome)}"',
    ]
    # A report cannot make done what the calls show was not.
    is_done = request.changed_at and not any(
        f.blocks and f.step > request.step for f in present.failures.values()
    )
    names_work = has_request or has_cause or (request.changed_at and find_worth(outcome) >= weights.TELLING)
    weight = (weights.TURN if names_work else weights.REPLY) + find_worth(outcome)
    weight += weights.EXPLAINED * bool(has_cause or any("cause" in said.cues for said in outcome))
    yield Item(
        "done" if is_done else "context",
        "".join(parts),
        weight,
        moment.number,
        f"{CLAIM if request.changed_at or has_cause else SAID}{moment.number}",
    )


def _find_left_open(moment: Moment, *, has_changes: bool) -> list[Statement]:
    """Find what a last reply asks or leaves to do, with the proposal that its question is about."""
    said = moment.said
    asked = {at for at in range(len(said))[-3:] if said[at].is_question and "courtesy" not in said[at].cues}
    chosen = asked | {at for at, statement in enumerate(said) if statement.is_open_work}
    if said and said[-1].is_announcement and not (said[-1].is_decision or "courtesy" in said[-1].cues):
        chosen.add(len(said) - 1)
    if not has_changes:
        chosen |= {at for at in range(len(said))[-4:] if "proposal" in said[at].cues}
    if asked and len(moment.paragraphs) <= _SHORT_REPLY_PARAGRAPHS:
        chosen |= {at for at in range(min(asked))[-1 if has_changes else -4 :] if said[at].worth}
    return take_statements((said[at] for at in sorted(chosen, reverse=True)), _QUESTION_CHARS)[::-1]


def hear_request(present: Present, moment: Moment) -> Iterator[Item]:
    """Fold in what the person typed: a new task, a follow-up, or an answer."""
    text, question, task, earlier = moment.request, present.question, present.task, present.latest
    if not text:
        return
    rest, cues = _strip_assent(text[:4_000]), find_cues(text[:200])
    length = len(split_words(rest[:600]))
    is_asked = bool(question and question.asks)
    if task and length < 2 and "courtesy" in cues and not is_asked:
        return  # thanks
    is_short = length <= (_LONG_ANSWER_WORDS if is_asked and "courtesy" not in cues else _ANSWER_WORDS)
    agrees = "assent" in find_cues(text[:24]) and is_short and "objection" not in find_cues(text[:60])
    if task and agrees and not (rest or question or present.offer or present.is_idle):
        return  # a nudge
    request = Request(moment.number, moment.attribute(quote_request(text)))
    if question and (agrees or length <= _ANSWER_WORDS) and not _ASKS_ABOUT.match(rest):
        request.answers = question.text
    if (
        agrees
        and is_asked
        and not rest
        and (worth := Statement(request.answers.rstrip("?？")).worth) >= weights.TELLING
    ):
        agreed = f'The user answered "{fit_line(text, _ASKED_CHARS)}" to: "{request.answers}"'
        yield Item("decisions", agreed, weights.DECISION + worth, moment.number)
    last = earlier or task or request
    is_answer = (
        length <= _LONG_ANSWER_WORDS
        if last.is_waiting
        else is_asked and (agrees or length <= _ANSWER_WORDS // 3)
    )
    if not task or _withdraws(text, task) or (last.replied_at and not is_answer and _stands_alone(rest)):
        yield from leave_plans(present, moment.number)
        yield from leave_failures(present, moment.number)
        present.task, present.latest = replace(request, answers="") if task else request, None
    else:
        is_work = earlier and (earlier.answers or _strip_assent(earlier.text))
        is_at_work = (
            earlier and is_work and (not earlier.replied_at or (not rest and _ASKS_ABOUT.match(earlier.text)))
        )
        # What began as a follow-up or a question has become the work.
        present.task = earlier if earlier and is_at_work and 0 < task.replied_at < earlier.step else task
        present.latest = request
    if agrees and present.offer:
        present.plan = Said(moment.number, present.offer.text)
    present.question = present.offer = present.intent = present.aim = None


def quote_request(text: str) -> str:
    """Quote the start of a request, in whole sentences if it can."""
    sentences = map(Statement, split_sentences(text[: REQUEST_CHARS * 2], REQUEST_CHARS))
    start = "".join(take_statements(sentences, REQUEST_CHARS))
    return fit_line(start, REQUEST_CHARS + 1) + " […]" * (len(start.strip()) < len(text.strip()))


def _strip_assent(text: str) -> str:
    """Return what a message says after its "ok, thanks"."""
    while text:
        clause, *rest = _CLAUSE_END.split(text, 1)
        if len(split_words(clause[:200])) > 8 or find_cues(clause).isdisjoint(("assent", "courtesy")):
            break
        if not (rest or "assent" in find_cues(clause[:14])):  # "add a nice logo"
            break
        text = "".join(rest)
    return text


def _withdraws(text: str, task: Request) -> bool:
    """Tell "Forget it" and "Forget the export" from "Never mind the typos", which is about a detail."""
    clause = next((part for part in _CLAUSE_END.split(text[:200]) if "withdrawal" in find_cues(part)), "")
    is_about_task = len(clause) < _BARE_CHARS or find_stems(clause) & find_stems(task.text)
    return bool(
        clause and not _REMINDER.search(clause) and (is_about_task or "reversal" in find_cues(text[:200]))
    )


def _stands_alone(request: str) -> bool:
    """Tell whether a request is a new task: no addition, rule, complaint or question about the last one."""
    follows = _GOES_ON.match(request) or _ASKS_ABOUT.match(request) or "rule" in find_cues(request[:24])
    complains = len(request) < 80 and not find_cues(request).isdisjoint(("objection", "reversal"))
    return len(split_words(request[:400])) > 2 and not (follows or complains)
