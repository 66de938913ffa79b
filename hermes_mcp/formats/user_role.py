"""Reading a message in the user's role, which may carry results as well as words."""

import re

from hermes_mcp.formats.base import StepBuilder
from hermes_mcp.formats.content import as_text, block_type, blocks, read_block, text_and_place
from hermes_mcp.formats.speakers import user_passages
from hermes_mcp.formats.tool_results import read_result
from hermes_mcp.model.conversation import Message, Passage, Place, Result, make_passage

# Hosts without native tool use write results as text.
_NAMED_RESULT = re.compile(
    r"\[([\w.-]+)(?: for .{0,2000}?)?\] Result:|EXECUTION RESULT of \[([\w.-]+)\]:", re.DOTALL
)
_OBSERVATION = re.compile(r"observation:", re.IGNORECASE)


def read_user(builder: StepBuilder, index: int, message: Message) -> None:
    """A user message, which belongs to the step before it if it carries any result."""
    passages: list[Passage] = []
    for place, block in blocks(message.get("content"), (index, "content")):
        if block_type(block) == "tool_result":
            answered = builder.answer(index, call_id=as_text(block.get("tool_use_id")))
            flagged = block.get("is_error") is True
            passages += read_result(answered, block.get("content"), (*place, "content"), flagged=flagged)
        elif not isinstance(block.get("text") if isinstance(block, dict) else block, str):
            passages += read_block("host", block, place)
        else:
            text, at = text_and_place(block, place)
            found = _result_in_text(builder, text, at, passages[-1].text if passages else "")
            if text.strip():
                passages += found or user_passages(text, is_machine=message.get("isMeta") is True)
    if any(isinstance(found, Result) for found in passages):
        builder.add_results(index, passages, in_user_message=True)
    else:
        builder.add("user", index, passages)


def _result_in_text(builder: StepBuilder, text: str, place: Place, previous: str) -> list[Passage]:
    """A result's label opens its block, or stands alone in the block before."""
    if _NAMED_RESULT.fullmatch(text):
        return [make_passage("host", text)]
    if announced := _NAMED_RESULT.fullmatch(previous):
        tool, lead = announced[1] or announced[2], ""
    elif named := _NAMED_RESULT.match(text):
        tool, lead = named[1] or named[2], named[0]
    elif (observed := _OBSERVATION.match(text)) and builder.open_text_call():
        tool, lead = builder.open_text_call(), observed[0]
    else:
        return []
    return read_result(builder.answer(int(place[0]), tool=tool), text, place, lead=lead)
