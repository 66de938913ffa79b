"""Edits: a shorter value for one place in the messages, or its removal. All else stays equal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hermes_mcp.model.conversation import Kind, Message, Passage, Place


@dataclass(frozen=True)
class Edit:
    """A shorter value for one place in the messages."""

    place: Place
    value: Any
    kind: Kind
    text: str
    """What the value reads as, and of which kind, for the report."""
    originals: tuple[Passage, ...] = ()
    """What the value has refs to, beyond the history's own passages."""


def apply_edits(messages: Sequence[Message], edits: Iterable[Edit]) -> list[Message]:
    edited = list(messages)
    own = {id(edited)}  # each container is copied once, however many edits it gets
    for edit in edits:
        container: Any = edited
        for key in edit.place[:-1]:
            if id(container[key]) not in own:
                container[key] = container[key].copy()
                own.add(id(container[key]))
            container = container[key]
        container[edit.place[-1]] = edit.value
    return edited


def remove_blocks(message: Message, places: Iterable[Place]) -> Message | None:
    """Return a message without the blocks at `places`, or None if they are all of it."""
    places = list(places)
    if any(len(place) < 3 for place in places):
        return None
    key, gone = str(places[0][1]), {place[2] for place in places}
    blocks = [block for position, block in enumerate(message[key]) if position not in gone]
    return {**message, key: blocks} if blocks else None


def get_value(container: Any, place: Place) -> Any:
    for key in place:
        container = container.get(key) if isinstance(container, dict) else container[key]
    return container
