"""Which files a call touched: by its arguments' shape, by a patch, or by a plain shell command."""

import re
from collections.abc import Iterator
from typing import Literal

from hermes_mcp.compaction.actions import command_of, path_of
from hermes_mcp.conversation import Call, Result

Action = Literal["created", "edited", "deleted", "read", "noted"]
"""A `noted` file is one that only a narrative names."""
Touch = tuple[str, Action]

_PATCH_HEADER = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", re.MULTILINE)
_PATCH_ACTIONS: dict[str, Action] = {"Add File": "created", "Delete File": "deleted", "Move to": "created"}
_DIFF_HEADER = re.compile(r"^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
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

_HEREDOC = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE)
_MAY_TOUCH = re.compile(r">|\b(?:cat|head|tail|nl|less|sed|perl|tee|touch|rm|mv|cp)\b")
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\;&|<>()])+|>>?|[;&|\n()<]""", re.DOTALL)
_FILE_NAME = re.compile(
    r"(?!/dev/)[^*?$`{}=<>|\n]*(?:\w\.[A-Za-z]\w{0,9}|[A-Z]\w+file|LICENSE|README|(?:^|/)\.\w[\w.-]+)"
)
_SCRIPT_WRITE = re.compile(r"""open\(['"]([^'"\n]+)['"], *['"][wa]|Path\(['"]([^'"\n]+)['"]\)\.write_""")


def touches(call: Call, result: Result | None) -> list[Touch]:
    command, path = command_of(call), path_of(call)
    found = list(_in_patch(call.text)) if not path and ("*** " in call.text or "\n+++ " in call.text) else []
    if command:
        found += _in_shell(command)
    elif path and "\n" not in path and len(path) < 500:
        found += _by_shape(call, path, result)
    elif "move" in call.tool.lower() or "rename" in call.tool.lower():
        pair = [value for value in call.fields.values() if _FILE_NAME.fullmatch(value[:500])]
        found += [(pair[0], "deleted"), (pair[1], "created")] if len(pair) == 2 else []
    return found


def _in_patch(text: str) -> Iterator[Touch]:
    for verb, path in _PATCH_HEADER.findall(text):
        yield path.strip(), _PATCH_ACTIONS.get(verb, "edited")
    for old, new in _DIFF_HEADER.findall(text.replace(": --- ", ":\n--- ")):
        yield (old, "deleted") if new == "/dev/null" else (new, "created" if old == "/dev/null" else "edited")


def _by_shape(call: Call, path: str, result: Result | None) -> Iterator[Touch]:
    verb = (call.fields.get("command") or call.fields.get("type") or call.tool.rpartition("__")[2]).lower()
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


def _in_shell(command: str) -> Iterator[Touch]:
    yield from ((first or second, "edited") for first, second in _SCRIPT_WRITE.findall(command))
    command = _HEREDOC.sub(r"\2\n", command)[:4_000]
    if not _MAY_TOUCH.search(command):
        return
    argv: list[str] = []
    tokens = iter([*_WORD.findall(command), ";"])
    for token in tokens:
        if token in (">", ">>"):
            target = _unquoted(next(tokens, ""))
            if _FILE_NAME.fullmatch(target):
                yield target, "created" if token == ">" else "edited"
        elif token in (";", "&", "|", "\n", "(", ")"):
            yield from _in_program(argv[1:] if argv[:1] in (["git"], ["sudo"]) else argv)
            argv = []
        else:
            argv.append(_unquoted(token))


def _unquoted(word: str) -> str:
    return word.replace("'", "").replace('"', "")


def _in_program(argv: list[str]) -> list[Touch]:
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
