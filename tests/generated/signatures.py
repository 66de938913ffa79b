"""Checks of what providers sign or encrypt. Each yields the kind of a failure and its cause."""

from itertools import pairwise

from tests.generated.json_values import dumped, first_marker, objects_in
from tests.support.validity.common import blocks_of, fields, objects
from tests.support.validity.gemini import in_camel_case

_SEALS = {"signature", "fingerprint", "encrypted_content", "encrypted_stdout"}


def thinking_after_an_edit(seen_histories, result, format):
    """Anthropic's signature holds only behind the very blocks that the model saw, in one of the histories."""
    if format not in ("openai", "anthropic", "bedrock"):
        return
    pieces = _pieces(result, format)
    unedited = max(_common_length(_pieces(history, format), pieces) for history in seen_histories)
    for entry in objects_in(pieces[unedited:]):
        if _is_anthropic_thinking(entry):
            yield "signed thinking follows an edit", dumped(entry)
            return


def _pieces(messages, format):
    if format == "openai":
        return messages
    return [[message.get("role"), block] for message in messages for block in blocks_of(message)]


def _common_length(one, other):
    differences = (n for n, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _is_anthropic_thinking(entry):
    return (
        entry.get("type") in ("thinking", "redacted_thinking")
        or (entry.get("format") == "anthropic-claude-v1" and ("signature" in entry or "data" in entry))
        or "redactedContent" in entry
        or "signature" in fields(entry.get("reasoningText"))
    )


def lost_gemini_signatures(sent, result, format):
    if format in ("gemini", "openai"):
        read = _signed_parts if format == "gemini" else _signed_calls
        before = read(sent)
        for name, signature in read(result).items():
            if name and before.get(name, signature) != signature:
                yield "Gemini's signature left a kept part", name


def _signed_parts(contents):
    """The signature of each part of the model's, by its marker. An empty part goes by the one before it."""
    signatures = {}
    for content in contents:
        name = None
        for part in map(in_camel_case, objects(content.get("parts")) * (content.get("role") == "model")):
            if part.get("text") != "":
                # A stub may quote its call's marker, so the kind of part belongs to the name.
                marker = first_marker(part)
                name = marker and f"{marker} in {min(part.keys() - {'thoughtSignature'})}"
            signatures[name] = part.get("thoughtSignature")
    return signatures


def _signed_calls(messages):
    signatures = {}
    for message in messages:
        details = objects(message.get("reasoning_details"))
        from_gemini = [detail for detail in details if detail.get("format") == "google-gemini-v1"]
        for call in objects(message.get("tool_calls")):
            signatures[first_marker(call)] = (call.get("extra_content"), from_gemini)
    return signatures


def altered_sealed_objects(sent, result):
    sealed = [entry for entry in objects_in(sent) if not _SEALS.isdisjoint(entry)]
    for entry in objects_in(result) if sealed else ():
        if not _SEALS.isdisjoint(entry) and entry not in sealed:
            yield "a signed or encrypted object was altered", dumped(entry)


def broken_responses_groups(sent, result):
    """A reasoning item and its follower stay or leave together, and so do a program and its items."""
    kept = {item.get("id"): position for position, item in enumerate(result)}
    for item, follower in pairwise(sent):
        if item.get("type") == "reasoning" and follower.get("id"):
            one, other = kept.get(item["id"]), kept.get(follower["id"])
            if (one, other) != (None, None) and (one is None or other != one + 1):
                yield "reasoning was parted from its follower", item["id"]
    for program in (item for item in result if item.get("type") == "program"):
        if _items_of(program, sent) != _items_of(program, result):
            yield "a program is not whole", program["id"]


def _items_of(program, items):
    return [
        (item.get("type"), item.get("call_id"))
        for item in items
        if program["call_id"] in (item.get("call_id"), fields(item.get("caller")).get("caller_id"))
    ]
