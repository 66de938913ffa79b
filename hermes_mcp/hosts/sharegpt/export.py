"""ShareGPT trajectories: `conversations`, a list of turns with `from` and `value`."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from hermes_mcp.errors import InputError
from hermes_mcp.formats.base import to_text
from hermes_mcp.hosts.logs.exports import name_session
from hermes_mcp.hosts.logs.reader import ExportReader, Heading, Record, Transcript, get_text, list_objects
from hermes_mcp.hosts.logs.turns import Turns, read_time, to_json
from hermes_mcp.text.json_text import decode_json

_PERSON = ("human", "user")
_MODEL = ("gpt", "assistant", "chatgpt", "model", "bard", "bing")
_TOOL = ("tool", "observation", "function", "function_response")
_SPEAKERS = (*_PERSON, *_MODEL, "system", "function_call", *_TOOL)
_THINKING = re.compile(r"\s*+<think>(.*?)</think>", re.DOTALL)
_RESPONSE = re.compile(
    r"<tool_response>\s*+(.*?)(?:\n?</tool_response>(?=\s*+(?:<tool_response>|\Z))|\Z)", re.DOTALL
)
_CALL_OPENING, _CALL_CLOSING = re.compile(r"<tool_call>\s*+(?=\{)"), re.compile(r"\s*+</tool_call>")


def _recognizes(record: Record) -> bool:
    return any("from" in turn and "value" in turn for turn in list_objects(record, "conversations"))


def _describe(trajectory: Record) -> Heading:
    own = trajectory.get("id")
    prompts = (
        get_text(turn, "value")
        for turn in list_objects(trajectory, "conversations")
        if _get_speaker(turn) in _PERSON
    )
    return Heading(
        str(own) if isinstance(own, str | int) else "",
        get_text(trajectory, "title") or next(prompts, ""),
        read_time(get_text(trajectory, "timestamp")),
    )


def _read(trajectory: Record) -> Transcript:
    turns = Turns()
    turns.add_system_prompt(get_text(trajectory, "system"))
    for turn in list_objects(trajectory, "conversations"):
        if "value" not in turn or turn.get("tool_calls"):
            raise InputError("A ShareGPT turn must have all that it says in `value`, its tool calls too.")
        _add_turn(turns, _get_speaker(turn), to_text(turn["value"]))
    # An id is often just a position in its file, and many trajectories open with the same prompt.
    digest = hashlib.sha256(json.dumps(trajectory["conversations"], sort_keys=True).encode()).hexdigest()
    return turns.finish(name_session(_describe(trajectory).title or "trajectory", digest))


def _get_speaker(turn: Record) -> str:
    return get_text(turn, "from").lower()


def _add_turn(turns: Turns, speaker: str, text: str) -> None:
    if speaker not in _SPEAKERS:
        raise InputError(
            f"A ShareGPT turn is from {speaker[:40]!r}. Rename that to one of: {', '.join(_SPEAKERS)}."
        )
    if speaker in (*_PERSON, *_TOOL) and text.lstrip().startswith("<tool_response>"):
        for response in _RESPONSE.findall(text):
            _add_response(turns, response)
    elif speaker in _TOOL:
        _add_observation(turns, text)
    elif speaker in _PERSON:
        turns.add_words(text)
    elif speaker == "system":
        turns.add_system_prompt(text)
    else:
        _add_reply(turns, text, is_call=speaker == "function_call")


def _add_reply(turns: Turns, text: str, *, is_call: bool) -> None:
    if thinking := _THINKING.match(text):
        turns.add_thinking(thinking[1].strip())
        text = text[thinking.end() :]
    pieces = _split_calls(text)
    if is_call and (decoded := decode_json(text)):
        pieces = iter(decoded if isinstance(decoded, list) else [decoded])
    for piece in pieces:
        if isinstance(piece, dict) and get_text(piece, "name"):
            arguments = piece.get("arguments", piece.get("parameters"))
            turns.add_call(
                piece["name"], decode_json(arguments, arguments) if isinstance(arguments, str) else arguments
            )
        else:
            turns.add_reply(to_json(piece).strip())


def _split_calls(text: str) -> Iterator[Any]:
    """Split a reply into texts and the objects in `<tool_call>`. From one that is no JSON on, all is text."""
    position = 0
    while opening := _CALL_OPENING.search(text, position):
        try:
            call, end = json.JSONDecoder().raw_decode(text, opening.end())
        except ValueError:
            break
        yield from (text[position : opening.start()], call)
        position = closing.end() if (closing := _CALL_CLOSING.match(text, end)) else end
    yield text[position:]


def _add_response(turns: Turns, text: str) -> None:
    response = decode_json(text)
    if (
        isinstance(response, dict)
        and "content" in response
        and response.keys() <= {"name", "content", "tool_call_id"}
    ):
        turns.add_result(to_json(response["content"]), tool=get_text(response, "name"))
    else:
        turns.add_result(text)


def _add_observation(turns: Turns, text: str) -> None:
    """Add a result, or one for each of several calls if it is a list of just that many."""
    results = decode_json(text)
    is_one_each = isinstance(results, list) and len(results) == turns.open_call_count > 1
    for result in results if is_one_each else [text]:
        turns.add_result(to_json(result))


READER = ExportReader(name="ShareGPT", recognizes=_recognizes, describe=_describe, read=_read)
