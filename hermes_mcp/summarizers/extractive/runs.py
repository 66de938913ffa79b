"""Runs: what failed or was refused, what was tried, what mended it, and the last result of each check."""

import re
from collections.abc import Iterator

from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.output import extract_gist
from hermes_mcp.events.shell import Command, get_base_name
from hermes_mcp.events.subjects import find_main_command, is_retry, name_subject
from hermes_mcp.model.memory import Item
from hermes_mcp.model.present import Failure, Present
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import join_statements, pick_telling
from hermes_mcp.summarizers.extractive.stretch import Moment, join_file_names, name_call, retire
from hermes_mcp.text.language import fit_line

_COMMENT_STEPS, _COMMENT_CHARS, _TRIED_CHARS, _ERROR_CHARS, _PAST_CHARS = 3, 380, 170, 340, 260
_MOST_OPEN, _MOST_TRIED, _MOST_PATHS = 20, 2, 40
_NOT_FOUND = 127
_WARNING = re.compile(r"(?i)\bwarning|\.\w+:\d+")


def follow_runs(present: Present, moment: Moment) -> Iterator[Item]:
    _note_comment(present, moment)
    for event in moment.events:
        for failure in present.failures.values():
            failure.changed = list(dict.fromkeys([*failure.changed, *event.changed]))[:_MOST_PATHS]
        has_ended = event.result and event.outcome != "running"
        if has_ended and (not event.only_looks or event.outcome == "refused"):
            yield from _judge_run(present, event, moment.number)
    for subject, failure in list(present.failures.items()):
        # A turn that ends on a failure has not worked around it.
        failure.blocks |= (
            moment.closes_turn and failure.step == moment.number - 1 and failure.outcome == "failed"
        )
        is_left_behind = not failure.blocks and moment.number - failure.step > _COMMENT_STEPS
        # A refusal is the user's answer, so it stands in the way only until the work has gone on.
        is_left_behind |= failure.outcome == "refused" and moment.number - failure.step > 2 * _COMMENT_STEPS
        is_made_up_for = failure.is_slip and (
            moment.request or any(get_base_name(path) in subject + failure.text for path in failure.changed)
        )
        if is_left_behind or is_made_up_for or len(present.failures) > _MOST_OPEN:
            yield _close_failure(present.failures.pop(subject), "")


def _note_comment(present: Present, moment: Moment) -> None:
    """Note what the assistant makes of the newest failure, which is usually its cause or its remedy."""
    failure = next(reversed(present.failures.values()), None)
    if not failure or failure.outcome != "failed" or failure.changed or moment.closes_turn:
        return
    said = pick_telling(moment.said or moment.thoughts, _COMMENT_CHARS, weights.BESIDE)
    if said and 0 < moment.number - failure.step <= _COMMENT_STEPS and not failure.is_slip:
        comment = join_statements(filter(None, [failure.comment, *said]))
        failure.comment = comment if len(comment) <= _COMMENT_CHARS else join_statements(said)
        moment.quoted.update(said, (more for more in moment.said if not more.is_decision))


def _judge_run(present: Present, event: ToolEvent, step: int) -> Iterator[Item]:
    """Close the failures that a call tries again, and open one if it is not done itself."""
    main = find_main_command(event)
    subject = name_subject(event, main)
    fault = None if event.outcome in ("done", "unknown") else _make_failure(event, main, step)
    is_unproven = event.outcome == "unknown" and (event.has_effect or event.kind == "edit")
    passed = event.succeeded if fault or is_unproven else event.commands
    retried = {name_subject(event, command): command for command in passed if not command.only_looks}
    for key in list(present.failures):
        again = next((command for new, command in retried.items() if is_retry(new, key)), None)
        if not (again or (is_retry(subject, key) and not is_unproven)):
            continue
        if not again and event.outcome == "cancelled" and present.failures[key].outcome == "failed":
            return  # the failure stands
        old = present.failures.pop(key)
        if again or not fault:
            yield _close_failure(old, _describe_mending(old, event, again, step), is_mended=True)
        elif name_error(old) == name_error(fault):
            fault.tried = [*old.tried, *filter(None, [fit_line(old.comment, _TRIED_CHARS)])][-_MOST_TRIED:]
        else:
            yield _close_failure(old, f"→ Another outcome at [{step}].")
    if fault and (event.kind != "lookup" or event.job):
        present.failures[subject] = fault
    if main and (main.is_check or event.tally) and event.outcome in ("done", "unknown", "failed"):
        yield from _note_check(present, event, main, step)


def _make_failure(event: ToolEvent, command: Command | None, step: int) -> Failure:
    error = fit_line(" | ".join(event.errors[:3]), _ERROR_CHARS)
    name, notice = name_call(event, command), fit_line(error.partition(". ")[0], _TRIED_CHARS)
    if event.outcome == "refused":
        return Failure(step, f'{name} was refused and not done: "{notice}"', error, "refused", blocks=True)
    if event.outcome == "cancelled":
        is_slip = not (event.has_effect or any(touch.action != "read" for touch in event.attempts))
        return Failure(step, f"{name} was cancelled before its end.", error, "cancelled", is_slip=is_slip)
    is_check = (event.tally or (command and command.is_check)) and event.output.exit_code != _NOT_FOUND
    is_about_files = not command or command.is_silent or "patch" in command.program
    unmade = {t.action for t in event.attempts if is_about_files and t not in event.touches} - {"read"}
    is_slip = unmade == {"edited"} and not (is_check or event.has_effect)
    blocks = bool(is_check or event.has_effect or event.job or unmade)
    text = f"{name} failed: {' | '.join(filter(None, [error, event.tally])) or 'no message'}"
    return Failure(step, text, error, blocks=blocks, is_slip=is_slip)


def name_error(failure: Failure) -> str:
    """Name an error without its counts, times and ids, which differ each time."""
    return re.sub(r"\d", "", failure.error)


def describe_failure(failure: Failure, chars: int = 2 * _ERROR_CHARS) -> str:
    tried = "".join(f' Tried in vain: "{comment}"' for comment in failure.tried)
    return fit_line(failure.text, chars) + tried + f' Assistant: "{failure.comment}"' * bool(failure.comment)


def _describe_mending(failure: Failure, event: ToolEvent, command: Command | None, step: int) -> str:
    verdict = "Got past that" if event.outcome == "unknown" else "Passed"
    if failure.changed:
        return f"→ {verdict} at [{step}] after changes to {join_file_names(failure.changed, 4)}."
    name = name_call(event, command)
    if name.endswith("…`"):  # what is left out may differ
        return f"→ A similar command {verdict.lower()} at [{step}]."
    return f"→ {verdict} at [{step}]{'' if name in failure.text else f' as {name}'}."


def _close_failure(failure: Failure, ending: str, *, is_mended: bool = False) -> Item:
    if failure.outcome == "refused" and not is_mended:
        return Item(
            "context", f"{failure.text} {ending}".strip(), weights.TURN + weights.EXPLAINED, failure.step
        )
    matters = failure.changed if is_mended else failure.blocks or failure.outcome == "cancelled"
    tells_why = bool(failure.comment or failure.tried or matters)
    is_moot = failure.is_slip or (is_mended and failure.outcome != "failed")
    weight = 0 if is_moot else weights.FAILURE + weights.EXPLAINED * max(tells_why, ("] as " in ending) / 2)
    text = f"{describe_failure(failure, _PAST_CHARS)} {ending}".strip()
    topic = f"error:{name_error(failure)}" if failure.error and not (tells_why or is_mended) else ""
    return Item("done" if is_mended else "context", text, weight, failure.step, topic)


def leave_failures(present: Present, step: int) -> Iterator[Item]:
    """Move the open failures to the past, since a new task has begun."""
    yield from (_close_failure(old, f"It was still open at [{step}].") for old in present.failures.values())
    present.failures = {}


def _note_check(present: Present, event: ToolEvent, check: Command, step: int) -> Iterator[Item]:
    """Replace what was said of the check's last run."""
    program, *targets = name_subject(event, check).split("\t")
    name, topic = name_call(event, check), f"check:{program}"
    yield from retire(step, "verdict", f"{topic}, in part", *([] if targets else [topic]))
    if event.outcome == "failed":
        return
    is_sure = event.outcome == "done" and all(command.after != "|" for command in event.commands)
    ending, text = event.tally or ("passed" if is_sure else "no verdict shown"), event.output.text
    if not event.tally and _WARNING.search(text[-2_000:]):
        ending = f'"{extract_gist(text, _PAST_CHARS)}"'
    elif not (event.tally or is_sure) and (gist := extract_gist(text, _PAST_CHARS // 3)):
        ending = f'it ended with "{gist}"'
    yield Item(
        "context", f"Last run of {name}: {ending}", weights.CHECK, step, topic + ", in part" * bool(targets)
    )
    for key in [
        key
        for key, old in present.failures.items()
        if event.tally and old.outcome == "failed" and "test" in key and not key.startswith(program)
    ]:
        yield _close_failure(present.failures.pop(key), f"Later, {name} passed [{step}].")
