"""The text that a call took out of a file, and the text that it put in."""

import re
from typing import NamedTuple

from hermes_mcp.events.calls import find_argument
from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.shell import get_base_name

_DIFF_CHARS = 60_000
_SEARCH = re.compile(r"^[-<]{3,} SEARCH\n", re.MULTILINE)
_DIVIDER = re.compile(r"^(?:={3,}|[+>]{3,} REPLACE)$", re.MULTILINE)


class Diff(NamedTuple):
    """Both sides of a change. Each may hold lines that stay."""

    old: str
    new: str
    is_whole: bool = False
    """The file was written anew."""


def read_diff(event: ToolEvent, path: str) -> Diff | None:
    """Read a change to one of an event's files, if the call shows it."""
    fields = {key.lower(): value[:_DIFF_CHARS] for key, value in event.call.fields.items()}
    old, new = ([value for key, value in fields.items() if side in key] for side in ("old", "new"))
    if event.kind == "edit" and new:
        return Diff("\n".join(old), "\n".join(new))
    text = max(fields.values(), key=len, default="")
    if blocks := [_DIVIDER.split(block) for block in _SEARCH.split(text)[1:]]:
        return Diff("".join(block[0] for block in blocks), "".join("".join(block[1:2]) for block in blocks))
    if "*** Begin Patch" in text:
        parts = (text.replace("\\n", "\n") if event.kind == "script" else text).split("\n*** ")
        own = next((part for part in parts if part.partition("\n")[0].endswith(get_base_name(path))), "")
        sides = ("\n".join(line[1:] for line in own.split("\n") if line[:1] == sign) for sign in "-+")
        return Diff(next(sides), next(sides), own.startswith("Add"))
    is_written = (path, "created") in event.attempts and len(event.changed) == 1
    if event.kind == "edit" and is_written:
        return Diff("", find_argument(event.call, "content")[:_DIFF_CHARS], is_whole=True)
    return Diff("", text.partition("\n")[2], is_whole=True) if is_written and "<<" in text else None
