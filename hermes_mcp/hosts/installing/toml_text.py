"""Edits TOML text in place, so that comments, order and spacing elsewhere stay as they were.

Whole tables are added and removed as text, since tomlkit files the comment that heads a table under the
table before it, and would move or drop that comment.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import takewhile
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

_HEADER = re.compile(r"^[ \t]*\[", re.MULTILINE)


def parse(text: str) -> dict[str, Any]:
    """Return the value of the text. Raises ValueError."""
    return tomllib.loads(text)


def render(keys: Sequence[str], value: Any) -> str:
    """Render a text that holds only `value`, at `keys`."""
    return tomlkit.dumps(reduce(lambda inner, key: {key: inner}, reversed(keys), value))


def set_value(text: str, keys: Sequence[str], value: Any) -> str:
    """Put `value` at `keys`, whose parent is a table that exists."""
    if isinstance(value, dict):
        appended = (text and text.removesuffix("\n") + "\n\n") + render(keys, value)
        if _is_valid(appended):  # not below an inline table, which cannot be reopened
            return appended
    document = tomlkit.parse(text)
    parent = _find(document, keys[:-1])
    parent[keys[-1]] = _make_inline(value) if isinstance(parent, InlineTable) else value
    return tomlkit.dumps(document)


def remove_value(text: str, keys: Sequence[str]) -> str:
    """Remove the item at `keys`. Comments around it stay."""
    kept = ""
    for section in _split_sections(text):
        if _is_below(section, keys):
            closing = _find_closing_comments(section)
            kept = kept.rstrip("\n") + "\n" + closing if kept else closing.lstrip("\n")
        else:
            kept += section
    document = tomlkit.parse(kept)
    with suppress(KeyError):  # unless it had a header, and is gone already
        del _find(document, keys[:-1])[keys[-1]]
    return tomlkit.dumps(document)


def _split_sections(text: str) -> Iterator[str]:
    """Split the text before each header. A bracket inside a long string or an array is none."""
    start = 0
    for header in _HEADER.finditer(text):
        if _is_valid(section := text[start : header.start()]):
            yield section
            start = header.start()
    yield text[start:]


def _is_below(section: str, keys: Sequence[str]) -> bool:
    if _HEADER.match(section):
        with suppress(KeyError, TypeError):
            _find(parse(section.partition("\n")[0]), keys)
            return True
    return False


def _find_closing_comments(section: str) -> str:
    lines = reversed(section.splitlines(keepends=True))
    return "".join(reversed(list(takewhile(lambda line: line.strip()[:1] in ("", "#"), lines))))


def _is_valid(text: str) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True


def _find(table: Any, keys: Sequence[str]) -> Any:
    return reduce(getitem, keys, table)


def _make_inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _make_inline(item) for key, item in value.items()})
    return table
