"""The messages that Cline's plugin sends: those of a request, with only a role and content."""

from hermes_mcp.hosts.cline.history import add_user_message, read_result
from hermes_mcp.hosts.logs.reader import Record, get_text, list_blocks
from hermes_mcp.hosts.logs.turns import Turns, make_result
from hermes_mcp.hosts.plugins.context import read_checkpoint, refuse_role
from hermes_mcp.model.conversation import Message

_ITS_SUMMARY = "Context summary:\n"


def convert(message: Record) -> list[Message]:
    blocks = list_blocks(message.get("content"))
    match message.get("role"):
        case "assistant":
            return [{"role": "assistant", "content": blocks}]
        case "user" if blocks and get_text(blocks[0], "text").startswith(_ITS_SUMMARY):
            return [read_checkpoint(blocks[0]["text"])]
        case "user":
            results = [_convert_result(block) for block in blocks if block.get("type") == "tool_result"]
            rest = [block for block in blocks if block.get("type") != "tool_result"]
            add_user_message(turns := Turns(), rest, None, is_bare=False)
            return [{"role": "user", "content": results}, *turns.finish("").messages]
    raise refuse_role("Cline", message)


def _convert_result(block: Record) -> Record:
    parts, failed = read_result(block)
    return make_result(block.get("tool_use_id"), parts, failed=failed)
