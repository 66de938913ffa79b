"""A scheduler's polls, which come in the user's role and are known only by how they repeat."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from hermes_mcp.events.known import list_names
from hermes_mcp.model.conversation import Step, once_per_step
from hermes_mcp.text.language import find_cues, split_words

_POLL_CHARS, _LEAST_WORDS = 2_000, 5
_LEAST_STAMPED, _LEAST_SAME = 3, 4
_TIME = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?|\d{4}-\d\d-\d\dT?")


def mark_polls(steps: Sequence[Step]) -> list[Step]:
    """Return the steps with each poll as the host's text."""
    marked = list(steps)
    for position in _find_polls(steps):
        passages = (
            replace(p, kind="host", typed="") if p.kind == "user" else p for p in steps[position].passages
        )
        marked[position] = replace(steps[position], passages=tuple(passages))
    return marked


def _find_polls(steps: Sequence[Step]) -> Iterator[int]:
    asked = [at for at, step in enumerate(steps) if step.role == "user" and _find_template(step) is not None]
    ends = dict(zip(asked, [*asked[1:], len(steps)], strict=False))
    for template, run in groupby(asked, lambda at: _find_template(steps[at]) or ""):
        positions = list(run)
        if len(template) > _POLL_CHARS or (
            len(positions) < 2 and "_" not in template and "[" not in template
        ):
            continue
        replies = [_read_reply(steps[ends[at] - 1]) for at in positions]
        if _are_polls(template, {steps[at].request for at in positions}, replies):
            yield from positions


@once_per_step
def _find_template(step: Step) -> str | None:
    """Find a step's request without its times of day, if it has one."""
    return _TIME.sub("", step.request[: _POLL_CHARS + 1]) if step.request else None


@once_per_step
def _read_reply(step: Step) -> str:
    return _TIME.sub("", step.join_texts("assistant")[:_POLL_CHARS]).strip()


def _are_polls(template: str, texts: set[str], replies: list[str]) -> bool:
    """Tell whether a run of messages that differ at most in a time of day comes from a scheduler."""
    codes = [reply for reply in replies if reply.isupper() and " " not in reply and reply in template]
    if len(codes) > 1 or not set(codes).isdisjoint(list_names("hosts", "quiet_replies")):
        return True  # it names the word that means "nothing to report", and gets it
    if len(replies) < _LEAST_STAMPED or len(set(replies)) > max(1, len(replies) // 2):
        return False
    if len(split_words(template)) < _LEAST_WORDS:
        return False
    return len(texts) > 1 or (len(replies) >= _LEAST_SAME and "rule" not in find_cues(template))
