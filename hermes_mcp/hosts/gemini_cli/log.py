"""Gemini CLI: `tmp/<project>/chats/session-<time>-<id>.jsonl`, or in older versions one object in `.json`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hermes_mcp.hosts.gemini_cli.replay import list_parts, replay
from hermes_mcp.hosts.logs.reader import (
    Record,
    RecordReader,
    Transcript,
    get_id,
    get_object,
    get_text,
    list_objects,
    pick_fields,
)
from hermes_mcp.hosts.logs.turns import Turns, make_image, make_text, read_time, to_json

_NOTICES = ("info", "warning", "error")
_SUMMARY_RECEIPT = [{"text": "Got it. Thanks for the additional context!"}]
_OWN_TEXT = re.compile(
    r"\s*+(?:<session_context>|This is the Gemini CLI\. We are setting up|Got it\. Thanks for the context!\Z"
    r"|System: Potential loop detected|(?:System: )?Please continue\.\Z|I ran the following shell command:"
    r"|Here is (?:a summary of changes in )?the user's editor context|\[The previous response was interrupt)"
)
_REFERENCED_FILES = "--- Content from referenced files ---"
_WRAPPED_OUTPUT = re.compile(r"<untrusted_context(?: [^<>]*+)?>\n(.*)\n</untrusted_context>", re.DOTALL)


def _recognizes(record: Record) -> bool:
    return "sessionId" in record and "projectHash" in record


def _condense(records: Iterable[Record]) -> Iterator[Record]:
    """Drop what is only for the screen. A header's messages become a `$set`, as a checkpoint's are.

    Each checkpoint repeats the whole history, so a message that has not changed is cut down to its id.
    """
    states: dict[str, Record] = {}
    for record in records:
        if _recognizes(record):
            yield pick_fields(record, "sessionId")
        if "messages" in (fields := get_object(record, "$set") or record):
            yield {"$set": [_shorten_repeat(message, states) for message in list_objects(fields, "messages")]}
        elif "$patch" in record or "$rewindTo" in record:
            yield pick_fields(record, "$patch", "$rewindTo")
        elif "id" in record:
            states[get_text(record, "id")] = message = _condense_message(record)
            yield message


def _shorten_repeat(logged: Record, states: dict[str, Record]) -> Record | str:
    own, message = get_text(logged, "id"), _condense_message(logged)
    if own and states.get(own) == message:
        return own
    states[own] = message
    return message


def _condense_message(message: Record) -> Record:
    calls = [
        pick_fields(call, "id", "name", "args", "status", "result")
        for call in list_objects(message, "toolCalls")
    ]
    kept = pick_fields(message, "id", "type", "timestamp", "content", "displayContent", "thoughts")
    return {**kept, "toolCalls": calls}


def _read(records: Sequence[Record]) -> Transcript:
    messages = [message for message in replay(records) if message.get("type") not in _NOTICES]
    turns, answered = Turns(), set[str]()
    for at, message in enumerate(messages):
        parts = list_parts(message.get("content"))
        if message.get("type") not in ("user", "gemini"):
            turns.add_unknown(message)
        elif message["type"] == "gemini":
            answered = _add_reply(turns, message, parts) if parts != _SUMMARY_RECEIPT else answered
        elif any(
            list_parts(following.get("content")) == _SUMMARY_RECEIPT
            for following in messages[at + 1 : at + 2]
        ):
            turns.add_summary("\n".join(get_text(part, "text") for part in parts))
        elif any("functionResponse" in part for part in parts):
            _add_results(turns, parts, answered)
        else:
            _add_prompt(turns, message, parts)
    return turns.finish(next(filter(None, (get_id(record, "sessionId") for record in records)), ""))


def _add_prompt(turns: Turns, message: Record, parts: list[Record]) -> None:
    """Add a prompt. If Gemini CLI has expanded it, `displayContent` has what was typed."""
    turns.set_time(read_time(message.get("timestamp")))
    typed = "".join(get_text(part, "text") for part in list_parts(message.get("displayContent")))
    files: list[str] = []
    for part in parts:
        text = get_text(part, "text")
        if "text" not in part:
            _add_attachment(turns, part)
        elif files:
            files.append(text)
        elif _OWN_TEXT.match(text):
            turns.add_host_text(text)
        else:
            words, mark, rest = text.partition(_REFERENCED_FILES)
            files += [mark, rest] if mark else []
            if not typed:
                turns.add_words_among(words.rstrip(), ["hook_context"])
            elif words.strip() != typed.strip():
                turns.add_host_text(words)
    turns.add_words(typed)
    turns.add_host_text("".join(files))


def _add_reply(turns: Turns, message: Record, parts: list[Record]) -> set[str]:
    """Add a reply with the results that it holds, and return their calls' ids.

    Its parts may or may not repeat its thoughts and its calls.
    """
    thoughts = [
        f"{get_text(thought, 'subject')}\n{get_text(thought, 'description')}".strip()
        for thought in list_objects(message, "thoughts")
    ]
    for thought in thoughts or [get_text(part, "text") for part in parts if part.get("thought")]:
        turns.add_thinking(thought)
    text = "".join(get_text(part, "text") for part in parts if not part.get("thought"))
    (turns.add_host_text if _OWN_TEXT.match(text) else turns.add_reply)(text)
    calls = message["toolCalls"] or [
        get_object(part, "functionCall") for part in parts if "functionCall" in part
    ]
    for call in calls:
        turns.add_call(get_text(call, "name"), call.get("args"), get_text(call, "id"))
    answered: set[str] = set()
    for call in calls:
        if result := list_parts(call.get("result")):
            _add_own_result(turns, call, result)
            answered.add(get_text(call, "id"))
    return answered


def _add_own_result(turns: Turns, call: Record, parts: list[Record]) -> None:
    """Add the result that is logged with a call. It may come with those of the calls beside it."""
    call_id = get_text(call, "id")
    responses = [get_object(part, "functionResponse") for part in parts if "functionResponse" in part]
    own = [response for response in responses if response.get("id") == call_id] or responses
    blocks = [
        *map(_read_response, own),
        *(_read_part(part) for part in parts if "functionResponse" not in part),
    ]
    failed = call.get("status") in ("error", "cancelled") or any(map(_has_error, own))
    turns.add_result(blocks, tool=get_text(call, "name"), call_id=call_id, failed=failed)


def _add_results(turns: Turns, parts: list[Record], answered: set[str]) -> None:
    for part in parts:
        if not (response := get_object(part, "functionResponse")):
            _add_attachment(turns, part)
        elif (call_id := get_text(response, "id")) not in answered:
            tool = get_text(response, "name")
            turns.add_result(
                [_read_response(response)], tool=tool, call_id=call_id, failed=_has_error(response)
            )


def _has_error(response: Record) -> bool:
    return bool(get_object(response, "response").get("error"))


def _read_response(response: Record) -> Record:
    body = get_object(response, "response")
    if not body.keys() <= {"output", "error"}:
        return make_text(to_json(body))
    # The wrapper would hide the last lines of a command's output, which say how it ended.
    texts = map(to_json, filter(None, body.values()))
    return make_text(
        "\n".join(inner[1] if (inner := _WRAPPED_OUTPUT.fullmatch(text)) else text for text in texts)
    )


def _add_attachment(turns: Turns, part: Record) -> None:
    block = _read_part(part)
    if block["type"] == "image":
        turns.add_image(block)
    else:
        turns.add_host_text(block["text"])


def _read_part(part: Record) -> Record:
    if not (inline := get_object(part, "inlineData")):
        return make_text(get_text(part, "text") if "text" in part else to_json(part))
    kind = get_text(inline, "mimeType")
    return (
        make_image(kind, get_text(inline, "data"))
        if kind.startswith("image/")
        else make_text(f"[File: {kind}]")
    )


READER = RecordReader(name="Gemini CLI", recognizes=_recognizes, condense=_condense, read=_read)
