"""What an author wrote about the present, once extraction has read further steps."""

import re
from collections.abc import Iterator, Mapping, Sequence

from hermes_mcp.events.shell import get_base_name
from hermes_mcp.summarizers.extractive.stretch import Moment
from hermes_mcp.summary.files import is_same_file

_QUOTED = re.compile(r"`([^`]+)`")
_NAME = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)+")
_MOST_EVENTS = 3


def date_entry(text: str, step: int, moments: Sequence[Moment]) -> str:
    """Date an entry, and add what has become since of the commands and files that it names."""
    since = list(dict(_list_events(text, moments)).values())[-_MOST_EVENTS:]
    return f"As of step {step}: {text}" + (f" Since then: {'; '.join(since)}." if since else "")


def date_file_notes(notes: Mapping[str, str], moments: Sequence[Moment]) -> dict[str, str]:
    """Date the notes on files that have changed, which would seem to describe the change."""
    changed = {path for moment in moments for event in moment.events for path in event.changed}
    return {
        path: f"as of step {moments[0].number - 1}, {note}"
        if note and any(is_same_file(path, other) for other in changed)
        else note
        for path, note in notes.items()
    }


def _list_events(text: str, moments: Sequence[Moment]) -> Iterator[tuple[str, str]]:
    """Yield each subject of a text with what happened to it, in order."""
    quoted, names = set(_QUOTED.findall(text)), set(_NAME.findall(text))
    for moment in moments if quoted or names else ():
        for event in moment.events:
            for command in event.commands if event.outcome in ("done", "failed") else ():
                # On a line of several, only success shows that each of them ran.
                if command.text in quoted and (command in event.succeeded or len(event.commands) == 1):
                    verb = "ran" if command in event.succeeded or event.outcome == "done" else "failed"
                    yield command.text, f"`{command.text}` {verb} at [{moment.number}]"
            for name in filter(names.__contains__, map(get_base_name, event.changed)):
                yield name, f"{name} changed at [{moment.number}]"
