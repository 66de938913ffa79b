"""Splitting text into sentences, and comparing them, in any script."""

import re
from collections.abc import Iterator

CJK = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
"""Scripts that write no spaces between words, or glue particles onto them."""

_BOUNDARY = re.compile(
    r"[.!?。！？।؟\n]"  # first and alone, so that the search can skip to it
    r"(?:(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!^\d\.)[\"')*]*[ \t]+\n*"
    r"|(?<=\n)\n*|(?<![.!?])[。！？।؟]*\s*)",
    re.MULTILINE,
)
_WORD = re.compile(rf"[{CJK}]|[^\W{CJK}]+")
_LOWERED_WORDS = bytes(
    ord(sign.lower() if re.match(r"\w", sign, re.ASCII) else " ") for sign in map(chr, range(256))
)


def sentences(text: str, longest: int = 600) -> Iterator[str]:
    """Pieces that join back into `text` exactly."""
    start = 0
    for end in [*(boundary.end() for boundary in _BOUNDARY.finditer(text)), len(text)]:
        while start < end:
            stop = (
                end
                if end - start <= longest
                else text.rfind(" ", start + 1, start + longest) + 1 or start + longest
            )
            yield text[start:stop]
            start = stop


def words(text: str) -> list[str]:
    if text.isascii():  # the same result, several times faster
        return text.encode().translate(_LOWERED_WORDS).decode().split()
    return _WORD.findall(text.lower())


def comparable(text: str) -> str:
    """A key under which texts that differ only in case and punctuation are the same."""
    return " ".join(words(text)) or text
