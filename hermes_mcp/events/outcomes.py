"""How a call went, read from its result: whether it failed, the lines that say why, a test run's count."""

import re
from dataclasses import dataclass
from itertools import dropwhile

from hermes_mcp.events.calls import find_command, shows_content
from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.text.language import ANSI, fit_line

_EXIT_CODE = re.compile(r"""(?:[Ee]xit(?:ed with)? (?:code|status)|exit_code"|returncode)[:=>]? ?(-?\d+)""")
_ERROR_OPENING = re.compile(
    r"""\s*+(?:OBSERVATION:\s*+|Observation:\s*+)?(?:<tool_use_error>|<error>|\{\s*"error"\s*:\s*["{]|"""
    r"""(?i:error|fatal|failed|exception)\b[:!]|Traceback \(most|The tool execution failed)"""
)
_DECLINED = re.compile(r"\s*+The user (?:doesn't want to proceed|denied|rejected)")
_REFUSAL = re.compile(
    r'\s*+\{[^{}]{0,200}?"(?:success|ok)" ?: ?false|\s*+\{\s*+"status" ?: ?"(?:error|failed|rejected|denied)"'
    r"|\s*+(?:Cannot|Could not|Unable to|Failed to|Permission denied)\b"
)
_ERROR_HINTS = (
    *("rror", "ERR", "xception", "FAIL", "fail", "fatal", "panic", "not found", "No such", "denied"),
    *("annot ", "timed out", ") test ", "● "),
)
_ERROR_LINE = re.compile(
    r"^(?:E\s+|\*\* \(|Uncaught )?[\w.]*(?:Error|Exception)\b(?:[:)]| \[)|\b(?<!, )error(?: \w+|\[\w+\])?: "
    r"|^FAIL(?:ED)?\b|^(?:ERROR|fatal|panic|npm ERR!)[: ]|^error\b|: (?:command )?not found"
    r"|No such file or dir|[Pp]ermission denied|panicked at|^--- FAIL|Command timed out"
    r"|^\d+\) test |^● .* › "
)
_TALLY_HINTS = (" pass", " fail", " assert", "Ran ", "Tests run", "ok ", "ok\t", "FAIL")
_TEST_TALLY = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|pass|fail)\b"
    r"|\b\d+ (?:tests?|examples?|specs?), \d+ (?:failur|assert)"
    r"|^Ran \d+ tests?|^Tests run: \d+|^(?:ok|FAIL)\s+\S+\s+[\d.]+s|^# (?:pass|fail) \d+"
    r"|^FAILED \((?:fail|err)"
)
_FRAMING = re.compile(
    r"(?:Chunk ID|Wall time|Original token count|Output|OBSERVATION|Command executed)[:.]|> |\d+ *[│|]"
    r"|\[(?:Current working dir|Python interp|The command completed|Command finished)"
    r"|\((?:Open file|Current dir)"
)
_PLACE = re.compile(r"[\w/.-]\.\w++[:(]\d+")
"""The end of a place such as `src/app.py:12`."""
_SCANNED_CHARS = 8_000
"""At each end of an output."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """Whether a call failed, and why."""

    failed: bool
    error: str
    """The line that best names the fault. It may be there when the exit status hid the failure."""


def has_failed(call: Call | None, result: Result) -> bool:
    """Tell whether a call failed: by the host's flag, else the exit status, else the result's wording."""
    code = _find_exit_code(call, result.text)
    if result.flagged or code:
        return result.flagged or code != "0"
    text = result.text[len(result.lead) :]
    if _ERROR_OPENING.match(text) or was_declined(result):
        return True
    if call is None or shows_content(call):
        return False
    if command := find_command(call):
        last_lines = text[-600:].strip().splitlines()[-2:]
        program = command.split(maxsplit=1)[0]
        return any(line.startswith((f"{program}: ", "fatal: ", "error: ")) for line in last_lines)
    return bool(_REFUSAL.match(text))


def was_declined(result: Result) -> bool:
    """Tell whether the person did not allow the call, in the words that hosts use for that."""
    return bool(_DECLINED.match(result.text, len(result.lead)))


def read_outcome(call: Call | None, result: Result) -> Outcome:
    failed = has_failed(call, result)
    if not failed and (not _runs_a_program(call) or shows_content(call)):
        return Outcome(False, "")
    error = next(iter(find_error_lines(result)), "")
    has_trace = "Traceback (most" in result.text or error.startswith("FAIL")
    crashed = bool(error) and has_trace and not _find_exit_code(call, result.text)
    if failed and not error:
        error = next(iter(_find_hinted_lines(result)), "") or extract_gist(result, 200)
    return Outcome(failed or crashed, fit_line(re.sub(r"</?(?:tool_use_)?error>", "", error), 200))


def find_error_lines(result: Result) -> list[str]:
    """Find the lines that name errors, each message once however many places it is reported at."""
    lines: dict[str, str] = {}
    for line in filter(_ERROR_LINE.search, _find_hinted_lines(result)):
        lines.setdefault(_PLACE.split(line)[-1].lstrip("0123456789,:) "), line)
    return list(lines.values())


def find_tally(call: Call, result: Result) -> str:
    """Find the closing count of a test run, such as `3 failed, 41 passed`."""
    if shows_content(call):
        return ""
    lines = (line.strip(" =\t") for line in _find_lines_with(_TALLY_HINTS, result.text[-2_500:]))
    tallies = [line for line in lines if len(line) < 160 and _TEST_TALLY.search(line)]
    return fit_line("; ".join(dict.fromkeys(tallies[-2:])), 200)


def extract_gist(result: Result, limit: int) -> str:
    """Extract an output's first line that names a place, and its end, where programs sum up."""
    lines = _list_own_lines(_keep_ends(result, limit * 6))
    finding = next((at for at, line in enumerate(lines) if _PLACE.search(line)), 0)
    chosen: set[int] = set()
    room = limit
    for at in [*([finding, finding - 1] if finding else []), *reversed(range(len(lines)))]:
        if at not in chosen:
            room -= min(len(lines[at]), limit) + 3
            if room < 0 and chosen:
                break
            chosen.add(at)
    return " | ".join(fit_line(lines[at], limit) for at in sorted(chosen))


def strip_framing(result: Result, limit: int) -> str:
    """Return the start of a result, without the lines that the host put before it."""
    lines = result.text[len(result.lead) :][:limit].splitlines()
    return "\n".join(dropwhile(_is_framing, lines))


def extract_opening(result: Result, limit: int) -> str:
    return fit_line(" | ".join(_list_own_lines(result.text[len(result.lead) :][: limit * 4])), limit)


def _list_own_lines(text: str) -> list[str]:
    lines = dict.fromkeys(line.strip("┃│ \t") for line in ANSI.sub("", text).splitlines())
    return [line for line in lines if re.search(r"\w", line) and not _is_framing(line)]


def _runs_a_program(call: Call | None) -> bool:
    return call is not None and bool(find_command(call) or "chars" in call.fields or "code" in call.fields)


def _find_exit_code(call: Call | None, text: str) -> str:
    code = _runs_a_program(call) and (_EXIT_CODE.search(text[:300]) or _EXIT_CODE.search(text[-120:]))
    return code[1] if code else ""


def _is_framing(line: str) -> bool:
    """Tell whether a line is what a host puts around an output, or source that an error quotes."""
    return bool(_FRAMING.match(line) or (len(line) < 60 and _EXIT_CODE.search(line)))


def _keep_ends(result: Result, size: int) -> str:
    text = result.text[len(result.lead) :]
    return text if len(text) < 2 * size else f"{text[:size]}\n{text[-size:]}"


def _find_hinted_lines(result: Result) -> list[str]:
    return [
        line
        for line in _find_lines_with(_ERROR_HINTS, _keep_ends(result, _SCANNED_CHARS))
        if not _is_framing(line)
    ]


def _find_lines_with(hints: tuple[str, ...], text: str) -> list[str]:
    """Find the lines that hold any hint, many times faster than by a pattern or by splitting the text."""
    starts: set[int] = set()
    for hint in hints:
        at = text.find(hint)
        while at >= 0 and len(starts) < 200:
            starts.add(text.rfind("\n", 0, at) + 1)
            at = text.find(hint, text.find("\n", at) + 1 or len(text))
    return [ANSI.sub("", text[at : at + 400].partition("\n")[0]).strip() for at in sorted(starts)]
