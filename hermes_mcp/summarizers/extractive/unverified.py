"""Which changed files no test run has covered yet, and which no commit has."""

import re

from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.shell import Command, get_base_name
from hermes_mcp.events.subjects import find_main_command
from hermes_mcp.model.present import Present, Unverified
from hermes_mcp.summarizers.extractive.stretch import Moment, name_call
from hermes_mcp.summary.files import is_same_file, is_within, list_removed_folders

PROSE_FILE = re.compile(r".*\.(?:mdx?|txt|rst|adoc)")
_SCRATCH = re.compile(r"/tmp/|.*/\.claude/|/var/folders/")
_ASKS_TO_COMMIT = re.compile(r"(?:and|then|,) commit\b")
_MOST_PATHS = 60


def follow_unverified(present: Present, moment: Moment) -> None:
    present.uses_git |= bool(_ASKS_TO_COMMIT.search(moment.request[:2_000]))
    for event in moment.events:
        outputs = {get_base_name(path) for c in event.commands if not c.is_silent for _, path in c.writes}
        for path, action in event.touches[:_MOST_PATHS]:
            if action != "read" and not (_SCRATCH.match(path) or get_base_name(path) in outputs):
                _note_change(present, path, is_deleted=action == "deleted")
        folders = list_removed_folders(event)
        undone = [path for c in event.succeeded for path in list_undone(c, present.uncommitted.paths)]
        for files in (present.uncommitted, present.untested) if folders or undone else ():
            files.paths = [
                p for p in files.paths if p not in undone and not any(is_within(p, f) for f in folders)
            ]
        check = find_main_command(event) if event.outcome in ("done", "failed", "unknown") else None
        is_trial = check and (
            check.is_check
            or _runs_any(check, present.untested.paths)
            or name_call(event, check) == present.untested.name
        )
        if check and event.result and (event.tally or (is_trial and not present.untested.by_tests)):
            present.untested = Unverified(
                moment.number, name=name_call(event, check), by_tests=bool(event.tally)
            )
        _follow_git(present, event, moment.number)


def list_undone(command: Command, changed: list[str]) -> list[str]:
    """List the changed files that a command sets back to a commit."""
    words = command.arguments
    if (
        command.program != "git"
        or command.effect not in ("checkout", "restore", "reset")
        or "--staged" in words
    ):
        return []
    if command.effect == "reset":
        return changed if "--hard" in words else []
    return [path for path in changed if "." in words or any(is_same_file(path, word) for word in words)]


def _runs_any(command: Command, paths: list[str]) -> bool:
    """Tell whether a command runs one of these files, as a script that reproduces a fault is run."""
    run = {get_base_name(word) for word in (command.program, *command.operands[:1])}
    return not (command.effect or command.is_silent or run.isdisjoint(map(get_base_name, paths)))


def _note_change(present: Present, path: str, *, is_deleted: bool) -> None:
    for files in (present.uncommitted, present.untested):
        others = [known for known in files.paths if not is_same_file(known, path)]
        needs_no_test = files is present.untested and (is_deleted or PROSE_FILE.fullmatch(path))
        is_moot = needs_no_test or (is_deleted and others != files.paths)
        files.paths = others if is_moot else [*others[-_MOST_PATHS:], path]


def _follow_git(present: Present, event: ToolEvent, step: int) -> None:
    present.uses_git |= any(command.program == "git" for command in event.commands)
    ran = [command.subcommand for command in event.succeeded if command.program == "git"]
    if "commit" in ran:
        present.uncommitted = Unverified(step)
    elif ran[-1:] == ["status"] and event.commands[-1].after != "|":  # the user may have committed
        shown = event.output.text
        folders = [word for word in shown.split() if word.endswith("/")]
        present.uncommitted.paths = [
            path
            for path in present.uncommitted.paths
            if get_base_name(path) in shown or any(folder in path for folder in folders)
        ]
