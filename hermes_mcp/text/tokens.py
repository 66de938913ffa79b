"""Token counts with the bundled o200k vocabulary, so that counting needs no network."""

import binascii
import gzip
import json
import math
import os
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files
from typing import Any

import tiktoken

from hermes_mcp.model.conversation import Message

MEDIA_TOKENS = 1_600
"""About what providers charge for a full-size image, whatever its size in bytes."""
MEDIA_TYPES = frozenset(
    {
        "image",
        "image_url",
        "input_image",
        "input_audio",
        "file",
        "input_file",
        "document",
        "computer_screenshot",
    }
)

_MESSAGE_OVERHEAD = 3
_OPAQUE_KEYS = frozenset({"signature", "encrypted_content", "id", "call_id", "tool_call_id", "tool_use_id"})
_SPECIAL_KEYS = _OPAQUE_KEYS | {"cache_control", "input", "arguments", "result"}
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
def _load_encoding() -> tiktoken.Encoding:
    words = read_vocabulary().split()
    ranks = dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    return tiktoken.Encoding("o200k_base", pat_str=SPLIT_PATTERN, mergeable_ranks=ranks, special_tokens={})


def get_encoding() -> tiktoken.Encoding:
    with _loading:
        return _load_encoding()


def count_tokens(text: str) -> int:
    encode = get_encoding().encode_ordinary
    if len(text) <= _SLICE_CHARS:
        return len(encode(text))
    return sum(len(encode(text[start : start + _SLICE_CHARS])) for start in range(0, len(text), _SLICE_CHARS))


def count_opaque(text: str) -> int:
    """What random characters come to, without the time it takes to count them."""
    return len(text) * 2 // 3


def is_media(block: dict[str, Any]) -> bool:
    """Whether a content block is binary data. A document given as text is not."""
    kind = block.get("type")
    if not (isinstance(kind, str) and kind in MEDIA_TYPES):
        return False
    source = block.get("source")
    return not (isinstance(source, dict) and source.get("type") in ("text", "content"))


class TokenCounter:
    """Counts for one call. It remembers each text, so that nothing is tokenized twice."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale
        self._counts: dict[str, int] = {}
        self._messages: dict[int, tuple[int, Message]] = {}
        """By identity. The message is held so that no other can take its id."""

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

    def message(self, message: Message) -> int:
        known = self._messages.get(id(message))
        if known is None:
            tokens = math.ceil((_MESSAGE_OVERHEAD + self.value(message)) * self.scale)
            known = self._messages[id(message)] = tokens, message
        return known[0]

    def messages(self, messages: Iterable[Message]) -> int:
        return sum(map(self.message, messages))

    def value(self, value: Any) -> int:
        """Unscaled tokens of any part of a message."""
        if isinstance(value, str):
            is_data_url = value.startswith("data:") and ";base64," in value[:100] and " " not in value
            return MEDIA_TOKENS if is_data_url else self.count_unscaled(value)
        if isinstance(value, list):
            return sum(map(self.value, value))
        if not isinstance(value, dict):
            return 0 if value is None else 1
        if is_media(value):
            return MEDIA_TOKENS
        tokens = 0
        for key, entry in value.items():
            tokens += self._special_field(value, key) if key in _SPECIAL_KEYS else self.value(entry)
        return tokens

    def _special_field(self, owner: dict[str, Any], key: str) -> int:
        value = owner[key]
        if key == "cache_control":  # it moves from turn to turn, and no model reads it
            return 0
        if key in ("input", "arguments") and isinstance(value, dict):
            return self.count_unscaled(json.dumps(value, ensure_ascii=False))
        if key in _OPAQUE_KEYS and isinstance(value, str):
            return count_opaque(value)
        if key == "result" and owner.get("type") == "image_generation_call":
            return MEDIA_TOKENS
        return self.value(value)
