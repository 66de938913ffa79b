"""Which parts of an original get a vector, and how those are stored."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hermes_mcp.model.conversation import Kind
from hermes_mcp.text.language import split_sentences

CHUNK_RULE = 1
"""Stored vectors carry it, so a change to `cut_chunks` or `pack_vectors` needs the next number."""

Span = tuple[int, int]

_PROSE_CHARS, _OUTPUT_CHARS = 300, 500
_LIMITS: dict[Kind, tuple[int, int]] = {
    "user": (_PROSE_CHARS, 64),
    "assistant": (_PROSE_CHARS, 64),
    "notes": (_PROSE_CHARS, 64),
    "summary": (_PROSE_CHARS, 32),
    "thinking": (_OUTPUT_CHARS, 8),
    "result": (_OUTPUT_CHARS, 8),
    "call": (_OUTPUT_CHARS, 2),
    "host": (_OUTPUT_CHARS, 2),
}
"""A chunk's size, and the most that one original has. The kinds are embedded in this order."""
_SAMPLES, _SAMPLE_CHARS = 20, 5_000
_PLAIN_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,40}(?=[.,;:!?]?(?!\S))|[^\x00-\u2e7f]")


class Nearness(NamedTuple):
    """How near an original's nearest chunk is to a query."""

    deviations: float
    """By how many standard deviations it is nearer than the mean chunk. Cosines differ between models."""
    span: Span


def pack_vectors(chunks: Iterable[tuple[Span, bytes]]) -> bytes:
    return b"".join(struct.pack("<II", *span) + vector for span, vector in chunks)


def rank_kind(kind: Kind) -> int:
    """Give a kind's place in the queue for vectors."""
    return list(_LIMITS).index(kind) if kind in _LIMITS else len(_LIMITS)


def cut_chunks(text: str, kind: Kind) -> list[Span]:
    """Cut a text into runs of sentences. Of too many, take the first, the last and those most like prose."""
    size, most = _LIMITS.get(kind, _LIMITS["host"])
    spans = [span for part in _sample(len(text)) for span in _pack(text, part, size)]
    if len(spans) <= most:
        return spans
    inner = sorted(spans[1:-1], key=lambda span: -len(set(_PLAIN_WORD.findall(text, *span))))
    return sorted([spans[0], *inner[: most - 2], spans[-1]])


def _sample(length: int) -> list[Span]:
    """Choose evenly spaced parts of a huge text, so that no text costs more than a long one."""
    if length <= _SAMPLES * _SAMPLE_CHARS:
        return [(0, length)]
    starts = (number * (length - _SAMPLE_CHARS) // (_SAMPLES - 1) for number in range(_SAMPLES))
    return [(start, start + _SAMPLE_CHARS) for start in starts]


def _pack(text: str, part: Span, size: int) -> Iterator[Span]:
    start = end = part[0]
    for sentence in split_sentences(text[slice(*part)], size):
        ends_paragraph = end - start > size // 3 and text.endswith("\n\n", start, end)
        if ends_paragraph or end - start + len(sentence) > size:
            if text[start:end].strip():
                yield start, end
            start = end
        end += len(sentence)
    if text[start:end].strip():
        yield start, end
