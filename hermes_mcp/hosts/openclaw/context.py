"""The messages that OpenClaw's plugin sends. They have Pi's shape."""

from hermes_mcp.hosts.logs.reader import Record, get_object
from hermes_mcp.hosts.pi import context as pi
from hermes_mcp.model.conversation import Message


def convert(message: Record) -> list[Message]:
    converted = pi.convert(message, "OpenClaw")
    # Other sessions and the host itself also write in the user's role.
    if get_object(message, "provenance").get("kind") in ("inter_session", "internal_system"):
        return [{**each, "isMeta": True} for each in converted]
    return converted
