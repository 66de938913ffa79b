"""How a call went. Every outcome but `unknown` needs evidence in the result."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from hermes_mcp.events.known import list_names, split_name
from hermes_mcp.events.output import FAILING_TALLY, Output, find_error_lines
from hermes_mcp.events.shell import Command
from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.text.language import find_cues

Outcome = Literal["done", "failed", "refused", "cancelled", "running", "unknown"]

_NOTICE_CHARS = 300
"""A host's notice is short, or says what it is at its start."""
_HOST_REFUSAL = re.compile(
    r"(?:Error: )?(?:The user (?:doesn't want to|denied|rejected|declined)|Permission (?:to use|for this) "
    r"|BLOCKED(?::| \()|(?:\w+ ){0,3}hook (?:error|blocked)|(?:exec command|patch) rejected|Blocked by "
    r"|User rejected the tool call|The tool call was denied|Tool execution was not approved)"
)
_HOST_CANCELLATION = re.compile(
    r"(?:Error: )?\[?(?:Request interrupted|aborted\b|Sibling tool call errored|Skipped due to"
    r"|The user chose to skip"
    r"|(?:Command|Operation|Tool call|Tool execution) (?:was )?(?:cancel|abort|interrupt|skip))",
    re.IGNORECASE,
)
_CUT_SHORT = re.compile(r"\n(?:Error: )?\[?Command (?:was )?(?:aborted|interrupted)[^\n]*+\Z")
_SYSTEM_REFUSAL = re.compile(r"permission denied|connection refused", re.IGNORECASE)
"""These are a program's failures, not anyone's decision."""
_NOT_A_VERDICT = re.compile(
    r"""\S*[/\\_]\S*|\S+\.\w+|"[^"]*"|\B'[^']*'\B|[sS]kipped:? +\d+|\d+ (?:\w+ )?skipped|\b0 \w+"""
)
"""Names, quotes and counts."""
_NOT_YET = re.compile(r"\b(?:will be|would|dry.run|awaiting|no \w+ (?:was|were))\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\[[A-Za-z][^\]\n]*+\]")
_JOB = re.compile(
    r"^(?:Process running with session|Script running with cell) ID (\w+)"
    r'|^\{[^\n]*?"(?:session_id|sessionId|job_id|task_id)": "?([\w-]+)',
    re.MULTILINE,
)
_SERVICE_JOB = re.compile(r'\{[^{}]{0,200}?"(?:job|run|operation|execution|batch)_?[iI]d": ?"?([\w-]{1,100})')
_LAUNCH = re.compile(
    r"(?:Command|Task|Async agent)[^\n]{0,120}?(?:background|launched).{0,80}?\b(?:ID|agentId):? ([\w-]+)",
    re.DOTALL,
)
_STATUS = re.compile(r'<status>(\w+)</status>|\A\s*+\{[^{}]{0,200}?"status" ?: ?"(\w+)"', re.MULTILINE)
_STATUSES: dict[str, Outcome] = {
    **dict.fromkeys(("running", "queued", "in_progress", "started", "timeout"), "running"),
    **dict.fromkeys(("failed", "failure", "error", "rejected", "not_found"), "failed"),
    **dict.fromkeys(("denied", "blocked", "declined", "pending_approval", "approval_required"), "refused"),
    **dict.fromkeys(("killed", "cancelled", "canceled", "interrupted", "stopped"), "cancelled"),
    **dict.fromkeys(("completed", "succeeded"), "done"),
}
_ERROR_OPENING = re.compile(
    r"""\{\s*+"errors?"\s*+:\s*+(?:"[^"]|\[?\s*+\{)|HTTP\S* [45]\d\d\b"""
    r'|\{[^{}]{0,200}?"(?:(?:success|ok)" ?: ?false|error" ?: ?"[^"]|status(?:_?[cC]ode)?" ?: ?"?[45]\d\d\b)'
    r"|File (?:not found|does not exist)|ENOENT\b"
    r"|(?i:error|fatal|failed|exception)\b(?:[:!]| (?:[a-z]+ing|while)\b)|Traceback \(most"
    r"|The tool execution failed|(?:Cannot|Could not|Unable to|Failed to|Permission denied)\b|MCP error"
    r"|apply_patch verification failed|No replacement was performed"
)
_NONE_CHANGED = re.compile(
    r'\{[^{}1-9]{0,200}?"\w*(?i:updated|modified|deleted|affected|sent)\w*": ?0[^{}1-9]*+\}'
)
_GAVE_UP = re.compile(r"^(?:\w+ (?:cancell?ed|aborted)|Abort(?:ed|ing)?)[.!]?\Z", re.MULTILINE)
"""A program's last line, when its question got no yes. It may exit cleanly."""
_STILL_RUNNING = re.compile(r"(?:The )?[Cc]ommand is still running")
_SQL_ERROR = re.compile(r"^(?:psql:\S+ )?(?:ERROR\b|(?:Parse|Runtime) error)", re.MULTILINE)
_NO_MATCH = re.compile(r"(?:Error: )?No (?:\w+ )?(?:match|files|results)", re.IGNORECASE)
_BUILT = re.compile(r"^(?:\[INFO\] )?BUILD SUCCESS|^Build succeeded", re.MULTILINE)
_COMMIT_HASH = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,40})\]", re.MULTILINE)
_PUSHED = re.compile(
    r"^\s*+(?:[*+-] )?(?:\[(?:new|deleted)|[0-9a-f]{6,}\.\.)|^Everything up-to-date", re.MULTILINE
)
_GIT_COMPLAINT = re.compile(
    r"nothing (?:added )?to commit|no changes added|Failed$|(?:hook|script|commit).*fail", re.M
)


def judge_notice(result: Result, output: Output, asked: str) -> Outcome | None:
    """Find an outcome that a host gave in place of the tool's own answer: refused or cancelled.

    `asked` names the action. If that is to cancel or to reject, those words report success.
    """
    text = output.text[: _NOTICE_CHARS + 1]
    if output.exit_code == 0:
        return None
    if _HOST_REFUSAL.match(text):
        return "refused"
    is_cut_short = (result.flagged or output.exit_code) and _CUT_SHORT.search(output.text[-100:])
    if is_cut_short or _HOST_CANCELLATION.match(text) or "Script terminated" in output.envelope:
        return "cancelled"
    is_a_line = len(text) <= _NOTICE_CHARS and "\n" not in text and not _is_record(text)
    if not (asked and is_a_line) or output.exit_code is not None or _SYSTEM_REFUSAL.search(text):
        return None
    cues = find_cues(_NOT_A_VERDICT.sub(" ", text))
    if not result.flagged:
        cues = set() if _opens_with_success(text, asked) else cues - find_cues(" ".join(split_name(asked)))
    return "refused" if "refused" in cues else "cancelled" if "cancelled" in cues else None


def _is_record(text: str) -> bool:
    return text.startswith(("{", "[")) and not _PLACEHOLDER.fullmatch(text)


def _opens_with_success(text: str, asked: str) -> bool:
    """Tell "Refunded the cancelled order" from "Saved, but the user rejected it"."""
    opening = " ".join(text.split()[:2])
    is_taken_back = re.search(r"\b(?:was|were|been|but|user)\b", text)
    is_plain = not is_taken_back and find_cues(opening).isdisjoint(("refused", "cancelled"))
    return is_plain and _judge_wording(opening, asked) == "done"


def find_job(output: Output) -> str:
    """Find the handle of the job that a call left running."""
    has_ended = output.exit_code is not None or '"exited"' in output.envelope
    if has_ended and not output.text.startswith("Background process started"):
        return ""
    found = _JOB.search(output.envelope) or _LAUNCH.match(output.text[:_NOTICE_CHARS])
    return next(filter(None, found.groups())) if found else ""


def find_service_job(output: Output) -> str:
    """Find the handle of a job that a service has accepted and not finished."""
    found = _SERVICE_JOB.match(output.text)
    return found[1] if found and read_status(output.text) == "running" else ""


def _find_status(text: str) -> str:
    found = _STATUS.search(text[:1_000])
    return (found[1] or found[2]).lower() if found else ""


def read_status(text: str) -> Outcome | None:
    """Read a `status` field or tag."""
    return _STATUSES.get(_find_status(text))


def judge_tool(result: Result, output: Output, asked: str) -> Outcome:
    """Judge a call that runs no program. One that changes nothing has no `asked`: its answer is proof."""
    text = output.text
    if not asked:
        is_error = result.flagged or (_ERROR_OPENING.match(text) and len(text) < 2_000)
        return "failed" if is_error and not _NO_MATCH.match(text) else "done"
    if (status := _judge_status(text, asked)) and not result.flagged:
        return status
    if result.flagged or _ERROR_OPENING.match(text):
        return "failed"
    if _NONE_CHANGED.match(text):
        return "unknown"
    if _is_record(text) or not re.search(r"[^\W\d_]", text[:_NOTICE_CHARS]):
        return "done"  # a record, a number, or silence
    return _judge_wording(text, asked)


def _judge_status(text: str, asked: str) -> Outcome | None:
    """Judge a record by its status. One that is not known to mean success may mean anything."""
    status = _find_status(text)
    if not status or (status[:4] in asked.lower() and not status.startswith("not")):
        return None  # the very state that the call asked for
    known = _STATUSES.get(status)
    if known == "running" or "approval" in status:  # it may be the state of what the call made
        return "unknown"
    if known or _ERROR_OPENING.match(text):
        return known
    is_good = status.isdigit() or status in list_names("services", "good_states")
    return None if is_good else _judge_wording(status.replace("_", " "), asked)


def _judge_wording(text: str, asked: str) -> Outcome:
    opening = _NOT_A_VERDICT.sub(" ", text[:_NOTICE_CHARS].partition("\n")[0])
    cues = find_cues(opening)
    if "failed" in cues:
        return "unknown" if "done" in cues else "failed"
    if _NOT_YET.search(opening.partition(". ")[0]):
        return "unknown"
    past = (rf"\b{word.removesuffix('e')}\w?ed\b" for word in split_name(asked))
    is_told = "done" in cues or any(re.search(verb, opening, re.IGNORECASE) for verb in past)
    return "done" if is_told or text.startswith(("diff ", "```diff", "--- ", "@@", "http")) else "unknown"


def judge_line(
    call: Call, result: Result, output: Output, commands: Sequence[Command], tally: str
) -> Outcome:
    """Judge a command line, or a script that ran one."""
    text, working = output.text, [command for command in commands if not command.only_looks]
    if _STILL_RUNNING.match(text):
        return "running"
    if _GAVE_UP.search(text[-60:]) and any(c.effect not in ("", "cancel") for c in working):
        return "cancelled"
    if any(c.program in list_names("programs", "lenient") for c in working) and _SQL_ERROR.search(text):
        return "failed"
    if output.exit_code or result.flagged or "Script failed" in output.envelope:
        searches = commands[-1:] if working else commands
        may_be_no_match = output.exit_code in (1, None) and any(c.is_search for c in searches)
        if may_be_no_match and not any(find_complaint(command, text) for command in commands):
            if not working:
                return "done"
            if not find_error_lines(text):
                return "unknown"
        return "failed"
    if commands and not working:
        return "failed" if any(find_complaint(command, text[:80]) for command in commands) else "done"
    # A pipe or a later command hides an exit status, so then the words count.
    speaks_for_all = output.exit_code == 0 and all(command.after == "&&" for command in commands[1:])
    if FAILING_TALLY.search(tally) or (not speaks_for_all and _shows_failure(text, working, tally)):
        return "failed"
    if any(command.is_detached or command.after == "||" for command in working) or (
        not tally and any(command.after == "||" for command in commands)
    ):
        return "unknown"
    needs_proof = [command for command in working if _is_provable(command)]
    if needs_proof and not speaks_for_all:
        # Git reports a commit or a push unless it is told not to, so other words may be a refusal.
        is_quiet = not text or all(not {"-q", "-qm", "--quiet"}.isdisjoint(c.arguments) for c in needs_proof)
        is_trusted = output.exit_code == 0 or (
            is_quiet and call.tool in list_names("hosts", "report_failure")
        )
        proven = _find_proven(commands, text)
        is_shown = all(c in proven or (is_trusted and not c.is_masked) for c in needs_proof)
        return "done" if is_shown else "unknown"
    return "done" if tally or _shows_success(call, output, commands, working) else "unknown"


def _shows_success(
    call: Call, output: Output, commands: Sequence[Command], working: Sequence[Command]
) -> bool:
    is_clean = output.exit_code == 0 or call.tool in list_names("hosts", "report_failure")
    if is_clean and not any(c.is_masked and (c.effect or c.is_check) and not c.is_silent for c in working):
        return True
    if working and all(command.is_silent for command in working):
        return is_clean or not _is_unexpected(commands, output)
    echoed = {" ".join(command.operands) for command in commands if command.program == "echo"}
    lines = [line for line in output.text.split("\n") if line and line not in echoed]
    if not lines:  # a script or a poll may keep an output to itself
        return is_clean or not re.search('Script completed|"exited"', output.envelope)
    verbs = " ".join(command.subcommand for command in working)
    verdicts = {_judge_wording(line, verbs) for line in (lines[0], lines[-1])}
    return ("done" in verdicts and "failed" not in verdicts) or bool(_BUILT.search(output.text))


def _is_unexpected(commands: Sequence[Command], output: Output) -> bool:
    """Tell whether a line of words answers programs that print nothing, as a refusal in any language may."""
    if output.envelope or not output.text or "\n" in output.text:
        return False
    is_mute = all(c.program == "cd" or (c.is_silent and c.program not in ("git", "tee")) for c in commands)
    means_silence = re.search(r"(?i)^[(\[<]|output|^\W*$", output.text[:_NOTICE_CHARS])
    return is_mute and not means_silence and "done" not in find_cues(output.text[:_NOTICE_CHARS])


def _shows_failure(text: str, working: Sequence[Command], tally: str) -> bool:
    if any(find_complaint(command, text) for command in working) or _ERROR_OPENING.match(text):
        return True
    commits = [command for command in working if command.subcommand == "commit"]
    if commits and _GIT_COMPLAINT.search(text) and not _find_proven(commits, text):
        return True
    if tally:  # a passing test may print errors, but what follows the count is another program's
        _, count, rest = text.rpartition(tally.rpartition("; ")[2])
        text = rest if count and len(working) > 1 else ""
    errors = find_error_lines(text)
    is_fatal = "Traceback (most" in text or any(
        error.startswith(("fatal", "error", "! [", "npm err", "npm ERR", "Segmentation")) for error in errors
    )
    return bool(errors) and (is_fatal or any(command.is_check for command in working))


def find_complaint(command: Command, text: str) -> str:
    """Find an error that a simple program, or the shell on its behalf, has printed under its name."""
    name = "fatal" if command.program == "git" else re.escape(command.program)
    own = rf"{name} ?: " if command.only_looks or command.is_silent else r"\Z."
    ends = f"{text[:600]}\n{text[-600:]}"
    found = ":" in ends and re.search(rf"(?im)^(?:{own}|(?:/\w+)*/?(?:ba|z)?sh:).*", ends)
    return found[0] if found else ""


def find_commit_hash(text: str, message: str) -> str:
    """Find a commit's hash: in git's own report, or before its subject in a log that was shown next."""
    subject = message.partition("\n")[0][:40]
    found = subject and re.search(
        rf"^\[?(?:[^\]\n]* )?([0-9a-f]{{7,40}})\]? {re.escape(subject)}", text, re.M
    )
    found = found or _COMMIT_HASH.search(text)
    return found[1][:12] if found else ""


def find_commit_message(command: Command) -> str:
    pairs = pairwise(command.arguments)
    given = [value for option, value in pairs if re.fullmatch(r"-[a-z]*m|--message", option)]
    joined = (word.partition("=")[2] for word in command.arguments if word.startswith("--message="))
    return "\n\n".join([*given, *joined]).strip()


def _is_provable(command: Command) -> bool:
    return command.program == "git" and command.subcommand in ("commit", "push")


def _find_proven(commands: Sequence[Command], text: str) -> list[Command]:
    """Find the commits and pushes that the output itself shows to be made."""
    provable = [command for command in commands if _is_provable(command)]
    commits = [command for command in provable if command.subcommand == "commit"]
    has_all = bool(commits) and len(_COMMIT_HASH.findall(text)) >= len(commits)
    is_pushed = provable != commits and bool(_PUSHED.search(text)) and "rejected]" not in text

    def is_named(commit: Command) -> bool:
        message = find_commit_message(commit)
        return bool(message and message.partition("\n")[0][:40] in text and find_commit_hash(text, message))

    return [c for c in provable if ((has_all or is_named(c)) if c.subcommand == "commit" else is_pushed)]


def _is_blamed(command: Command, text: str) -> bool:
    complaint = find_complaint(command, text)
    return bool(complaint) and ("command not found" not in complaint or command.program in complaint)


def find_succeeded(commands: Sequence[Command], outcome: Outcome, output: Output) -> Iterator[Command]:
    """Find the commands of a line that are known to have succeeded. A line that fails has done its start."""
    if outcome in ("refused", "cancelled"):
        return
    text = output.text
    shown = _find_proven(commands, text)
    proven = {at for at, command in enumerate(commands) if command in shown}
    for at in reversed(range(1, len(commands))):
        if at in proven and commands[at].after == "&&" and commands[at - 1].after != "||":
            proven.add(at - 1)
    # Some program must be to blame for a failure, or it may have been any of the silent ones.
    is_explained = outcome != "failed" or any(
        find_complaint(command, text) or not (command.is_silent or command.only_looks) for command in commands
    )
    has_run = is_explained and "Script failed" not in output.envelope and not _is_unexpected(commands, output)
    is_reached = True
    for at, command in enumerate(commands):
        is_reached = is_reached or command.after == ";"
        is_quiet = command.is_silent or command.only_looks
        is_sure = outcome == "done" or (is_reached and is_quiet and has_run)
        may_be_skipped = command.is_conditional or command.is_detached or command.after == "||"
        if at in proven or (is_sure and not (may_be_skipped or (is_quiet and _is_blamed(command, text)))):
            yield command
        else:
            is_reached = False
