"""The JSON values in a file, read one at a time, however they are laid out on its lines."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.sizes import Sizes

_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_ARRAY_OF_OBJECTS = re.compile(r"\[[ \t\r\n]*\{")
_CHUNK_BYTES = 2**20
_LONGEST_TOKEN = 16
"""Apart from strings. A fault this near to the end of what was read may be only a token cut in two."""
_MAX_FAULTS = 100
"""A file with more is no log."""
_ENDS_EARLY = "the file ends in the middle of a value"
_DECODER = json.JSONDecoder()


@dataclass(frozen=True, slots=True)
class Value:
    """One JSON value, with where it starts and how many characters it took."""

    data: Any
    line: int
    size: int
    is_element: bool
    """It is in the array of objects that opens its file."""


@dataclass(frozen=True)
class Fault:
    """A stretch of a file that is not JSON."""

    file: str
    line: int
    error: InputError
    is_unfinished: bool
    """No line end follows, so this may be a record that is still being written."""


class JsonValues:
    """The values of one or more files, to be iterated once. `faults` fills on the way.

    After a fault, reading goes on at the next line that opens an object, which no streaming parser offers.
    An array of objects that opens a file is given element by element, and a fault in it is raised.
    """

    def __init__(self, files: Iterable[tuple[str, IO[bytes]]], sizes: Sizes, *, end: int | None = None):
        self.faults: list[Fault] = []
        self._windows = (_Window(name, stream, sizes, end) for name, stream in files)

    def __iter__(self) -> Iterator[Value]:
        for window in self._windows:
            if window.skip_space() and window.opens_array():
                yield from _read_elements(window)
            while window.skip_space():
                try:
                    value = window.decode(is_element=False)
                except _NotJsonError as error:
                    self._skip_fault(window, error)
                else:
                    yield value

    def _skip_fault(self, window: "_Window", error: InputError) -> None:
        line = window.line
        window.skip_record()
        self.faults.append(Fault(window.name, line, error, is_unfinished=window.line == line))
        if len(self.faults) > _MAX_FAULTS:
            raise self.faults[0].error from None


class _NotJsonError(InputError):
    def __init__(self, name: str, line: int, cause: str) -> None:
        super().__init__(f"{name} cannot be read as JSON at line {line}: {cause}.")


def _read_elements(window: "_Window") -> Iterator[Value]:
    sign = window.take("[")
    while sign != "]":
        line = window.line
        if not window.skip_space():
            raise _NotJsonError(window.name, line, _ENDS_EARLY)
        yield window.decode(is_element=True)
        sign = window.take(",]")


class _Window:
    """The part of a file that has been read and not yet decoded."""

    def __init__(self, name: str, stream: IO[bytes], sizes: Sizes, end: int | None) -> None:
        self.name, self.line = name, 1
        self._stream, self._sizes, self._bytes_left = stream, sizes, end
        # The incremental decoder holds back a character that the writer has not finished.
        self._utf8 = codecs.getincrementaldecoder("utf-8-sig")()
        self._text, self._position, self._column = "", 0, 0
        self._skipped = 0
        """The characters passed over since the last value."""

    def skip_space(self) -> str:
        """Move to the next character that is no space and return it, or nothing at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._position)
            assert space
            self._skip_to(space.end())
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def skip_record(self) -> None:
        """Move to the next line that opens an object, or to the end of the file."""
        while (found := self._text.find("\n{", self._position)) < 0:
            self._skip_to(max(self._position, len(self._text) - 1))
            if not self._read_more():
                self._skip_to(len(self._text))
                return
        self._skip_to(found + 1)

    def opens_array(self) -> bool:
        return bool(_ARRAY_OF_OBJECTS.match(self._text, self._position))

    def take(self, expected: str) -> str:
        """Move past the next character, which must be one of an array's."""
        line, found = self.line, self.skip_space()
        if not found:
            raise _NotJsonError(self.name, line, _ENDS_EARLY)
        if found not in expected:
            raise self._explain(json.JSONDecodeError("Expecting ',' delimiter", self._text, self._position))
        self._skip_to(self._position + 1)
        return found

    def decode(self, *, is_element: bool) -> Value:
        """Decode the value that starts here, reading on until it is whole."""
        while True:
            try:
                data, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated string") or self._is_near_end(error.pos)
                if not (is_cut and self._read_more()):
                    raise self._explain(error) from None
            except (ValueError, RecursionError) as error:
                cause = (
                    "it is nested too deep" if isinstance(error, RecursionError) else "a number is too long"
                )
                raise _NotJsonError(self.name, self.line, cause) from None
            else:
                if not (isinstance(data, int | float) and self._is_near_end(end) and self._read_more()):
                    break
        value = Value(data, self.line, end - self._position, is_element)
        self._sizes.count_record()
        self._sizes.check_record(value.size, self.name, self.line)
        self._move_to(end)
        self._skipped = 0
        return value

    def _is_near_end(self, position: int) -> bool:
        return len(self._text) - position < _LONGEST_TOKEN

    def _skip_to(self, position: int) -> None:
        self._skipped += position - self._position
        self._move_to(position)

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Drop what lies behind, and at least double the rest. False at the end of the file."""
        pending = len(self._text) - self._position
        self._sizes.check_record(max(pending, self._skipped), self.name, self.line)
        if not (data := self._read_bytes(min(pending, self._sizes.max_bytes - pending) + _CHUNK_BYTES)):
            return False
        try:
            more = self._utf8.decode(data)
        except UnicodeDecodeError as error:
            line = (
                self.line + self._text.count("\n", self._position) + error.object.count(b"\n", 0, error.start)
            )
            advice = "Save it as UTF-8. If it is compressed, give a path that ends in .zst or .zip."
            raise InputError(f"{self.name} is not UTF-8 text at line {line}. {advice}") from None
        self._column = self._find_column(self._position)
        self._text, self._position = self._text[self._position :] + more, 0
        return True

    def _read_bytes(self, size: int) -> bytes:
        # Going on to the end of a line spares decoding most records twice.
        data = self._stream.read(size) + self._stream.readline(8 * _CHUNK_BYTES)
        if self._bytes_left is not None:
            data = data[: self._bytes_left]
            self._bytes_left -= len(data)
        self._sizes.count_read(len(data))
        return data

    def _find_column(self, position: int) -> int:
        """Count the characters before a position on its line, which may have begun before the window."""
        line_end = self._text.rfind("\n", 0, position)
        return position + self._column if line_end < 0 else position - line_end - 1

    def _explain(self, error: json.JSONDecodeError) -> _NotJsonError:
        if _SPACE.fullmatch(self._text, error.pos):
            position, cause = len(self._text.rstrip()), _ENDS_EARLY
        else:
            position = error.pos
            cause = f"{error.msg.removesuffix(' at')} at column {self._find_column(position) + 1}"
        return _NotJsonError(self.name, self.line + self._text.count("\n", self._position, position), cause)
