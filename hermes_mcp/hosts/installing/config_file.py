"""Somebody else's JSON, JSONC, JSON5 or TOML config, edited in memory and handed on as a Change."""

import copy
import json
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from tomlkit.exceptions import TOMLKitError

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing import json_text, toml_text
from hermes_mcp.hosts.installing.changes import Change, read_bytes

Syntax = Literal["json", "jsonc", "json5", "toml"]

_BOM = "\ufeff"


class ConfigFile:
    """A config file being edited.

    A missing file reads as empty. One that does not parse raises InputError.
    """

    def __init__(self, path: Path, syntax: Syntax) -> None:
        self.path = path
        self._syntax = syntax
        self._editor = toml_text if syntax == "toml" else json_text
        self._original = read_bytes(path) or b""
        try:
            self._text = self._original.decode("utf-8-sig").replace("\r\n", "\n")
            self._values = self._parse(self._text)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path} is not valid UTF-8 {syntax.upper()} ({error}). Mend it and try again."
            ) from None
        self._original_values = self._values

    def get(self, keys: Sequence[str]) -> Any:
        """Return a copy of the value at `keys`, or None."""
        value = self._values
        for depth, key in enumerate(keys):
            if not isinstance(value, dict):
                where = ".".join(keys[:depth]) or "the top level"
                raise InputError(
                    f"In {self.path}, {where} should hold names and values. Mend it and try again."
                )
            if key not in value:
                return None
            value = value[key]
        return copy.deepcopy(value)

    def set(self, keys: Sequence[str], value: Any) -> None:
        """Make the value at `keys` equal to `value`, rewriting only the parts that differ."""
        old = self.get(keys)
        if isinstance(old, dict) and isinstance(value, dict):
            for key, item in value.items():
                self.set([*keys, key], item)
            for key in old.keys() - value.keys():
                self.remove([*keys, key])
        elif self.get(keys[:-1]) is None:
            self.set(keys[:-1], {keys[-1]: value})
        elif old != value:
            self._edit(keys, value)

    def remove(self, keys: Sequence[str]) -> None:
        if self.get(keys) is not None:
            self._edit(keys, None)

    def get_list(self, keys: Sequence[str]) -> list[Any]:
        """Return a copy of the list at `keys`. A missing one is empty."""
        value = self.get(keys)
        if value is not None and not isinstance(value, list):
            raise InputError(f"In {self.path}, {'.'.join(keys)} should be a list. Mend it and try again.")
        return value or []

    def remove_with_parents(self, keys: Sequence[str]) -> None:
        """Remove a value, and each object around it that this leaves empty, even of comments. For JSON."""
        if self.get(keys) is not None:
            self.remove(keys)
            is_emptied = len(keys) > 1 and self.get(keys[:-1]) == {}
            if is_emptied and not json_text.holds_comment(self._text, keys[:-1]):
                self.remove_with_parents(keys[:-1])

    def plan_changes(self, shown: str = "") -> list[Change]:
        """Return the edits so far as one Change, or none if no value differs."""
        if self._values == self._original_values:
            return []
        text = self._text.replace("\n", "\r\n") if b"\r\n" in self._original else self._text
        mark = _BOM if self._original.startswith(_BOM.encode()) else ""
        return [Change(self.path, mark + text, back_up=True, shown=shown, based_on=self._original)]

    def render_snippet(self, keys: Sequence[str], value: Any) -> str:
        return render_snippet(self._syntax, keys, value)

    def _parse(self, text: str) -> Any:
        if self._syntax == "toml":
            return toml_text.parse(text)
        if self._syntax == "json5":
            return json_text.parse_json5(text)
        return json_text.parse(text, comments=self._syntax == "jsonc")

    def _edit(self, keys: Sequence[str], value: Any) -> None:
        """Set or, with None, remove one value. The new text must parse to just that difference."""
        expected = copy.deepcopy(self._values)
        parent = reduce(dict.__getitem__, keys[:-1], expected)
        try:
            if value is None:
                del parent[keys[-1]]
                text = self._editor.remove_value(self._text, keys)
            else:
                parent[keys[-1]] = value
                text = self._editor.set_value(self._text, keys, value)
            values = self._parse(text)
        except (ValueError, TOMLKitError):
            values = None
        if _drop_empty_tables(values) != _drop_empty_tables(expected):
            raise InputError(
                f"Cannot change {'.'.join(keys)} in {self.path} without disturbing the rest. Edit it by hand."
            )
        self._text, self._values = text, values


def render_snippet(syntax: Syntax, keys: Sequence[str], value: Any) -> str:
    """Render a file that holds only `value`, to be shown."""
    if syntax == "toml":
        return toml_text.render(keys, value).strip()
    alone = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
    return json.dumps(alone, indent=2, ensure_ascii=False)


def _drop_empty_tables(value: Any) -> Any:
    # In TOML a parent table has no line of its own, so it goes with its last child.
    if not isinstance(value, dict):
        return value
    pruned = {key: _drop_empty_tables(item) for key, item in value.items()}
    return {key: item for key, item in pruned.items() if item != {}}
