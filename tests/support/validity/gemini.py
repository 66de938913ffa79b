"""The rules of Gemini's `contents`, in REST's camelCase or the SDK's snake_case."""

import re

from tests.support.validity.common import fields, objects

# A part holds exactly one of these.
_DATA = (
    *("text", "inlineData", "fileData", "functionCall", "functionResponse"),
    *("executableCode", "codeExecutionResult", "toolCall", "toolResponse", "audioTranscription"),
)
_HOSTED_CALL_OF = {"codeExecutionResult": "executableCode", "toolResponse": "toolCall"}


def faults(contents):
    turns = [
        (content.get("role") or "user", [in_camel_case(part) for part in objects(content.get("parts"))])
        for content in contents
    ]
    for content, (role, parts) in zip(contents, turns, strict=True):
        if role not in ("user", "model"):
            yield "unknown role"
        if not parts:
            yield "empty content"
        elif len(parts) != len(content["parts"]):
            yield "part is not an object"
        for part in parts:
            yield from _part(part, role)
    yield from _rounds(turns)
    yield from _hosted_calls([part for _, parts in turns for part in parts])
    yield from _signatures(turns)


def in_camel_case(value):
    """An object's own keys as REST spells them, without the nulls that the SDK's dumps hold."""
    return {
        re.sub(r"_(.)", lambda match: match[1].upper(), key) if "_" in key else key: entry
        for key, entry in fields(value).items()
        if entry is not None
    }


def _part(part, role):
    held = sum(key in part for key in _DATA)
    is_signed = "thoughtSignature" in part
    if held > 1 or not (held or is_signed):
        yield "part does not hold one kind of data"
    if "text" in part and not (isinstance(part["text"], str) and (part["text"] or is_signed)):
        yield "empty text"
    if (is_signed or part.get("thought")) and role != "model":
        yield "thought outside a model turn"
    if any(key.endswith("Metadata") and key not in ("partMetadata", "speechMetadata") for key in part) and (
        "inlineData" not in part and "fileData" not in part
    ):
        yield "media metadata without media"
    if "functionCall" in part:
        if role != "model":
            yield "call outside a model turn"
        if not isinstance(fields(part["functionCall"]).get("args") or {}, dict):
            yield "input is not an object"
    if "functionResponse" in part:
        yield from _response(fields(part["functionResponse"]), role)


def _response(response, role):
    if role == "model":
        yield "response in a model turn"
    if not isinstance(response.get("response"), dict):
        yield "response is not an object"
    media = [in_camel_case(blob) for part in objects(response.get("parts")) for blob in part.values()]
    for value in map(fields, fields(response.get("response")).values()):
        if "$ref" in value and value["$ref"] not in [blob.get("displayName") for blob in media]:
            yield "response names media that it lacks"


def _held(parts, key):
    return [fields(part[key]) for part in parts if key in part]


def _rounds(turns):
    calls, previous_role = [], None
    for role, parts in turns:
        responses = _held(parts, "functionResponse")
        if responses and any("text" in part for part in parts):
            yield "text beside responses"
        yield from _round(calls, responses)
        calls = _held(parts, "functionCall")
        if calls and previous_role != "user":
            yield "call turn does not follow a user turn"
        previous_role = role
    yield from ["trailing unanswered call"] * len(calls)


def _round(calls, responses):
    """Calls pair by id if all have one, else by order."""
    yield from ["unanswered call"] * (len(calls) - len(responses))
    yield from ["result without call"] * (len(responses) - len(calls))
    if len(calls) == len(responses):
        by_id = all(entry.get("id") for entry in calls + responses)
        asked, answered = (
            [repr((by_id and entry["id"], entry.get("name"))) for entry in side]
            for side in (calls, responses)
        )
        if sorted(asked) != sorted(answered) if by_id else asked != answered:
            yield "response does not match its call"


def _hosted_calls(parts):
    waiting = []
    for part in parts:
        for result, call in _HOSTED_CALL_OF.items():
            if call in part:
                waiting.append((call, fields(part[call]).get("id")))
            elif result in part:
                key = (call, fields(part[result]).get("id"))
                if key in waiting:
                    waiting.remove(key)
                else:
                    yield "server result without call"


def _signatures(turns):
    """Since the user last spoke, each step's first call is signed, unless the model signs no call at all."""
    signed = []
    for role, parts in turns:
        calls = [part for part in parts if "functionCall" in part]
        if role == "user" and not _held(parts, "functionResponse"):
            signed = []
        elif calls:
            signed.append(["thoughtSignature" in part for part in calls])
    if any(map(any, signed)):
        yield from ("unsigned call in the current turn" for step in signed if not step[0])
