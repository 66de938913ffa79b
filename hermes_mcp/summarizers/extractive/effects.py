"""Effects: commits, running jobs, and the calls that changed something other than a file's text."""

import re
from collections.abc import Iterator

from hermes_mcp.events.calls import describe_call
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.known import has_word, list_names
from hermes_mcp.events.log import make_job
from hermes_mcp.events.outcomes import find_commit_hash, find_commit_message
from hermes_mcp.events.output import extract_gist, extract_opening
from hermes_mcp.events.shell import Command
from hermes_mcp.events.subjects import find_main_command
from hermes_mcp.model.memory import Item
from hermes_mcp.model.present import Present
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import join_statements, split_paragraphs
from hermes_mcp.summarizers.extractive.stretch import Moment, name_call, retire
from hermes_mcp.text.language import fit_line

_MOST_JOBS = 12
_COMMIT_CHARS, _CALL_CHARS, _ANSWER_CHARS = 360, 320, 320
_TRAILER = re.compile(r"^(?:[\w-]+-[Bb]y:|[^\w\n]*+Generated with).*", re.MULTILINE)
_URL = re.compile(r"https?://\S{4,160}")


def follow_effects(present: Present, moment: Moment) -> Iterator[Item]:
    for event in moment.events:
        _follow_job(present, event, moment.number)
        if event.outcome == "done" and (event.has_effect or event.kind == "edit"):
            yield from retire(moment.number, _name_unproven(event))
        if event.kind == "effect" and event.outcome == "done":
            yield _describe_call(event, moment.number)
        for command in filter(lambda command: command.effect, event.succeeded):
            if command.program == "git" and command.effect == "commit":
                present.outline, present.intent, present.request.paths = None, None, []
                yield _describe_commit(event, command, moment.number)
            else:
                yield _describe_command(event, command, moment.number)
        if event.result and event.outcome == "running" and not event.job:
            text = f"{name_call(event, find_main_command(event))} had not ended when its result came."
            yield Item("context", text, weights.EFFECT, moment.number, "running")
        if event.result and event.outcome == "unknown":
            yield from _quote_unproven(event, moment.number)


def _follow_job(present: Present, event: ToolEvent, step: int) -> None:
    if event.outcome != "running":
        if (
            event.result
            and event.outcome != "refused"
            and (event.kind != "stop" or event.outcome != "failed")
        ):
            present.jobs.pop(event.job, None)
    elif event.job and event.job not in present.jobs:
        present.jobs[event.job] = make_job(step, event)
        present.jobs = dict(list(present.jobs.items())[-_MOST_JOBS:])


def _describe_commit(event: ToolEvent, command: Command, step: int) -> Item:
    message = find_commit_message(command)
    verb = "Amended the last commit" if "--amend" in command.arguments else "Committed"
    said = (statement for paragraph in split_paragraphs(_TRAILER.sub("", message)) for statement in paragraph)
    heading = f"{verb} {find_commit_hash(event.output.text, message)}".strip()
    text = ": ".join(filter(None, [heading, fit_line(join_statements(said), _COMMIT_CHARS)]))
    return Item("done", text, weights.COMMIT, step)


def _describe_command(event: ToolEvent, command: Command, step: int) -> Item:
    link = (
        None
        if command.program == "git"
        else _URL.search(extract_gist(event.output.text[-400:], _ANSWER_CHARS))
    )
    text = f"Ran {name_call(event, command, _CALL_CHARS)}" + (f", which gave {link[0]}" if link else "")
    following = (
        command.operands[command.operands.index(command.effect) + 1 :]
        if command.effect in command.operands
        else []
    )
    if command.effect in list_names("verbs", "overwrites"):
        topic = _name_topic(command.program, "" if command.effect == "push" else "".join(following[:1]))
    else:
        topic = _name_topic(f"{command.program} {command.effect}", "".join(following[-1:]))
    return Item("done", text, weights.EFFECT, step, topic)


def _describe_call(event: ToolEvent, step: int) -> Item:
    call = event.call
    arguments = ", ".join(
        f"{key.rpartition('.')[2]}={value[:_CALL_CHARS]}" for key, value in call.fields.items()
    )
    answer = extract_opening(event.output.text, _ANSWER_CHARS)
    text = f"Called {fit_line(call.tool, 60)}({fit_line(arguments, _CALL_CHARS)})"
    text += f" (whole call: {call.ref})" if len(arguments) > _CALL_CHARS else ""
    text += f', which returned "{answer}" ({event.result.ref})' if answer and event.result else ""
    names = ",".join(dict.fromkeys(key.partition(".")[0] for key in call.fields))
    topic = _name_topic(f"{call.tool}({names})", next(iter(call.fields.values()), ""))
    return Item(
        "done", text, weights.COMMIT, step, topic if has_word(call.tool, "verbs", "overwrites") else ""
    )


def _name_unproven(event: ToolEvent) -> str:
    """Name the topic on which a later success replaces a doubt."""
    asked = [
        *(command.effect for command in event.commands if command.effect),
        *(touch.path for touch in event.attempts[:3]),
    ]
    return f"unproven:{' '.join(asked) or describe_call(event.call)}"


def _name_topic(tool: str, target: str) -> str:
    """Name the topic on which a later change of the same thing replaces this one."""
    return f"effect:{fit_line(tool, 200)}:{fit_line(target, 80)}"


def _quote_unproven(event: ToolEvent, step: int) -> Iterator[Item]:
    """Yield a change whose result shows neither success nor failure, with that result."""
    unproven = next((c for c in event.commands if c.effect and c not in event.succeeded), None)
    if unproven or event.kind in ("effect", "edit"):
        answer = extract_opening(event.output.text, _ANSWER_CHARS)
        text = f'The result of {name_call(event, unproven)} does not show whether it worked: "{answer}"'
        yield Item("context", text, weights.EFFECT, step, _name_unproven(event))
