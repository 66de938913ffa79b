from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts.logs.saved import parse_saved
from hermes_mcp.settings import LimitSettings


def parsed(data, **limits):
    return parse_saved(data, "chat.json", LimitSettings(**limits))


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
