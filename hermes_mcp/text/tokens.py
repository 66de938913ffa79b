"""Token counts with the bundled o200k vocabulary, so that counting needs no network."""

import binascii
import gzip
import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import chain, pairwise
from typing import TYPE_CHECKING

from hermes_mcp.model.conversation import Passage, Result

if TYPE_CHECKING:
    import tiktoken


MEDIA_TOKENS = 1_600
"""About what providers charge for a full-size image, whatever its size in bytes."""

_SLICE_CHARS = 100_000  # tiktoken panics on much longer runs of one kind of character
_SEPARATOR = "<|next text|>"
_MOST_THREADS = 4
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
    special = {_SEPARATOR: len(ranks)}
    return tiktoken.Encoding(
        "o200k_base", pat_str=SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens=special
    )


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


def _count_together(texts: Sequence[str]) -> list[int]:
    """Count texts in one call of tiktoken. Beside running Python, each call waits a turn for the GIL."""
    if len(texts) == 1 or any(_SEPARATOR in text for text in texts):
        return list(map(count_tokens, texts))
    encoding, joined = get_encoding(), _SEPARATOR.join([*texts, ""])
    tokens, ends = encoding.encode(joined, allowed_special="all", disallowed_special=()), [-1]
    for _ in texts:
        ends.append(tokens.index(encoding.max_token_value, ends[-1] + 1))
    return [end - before - 1 for before, end in pairwise(ends)]


def _split_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    """Group texts up to a slice's length, the longest first, so that the threads finish together."""
    batch: list[str] = []
    room = _SLICE_CHARS
    for text in sorted(texts, key=len, reverse=True):
        if batch and len(text) > room:
            yield batch
            batch, room = [], _SLICE_CHARS
        batch.append(text)
        room -= len(text)
    yield batch


class TokenCounter:
    """Counts tokens for one conversation. It remembers each text, so that nothing is tokenized twice."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self._counts: dict[str, int] = {}
        self.chars = 0
        """Of the texts that it remembers."""

    def __contains__(self, text: str) -> bool:
        return text in self._counts

    def remember(self, text: str, tokens: int) -> None:
        self._counts[text] = tokens
        self.chars += len(text)

    @contextmanager
    def count_meanwhile(self, texts: Iterable[str]) -> Iterator[None]:
        """Count texts on other cores while the block runs, which tiktoken allows by releasing the GIL."""
        batches = list(_split_batches(texts))
        other_cores = (os.cpu_count() or 1) - 1  # with none left for Python, other callers wait longer
        with ThreadPoolExecutor(min(other_cores, _MOST_THREADS) or 1) as pool:
            counts = pool.map(_count_together, batches)
            yield
            for text, tokens in zip(chain(*batches), chain(*counts), strict=True):
                self.remember(text, tokens)

    def count_unscaled(self, text: str) -> int:
        tokens = self._counts.get(text)
        if tokens is None:
            self.remember(text, tokens := count_tokens(text))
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
