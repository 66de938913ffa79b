"""What a call did, read from any agent's tools rather than one host's names."""

import json
import re

from hermes_mcp.conversation import Call

COMMAND_KEYS = ("command", "cmd", "script", "commands")
PATH_KEYS = (
    "file_path",
    "filePath",
    "path",
    "target_file",
    "filename",
    "file",
    "notebook_path",
    "absolute_path",
)
_TARGET_KEYS = ("pattern", "query", "regex", "url", *PATH_KEYS, "description", "name")

ANSI = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CD_PREFIX = re.compile(r"(?:cd\s+\S+\s*(?:&&|;)\s*)+")
_PLUMBING = re.compile(r" 2>&1| 2>/dev/null| [|] (?:tail|head)\b[^;&|]*")
_DEEP_PATH = re.compile(r"(?<![\w:/])/(?:[\w.@-]+/){3,}([\w.@-]+/[\w.@-]+/[\w.@-]+)")
_EVERYDAY = re.compile(r"(?:git|mkdir|chmod|rm|mv|cp|wc|echo|sleep|which|pwd|touch|cd)\b")
_SHOWS_CONTENT = re.compile(
    r"(?:cat|head|tail|sed -n|nl|less|grep|rg|find|ls|git (?:diff|show|log|grep|blame))\b"
)


def one_line(text: str, limit: int) -> str:
    text = text[: limit * 4]
    text = " ".join((ANSI.sub("", text) if "\x1b" in text else text).split())
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def command_of(call: Call) -> str:
    """The shell command that a call ran, if it ran one."""
    if path_of(call):  # an editor tool, whose `command` is a word like "view"
        return ""
    for key in COMMAND_KEYS:
        command = call.fields.get(key) or call.fields.get(f"{key}.2", "")
        if command.startswith('["'):
            command = _joined_argv(command)
        if command:
            command = command.strip()
            return command[changes.end() :] if (changes := _CD_PREFIX.match(command)) else command
    return ""


def short_command(command: str, limit: int) -> str:
    """For a reader, not for running again: long paths lose their start."""
    return one_line(_DEEP_PATH.sub(r"…/\1", without_plumbing(command[: limit * 4])), limit)


def without_plumbing(command: str) -> str:
    return _PLUMBING.sub("", command)


def _joined_argv(text: str) -> str:
    try:
        argv = [str(word) for word in json.loads(text)]
    except ValueError:
        return text
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else " ".join(argv)


def path_of(call: Call) -> str:
    for key in PATH_KEYS:
        if key in call.fields:
            return call.fields[key]
    return ""


def target_of(call: Call) -> str:
    return command_of(call) or next((call.fields[key] for key in _TARGET_KEYS if key in call.fields), "")


def describe(call: Call | None, limit: int = 100) -> str:
    """A call in a few words: `Bash(git status)`."""
    if call is None:
        return "a tool"
    target = target_of(call)
    if len(target) > limit and target == path_of(call):
        target = "…" + target[-limit + 1 :]
    target = target or ", ".join(
        f"{key}={value[:limit]}" if key else value for key, value in call.fields.items()
    )
    return f"{one_line(call.tool, 60)}({one_line(target, limit)})"


def is_ours(call: Call) -> bool:
    """Our own tools only repeat what is archived already. Hosts prefix their names."""
    return call.tool.endswith(("compress_context", "prune_tool_outputs", "get_summary", "recall"))


def is_viewer(command: str) -> bool:
    return bool(_SHOWS_CONTENT.match(command))


def is_worth_repeating(command: str) -> bool:
    """A project's own way to build, test or run, as opposed to what any agent knows."""
    return "\n" not in command and not (is_viewer(command) or _EVERYDAY.match(command))


def shows_content(call: Call | None) -> bool:
    """Whether the result is the text of files, in which the word "error" says nothing about the call."""
    if call is None:
        return False
    command = command_of(call)
    return is_viewer(command) if command else bool(path_of(call) or "pattern" in call.fields)
