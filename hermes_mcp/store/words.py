"""What a search index holds of a text, in any database."""

import re

from hermes_mcp.text.language import CJK

WORD_RULE = 2
"""The number of what `make_searchable` does. Rule 1 was the same, but kept the words of blobs."""

_BLOB_SIGN = "[A-Za-z0-9+/_-]"
_BLOB_CHARS = 2_048
"""More than a query may have, so that any key or hash that can be searched for is indexed."""
_BLOB = re.compile(f"(?<!{_BLOB_SIGN}){_BLOB_SIGN}{{{_BLOB_CHARS + 1},}}")
_HALF_BLOB = re.compile(f"{_BLOB_SIGN}{{{_BLOB_CHARS // 2}}}")
_HUMP = re.compile(r"([A-Z])(?<=[a-z][A-Z])")
_UNSPACED = re.compile(f"([{CJK}])")


def make_searchable(text: str) -> str:
    """Leave out blobs, split camelCase, and make each CJK character a word, so that a phrase finds any run.

    Removing a row from the index needs the very text that went in: a change here needs a new `WORD_RULE`.
    """
    parts = _HUMP.split(_BLOB.sub(" ", text) if has_blob(text) else text)
    parts[1::2] = [f" {capital}" for capital in parts[1::2]]
    text = "".join(parts)
    return text if text.isascii() else " ".join(_UNSPACED.split(text))


def has_blob(text: str) -> bool:
    """Tell whether a text has a long unbroken run of base64 or hex, which is millions of useless words."""
    samples = range(0, len(text), _BLOB_CHARS // 2)  # far quicker than a search, and one lies in any blob
    return any(_HALF_BLOB.match(text, at) for at in samples) and bool(_BLOB.search(text))
