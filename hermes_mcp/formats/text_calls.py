"""Calls and results that hosts without native tool use write as text, in any format."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hermes_mcp.formats.passages import join_result, read_call
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.model.conversation import Passage, Place, make_passage

_TEXT_CALL = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_TEXT_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)
_NAMED_RESULT = re.compile(
    r"\[([\w.-]+)(?: for .{0,2000}?)?\] Result:|EXECUTION RESULT of \[([\w.-]+)\]:", re.DOTALL
)
_OBSERVATION = re.compile(r"observation:", re.IGNORECASE)


def add_calls_in_text(passages: list[Passage]) -> list[Passage]:
    """Add the calls that a reply's texts hold. Such a text loses its place: an excerpt would cut them out."""
    texts = [found.text for found in passages if _has_calls(found)]
    if not texts:
        return passages
    calls = (call for text in texts for call in _TEXT_CALL.finditer(text))
    return [
        *(replace(found, place=None) if _has_calls(found) else found for found in passages),
        *(read_call(call[1], "", dict(_TEXT_ARGUMENT.findall(call[2])), None) for call in calls),
    ]


def _has_calls(passage: Passage) -> bool:
    return passage.kind == "assistant" and "<function=" in passage.text


def read_result_in_text(
    builder: StepBuilder, text: str, place: Place, before: Sequence[Passage]
) -> list[Passage]:
    """Read a result written as text. Its label opens its block, or stands alone in the block before."""
    if not text.strip():
        return []
    if _NAMED_RESULT.fullmatch(text):
        return [make_passage("host", text)]
    if announced := _NAMED_RESULT.fullmatch(before[-1].text if before else ""):
        tool, lead = announced[1] or announced[2], ""
    elif named := _NAMED_RESULT.match(text):
        tool, lead = named[1] or named[2], named[0]
    elif (observed := _OBSERVATION.match(text)) and builder.find_open_text_call():
        tool, lead = builder.find_open_text_call(), observed[0]
    else:
        return []
    return join_result(builder.answer(int(place[0]), tool=tool), [text], place, lead=lead)
