"""What a call ran, named so that a later try of the same thing is known as one."""

import re
from itertools import pairwise

from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.shell import Command, get_base_name
from hermes_mcp.text.language import fit_line

_SELECTION = re.compile(r"-run|--(?:grep|filter|only|lf|collect-only)\b.*|.*::.*")
_TARGET_CHARS, _MOST_OPERANDS = 80, 12


def find_main_command(event: ToolEvent) -> Command | None:
    """Find the command that a line's outcome is about: a check, or else the first that does real work."""
    working = [command for command in event.commands if not command.only_looks]
    suspects = [command for command in working if command not in event.succeeded] or working
    checks = [command for command in suspects if command.is_check]
    ranked = [*(checks[::-1] if event.tally else checks), *sorted(suspects, key=lambda c: c.is_silent)]
    return next(iter(ranked), None)


def name_subject(event: ToolEvent, command: Command | None) -> str:
    """Name a program or a tool and its targets, with tabs between. A selection of tests starts with a dash.

    Options and folders are left out, since they change from one try to the next.
    """
    if command is None:
        first = list(event.call.fields.values())[:1] if event.kind == "effect" else []
        program, targets = event.call.tool, [touch.path for touch in event.attempts[:3]] or first
    elif command.program == "git":  # a push or a commit is tried again with other words
        program, targets = f"git {command.subcommand}", []
    else:
        selected = [value for option, value in pairwise(command.arguments) if option in ("-k", "-t")]
        operands = [word for word in command.operands if not word.isdigit() and word not in selected]
        has_subcommand = command.subcommand.isalpha() and "test" not in command.program
        words = operands[: 1 + (command.subcommand == "run")] if has_subcommand else []
        name = "python" if command.program.startswith("python") else command.program
        program = " ".join([name, *(["test"] if words == ["run", "test"] else words)])
        targets = [get_base_name(word.partition(":")[0]) for word in operands[len(words) : _MOST_OPERANDS]]
        targets += [f"-{word}" for word in (*selected, *filter(_SELECTION.fullmatch, command.arguments))]
    return "\t".join(fit_line(part, _TARGET_CHARS) for part in (program, *targets))


def is_retry(subject: str, earlier: str) -> bool:
    """Tell whether a run tries an earlier one again. A run of everything speaks for each part."""
    (program, *now), (old_program, *before) = subject.split("\t"), earlier.split("\t")
    if program != old_program or not now:
        return program == old_program
    selections = {target for target in (*now, *before) if target.startswith("-")}
    if "test" not in program and "jest" not in program:
        return not set(now).isdisjoint(before)
    return set(now) & selections <= set(before) and bool(before) and set(before) - selections <= set(now)
