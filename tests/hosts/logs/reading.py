import io
import json

from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts.logs.saved import read_saved
from hermes_mcp.settings import LimitSettings
from tests.support.logs import json_lines


def parsed(data, conversation=None, folders=(), **limits):
    return read_saved(
        io.BytesIO(data), "chat.json", LimitSettings(**limits), folders, conversation=conversation
    )


def history_of(log):
    saved = parsed(log.data)
    return parse_messages(saved.messages, saved.format)


def said(log):
    """The kind and the text of each passage, as the compactor will see them."""
    return [(passage.kind, passage.text) for step in history_of(log).steps for passage in step.passages]


def texts(log):
    return [words for _, words in said(log)]


def kinds(log):
    return [kind for kind, _ in said(log)]


def conversation_in(value):
    """The kind and the text of each passage in a JSON file, without the dates that a reader adds."""
    return passages_in(json.dumps(value).encode())


def passages_in(data):
    saved = parsed(data)
    history = parse_messages(saved.messages, saved.format)
    assert history.faults == []
    passages = (passage for step in history.steps for passage in step.passages)
    return [
        ("failure" if getattr(passage, "flagged", False) else passage.kind, passage.text)
        for passage in passages
        if not passage.text.startswith("Current date: ")
    ]


def warnings_of(*records):
    return [warning.message for warning in parsed(json_lines(records)).warnings]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])
