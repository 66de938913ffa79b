"""The messages that Pi's plugin sends."""

from hermes_mcp.hosts.logs.reader import Record, get_text
from hermes_mcp.hosts.pi.log import read_message
from hermes_mcp.hosts.plugins.context import read_checkpoint, refuse_role
from hermes_mcp.model.conversation import Message


def convert(message: Record, host: str = "Pi") -> list[Message]:
    match message.get("role"):
        case "system":  # the host keeps that apart from what it compacts
            return []
        case "compactionSummary":
            return [read_checkpoint(get_text(message, "summary"))]
        case "branchSummary":
            converted = read_message({**message, "role": "branch_summary"})
        case "user" | "assistant" | "toolResult" | "bashExecution" | "custom":
            converted = read_message(message)
        case _:
            raise refuse_role(host, message)
    return [converted] if converted else []
