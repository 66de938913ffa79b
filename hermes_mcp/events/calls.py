"""A call's arguments, whatever its tool names them, and the call in a few words."""

import re

from hermes_mcp.events.known import find_tool_kind, list_names, split_name
from hermes_mcp.events.shell import join_argv
from hermes_mcp.model.conversation import Call, Result
from hermes_mcp.text.json_text import decode_json
from hermes_mcp.text.language import fit_line

_CD_PREFIX = re.compile(r"(?:cd\s+\S+\s*(?:&&|;)\s*)+")
_PREFIX_CHARS = 4_000
_DEEP_PATH = re.compile(r"(?<![\w:/])/(?:[\w.@-]+/){3,}([\w.@-]+/[\w.@-]+/[\w.@-]+)")
OUR_PAGE = re.compile(r"\d+ hits?, best first, in |No original matches in |<context_summary ")
"""How the answers of `recall` and `get_summary` open."""
_OUR_COMMON_NAMES = (("recall",), ("get", "summary"))


def find_argument(call: Call, row: str) -> str:
    """Find the argument that has one of the names in a row of the table `arguments`."""
    return next((call.fields[key] for key in list_names("arguments", row) if call.fields.get(key)), "")


def find_command_line(call: Call) -> str:
    """Find the line that a call gave to a shell, if it gave one."""
    if find_argument(call, "path"):  # an editor tool, whose `command` is a word like "view"
        return ""
    for key in list_names("arguments", "command"):
        line = call.fields.get(key, "")
        # A list with a long entry is spread over several fields.
        words = _decode_list(line) or [
            text for name, text in call.fields.items() if name.startswith(f"{key}.")
        ]
        if line or words:
            return (("\n".join(words) if key == "commands" else join_argv(words)) or line).strip()
    return ""


def _decode_list(text: str) -> list[str]:
    return [str(word) for word in decode_json(text, [])] if text.startswith('["') else []


def shorten_command(command: str, limit: int) -> str:
    """Shorten a command for a reader, not for running again: long paths lose their start."""
    return fit_line(_DEEP_PATH.sub(r"…/\1", command[: limit * 4]), limit)


def find_target(call: Call) -> str:
    """Find the argument that says most about a call."""
    if line := find_command_line(call):
        changes = _CD_PREFIX.match(line, 0, _PREFIX_CHARS)
        return line[changes.end() :].lstrip() if changes else line
    named = call.fields.get("description") or call.fields.get("name", "")
    return find_argument(call, "target") or find_argument(call, "path") or named


def describe_call(call: Call | None, limit: int = 100) -> str:
    """Describe a call in a few words: `Bash(git status)`."""
    if call is None:
        return "a tool"
    target = find_target(call)
    if len(target) > limit and target == find_argument(call, "path"):
        target = "…" + target[-limit + 1 :]
    target = target or ", ".join(
        f"{key}={value[:limit]}" if key else value for key, value in call.fields.items()
    )
    return f"{fit_line(call.tool, 60)}({fit_line(target, limit)})"


def is_our_tool(tool: str) -> bool:
    """Tell whether a name is surely that of one of our tools. Hosts put the server's name before it."""
    words = split_name(tool)
    if find_tool_kind("_".join(words[-2:])) == "ours" or find_tool_kind("_".join(words[-3:])) == "ours":
        return True
    return "hermes" in tool[:200].lower() and _has_common_name(tool)


def is_our_answer(call: Call, result: Result) -> bool:
    """Tell whether a tool with a name as common as `recall` is ours, by what it takes or gives."""
    return _has_common_name(call.tool) and bool(
        call.fields.get("ref", "").startswith("ref:") or OUR_PAGE.match(result.text)
    )


def _has_common_name(tool: str) -> bool:
    return any(split_name(tool)[-len(name) :] == name for name in _OUR_COMMON_NAMES)
