"""Token counts with the bundled o200k vocabulary, so that counting needs no network."""

import binascii
import gzip
import math
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from hermes_mcp.model.conversation import Passage, Result

if TYPE_CHECKING:
    import tiktoken


MEDIA_TOKENS = 1_600
"""About what providers charge for a full-size image, whatever its size in bytes."""

_SLICE_CHARS = 100_000  # tiktoken panics on much longer runs of one kind of character
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORD = r"[^\r\n\p{L}\p{N}]?%s(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
SPLIT_PATTERN = "|".join(
    [
        _WORD % f"{_UPPER}*{_LOWER}+",
        _WORD % f"{_UPPER}+{_LOWER}*",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)
_loading = threading.Lock()


def read_vocabulary() -> bytes:
    return gzip.decompress((files("hermes_mcp") / "data" / "o200k_base.tiktoken.gz").read_bytes())


@cache
def _load_encoding() -> "tiktoken.Encoding":
    import tiktoken

    words = read_vocabulary().split()
    ranks = dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    return tiktoken.Encoding("o200k_base", pat_str=SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens={})


def get_encoding() -> "tiktoken.Encoding":
    with _loading:
        return _load_encoding()


def count_tokens(text: str) -> int:
    encode = get_encoding().encode_ordinary
    if len(text) <= _SLICE_CHARS:
        return len(encode(text))
    return sum(len(encode(text[start : start + _SLICE_CHARS])) for start in range(0, len(text), _SLICE_CHARS))


def count_opaque(text: str) -> int:
    """Estimate the tokens of random characters, without the time that it takes to count them."""
    return len(text) * 2 // 3


class TokenCounter:
    """Counts tokens for one call. It remembers each text, so that nothing is tokenized twice."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self._counts: dict[str, int] = {}

    def remember(self, text: str, tokens: int) -> None:
        self._counts[text] = tokens

    def count_ahead(self, texts: Iterable[str]) -> None:
        """Count many texts on several cores, which tiktoken allows by releasing the GIL."""
        pending = sorted(set(texts).difference(self._counts), key=len)
        if sum(map(len, pending)) < _SLICE_CHARS:
            return
        workers = min(os.cpu_count() or 1, 4)
        shares = [pending[start::workers] for start in range(workers)]
        with ThreadPoolExecutor(workers) as pool:
            for counts in pool.map(lambda share: {text: count_tokens(text) for text in share}, shares):
                self._counts.update(counts)

    def count_unscaled(self, text: str) -> int:
        tokens = self._counts.get(text)
        if tokens is None:
            tokens = self._counts[text] = count_tokens(text)
        return tokens

    def count(self, text: str) -> int:
        return math.ceil(self.count_unscaled(text) * self.scale)

    def count_passage(self, passage: Passage) -> int:
        """Count a passage, unscaled. Media in a result are passages of their own."""
        return MEDIA_TOKENS if passage.kind == "media" else self.count_unscaled(passage.as_sent)

    def count_with_media(self, passage: Passage) -> int:
        """Count a passage, unscaled, and with the media that it names if it is a result."""
        media = passage.media_count if isinstance(passage, Result) else 0
        return self.count_passage(passage) + MEDIA_TOKENS * media
