"""What was overtaken: an entry that something later takes back is shown with that.

Code cannot tell a reversal from a refinement, so it quotes and does not judge.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hermes_mcp.events.outcomes import find_commit_message
from hermes_mcp.model.memory import Item
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import Statement, join_statements, take_statements
from hermes_mcp.summarizers.extractive.stretch import CLAIM, SAID, Moment
from hermes_mcp.text.language import Cue, find_cues, find_stems, fit_line

_MARK = " – Later, at ["
_QUOTED_CHARS, _OPENING_CHARS, _DIAGNOSIS_STEPS, _MOST_MOMENTS = 200, 40, 30, 2_000
_NAME = re.compile(r"`[^`]+`|(?:(?<=[^.!?:] )|(?<=[^\x00-\x7f]))[A-Z]\w+|\d[\d,.]+\d", re.ASCII)
"""A number of one or two digits names nothing: unrelated texts share one by chance."""
_INSIDE_NUMBER = re.compile(r"(?<=\d)[,.](?=\d)")
_CONTRAST = re.compile(r"(?:instead of|rather than) (?:an? |the )?\W?\w{1,6}")
"""An entry that turns the same thing down is not taken back."""
_BARE_NO = re.compile(r"(?:no|nope|nein|non|não)[.,!]", re.IGNORECASE)
_TAKES_BACK = frozenset({"reversal", "removal"})
_VAGUE = find_stems(
    "actually instead let now not need use make just also update add keep one only than rather"
)


@dataclass(frozen=True)
class _Correction:
    """Words that may take something back."""

    step: int
    speaker: str
    text: str
    objects: bool
    """It has a word of objection or reversal."""
    answers: range | None = None
    """If the words are the user's, the steps that they reply to."""
    is_diagnosis: bool = False


def mark_overtaken(items: list[Item], moments: Sequence[Moment]) -> list[Item]:
    """Mark the decisions, findings and reports that these moments take back."""
    prose = {at: item.text.partition(_MARK)[0] for at, item in enumerate(items) if _is_prose(item)}
    marks: dict[int, _Correction] = {}
    corrections = list(_find_corrections(moments[-_MOST_MOMENTS:]))[-_MOST_MOMENTS // 10 :]
    stems = {at: _find_words(text) for at, text in prose.items()} if corrections else {}
    counts = Counter((items[at].section, stem) for at, own in stems.items() for stem in own)
    for correction in corrections:
        words = _find_words(correction.text) - _VAGUE
        names = _find_names(correction.text)
        # In a script without spaces, each sign starts a stem.
        enough = max(2, int(min(len(words), len(correction.text) / 5) * weights.SAME_SUBJECT))
        contrast = _CONTRAST.search(correction.text)
        is_plain = "reversal" in find_cues(correction.text) or correction.answers is not None
        for at, own in stems.items():
            # The user's objection says more than what the assistant made of it.
            is_taken = at in marks and marks[at].answers is not None and correction.answers is None
            if is_taken or items[at].step >= correction.step:
                continue
            shared = {stem for stem in words & own if counts[items[at].section, stem] <= weights.RARE}
            is_short = len(prose[at]) < _QUOTED_CHARS  # a long entry shares words by chance
            is_named = bool(shared & names or (shared and is_short and shared & _find_names(prose[at])))
            is_repeat = contrast and contrast[0] in prose[at]
            is_about_it = not is_repeat and len(shared) + is_named >= enough + (not (is_plain and is_short))
            if _takes_back(correction, items[at], is_about_it=is_about_it):
                marks[at] = correction
    return [
        replace(item, text=f'{prose[at]}{_MARK}{mark.step}], {mark.speaker} said: "{mark.text}"')
        if (mark := marks.get(at))
        else item
        for at, item in enumerate(items)
    ]


def _find_words(text: str) -> set[str]:
    """Find a text's stems, with each number in one piece: 19,000 has nothing in common with 19."""
    return find_stems(_INSIDE_NUMBER.sub("", text))


def _find_names(text: str) -> set[str]:
    return _find_words(" ".join(_NAME.findall(text)))


def _is_prose(item: Item) -> bool:
    return item.step > 0 and (item.section == "decisions" or item.topic.startswith((SAID, CLAIM)))


def _takes_back(correction: _Correction, item: Item, *, is_about_it: bool) -> bool:
    answered = correction.answers or range(0)
    is_claim = item.section == "decisions" or item.topic.startswith(CLAIM)
    if not correction.objects:  # a plain choice, right after the assistant has made another
        return item.section == "decisions" and item.step in answered[-1:]
    is_refuted = correction.is_diagnosis and correction.step - item.step < _DIAGNOSIS_STEPS
    return (
        is_about_it
        or (is_claim and item.step in answered)
        or (
            item.topic == f"{SAID}{correction.step - 1}"
            and bool(answered and _BARE_NO.match(correction.text))
        )
        or (is_refuted and "cause" in find_cues(item.text))
    )


def _find_firm_cues(said: Statement) -> set[Cue]:
    """Find a statement's cues. Inside a sentence, "actually" only stresses."""
    return find_cues(said.replace(" actually ", " ")) if "reversal" in said.cues else said.cues


def _find_corrections(moments: Sequence[Moment]) -> Iterator[_Correction]:
    turn_start, is_asked = 0, False
    for moment in moments:
        typed, number = moment.step.typed, moment.number
        if 0 < len(typed) <= _QUOTED_CHARS * 3:
            opening = find_cues(typed[:_OPENING_CHARS])
            objects = "reversal" in find_cues(typed) or not opening.isdisjoint(("objection", "removal"))
            if objects or (len(typed) < _QUOTED_CHARS / 2 and "assent" not in find_cues(typed)):
                answers = range(max(turn_start + 1, number - _DIAGNOSIS_STEPS // 3), number)
                if is_asked and _BARE_NO.match(typed):  # it answers the question
                    answers = range(0)
                yield _Correction(
                    number,
                    moment.step.speaker or "the user",
                    fit_line(typed, _QUOTED_CHARS),
                    objects,
                    answers,
                )
        turn_start = number if typed else turn_start
        is_asked = bool(moment.paragraphs and moment.paragraphs[-1][-1].is_question)
        for command in (c for event in moment.events for c in event.succeeded if c.effect == "commit"):
            if _TAKES_BACK & find_cues(subject := find_commit_message(command).partition("\n")[0]):
                yield _Correction(number, "a commit", fit_line(subject, _QUOTED_CHARS), objects=True)
        for paragraph in moment.paragraphs:
            cues = {"reversal"} if moment.closes_turn else _TAKES_BACK  # a report lists what was removed
            starts = (at for at, said in enumerate(paragraph) if said.worth and cues & _find_firm_cues(said))
            if (at := next(starts, None)) is not None and "proposal" not in paragraph[at].cues:
                following = (more for more in paragraph[at + 1 :] if more.worth)
                text = fit_line(
                    join_statements(take_statements([paragraph[at], *following], _QUOTED_CHARS)),
                    _QUOTED_CHARS,
                )
                is_diagnosis = "cause" in find_cues(text) or "cause" in text.split()
                yield _Correction(number, "the assistant", text, objects=True, is_diagnosis=is_diagnosis)
