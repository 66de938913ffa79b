from hermes_mcp import formats
from hermes_mcp.formats.base import MessageCounter
from hermes_mcp.text.tokens import TokenCounter


def tokens_of(messages, counter=None):
    """Counted afresh, with no help from a store. The providers' formats all count alike."""
    return MessageCounter(formats.FORMATS["responses"], counter or TokenCounter()).count_all(messages)
