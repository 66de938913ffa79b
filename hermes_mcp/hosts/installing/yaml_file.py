"""Somebody else's YAML config of sections and keys. Its comments, order and quoting outlive an edit."""

import io
from pathlib import Path
from typing import Any, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change, read_bytes

Value = TypeVar("Value")


class YamlFile:
    """A YAML config file being edited.

    A missing file reads as empty. One that does not parse raises InputError.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original = read_bytes(path) or b""
        self._yaml = YAML()
        self._yaml.preserve_quotes = True
        self._yaml.width = 2**31  # or long values would be folded
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        try:
            text = self._original.decode("utf-8-sig").replace("\r\n", "\n")
            values = self._yaml.load(text)
        except (ValueError, YAMLError, RecursionError) as error:
            # The parser's own message quotes the file, which may hold keys.
            mark = getattr(error, "problem_mark", None)
            where = f" at line {mark.line + 1}" if mark else ""
            raise InputError(f"{path} is not valid UTF-8 YAML{where}. Mend it and try again.") from None
        # The parser keeps comments with values, so it drops those of a file that has none.
        self._comments = f"{text.rstrip()}\n".lstrip() if values is None else ""
        self._values = self._check_type(values, dict, "the top level")
        self._unedited = self._dump()

    def get(self, section: str, key: str, kind: type[Value]) -> Value:
        """Return the value itself, so that a list can be edited in place. An empty one if there is none."""
        return self._check_type(self._get_section(section).get(key), kind, f"{section}.{key}")

    def set(self, section: str, key: str, value: Any) -> None:
        self._values[section] = self._get_section(section)
        self._values[section][key] = value

    def remove(self, section: str, key: str) -> None:
        del self._values[section][key]
        if not self._values[section]:
            del self._values[section]

    def has_comments(self, section: str) -> bool:
        """Tell whether removing a section, or a key of it, could take a comment along."""
        above, below = (getattr(values, "ca", None) for values in (self._values, self._get_section(section)))
        return bool((above and above.items.get(section)) or (below and (below.items or below.comment)))

    def plan_changes(self, shown: str = "") -> list[Change]:
        """Return the edits so far as one Change, or none if nothing differs."""
        if (text := self._dump()) == self._unedited:
            return []
        text = text.replace("\n", "\r\n") if b"\r\n" in self._original else text
        return [Change(self.path, text, back_up=True, shown=shown, based_on=self._original)]

    def _get_section(self, name: str) -> dict[str, Any]:
        return self._check_type(self._values.get(name), dict, name)

    def _check_type(self, value: Any, kind: type[Value], name: str) -> Value:
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise InputError(f"In {self.path}, {name} should be a {kind.__name__}. Mend it and try again.")
        return value

    def _dump(self) -> str:
        stream = io.StringIO()
        self._yaml.dump(self._values, stream)
        return self._comments + stream.getvalue()
