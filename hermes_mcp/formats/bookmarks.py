"""Reading on from where a history stopped being the same as one that was read before."""

from collections.abc import Sequence

from hermes_mcp.formats.base import Format
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.model.conversation import Message

Bookmark = StepBuilder
"""The state of a reading after some messages. It is only ever forked."""

_STRIDE, _REACH = 16, 128
"""In messages. Callers edit near the end on every turn: they move cache marks, and keep our stubs."""


def read_on(
    messages: Sequence[Message], fmt: Format, earlier: Sequence[Bookmark], unchanged: int
) -> list[Bookmark]:
    """Read from the last of the `earlier` bookmarks within the first `unchanged` messages.

    Returns the bookmarks of this history, of which the last is at its end.
    """

    def is_kept(length: int) -> bool:
        return length % _STRIDE == 0 and 0 < len(messages) - length <= _REACH

    valid = [bookmark for bookmark in earlier if len(bookmark.passages) <= unchanged]
    builder = valid[-1].fork() if valid else StepBuilder()
    bookmarks = [bookmark for bookmark in valid if is_kept(len(bookmark.passages))]
    for index in range(len(builder.passages), len(messages)):
        builder.passages.append([])
        fmt.read(builder, index, messages[index])
        if is_kept(index + 1):
            bookmarks.append(builder.fork())
    return [*bookmarks, builder]
