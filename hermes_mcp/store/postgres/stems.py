"""The stems of a text, made by the tokenizer of SQLite's index, so that a search finds the same in both.

PostgreSQL's own parser keeps paths and versions as single words, and stems by other rules.
"""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from hermes_mcp.store.words import make_searchable

_TABLES = """CREATE VIRTUAL TABLE texts USING fts5 (
        text, content='', columnsize=0, tokenize='porter unicode61');
    CREATE VIRTUAL TABLE stems USING fts5vocab (texts, instance)"""
_JOINED = "SELECT doc, group_concat(term, ' ') FROM (SELECT * FROM stems ORDER BY doc, offset) GROUP BY doc"
_OVERLONG = re.compile(r"(?<!\S)(\S{500})\S+")
"""PostgreSQL indexes no word of more than 2,046 bytes."""


def make_stems(texts: Sequence[str]) -> list[str]:
    """Return the stems of each text, in order, with a space between them."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.text_factory = lambda text: text.decode(errors="ignore")  # stemming may cut a character
        connection.executescript(f"PRAGMA temp_store = MEMORY; {_TABLES}")
        connection.executemany(
            "INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(make_searchable, texts))
        )
        stems = dict(connection.execute(_JOINED))
    return [" ".join(_OVERLONG.sub(r"\1", stems.get(number, "")).split()) for number in range(len(texts))]
