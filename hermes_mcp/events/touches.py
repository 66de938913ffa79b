"""The files that a call asks to touch: by its arguments, by a patch, or by a shell command."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, cast

from hermes_mcp.events.calls import find_argument
from hermes_mcp.events.known import find_row, list_names, split_name
from hermes_mcp.events.shell import Command, get_base_name, join_path
from hermes_mcp.model.conversation import Call
from hermes_mcp.model.memory import Action


class Touch(NamedTuple):
    """One thing done to one file."""

    path: str
    action: Action


PATH_CHARS = 500
"""A longer text is not taken for a path."""

# These open with a line break, not with `^`, so that the search can skip to it.
_PATCH_HEADER = re.compile(r"\n\*\*\* (Add File|Update File|Delete File): (.+)(?:\n\*\*\* Move to: (.+))?")
_DIFF_HEADER = re.compile(r"\n--- (?:a/)?(\S++).*+\n\+\+\+ (?:b/)?(\S+)")
_PATCH_ACTIONS: dict[str, Action] = {"Add File": "created", "Update File": "edited", "Delete File": "deleted"}
_EDIT_KEYS = frozenset({"old", "new", "diff", "patch", "edit", "edits", "replace", "replacement"})
_FILE_NAME = re.compile(
    r"(?!/dev/)[^*?$`{}=<>|\n]*"
    r"(?:[\w\])]\.[A-Za-z]\w{0,9}|[A-Z]\w{1,40}file|LICENSE|README|(?:^|/)\.\w[\w.-]+)"
)
_SCRIPT_WRITE = re.compile(
    r"""open\(['"]([^'"\n]++)['"], *['"][wa]|Path\(['"]([^'"\n]++)['"]\)\.write_"""
    r"""|writeFile(?:Sync)?\(['"]([^'"\n]++)['"]"""
)
_NAMED_PATH = re.compile(r"""\b(\w{1,40}+) ?= ?(?:pathlib\.)?Path\(['"]([^'"\n]++)['"]\)(?! ?[/.])""")
_WRITTEN_NAME = re.compile(r"\b(\w{1,40}+)\.write_(?:text|bytes)\(")
_LISTED_PATH = re.compile(r"files\.\d+\.path")
_TARGET_OPTIONS = ("-t", "-destination")
_TARGET_KEY = re.compile(r"dest|dst|new|to|target", re.IGNORECASE)


def is_file_name(word: str) -> bool:
    return len(word) < PATH_CHARS and bool(_FILE_NAME.fullmatch(word))


def read_patch(text: str) -> Iterator[Touch]:
    """Read the headers of a patch in Codex's form, or of a unified diff."""
    if "*** " in text:
        for header in _PATCH_HEADER.finditer(f"\n{text}"):
            path, moved_to = header[2].strip(), header[3]
            yield Touch(path, "deleted" if moved_to else _PATCH_ACTIONS[header[1]])
            yield from [Touch(moved_to.strip(), "created")] if moved_to else ()
    if "\n+++ " in text:
        for header in _DIFF_HEADER.finditer(f"\n{text}".replace(": --- ", ":\n--- ")):
            old, new = header.groups()
            action: Action = (
                "deleted" if new == "/dev/null" else "created" if old == "/dev/null" else "edited"
            )
            yield Touch(old if action == "deleted" else new, action)


def read_code(code: str) -> Iterator[Touch]:
    """Read the files that a program's text writes by name."""
    if "open(" in code or "Path(" in code or "writeFile" in code:  # far quicker than the pattern
        paths = [next(filter(None, write.groups())) for write in _SCRIPT_WRITE.finditer(code)]
        written = set(_WRITTEN_NAME.findall(code))
        paths += [path for name, path in _NAMED_PATH.findall(code) if name in written] if written else []
        yield from (Touch(path, "edited") for path in paths)


def read_arguments(call: Call) -> list[Touch]:
    """Read what a tool that is no shell does to files."""
    path, name = find_argument(call, "path"), split_name(call.tool)
    if any(split_name(key) == ("dry", "run") and value == "true" for key, value in call.fields.items()):
        return []
    if "move" in name or "rename" in name:
        keys = sorted(call.fields, key=lambda key: bool(_TARGET_KEY.match(key)))
        pair = [call.fields[key] for key in keys if is_file_name(call.fields[key])]
        return [Touch(pair[0], "deleted"), Touch(pair[1], "created")] if len(pair) == 2 else []
    if not path and name == ("read", "files"):
        return [Touch(listed, "read") for key, listed in call.fields.items() if _LISTED_PATH.fullmatch(key)]
    if not path:
        is_patch = "patch" in name or "diff" in name or "*** Begin Patch" in call.text[:200]
        return list(read_patch(call.text)) if is_patch else []
    action = None if "\n" in path or len(path) >= PATH_CHARS else _find_action(call, path)
    return [Touch(path, action)] if action else []


def _find_action(call: Call, path: str) -> Action | None:
    words = split_name(call.fields.get("command") or call.fields.get("type") or "") + split_name(call.tool)
    rows = [row for word in words if (row := find_row("file_verbs", word))]
    if "method" in call.fields or "://" in path or ("none" in rows and "edited" not in rows):
        return None
    if not _EDIT_KEYS.isdisjoint(word for key in call.fields for word in split_name(key)):
        return "edited"
    has_content = any(key in call.fields for key in list_names("arguments", "content"))
    action = cast(
        Action | None, next((row for row in rows if row != "none"), "created" if has_content else None)
    )
    is_about_files = not {"file", "read", "write"}.isdisjoint(words)
    return action if is_about_files or is_file_name(path) else None


def read_command(command: Command) -> Iterator[Touch]:
    """Read what a simple command does to files, with their paths joined to its folder."""
    found = [Touch(path, "edited" if operator == ">>" else "created") for operator, path in command.writes]
    for path, action in (*_read_operands(command), *found):
        if is_file_name(joined := join_path(command.folder, path)):
            yield Touch(joined, action)


def _read_operands(command: Command) -> list[Touch]:
    action, words = command.file_action, ["", *command.arguments]
    if not action:
        return []
    pairs = sorted(pairwise(words), key=lambda pair: pair[0].lower() in _TARGET_OPTIONS)  # the target is last
    valued = list_names("options", "of_file_programs")
    operands = [word for before, word in pairs if word[:1] not in "-" and before.lower() not in valued]
    if command.program == "tee" and "-a" in words:
        action = "edited"
    if command.program == "git" or (command.program in ("sed", "perl") and "-e" not in words):
        operands = operands[1:]  # the subcommand, or the expression
    if action not in ("moved", "copied"):
        return [Touch(path, cast(Action, action)) for path in operands]
    *sources, target = operands or [""]
    is_folder = target.endswith(("/", ".")) or "." not in get_base_name(target)
    return [
        touch
        for source in filter(is_file_name, sources)
        for touch in (
            Touch(source, "deleted" if action == "moved" else "read"),
            Touch(
                join_path(target, get_base_name(source))
                if is_folder and not is_file_name(target)
                else target,
                "created",
            ),
        )
    ]
