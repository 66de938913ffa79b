"""What a call asked for: its command, its target and the files that it touches."""

import json
import re
from collections.abc import Iterator

from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.model.memory import Action
from hermes_mcp.text.language import fit_line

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
_CD_PREFIX = re.compile(r"(?:cd\s+\S+\s*(?:&&|;)\s*)+")
_PLUMBING = re.compile(r" 2>&1| 2>/dev/null| [|] (?:tail|head)\b[^;&|]*")
_DEEP_PATH = re.compile(r"(?<![\w:/])/(?:[\w.@-]+/){3,}([\w.@-]+/[\w.@-]+/[\w.@-]+)")
_EVERYDAY = re.compile(r"(?:git|mkdir|chmod|rm|mv|cp|wc|echo|sleep|which|pwd|touch|cd)\b")
_SHOWS_CONTENT = re.compile(
    r"(?:cat|head|tail|sed -n|nl|less|grep|rg|find|ls|git (?:diff|show|log|grep|blame))\b"
)

Touch = tuple[str, Action]

_PATH_CHARS = 500
"""A longer text is not taken for a path."""
_COMMAND_CHARS = 4_000
"""How much of a command is read as shell syntax, not counting its heredocs."""

# These open with a line break, not with `^`, so that the search can skip to it.
_PATCH_HEADER = re.compile(r"\n\*\*\* (Add File|Update File|Delete File|Move to): (.+)")
_DIFF_HEADER = re.compile(r"\n--- (?:a/)?(\S++).*+\n\+\+\+ (?:b/)?(\S+)")
_PATCH_ACTIONS: dict[str, Action] = {"Add File": "created", "Delete File": "deleted", "Move to": "created"}
_VERBS: tuple[tuple[Action | None, re.Pattern[str]], ...] = (
    (None, re.compile(r"grep|glob|find|list|^ls$|dir|tree|search(?!_?(?:and_?)?replace)")),
    ("deleted", re.compile(r"delete|remove|unlink|^rm$")),
    ("read", re.compile(r"read|view|open|^cat$|show|get|load")),
    ("created", re.compile(r"write|create|save|new|put")),
    ("edited", re.compile(r"edit|replace|patch|insert|append|update|modify|apply")),
)
_EDIT_KEYS = re.compile(r"old|new|diff|patch|edit|replace")
_CONTENT_KEYS = frozenset({"content", "contents", "file_text", "text", "data", "body"})
_OVERWROTE = re.compile(r"has been updated|overwr[io]t", re.IGNORECASE)

_HEREDOC = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?")
_MAY_TOUCH = re.compile(r">|\b(?:cat|head|tail|nl|less|sed|perl|tee|touch|rm|mv|cp)\b")
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|<>()])+|>>?|[;&|\n()<]""", re.DOTALL)
_FILE_NAME = re.compile(
    r"(?!/dev/)[^*?$`{}=<>|\n]*(?:\w\.[A-Za-z]\w{0,9}|[A-Z]\w{1,40}file|LICENSE|README|(?:^|/)\.\w[\w.-]+)"
)
_SCRIPT_WRITE = re.compile(r"""open\(['"]([^'"\n]++)['"], *['"][wa]|Path\(['"]([^'"\n]++)['"]\)\.write_""")


def find_command(call: Call) -> str:
    """Find the shell command that a call ran, if it ran one."""
    if find_path(call):  # an editor tool, whose `command` is a word like "view"
        return ""
    for key in COMMAND_KEYS:
        command = call.fields.get(key) or call.fields.get(f"{key}.2", "")
        if command.startswith('["'):
            command = _join_argv(command)
        if command:
            command = command.strip()
            changes = _CD_PREFIX.match(command, 0, _COMMAND_CHARS)
            return command[changes.end() :].lstrip() if changes else command
    return ""


def shorten_command(command: str, limit: int) -> str:
    """Shorten a command for a reader, not for running again: long paths lose their start."""
    return fit_line(_DEEP_PATH.sub(r"…/\1", strip_plumbing(command[: limit * 4])), limit)


def strip_plumbing(command: str) -> str:
    return _PLUMBING.sub("", command)


def _join_argv(text: str) -> str:
    try:
        argv = [str(word) for word in json.loads(text)]
    except (ValueError, RecursionError):
        return text
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else " ".join(argv)


def find_path(call: Call) -> str:
    for key in PATH_KEYS:
        if key in call.fields:
            return call.fields[key]
    return ""


def find_target(call: Call) -> str:
    return find_command(call) or next((call.fields[key] for key in _TARGET_KEYS if key in call.fields), "")


def describe_call(call: Call | None, limit: int = 100) -> str:
    """Describe a call in a few words: `Bash(git status)`."""
    if call is None:
        return "a tool"
    target = find_target(call)
    if len(target) > limit and target == find_path(call):
        target = "…" + target[-limit + 1 :]
    target = target or ", ".join(
        f"{key}={value[:limit]}" if key else value for key, value in call.fields.items()
    )
    return f"{fit_line(call.tool, 60)}({fit_line(target, limit)})"


def is_ours(call: Call) -> bool:
    """Tell whether a call is to one of our tools, which only repeat what is archived. Hosts add a prefix."""
    return call.tool.endswith(("compress_context", "prune_tool_outputs", "get_summary", "recall"))


def is_viewer(command: str) -> bool:
    return bool(_SHOWS_CONTENT.match(command))


def is_worth_repeating(command: str) -> bool:
    """Tell whether a command is a project's own way to build, test or run, not one that any agent knows."""
    return "\n" not in command and not (is_viewer(command) or _EVERYDAY.match(command))


def shows_content(call: Call | None) -> bool:
    """Tell whether the result is the text of files, in which the word "error" says nothing about the call."""
    if call is None:
        return False
    command = find_command(call)
    return is_viewer(command) if command else bool(find_path(call) or "pattern" in call.fields)


def find_touches(call: Call, result: Result | None) -> list[Touch]:
    """Find the files that a call touched: by its arguments' shape, by a patch, or by a shell command."""
    command, path = find_command(call), find_path(call)
    found = (
        list(_read_patch(call.text)) if not path and ("*** " in call.text or "\n+++ " in call.text) else []
    )
    if command:
        found += _read_shell(command)
    elif path and "\n" not in path and len(path) < _PATH_CHARS:
        found += _read_arguments(call, path, result)
    elif "move" in call.tool.lower() or "rename" in call.tool.lower():
        pair = [value for value in call.fields.values() if _FILE_NAME.fullmatch(value[:_PATH_CHARS])]
        found += [(pair[0], "deleted"), (pair[1], "created")] if len(pair) == 2 else []
    return [touch for touch in found if len(touch[0]) < _PATH_CHARS]


def _read_patch(text: str) -> Iterator[Touch]:
    text = f"\n{text}"
    for header in _PATCH_HEADER.finditer(text):
        yield header[2].strip(), _PATCH_ACTIONS.get(header[1], "edited")
    for header in _DIFF_HEADER.finditer(text.replace(": --- ", ":\n--- ")):
        old, new = header.groups()
        yield (old, "deleted") if new == "/dev/null" else (new, "created" if old == "/dev/null" else "edited")


def _read_arguments(call: Call, path: str, result: Result | None) -> Iterator[Touch]:
    named = call.fields.get("command") or call.fields.get("type") or call.tool.rpartition("__")[2]
    verb = named[:_COMMAND_CHARS].lower()
    action: Action | None
    if any(_EDIT_KEYS.search(key.lower()) for key in call.fields):
        action = "edited"
    elif not _CONTENT_KEYS.isdisjoint(call.fields):
        action = "edited" if re.search("append|insert|edit", verb) else "created"
    else:
        action = next((action for action, pattern in _VERBS if pattern.search(verb)), None)
    if action == "created" and result and _OVERWROTE.search(result.text[:300]):
        action = "edited"
    if action and (action != "read" or _FILE_NAME.fullmatch(path) or "read" in verb):
        yield path, action


def _read_shell(command: str) -> Iterator[Touch]:
    if "open(" in command or "Path(" in command:  # far quicker than the pattern on a long script
        yield from ((write[1] or write[2], "edited") for write in _SCRIPT_WRITE.finditer(command))
    command = _strip_heredocs(command)
    if not _MAY_TOUCH.search(command):
        return
    argv: list[str] = []
    tokens = iter([*_WORD.findall(command), ";"])
    for token in tokens:
        if token in (">", ">>"):
            target = _unquote(next(tokens, ""))
            if _FILE_NAME.fullmatch(target):
                yield target, "created" if token == ">" else "edited"
        elif token in (";", "&", "|", "\n", "(", ")"):
            yield from _read_program(argv[1:] if argv[:1] in (["git"], ["sudo"]) else argv)
            argv = []
        else:
            argv.append(_unquote(token))


def _strip_heredocs(command: str) -> str:
    """Return the start of a command without its heredocs, whose lines are data."""
    kept, position = "", 0
    while len(kept) < _COMMAND_CHARS:
        opening = _HEREDOC.search(command, position, position + 2 * _COMMAND_CHARS)
        body = command.find("\n", opening.end()) + 1 if opening else 0
        if not (opening and body):
            break
        kept += command[position : opening.start()] + command[opening.end() : body]
        position = _find_heredoc_end(command, body, opening[1])
    return (kept + command[position:])[:_COMMAND_CHARS]


def _find_heredoc_end(command: str, start: int, delimiter: str) -> int:
    """Find the end of the first line from `start` that is only the delimiter, or else the command's end."""
    while (at := command.find(f"{delimiter}\n", start)) >= 0:
        start = at + len(delimiter)
        if not command[command.rfind("\n", 0, at) + 1 : at].strip():
            return start
    return len(command)


def _unquote(word: str) -> str:
    return word.replace("'", "").replace('"', "")


def _read_program(argv: list[str]) -> list[Touch]:
    program, operands = "".join(argv[:1]), [word for word in argv[1:] if word and not word.startswith("-")]
    if program in ("sed", "perl"):
        in_place = any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in argv[1:])
        program, operands = "edit" if in_place else "cat", operands[1:]
    paths = [word for word in operands if _FILE_NAME.fullmatch(word)]
    if program in ("mv", "cp") and len(operands) == 2 and paths[:1] == operands[:1]:
        source, target = operands
        target = target if len(paths) == 2 else f"{target.rstrip('/')}/{source.rpartition('/')[2]}"
        return [(source, "deleted" if program == "mv" else "read"), (target, "created")]
    actions: dict[str, Action] = {"edit": "edited", "tee": "created", "touch": "created", "rm": "deleted"}
    action = "read" if program in ("cat", "head", "tail", "nl", "less") else actions.get(program)
    return [(path, action) for path in paths] if action else []
