"""The JSON values in a file, one after another, however they are laid out on its lines."""

import codecs
import json
import re
from dataclasses import dataclass, field
from typing import Any

from hermes_mcp.errors import InputError

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_NEXT_RECORD = re.compile(r"^\{", re.MULTILINE)
_MAX_FAULTS = 100
"""Placing a fault costs a pass over the text, and a file with this many is no log."""


@dataclass(frozen=True)
class Fault:
    """A stretch of a file that is not JSON."""

    start: int
    line: int
    cause: str
    is_unfinished: bool
    """No line end follows, so this may be a record that is still being written."""


@dataclass(frozen=True)
class JsonValues:
    """The values in a file, where each starts, and the faults between them."""

    text: str
    values: list[Any] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def find_line(self, position: int) -> int:
        return _find_line(self.text, position)


def read_values(data: bytes, name: str) -> JsonValues:
    """Read a file's JSON values. After a fault, go on at the next line that opens an object."""
    text, decoder = _decode(data, name), json.JSONDecoder()
    found = JsonValues(text)
    position = _skip_space(text, 0)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            following = _NEXT_RECORD.search(text, position + 1)
            end = following.start() if following else len(text)
            is_unfinished = text.find("\n", position) < 0
            found.faults.append(Fault(position, *_explain(error, text, position), is_unfinished))
            if len(found.faults) > _MAX_FAULTS:
                raise explain_bad_json(name, found.faults[0]) from None
        else:
            found.values.append(value)
            found.starts.append(position)
        position = _skip_space(text, end)
    return found


def explain_bad_json(name: str, fault: Fault) -> InputError:
    return InputError(f"{name} cannot be read as JSON at line {fault.line}: {fault.cause}.")


def _decode(data: bytes, name: str) -> str:
    try:
        # The incremental decoder holds back a character that the writer has not finished.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name} is not UTF-8 text at line {line}. Save it as UTF-8.") from None


def _explain(error: Exception, text: str, start: int) -> tuple[int, str]:
    if not isinstance(error, json.JSONDecodeError):
        cause = "it is nested too deep" if isinstance(error, RecursionError) else "a number is too long"
        return _find_line(text, start), cause
    if _skip_space(text, error.pos) == len(text):
        return _find_line(text, len(text.rstrip())), "the file ends in the middle of a value"
    return error.lineno, f"{error.msg.removesuffix(' at')} at column {error.colno}"


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _find_line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
