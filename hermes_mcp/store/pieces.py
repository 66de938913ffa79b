"""An original's text as pieces, each small enough to be stored, indexed and read on its own.

Piece 0 is a whole text. A long text has the pieces 1, 2, ... instead, unless SQLite's schema 1 stored it.
"""

from collections.abc import Callable, Iterable, Sequence

from hermes_mcp.model.conversation import make_ref
from hermes_mcp.store.encoding import unpack
from hermes_mcp.store.protocol import Slice

Rows = Sequence[tuple[int, object]]
"""The numbers and the packed bodies of an original's pieces, in order."""

_STRIDE = 65_536
_OVERLAP = 2_048
"""A piece runs on into the next by more than a query's length, so that any phrase lies whole in one."""
LONGEST_PIECE = _STRIDE + _OVERLAP


def number_pieces(text: str) -> range:
    return range(1) if len(text) <= LONGEST_PIECE else range(1, (len(text) - 1) // _STRIDE + 2)


def cut_piece(text: str, number: int) -> str:
    start = (number - 1) * _STRIDE
    return text[start : start + LONGEST_PIECE] if number else text


def assemble_text(rows: Rows, ref: str) -> str | None:
    """Put an original's text together, or return None if it is not the one that its ref names."""
    text = unpack(rows[0][1]) if rows and rows[0][0] == 0 else _join(body for _, body in rows)
    return text if text is not None and make_ref(text) == ref else None


def assemble_slice(
    read: Callable[[int, int], Rows], numbers: tuple[int, int], ref: str, start: int, end: int
) -> Slice | None:
    """Put some characters of an original together, from as few pieces as hold them.

    `numbers` are those of its first and its last piece, and `read` gives the pieces between two numbers.
    """
    lowest, highest = numbers
    if not (start and lowest):
        whole = assemble_text(read(lowest, highest), ref)
        return None if whole is None else Slice(whole[start:end], len(whole))

    def read_run(first: int, last: int) -> str | None:
        rows = read(first, last)
        return _join(body for _, body in rows) if len(rows) == last - first + 1 else None

    first, last = (min(position // _STRIDE + 1, highest) for position in (start, end))
    text, ending = read_run(first, last), read_run(highest, highest)
    if text is None or ending is None or len(ending) > _STRIDE:
        return None
    skipped = (first - 1) * _STRIDE
    return Slice(text[start - skipped : end - skipped], (highest - 1) * _STRIDE + len(ending))


def _join(bodies: Iterable[object]) -> str | None:
    parts, overlap = [], ""
    for body in bodies:
        piece = unpack(body)
        if piece is None or not piece.startswith(overlap):
            return None
        parts.append(piece[:_STRIDE])
        overlap = piece[_STRIDE:]
    return "".join([*parts, overlap])
