from hermes_mcp.formats import parse_messages
from hermes_mcp.formats.base import MessageCounter
from hermes_mcp.text.tokens import TokenCounter


def tokens_of(messages, counter=None):
    """Counted afresh, with no help from a store."""
    return MessageCounter(parse_messages(messages).format, counter or TokenCounter()).count_all(messages)
