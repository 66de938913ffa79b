"""`ToolEvent`: what one call did. Stubs, the ledger, the narrative and the report all read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, cast

from hermes_mcp.events.calls import find_argument, find_command_line, is_our_answer, is_our_tool
from hermes_mcp.events.known import find_tool_kind, has_word, list_names, split_name
from hermes_mcp.events.outcomes import (
    Outcome,
    find_complaint,
    find_job,
    find_service_job,
    find_succeeded,
    judge_line,
    judge_notice,
    judge_tool,
    read_status,
)
from hermes_mcp.events.output import (
    ERROR_CHARS,
    Output,
    extract_gist,
    extract_opening,
    find_error_lines,
    find_tally,
    names_a_place,
    read_output,
)
from hermes_mcp.events.scripts import find_inner_calls
from hermes_mcp.events.shell import Command, join_path, parse_line
from hermes_mcp.events.touches import PATH_CHARS, Touch, read_arguments, read_code, read_command, read_patch
from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.text.language import fit_line

Kind = Literal[
    "shell", "script", "poll", "stop", "read", "search", "edit", "effect", "lookup", "agent",
    "todos", "proposal", "question", "report", "thinking", "ours",
]  # fmt: skip
"""An `effect` changes something other than a file. A `lookup` is any other call to a service."""

_OVERWROTE = re.compile(r"has been updated|overwr[io]t", re.IGNORECASE)
_INLINE_CRASH = re.compile(r"Traceback \(most|<stdin>|<string>|\[(?:eval|stdin)\]")
_PATCHERS = ("apply_patch", "applypatch", "patch")


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolEvent:
    """What one call did, as far as its result shows."""

    call: Call
    result: Result | None
    kind: Kind
    outcome: Outcome = "unknown"
    output: Output = field(default_factory=Output)
    commands: Sequence[Command] = ()
    succeeded: Sequence[Command] = ()
    """Those of `commands` that are known to have."""
    attempts: Sequence[Touch] = ()
    """What it asked to do to files."""
    touches: Sequence[Touch] = ()
    """What it is known to have done to them."""
    errors: Sequence[str] = ()
    """The lines that say why it is not done, the most telling first."""
    tally: str = ""
    job: str = ""
    """The handle of the job that it started, polled or stopped."""

    @property
    def changed(self) -> list[str]:
        return [touch.path for touch in self.touches if touch.action != "read"]

    @property
    def only_looks(self) -> bool:
        """Whether its result is the text of files, or a listing."""
        if self.commands:
            return all(command.only_looks for command in self.commands) and not self.changed
        return self.kind in ("read", "search")

    @property
    def has_effect(self) -> bool:
        """Whether it asks to change something other than a file's text."""
        return self.kind == "effect" or any(command.effect for command in self.commands)

    @property
    def is_check(self) -> bool:
        """Whether it tests, lints or builds, by its commands or by the count that it printed."""
        return bool(self.tally) or any(command.is_check for command in self.commands)

    @property
    def error(self) -> str:
        return self.errors[0] if self.errors else ""


def read_event(call: Call, result: Result | None) -> ToolEvent:
    """Classify a call with its result."""
    event = _read_call(call)
    if result and event.kind == "lookup" and is_our_answer(call, result):
        return replace(event, kind="ours", result=result, outcome="done")
    return judge_event(event, result) if result else event


def _read_call(call: Call) -> ToolEvent:
    """Read what a call asks for."""
    kind, line = find_tool_kind(call.tool), find_command_line(call)
    if is_our_tool(call.tool):
        return ToolEvent(call=call, result=None, kind="ours")
    code = next((call.fields[key] for key in ("", "input", "code", "script") if key in call.fields), "")
    if kind == "script" and code:
        return _read_script(call, code)
    if kind in ("poll", "stop") and not line and (job := find_argument(call, "handle")[:100]):
        stops = kind == "stop" or call.fields.get("action") == "kill"
        return ToolEvent(call=call, result=None, kind="stop" if stops else "poll", job=job)
    if line and kind not in ("todos", "agent", "report"):
        commands = parse_line(line, find_argument(call, "folder")[:PATH_CHARS])
        attempts = [touch for command in commands for touch in read_command(command)]
        attempts += _read_inline(line, commands)
        return ToolEvent(call=call, result=None, kind="shell", commands=commands, attempts=_bound(attempts))
    if kind not in ("", "script", "poll", "stop"):
        return ToolEvent(call=call, result=None, kind=cast(Kind, kind))
    attempts = _bound(read_arguments(call))
    return ToolEvent(call=call, result=None, kind=_guess_kind(call, attempts), attempts=attempts)


def _read_inline(line: str, commands: Sequence[Command]) -> list[Touch]:
    """Read the patch or the program that a line holds as text."""
    written = {path for command in commands for _, path in command.writes}
    patcher = next(filter(_applies_patch, commands), None)
    runner = next((command for command in commands if _runs_own_code(command, written)), None)
    return [
        Touch(join_path(command.folder, path), action)
        for command, read in ((patcher, read_patch), (runner, read_code))
        if command
        for path, action in read(line)
    ]


def _applies_patch(command: Command) -> bool:
    is_gits = command.program == "git" and command.subcommand == "apply"
    return (is_gits or command.program in _PATCHERS) and not command.is_rehearsal


def _runs_own_code(command: Command, written: set[str]) -> bool:
    """Tell whether an interpreter runs a text that is on the line, not some other file."""
    is_given = (
        not command.operands or command.arguments[0] in ("-", "-c", "-e") or command.operands[0] in written
    )
    return command.program.startswith(("python", "node")) and is_given


def _read_script(call: Call, code: str) -> ToolEvent:
    inner = [_read_call(made) for made in find_inner_calls(code) if find_tool_kind(made.tool) != "script"]
    if len(inner) == 1 and inner[0].job:
        return replace(inner[0], call=call)
    commands = [command for event in inner for command in event.commands]
    attempts = [touch for event in inner for touch in event.attempts] or list(read_code(code))
    return ToolEvent(call=call, result=None, kind="script", commands=commands, attempts=_bound(attempts))


def _bound(touches: list[Touch]) -> list[Touch]:
    return [touch for touch in touches if len(touch.path) < PATH_CHARS and "${" not in touch.path]


def _guess_kind(call: Call, attempts: Sequence[Touch]) -> Kind:
    if attempts:
        return "read" if all(touch.action == "read" for touch in attempts) else "edit"
    if "todo" in call.tool.lower():
        return "todos"
    method, path = call.fields.get("method", "GET").upper(), find_argument(call, "path")
    if method in list_names("services", "changing_methods"):
        return "effect"
    if "pattern" in call.fields or "regex" in call.fields or (path and "method" not in call.fields):
        return "search"
    verb = next((word for word in split_name(call.tool) if _is_verb(word)), "")
    return "effect" if verb in list_names("verbs", "changes") else "lookup"


def _is_verb(word: str) -> bool:
    return has_word(word, "verbs", "changes") or has_word(word, "verbs", "looks")


def judge_event(event: ToolEvent, result: Result) -> ToolEvent:
    """Complete an event with a result: its own, or that of a poll of the job that it started."""
    runs_program = event.kind in ("shell", "script", "poll", "stop")
    is_shell = event.kind == "shell" and not event.job
    output = read_output(result, runs_program=runs_program or event.kind == "edit", is_shell=is_shell)
    tally = find_tally(output.text) if runs_program and not event.only_looks else ""
    job = event.job or (find_job(output) if runs_program or event.kind == "agent" else "")
    queued = find_service_job(output) if event.kind in ("effect", "lookup") and not result.flagged else ""
    outcome = "running" if queued else _judge(event, result, output, tally, job)
    has_started = not result.text.startswith("<tool_use_error>")
    succeeded = list(find_succeeded(event.commands, outcome, output)) if has_started else []
    return replace(
        event,
        result=result,
        outcome=outcome,
        output=output,
        succeeded=succeeded,
        touches=_confirm_touches(event, outcome, succeeded, output, tally),
        errors=_explain(event, outcome, output),
        tally=tally,
        job=job or queued,
    )


def _judge(event: ToolEvent, result: Result, output: Output, tally: str, job: str) -> Outcome:
    call, kind = event.call, event.kind
    is_acting = kind in ("shell", "script", "edit", "effect", "proposal") and not event.only_looks
    words = [call.tool, call.fields.get("status", ""), *(command.subcommand for command in event.commands)]
    asked = " ".join(words) if is_acting else ""
    if notice := judge_notice(result, output, asked):
        return notice
    if kind == "stop" and "already_exited" not in output.envelope:
        return "failed" if judge_tool(result, output, "") == "failed" else "cancelled"
    status = "failed" if '"timeout"' in output.envelope and not job else read_status(output.envelope)
    if result.is_running or status == "running" or (find_job(output) and job and not status):
        return "running"
    if status and (status != "done" or not event.commands):
        return "failed" if output.exit_code and status == "done" else status
    if kind == "script" and not event.commands and "Script failed" not in output.envelope:
        return "failed" if "Traceback (most" in output.text else judge_tool(result, output, "")
    if kind in ("shell", "script", "poll", "stop"):
        return judge_line(call, result, output, event.commands, tally)
    if output.exit_code is not None:
        return "failed" if output.exit_code else "done"
    return judge_tool(result, output, asked)


def _confirm_touches(
    event: ToolEvent, outcome: Outcome, succeeded: Sequence[Command], output: Output, tally: str
) -> Sequence[Touch]:
    if event.commands:
        own = {touch for command in event.commands for touch in read_command(command)}
        sure = {touch for command in succeeded for touch in read_command(command)}
        is_applied = outcome == "done" or _shows_inline_change(event, output, tally)
        return [touch for touch in event.attempts if touch in sure or (touch not in own and is_applied)]
    if outcome != "done":
        return ()
    if _OVERWROTE.search(output.text[:300]):
        return [Touch(path, "edited" if action == "created" else action) for path, action in event.attempts]
    return event.attempts


def _shows_inline_change(event: ToolEvent, output: Output, tally: str) -> bool:
    """Tell whether a patch or a program's text did its work, though what came after it may have failed."""
    if event.kind == "script":
        return output.envelope.startswith("Script completed") and "apply_patch" not in output.text
    if any(map(_applies_patch, event.commands)):
        return output.text.startswith("Success. Updated")
    return bool(tally) and not _INLINE_CRASH.search(output.text)


def _explain(event: ToolEvent, outcome: Outcome, output: Output) -> list[str]:
    if outcome not in ("failed", "refused", "cancelled"):
        return []
    if event.commands and event.only_looks and outcome == "failed":  # the rest is the text of files
        return [
            fit_line(line, ERROR_CHARS)
            for command in event.commands
            if (line := find_complaint(command, output.text))
        ]
    is_check = any(command.is_check for command in event.commands)
    lines = find_error_lines(output.text) if outcome == "failed" else []
    # A program says first what is wrong, and a check says it last.
    quote = extract_gist if is_check or names_a_place(output.text) else extract_opening
    return lines or list(filter(None, [quote(output.text, ERROR_CHARS)]))
