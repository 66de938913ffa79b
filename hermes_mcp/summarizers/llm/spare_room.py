"""Sharing a request's spare room among the texts that were clipped.

All of them may grow to one length, the reach. So short ones become whole, and long ones get the same.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

_PASSES = 6
_USUAL_CHARS_A_TOKEN, _MOST_CHARS_A_TOKEN = 4, 12
_AIM, _ENOUGH = 0.97, 0.92
"""Shares of the spare room. Aiming just short of it lets a slightly wrong estimate fit."""


class Clipped(NamedTuple):
    """A text that was clipped and may grow, in characters."""

    shown: int
    length: int


class Measured(NamedTuple):
    """A text with its cost."""

    text: str
    tokens: int


def fill_room(
    least: Measured, room: int, clipped: Sequence[Clipped], write: Callable[[int], Measured]
) -> Measured:
    """Return about the longest text that `write` makes of a reach within `room` tokens, or else `least`.

    Only counting tells what a reach costs, so each pass corrects the estimate of the one before.
    """
    spare = room - least.tokens
    # The bound keeps megabytes that cannot fit from being tokenized.
    most = min(sum(text.length - text.shown for text in clipped), spare * _MOST_CHARS_A_TOKEN)
    best, best_chars = least, 0
    chars, over_chars, over_tokens, misses = spare * _USUAL_CHARS_A_TOKEN, 0, 0, 0
    for _ in range(_PASSES):
        chars = min(chars, most)
        if chars <= best_chars or best.tokens - least.tokens >= spare * _ENOUGH:
            break
        tried = write(_find_reach(clipped, chars))
        if tried.tokens <= room:
            best, best_chars, misses = tried, chars, 0
        else:
            over_chars, over_tokens, misses = chars, tried.tokens, misses + 1
        if over_chars:
            rate = (over_chars - best_chars) / (over_tokens - best.tokens)
            rate /= max(misses, 1)  # repeated misses mean that the texts are denser near their ends
        else:
            rate = best_chars / max(best.tokens - least.tokens, 1)
        chars = best_chars + int((least.tokens + spare * _AIM - best.tokens) * rate)
    return best


def _find_reach(clipped: Sequence[Clipped], chars: int) -> int:
    """Return the greatest reach that adds no more than `chars` characters."""

    def count_added(reach: int) -> int:
        return sum(max(min(text.length, reach) - text.shown, 0) for text in clipped)

    return bisect_right(range(max(text.length for text in clipped) + 1), chars, key=count_added) - 1
