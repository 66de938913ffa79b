"""What the assistant said that is worth quoting: its decisions, its findings and the rest of its reports."""

from collections.abc import Iterator

from hermes_mcp.model.memory import Item
from hermes_mcp.model.present import Present, Request
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import (
    STATEMENT_CHARS,
    Statement,
    find_worth,
    join_statements,
    pick_telling,
    take_statements,
)
from hermes_mcp.summarizers.extractive.stretch import SAID, Moment

_LEAD_CHARS, _CAUSE_CHARS = 260, 260
_REPORT_CHARS, _FRAGMENT_BYTES = 900, 40
_MOST_LATER_PARTS = 6


def read_prose(present: Present, moment: Moment) -> Iterator[Item]:
    request = present.request
    is_report = moment.closes_turn or len(moment.text) > _REPORT_CHARS
    for position, paragraph in enumerate(moment.paragraphs):
        said = [statement for statement in paragraph if statement not in moment.quoted]
        # Where a turn ends with nothing changed, what the assistant would do is only advice.
        may_decide = not moment.closes_turn or bool(request.changed_at)
        if decision := _find_decision(said, moment, may_decide=may_decide):
            text = moment.attribute(join_statements(decision))
            yield Item("decisions", text, weights.DECISION + find_worth(decision), moment.number)
            said = [statement for statement in said if statement not in decision] if is_report else []
        if is_report:
            yield from _read_report(said, moment, position)
        else:
            yield from _read_remark(said, moment, request, position)


def _find_decision(said: list[Statement], moment: Moment, *, may_decide: bool) -> list[Statement]:
    """Find a decision, with the statements beside it, since they often say why."""
    for at, statement in enumerate(said):
        if statement.is_decision and (
            may_decide or ("decided" in statement.cues and not moment.said[-1].is_question)
        ):
            before = [earlier for earlier in said[max(0, at - 2) : at] if earlier.worth]
            after = [later for later in said[at + 1 : at + 2] if later.worth and later.refers_back]
            chosen = [*take_statements([statement, *reversed(before)], STATEMENT_CHARS)[::-1], *after]
            if find_worth(chosen) >= weights.TELLING and not (chosen[0].refers_back and len(chosen) == 1):
                return chosen
    return []


def _read_report(said: list[Statement], moment: Moment, position: int) -> Iterator[Item]:
    """Yield a paragraph of a last reply: its start, which makes the point, and then its detail."""
    said = [statement for statement in said if statement.worth and not statement.endswith(":")]
    lead = take_statements(said, _LEAD_CHARS)
    weight = weights.REPORT + find_worth(said) - weights.LATER_PART * min(position, _MOST_LATER_PARTS) / 2
    for rank, part in enumerate((lead, pick_telling(said[len(lead) :]))):
        if part:
            topic = f"{SAID}{moment.number}.{position}.{rank}"
            text = moment.attribute(join_statements(part))
            yield Item("context", text, weight - weights.DETAIL * rank, moment.number, topic)


def _read_remark(said: list[Statement], moment: Moment, request: Request, position: int) -> Iterator[Item]:
    """Yield a finding made in the middle of a turn. The newest diagnosis goes into the turn's line too."""
    found = pick_telling([statement for statement in said if not statement.is_announcement])
    text = moment.attribute(join_statements(found).removesuffix(":"))
    is_slight = find_worth(found) < weights.TELLING * 2 or len(text.encode()) < _FRAGMENT_BYTES
    if not found or (found[0].refers_back and is_slight):
        return
    if any("in_vain" in statement.cues for statement in found):
        yield Item("context", text, weights.TURN + weights.EXPLAINED, moment.number)
        return
    topic = "verdict" if found[0].is_verdict else f"{SAID}{moment.number}.{position}"
    if causes := [statement for statement in found if "cause" in statement.cues]:
        request.cause = join_statements(take_statements(causes, _CAUSE_CHARS))
        # Of the diagnoses between two changes, the last is the one that was acted on.
        topic = f"{SAID}cause {request.changed_at or request.step}"
    yield Item("context", text, weights.REMARK + find_worth(found), moment.number, topic)
