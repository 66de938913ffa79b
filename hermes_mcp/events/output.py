"""A result without its host's envelope, and its lines that matter: errors, a test run's count, a gist."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from hermes_mcp.model.conversation import Result
from hermes_mcp.text.json_text import decode_json
from hermes_mcp.text.language import ANSI, fit_line, replace_surrogates

_SCANNED_CHARS = 8_000
"""At each end of an output."""
WHOLE_CHARS = 2 * _SCANNED_CHARS
"""A shorter output is read whole."""
ERROR_CHARS = 220
"""The most of one line of an error."""
_DECODED_CHARS = 200_000
_EDGE_CHARS = 600

_STATUS = (
    r"(?:(?:Process|[(\[]?Command|\[?The command) (?:exited|failed|finished|completed) with )?"
    r"[(\[<]?(?:[Ee]xit(?:ed with)?[ _](?:[Cc]ode|status)|code|returncode)[:=>]? ?(?P<code>-?\d+)[^\n]{0,16}"
)
_FRAME = (
    r"(?:Chunk ID|Wall time|Original token count|Total output lines|Process running with|Script running with"
    r"|Command executed|Script (?:completed|failed|terminated)|\[(?:Current working dir|Python interp)"
    r"|\((?:Open file|Current dir)|Shell cwd was reset"
    r"|<(?:retrieval_status|task_id|task_type|status|timestamp)>)"
    r"[^\n]*+|(?:Error|Signal|Background PIDs): \(none\)|Stderr: \(empty\)|Process Group PGID: \S++"
    r"|(?:Output|OBSERVATION|Observation):|</?(?:output|stdout|stderr)>|bash-\$|\(no output\)|<no output>"
    r"|\[stderr\]|\[showing lines \d[^\n]*+"
)
_ENVELOPE_LINE = re.compile(rf"[ \t]*+(?:Error: )?(?:{_STATUS}|{_FRAME})?\s*+")
_HOST_BLOCK = re.compile(
    r"<(?:system-reminder>|environment_details>"  # one opening, to which the search can skip
    r"|(?<![^\n]<)(?:tool_use_)?error>|/(?:tool_use_)?error>(?![^\n]))"
)
_GEMINI_OPENING = re.compile(
    r"\A(?:Command: .*?\nDirectory: [^\n]*+\n)?(?:Output|Stdout): (?:\(empty\))?", re.DOTALL
)
_JSON_STATUS = re.compile(r'"(?:exit_?[cC]ode|returncode)": ?(-?\d+)')
_TEXT_KEYS = ("output", "stdout", "stderr", "output_preview", "error")
_MCP_RESULT = re.compile(r'\{\s*+(?:"isError": ?\w+,\s*+)?"content": ?\[\s*+\{\s*+"(?:type|text)"')
_OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\n])", re.MULTILINE)
"""What a progress bar has drawn over."""
_RELAYED = re.compile(
    r"\[OUT-OF-BAND USER MESSAGE[^\]\n]*+\]"
    r"|<system-reminder>\s*+The user sent [^:\n]{0,80}message[^:\n]{0,80}:"
    r"|The user (?:approved|denied) this operation and provided the following \w+:\s*+<feedback>"
)
_RELAY_ENDS = ("[/OUT-OF-BAND USER MESSAGE]", "</system-reminder>", "</feedback>")

_ERROR_HINTS = (
    "rror", "ERR", "xception", "FAIL", "fail", "fatal", "panic", "not found", "No such", "denied", "no match",
    "annot ", "timed out", ") test ", "● ", "[rejected]", "[remote rej", "E   ", "CONFLICT", "× ",
    "went wrong:", "Segmentation", "No module",
)  # fmt: skip
_ERROR_LINE = re.compile(
    r"^(?:E\s+|\*\* \(|Uncaught )?[\w.]*(?:Error|Exception)\b(?:[:)]| \[)|\b(?<!, )error(?: \w+|\[\w+\])?: "
    r"|^FAIL(?:ED)?\b|^(?:ERROR|fatal|panic|npm ERR!|npm error|CONFLICT)[: ]|^error\b"
    r"|: (?:command )?not found|No such file or dir|[Pp]ermission denied|panicked at|^--- FAIL"
    r"|Command timed out|no matches found:|^\S+: No module named "
    r"|^\d+\) test |^● (?!Console)\w|^! \[(?:remote )?rejected\]|^E {3}\S|^make.*: \*\*\*|^× "
    r"|^\[ERROR\] \S|^BUILD FAILED|^\* What went wrong:|Segmentation fault"
)
_BANNER = re.compile(
    r"^make.*: \*\*\*|^npm (?:ERR!|error) (?:code|errno|path|workspace|location|command|Lifecycle|A complete)"
    r"|could not compile|aborting due to|failed to push some|ELIFECYCLE|Command failed|^BUILD FAILED"
    r"|^FAIL(?: \S+(?: [\d.]+s| \[\w+ failed\])?)?$"
    r"|^FAILED \(|^ERROR collecting|^× Some errors"
)
_RAISED = re.compile(r"\n  [^\n]*+\n([A-Za-z][^\n]*+)")
"""The exception that ends a Python traceback."""
_HEADING = re.compile(r"^\d+\) test |^● |^--- FAIL|^FAIL .* > |panicked at|:$")
"""An error line whose message is on a line after it."""
_LOCATED = re.compile(r"^\S+\.\w++:\d[\d:]*+ (?!warning|note).+", re.MULTILINE)
"""A compiler's message, which need not say that it is an error."""
_TALLY_HINTS = ("Passed:", " pass", " fail", " assert", "Ran ", "Tests run", "ok ", "ok\t", "FAIL", " error")
_TALLY = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|pass|fail)\b|^\d+ errors? in [\d.]+s"
    r"|\b\d+ (?:tests?|examples?|specs?), \d+ (?:failur|assert)"
    r"|^Ran \d+ tests?|^Tests run: \d+|^(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached|\[\w+ failed)"
    r"|^FAILED \((?:fail|err)|^# (?:pass|fail) \d+|Failed: +\d+, Passed: +\d"
)
FAILING_TALLY = re.compile(
    r"\b[1-9]\d* (?:fail|error)|(?:Failures|Errors|Failed): +[1-9]|\bFAIL|# fail [1-9]"
)
_NOT_ITS_OWN = re.compile(r"> |\d+ *[│|]|npm (?:warn|notice)|hint: |\W*$")
"""A script's echo, source that an error quotes, advice, or a rule."""
_RULE = re.compile(r"([^\w\s]|_)\1{5,}")
_PLACE = re.compile(r"[\w/.-]\.\w++[:(]\d+")
"""The end of a place such as `src/app.py:12`."""


@dataclass(frozen=True, slots=True)
class Output:
    """What a tool gave back."""

    text: str = ""
    """Without envelope and colours. Of a long one, only both ends."""
    envelope: str = ""
    """What the host put around it."""
    exit_code: int | None = None
    """Of several, one that is not 0."""
    relayed: str = ""
    """Words at its end that are marked as the user's. Any tool's output can carry such a mark."""


def read_output(result: Result, *, runs_program: bool, is_shell: bool = False) -> Output:
    """Take a result out of its envelope. Only a program's has an exit status."""
    text = result.text[len(result.lead) :]
    if _MCP_RESULT.match(text) and (inner := _open_mcp_result(text)) is not None:
        output = read_output(
            replace(result, text=inner, lead=""), runs_program=runs_program, is_shell=is_shell
        )
        return replace(output, envelope=output.envelope or "MCP")
    record = _decode_record(text) if runs_program else None
    if record and not (is_shell and _is_printed(record)):
        text, envelope = _open_record(record)
        return Output(text, envelope, _choose_code(_JSON_STATUS.findall(envelope)))
    text, relayed = _split_relayed(_keep_ends(text))
    text = ANSI.sub("", text).replace("\r\n", "\n").replace("[Python Interpreter", "\n[Python Interpreter")
    text = _OVERWRITTEN.sub("", text) if "\r" in text else text
    if "\nProcess Group PGID: " in text[-_EDGE_CHARS:]:
        text = _GEMINI_OPENING.sub("", text)
    frame, text = _split_frame(_strip_host_blocks(text).split("\n"), has_status=runs_program)
    codes = [found["code"] for line in frame if (found := _ENVELOPE_LINE.fullmatch(line)) and found["code"]]
    if text.startswith("{") and frame[:1] == ["Script completed"]:  # it printed what its calls returned
        records = [record for line in text.split("\n")[:50] if (record := _decode_record(line))]
        opened = [_open_record(record) for record in records]
        text = "\n".join(own for own, _ in opened).strip() if opened else text
        frame += [envelope for _, envelope in opened]
        codes = _JSON_STATUS.findall("\n".join(frame))
    return Output(text, "\n".join(frame), _choose_code(codes) if runs_program else None, relayed)


def _open_mcp_result(text: str) -> str | None:
    """Find the text of an MCP tool's result that a host has passed on as JSON."""
    record = decode_json(text[:_DECODED_CHARS], {})
    try:
        inner = replace_surrogates("\n".join(block["text"] for block in record["content"]))
    except (KeyError, TypeError):
        return None
    return f"Error: {inner}" if record.get("isError") and not inner.lower().startswith("error") else inner


def _split_frame(lines: list[str], *, has_status: bool) -> tuple[list[str], str]:
    """Split a host's lines off both ends."""

    def is_frame(line: str) -> bool:
        found = _ENVELOPE_LINE.fullmatch(line)
        return bool(found and (has_status or not found["code"]))

    first, last = 0, len(lines)
    while first < last and is_frame(lines[first]):
        first += 1
        if lines[first - 1] == "Output:":  # what follows is the program's own, however it looks
            break
    while last > first and lines[first - 1] != "Output:" and is_frame(lines[last - 1]):
        last -= 1
    return [line for line in (*lines[:first], *lines[last:]) if line], "\n".join(lines[first:last]).strip()


def _choose_code(codes: list[str]) -> int | None:
    return max((int(code[:9]) for code in codes), key=abs, default=None)


def _decode_record(text: str) -> dict[str, Any] | None:
    """Decode a result that wraps a program's output in JSON."""
    if not text.startswith("{") or len(text) > _DECODED_CHARS:
        return None
    record = decode_json(text, {})
    return (
        record if any(isinstance(record.get(key), str) for key in _TEXT_KEYS) or "status" in record else None
    )


def _is_printed(record: dict[str, Any]) -> bool:
    """Tell whether a record is a program's own output, as that of `cat` or `curl` may be."""
    return record.keys() != {"error"} and record.keys().isdisjoint(
        (*_TEXT_KEYS[:-1], "exit_code", "exitCode")
    )


def _open_record(record: dict[str, Any]) -> tuple[str, str]:
    text = "\n".join(record[key] for key in _TEXT_KEYS if record.get(key) and isinstance(record[key], str))
    rest = {
        key: value[:100] if isinstance(value, str) else value
        for key, value in record.items()
        if key not in (*_TEXT_KEYS[:-1], "command") and value not in (None, "")
    }
    envelope = json.dumps(rest)[:_EDGE_CHARS]
    if text == record.get("error") != "" and not (_JSON_STATUS.search(envelope) or text.startswith("Error")):
        text = f"Error: {text}"  # nothing else may say so
    return ANSI.sub("", replace_surrogates(_keep_ends(text))).strip(), envelope


def _split_relayed(text: str) -> tuple[str, str]:
    """Split off the words that a host appends to a result when the user writes in the middle of a turn."""
    opening = _RELAYED.search(text) if text.rstrip().endswith(_RELAY_ENDS) else None
    if not opening:
        return text, ""
    words = _RELAYED.sub("", text[opening.end() :].partition(_RELAY_ENDS[1])[0]).replace(_RELAY_ENDS[0], "")
    verdict = opening[0].partition(" and provided")[0] if "denied" in opening[0] else ""
    return text[: opening.start()] + verdict, " ".join(words.replace(_RELAY_ENDS[2], "").split())


def _strip_host_blocks(text: str) -> str:
    kept, position = [], 0
    while tag := _HOST_BLOCK.search(text, position):
        kept.append(text[position : tag.start()] + "Error: " * (tag[0] in ("<tool_use_error>", "<error>")))
        closing = "" if tag[0].endswith("error>") else f"</{tag[0][1:]}"
        position = found + len(closing) if (found := text.find(closing, tag.end())) >= 0 else len(text)
    return "".join([*kept, text[position:]]).replace("Error: Error", "Error")


def _keep_ends(text: str) -> str:
    return text if len(text) < WHOLE_CHARS else f"{text[:_SCANNED_CHARS]}\n{text[-_SCANNED_CHARS:]}"


def find_error_lines(text: str) -> list[str]:
    """Find the messages of errors, each once however many places it is reported at. Banners come last."""
    raised = (
        _RAISED.search(text, max(0, text.rfind("Traceback (most"))) if "Traceback (most" in text else None
    )
    lines = {raised[1]: raised[1]} if raised else {}
    for at in _find_lines_with(_ERROR_HINTS, text):
        line, *following = (" ".join(line.split()) for line in text[at : at + 900].split("\n")[:5])
        if _ERROR_LINE.search(text[at : at + 400].partition("\n")[0].strip()) and not _NOT_ITS_OWN.match(
            line
        ):
            if _HEADING.search(line):
                rest = (more for more in following if not (_NOT_ITS_OWN.match(more) or _is_a_place(more)))
                line = f"{line} {next(rest, '')}".strip()
            lines.setdefault(_PLACE.split(line)[-1].lstrip("0123456789,:) ").removeprefix("E "), line)
    messages = [line for line in lines.values() if not _BANNER.search(line)]
    messages = messages or (_LOCATED.findall(text) if lines else [])
    return [fit_line(line.removeprefix("E "), ERROR_CHARS) for line in messages or lines.values()]


def names_a_place(text: str) -> bool:
    return bool(_PLACE.search(text))


def _is_a_place(line: str) -> bool:
    return " " not in line and bool(_PLACE.search(line))


def find_tally(text: str) -> str:
    """Find the closing count of a test run, such as `3 failed, 41 passed`."""
    end = text[-2_500:]
    lines = (
        end[at : at + 400].partition("\n")[0].strip(" =\t") for at in _find_lines_with(_TALLY_HINTS, end)
    )
    tallies = [line for line in lines if len(line) < 160 and _TALLY.search(line)]
    failing = [line for line in tallies[:-1] if FAILING_TALLY.search(line)]  # a later pass must not hide it
    return fit_line("; ".join(dict.fromkeys([*(failing or tallies[:-1])[-1:], *tallies[-1:]])), 200)


def extract_gist(text: str, limit: int) -> str:
    """Extract an output's first line that names a place, and its end, where programs sum up."""
    lines = _list_own_lines(text)
    finding = next((at for at, line in enumerate(lines) if _PLACE.search(line[:400])), 0)
    chosen: set[int] = set()
    room = limit
    # A bare place opens its message, and one with more words closes it.
    beside = [finding + 1, finding + 2] if finding and _is_a_place(lines[finding]) else [finding - 1]
    for at in [*([finding, *beside] if finding else []), *reversed(range(len(lines)))]:
        if at not in chosen and at < len(lines):
            room -= min(len(lines[at]), limit) + 3
            if room < 0 and chosen:
                break
            chosen.add(at)
    return " | ".join(fit_line(lines[at], limit) for at in sorted(chosen))


def extract_opening(text: str, limit: int) -> str:
    """Extract an output's first lines, or the outline of a JSON record."""
    if not text.startswith(('{"', "[{", "[[", "{\n", "[\n")):
        return fit_line(" | ".join(_list_own_lines(text[: limit * 4])), limit)
    record = decode_json(text)
    if isinstance(record, dict):  # plain values first, and of a list the end, where news is added
        flat = {key: value for key, value in record.items() if not isinstance(value, dict | list)}
        lists = {key: value for key, value in reversed(record.items()) if isinstance(value, list)}
        lists = {
            key: ["…", value[-1]] if len(str(value)) > limit / 4 and value[1:] else value
            for key, value in lists.items()
        }
        text = replace_surrogates(
            json.dumps({**flat, **lists, **record, **lists}, ensure_ascii=False)[: limit * 4]
        )
    text = text[: limit * 4].replace('ref":', 'ref"=')  # unquoted, it would pass for a ref of ours
    return fit_line(re.sub(r'"|(?<="[:=]) |(?<=[{\[])\s+', "", text), limit)


def _list_own_lines(text: str) -> list[str]:
    lines = dict.fromkeys(_RULE.sub("", line).strip("┃│ \t") for line in text.splitlines())
    return [line for line in lines if not _NOT_ITS_OWN.match(line)]


def _find_lines_with(hints: tuple[str, ...], text: str) -> list[int]:
    """Find where the lines start that hold any hint, many times faster than by a pattern."""
    starts: set[int] = set()
    for hint in hints:
        at = text.find(hint)
        while at >= 0 and len(starts) < 200:
            starts.add(text.rfind("\n", 0, at) + 1)
            at = text.find(hint, text.find("\n", at) + 1 or len(text))
    return sorted(starts)
