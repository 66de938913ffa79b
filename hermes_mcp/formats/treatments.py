"""How one type of block or item is treated. Each format has a table of these, which its reader follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from hermes_mcp.model.conversation import Place

EACH = "*"
"""In a path, every entry of a list."""

Path = tuple[str, ...]
WHOLE: Path = ()
"""The path to a value itself."""


@dataclass(frozen=True)
class Treatment:
    """What a type is, which says what it is tied to and how it is counted and archived, and how it shrinks.

    | `kind` | Tied to | Archived as |
    |---|---|---|
    | message | | its blocks |
    | text | the sources that it cites | its text |
    | thinking | the rest of its reply | its text |
    | media | the texts that cite it | its JSON; it counts as one image |
    | call | its results, and the program that made it | its arguments |
    | hosted_call | the same; the provider runs it | its arguments, and any outcome that it holds |
    | result | its call | its text |
    | compaction | the start of the history | nothing: it stays |
    | other | the rest of its step | its JSON |
    | framing | its message | nothing |
    """

    kind: Literal[
        "message",
        "text",
        "thinking",
        "media",
        "call",
        "hosted_call",
        "result",
        "compaction",
        "other",
        "framing",
    ]
    arguments: Path = ()
    """The keys that may hold a call's arguments."""
    shape: Literal["object", "typed", "text"] | None = None
    """What a call's arguments must remain when they are shortened. None if they must stay as they are."""
    output: tuple[Path, ...] = ()
    """Where a result's text lies. A stub goes to the first place that has any, and empties the others."""
    is_prunable: bool = False
    """A result or an image may give way to a stub or an excerpt."""
    is_standing: bool = False
    """It governs later turns, so it outlives the cut until something supersedes it."""


OTHER = Treatment("other")
MEDIA = Treatment("media", is_prunable=True)


def prunable_result(*output: Path) -> Treatment:
    return Treatment("result", output=output, is_prunable=True)


def follow_path(value: Any, path: Path, place: Place) -> Iterator[tuple[Place, Any]]:
    """Yield what lies at the end of a path from `value`, with its place."""
    if not path:
        yield place, value
    elif path[0] == EACH:
        for position, entry in enumerate(value) if isinstance(value, list) else ():
            yield from follow_path(entry, path[1:], (*place, position))
    elif isinstance(value, dict) and path[0] in value:
        yield from follow_path(value[path[0]], path[1:], (*place, path[0]))


def find_texts(block: Any, treatment: Treatment, place: Place) -> list[tuple[Place, str]]:
    """Find the texts of a result that has a structure of its own, in the order in which they lie."""
    found = (pair for path in treatment.output for pair in follow_path(block, path, place))
    texts = [(at, text) for at, text in found if isinstance(text, str) and text]
    return sorted(texts, key=lambda pair: [key for key in pair[0] if isinstance(key, int)])
