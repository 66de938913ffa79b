"""Failures, what mended them, and the last result of each test or check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hermes_mcp.compaction import actions, outputs
from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.conversation import Result
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch, file_names
from hermes_mcp.summarizers.extractive.subjects import Subject, subject_of

_STILL_RUNNING = re.compile(r"running (?:in (?:the )?background|with session)")
_FAILURE = "failure:"
_MOST_OPEN = 50
_STALE_STEPS = 20
"""A failure that the agent walked away from this long ago did not block it."""


@dataclass
class _Failure:
    item: Item
    changed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Run:
    exchange: Exchange
    result: Result
    subject: Subject

    @property
    def is_check(self) -> bool:
        return bool(self.exchange.command) and (bool(self.exchange.tally) or self.subject.is_check)


def read(stretch: Stretch) -> Iterator[Item]:
    earlier = stretch.earlier(_FAILURE)
    failures = {Subject.parse(item.topic.removeprefix(_FAILURE)): _Failure(item) for item in earlier}
    stretch.retired |= {item.topic for item in earlier}
    checks: dict[tuple[str, bool], tuple[_Run, bool]] = {}
    for exchange in stretch.exchanges:
        for failure in failures.values():
            failure.changed += exchange.changed
        if not (run := _run(stretch, exchange)):
            continue
        fault = _fault(run)
        for subject in [subject for subject in failures if run.subject.retries(subject)]:
            yield _past(failures.pop(subject), exchange.step, passed=not fault)
        if fault:
            text = f"{_name(exchange)} failed: {fault}{_comment(stretch, exchange.step)}"
            failures[run.subject] = _Failure(
                Item("blocked", text, 7, exchange.step, f"{_FAILURE}{run.subject}")
            )
            # Bounds the work in a history of thousands of failures, of which the newest matter.
            if len(failures) > _MOST_OPEN:
                del failures[next(iter(failures))]
        if fault or run.is_check:
            stretch.quoted.add(exchange.call.ref)
        if run.is_check:
            checks.pop((run.subject.program, True), None)
            checks[run.subject.program, bool(run.subject.targets)] = run, bool(fault)
    yield from (_still_open(failure, subject, stretch.last) for subject, failure in failures.items())
    yield from _last_runs(stretch, list(checks.values()))


def _run(stretch: Stretch, exchange: Exchange) -> _Run | None:
    subject, result = subject_of(exchange), exchange.result
    if not (subject and result) or result.typed or outputs.was_declined(result):
        return None
    if _STILL_RUNNING.search(result.text[:300]):
        stretch.quoted.add(exchange.call.ref)
        return None
    return _Run(exchange, result, subject)


def _last_runs(stretch: Stretch, checks: list[tuple[_Run, bool]]) -> Iterator[Item]:
    for rank, (run, failed) in enumerate(sorted(checks, key=lambda check: -check[0].exchange.step)):
        step, topic = run.exchange.step, f"check:{run.subject.program}"
        ending = run.exchange.tally or ("failed" if failed else outputs.gist(run.result, 320) or "no output")
        text = f"Last run of {_name(run.exchange)}: {ending}{_comment(stretch, step)} ({run.result.ref})"
        stretch.retired.add(f"{topic}, in part")
        yield Item(
            "context", text, max(2, 7.5 - rank * 0.6), step, topic + ", in part" * bool(run.subject.targets)
        )


def _fault(run: _Run) -> str:
    outcome = outputs.outcome_of(run.exchange.call, run.result)
    counts_failures = bool(re.search(r"\b[1-9]\d* (?:fail|error)|Failures: [1-9]|^FAIL", run.exchange.tally))
    # A pipe hides the exit status of a check, so its words count too.
    if not (outcome.failed or counts_failures or (run.is_check and outcome.error and not run.exchange.tally)):
        return ""
    lines = [one_line(line, 190) for line in outputs.error_lines(run.result)[:3]]
    if not (lines or run.is_check):  # a program says first what is wrong, and a check last
        lines = [outputs.opening(run.result, 240)]
    return (
        " | ".join(filter(None, [*(lines or [outputs.gist(run.result, 240)]), run.exchange.tally]))
        or "no message"
    )


def _name(exchange: Exchange) -> str:
    if exchange.command:
        return f"`{actions.short_command(exchange.command, 140)}`"
    return actions.describe(exchange.call, 120)


def _comment(stretch: Stretch, step: int) -> str:
    """What the assistant made of a result, which is usually the cause."""
    speech = stretch.speeches.get(step + 1)
    if speech is None or speech.closes_turn:
        return ""
    said = [statement for statement in speech.said if statement.worth > 0.7]
    thought = [statement for statement in speech.thought if statement.worth > 1.5]
    quoted = stretch.quote(said or thought, 320)
    return f' Assistant: "{quoted}"' if quoted else ""


def _past(failure: _Failure, step: int, *, passed: bool) -> Item:
    edits = f" after changes to {file_names(failure.changed, 4)}" if failure.changed else ""
    ending = f"Passed at [{step}]{edits}." if passed else f"Failed again at [{step}]."
    weight = 2 + passed * (1 + 1.5 * bool(failure.changed)) + 0.8 * ("Assistant:" in failure.item.text)
    return Item("done" if passed else "context", f"{failure.item.text} → {ending}", weight, failure.item.step)


def _still_open(failure: _Failure, subject: Subject, last: int) -> Item:
    age, is_check = last - failure.item.step, subject.is_check
    if age > _STALE_STEPS * (4 if is_check else 1):
        return replace(failure.item, section="context", weight=2.5 + is_check)
    return replace(failure.item, section="blocked", weight=7 if is_check or age < 5 else 5)
