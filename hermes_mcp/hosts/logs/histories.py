"""Messages that a program saved, as a JSON array, a request body or JSON Lines, and writing them back."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from hermes_mcp.errors import InputError
from hermes_mcp.formats import FORMATS
from hermes_mcp.hosts import load_file_readers
from hermes_mcp.hosts.logs.json_values import Value
from hermes_mcp.hosts.logs.reader import Record, Transcript, get_text
from hermes_mcp.model.conversation import Message

_FORMAT_KEY = "hermes_mcp_format"
"""Names the format in a file that `dump_transcript` wrote."""


@dataclass(frozen=True)
class SavedHistory(Transcript):
    """A transcript that knows the kind of file that it came in."""

    container: Literal["array", "lines", "log"] | tuple[Record, str] = "array"
    """A request body comes with the key of its messages. `log` is any host's file, an export too."""

    @property
    def is_log(self) -> bool:
        return self.container == "log"

    def dump(self, new_messages: Sequence[Message]) -> str:
        """Write other messages in the same container.

        Only its host writes a log, so that becomes an array.
        """
        match self.container:
            case "lines":
                return "".join(_dump_json(message) for message in new_messages)
            case (dict(body), key):
                return _dump_json({**body, key: new_messages}, indent=2)
        return _dump_json(new_messages, indent=2)

    def dump_transcript(self) -> str:
        """Write a file from which `read_transcript` gets these messages and their format."""
        return _dump_json({_FORMAT_KEY: self.format, "messages": self.messages}, separators=(",", ":"))


def read_history(values: Sequence[Value], name: str) -> SavedHistory:
    if elements := [value for value in values if value.is_element]:
        array = replace(elements[0], data=[element.data for element in elements], line=1)
        values = [array, *(value for value in values if not value.is_element)]
    match [value.data for value in values]:
        case []:
            raise _refuse(f"{name} is empty.")
        case [list(messages)]:
            saved = SavedHistory(messages, None, None)
        case [dict(body)] if key := _find_history_key(body):
            given = body[key]
            messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
            named = get_text(body, _FORMAT_KEY)
            wire = named if named in FORMATS else "responses" if key == "input" else None
            saved = SavedHistory(messages, wire, None, container=(body, key))
        case lines:
            saved = SavedHistory(lines, None, None, container="lines")
    for index, entry in enumerate(saved.messages):
        if fault := find_fault(entry):
            where = f"line {values[index].line}" if saved.container == "lines" else f"messages[{index}]"
            raise _refuse(f"{name} is not one conversation: {where} {fault}.")
    if saved.messages and not any(map(_is_turn, saved.messages)):
        raise _refuse(f"{name} is not a conversation: nothing in it has a `role`.")
    return saved


def _refuse(problem: str) -> InputError:
    hosts = ", ".join(host.name for host in load_file_readers())
    return InputError(
        f"{problem} Give a JSON array of messages, a request body with `messages`, `input` or `contents`, "
        f"one message a line, or a log or an export ({hosts}, Cline)."
    )


def _is_turn(entry: Record) -> bool:
    return any(fmt.is_turn(entry) for fmt in FORMATS.values())


def _find_history_key(body: Record) -> str | None:
    if _is_turn(body):
        return None
    for key in ("messages", "contents"):
        if isinstance(body.get(key), list):
            return key
    return "input" if isinstance(body.get("input"), list | str) else None


def find_fault(entry: Any) -> str | None:
    """Say why an entry is no message, in words that follow its place."""
    if isinstance(entry, list):
        return "is a list of its own"
    if not isinstance(entry, dict):
        return "is not an object"
    if any(fmt.is_message(entry) for fmt in FORMATS.values()):
        return None
    return "is a whole request, one of several" if _find_history_key(entry) else "has no `role` or `type`"


def _dump_json(value: Any, **layout: Any) -> str:
    # UTF-8 cannot hold a lone surrogate, and Python's escape for one is also JSON's.
    return json.dumps(value, ensure_ascii=False, **layout).encode(errors="backslashreplace").decode() + "\n"
