"""Gemini contents, with keys in camelCase as over REST, or in snake_case as the SDK dumps them."""

import re
from collections.abc import Mapping
from typing import Any

from hermes_mcp.formats.base import Format, to_text
from hermes_mcp.formats.blocks import walk_blocks
from hermes_mcp.formats.passages import (
    Attachment,
    join_result,
    read_call,
    read_spoken,
    read_text,
    read_unknown,
)
from hermes_mcp.formats.steps import StepBuilder
from hermes_mcp.formats.text_calls import add_calls_in_text, read_result_in_text
from hermes_mcp.formats.treatments import MEDIA, WHOLE, Treatment, prunable_result
from hermes_mcp.model.conversation import Kind, Message, Passage, Place, make_passage
from hermes_mcp.text.tokens import MEDIA_TOKENS, TokenCounter, count_opaque

PARTS: Mapping[str, Treatment] = {
    "function_call": Treatment("call", arguments=("args",), shape="object"),
    "function_response": prunable_result(WHOLE),
    "executable_code": Treatment("hosted_call", arguments=("code",)),
    "code_execution_result": prunable_result(("output",)),
    "tool_call": Treatment("hosted_call", arguments=("args",)),
    "tool_response": Treatment("result"),  # the provider wants it echoed
    "inline_data": MEDIA,
    "file_data": MEDIA,
    "text": Treatment("text"),
}
"""By the key that says what a part is. Its other keys only describe that."""


def _spell(*names: str) -> frozenset[str]:
    return frozenset({*names, *(re.sub(r"_(\w)", lambda hump: hump[1].upper(), name) for name in names)})


_KINDS = {key: name for name in PARTS for key in _spell(name)}
_SIGNATURES = _spell("thought_signature")
_CONTINUES = _spell("will_continue")
_USER_ROLES = (None, "", "user", "function", "tool")


class Gemini(Format):
    name = "gemini"
    shape = "Gemini contents (`role`, and `parts` such as `text`, `functionCall` and `functionResponse`)"
    content_keys = frozenset({"parts"})
    block_keys = frozenset(_KINDS) | {"response"}
    framing_keys = Format.framing_keys | _SIGNATURES | _CONTINUES | {"thought"}

    def recognizes(self, message: Message) -> bool:
        is_plain = "content" not in message and message.get("role") != "system"
        return is_plain and any(map(_is_part, _list_parts(message)))

    def is_message(self, entry: Message) -> bool:
        return isinstance(entry.get("role"), str) or self.recognizes(entry)

    def is_turn(self, entry: Message) -> bool:
        return "role" in entry or self.recognizes(entry)

    def has_foreign_content(self, message: Message) -> bool:
        return not self.recognizes(message)

    def find_foreign_sign(self, message: Message) -> str | None:
        role = message.get("role")
        if message.get("content"):
            return "it has `content`, while other messages have Gemini's `parts`"
        if isinstance(role, str) and role.lower() not in (*_USER_ROLES, "model", "assistant", "system"):
            return f"its role is {role[:40]!r}, not 'user' or 'model'"
        return None

    def read(self, builder: StepBuilder, index: int, message: Message) -> None:
        role = to_text(message.get("role")).lower()
        speaker: Kind = "user" if role in _USER_ROLES else "system" if role == "system" else "assistant"
        passages: list[Passage] = []
        for place, part in walk_blocks(message.get("parts"), (index, "parts")):
            passages += _read_part(builder, speaker, part, place, passages)
        builder.add_turn(speaker, index, add_calls_in_text(passages))

    def count(self, value: Any, counter: TokenCounter) -> int:
        if not isinstance(value, dict):
            return super().count(value, counter)
        if _is_media(value):
            return MEDIA_TOKENS + _count_signatures(value)
        tokens = _count_signatures(value)
        for key, entry in value.items():
            if key in ("args", "response") and entry:
                tokens += counter.count_unscaled(
                    _read_response(entry) if key == "response" else to_text(entry)
                )
            elif key not in _SIGNATURES:
                tokens += self.count(entry, counter)
        return tokens

    def count_sealed_thinking(self, message: Message) -> int:
        return sum(_count_signatures(part) for part in _list_parts(message) if isinstance(part, dict))

    def write_user_message(self, text: str) -> Message:
        return {"role": "user", "parts": [{"text": text}]}

    def write_result_stub(self, old: Any, stub: str) -> Any:
        if not isinstance(old, dict):
            return stub
        response = old.get("response")
        key = "error" if _has_error(response) else "output"
        if isinstance(response, dict) and len(response) == 1 and "error" not in response:
            (key,) = response
        return {name: value for name, value in old.items() if name != "parts"} | {"response": {key: stub}}

    def write_media_stub(self, message: Message, place: Place, stub: str) -> Any | None:
        return {"text": stub} if message.get("role") in _USER_ROLES else None

    def join(self, first: Message, second: Message) -> list[Message]:
        # A turn with calls must follow one of the user's.
        if first.get("role") == second.get("role") == "model":
            return [{**first, **second, "parts": [*_list_parts(first), *_list_parts(second)]}]
        return [first, second]


def _list_parts(message: Message) -> list[Any]:
    parts = message.get("parts")
    return parts if isinstance(parts, list) else [parts] if parts else []


def _find_key(part: Any) -> str:
    """Find the key that says what a part is. The SDK's dumps have all the others too, as null."""
    keys = part if isinstance(part, dict) else ()
    found = [key for key in keys if key in _KINDS and isinstance(part[key], str if key == "text" else dict)]
    return next((key for key in found if key != "text"), found[0] if found else "")


def _is_part(part: Any) -> bool:
    """Tell a part from those of other APIs, which say what they are in a field."""
    return isinstance(part, str) or bool(
        _find_key(part) and part.keys().isdisjoint(("type", "kind", "part_kind"))
    )


def _is_media(part: Any) -> bool:
    return bool(key := _find_key(part)) and PARTS[_KINDS[key]].kind == "media"


def _count_signatures(part: dict[str, Any]) -> int:
    return sum(count_opaque(to_text(part.get(key))) for key in _SIGNATURES)


def _read_part(
    builder: StepBuilder, speaker: Kind, part: Any, place: Place, before: list[Passage]
) -> list[Passage]:
    key = _find_key(part)
    if isinstance(part, str) or key == "text":
        text, at = (part, place) if isinstance(part, str) else (part["text"], (*place, "text"))
        if speaker == "user":
            return read_result_in_text(builder, text, at, before) or read_spoken(text, at)
        return read_text("thinking" if key and part.get("thought") else speaker, text, at)
    if not key:
        says_nothing = isinstance(part, dict) and all(k in _SIGNATURES or not v for k, v in part.items())
        return [] if says_nothing else [read_unknown("host", to_text(part))]
    treatment, body = PARTS[_KINDS[key]], part[key]
    if treatment.kind == "media":
        return [make_passage("media", to_text(part), place)]
    if _KINDS[key] == "function_response":
        return _read_function_response(builder, body, (*place, key))
    if treatment.kind == "call":
        return [read_call(body.get("name"), body.get("id"), body.get("args"), (*place, key, "args"))]
    return _read_hosted(_KINDS[key], body, (*place, key))


def _read_hosted(name: str, body: dict[str, Any], place: Place) -> list[Passage]:
    """Read a call that the provider runs, or its result. Without ids, that answers the latest of its tool."""
    runs_code = name in ("executable_code", "code_execution_result")
    tool = "code_execution" if runs_code else to_text(body.get("toolType") or body.get("tool_type")) or "tool"
    call_id = to_text(body.get("id")) or tool
    if PARTS[name].kind == "hosted_call":
        arguments = {"code": body.get("code")} if runs_code else body.get("args")
        return [read_call(tool, call_id, arguments, None, needs_result=False, stays_open="turn")]
    return join_result(
        (None, None),
        [to_text(body.get("output" if runs_code else "response"))],
        (*place, "output") if PARTS[name].is_prunable else None,
        flagged=body.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED"),
        call_id=call_id,
    )


def _read_function_response(builder: StepBuilder, body: dict[str, Any], place: Place) -> list[Passage]:
    call_id, tool, response = to_text(body.get("id")), to_text(body.get("name")), body.get("response")
    answered = builder.answer_by_id_or_name(int(place[0]), call_id, tool)
    media = [Attachment("media", to_text(part)) for part in _list_parts(body)]
    return join_result(
        answered,
        [_read_response(response), *media],
        place,
        flagged=_has_error(response),
        is_running=any(body.get(key) is True for key in _CONTINUES),
        call_id=call_id or tool,
        block=place[:-1],
    )


def _read_response(response: Any) -> str:
    """Return the one text that a response wraps, or else its JSON."""
    values = list(response.values()) if isinstance(response, dict) else []
    return values[0] if len(values) == 1 and isinstance(values[0], str) else to_text(response)


def _has_error(response: Any) -> bool:
    return isinstance(response, dict) and bool(response.get("error"))


FORMAT = Gemini()
