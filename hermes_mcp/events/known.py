"""The table of known tools and programs, `data/tools.toml`."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@cache
def _load_table() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("hermes_mcp") / "data" / "tools.toml").read_text("utf-8"))


@cache
def list_names(table: str, row: str) -> tuple[str, ...]:
    return tuple(_load_table()[table][row].split())


@cache
def _index_rows(table: str) -> dict[str, str]:
    return {name: row for row in _load_table()[table] for name in list_names(table, row)}


def find_row(table: str, name: str) -> str:
    """Find the row of a table that lists a name. It is empty if none does."""
    return _index_rows(table).get(name, "")


def find_tool_kind(tool: str) -> str:
    return find_row("tools", "".join(split_name(tool)))


@lru_cache(maxsize=1_024)
def _split_short_name(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _NAME_WORD.findall(name.rpartition("__")[2]))


def split_name(name: str) -> tuple[str, ...]:
    """Split a name such as `mcp__shop__cancelOrder` into its words, without the server's prefix."""
    return _split_short_name(name[:200])


def has_word(name: str, table: str, row: str) -> bool:
    return any(word in list_names(table, row) for word in split_name(name))
