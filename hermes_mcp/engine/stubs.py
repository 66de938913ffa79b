"""The short texts that stand in for originals, and seeing through them when they come back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hermes_mcp.events.calls import describe_call, find_target
from hermes_mcp.events.event import ToolEvent, read_event
from hermes_mcp.formats.passages import flatten
from hermes_mcp.formats.speakers import read_user_text
from hermes_mcp.model.conversation import (
    REF_PATTERN,
    Call,
    Passage,
    Result,
    Step,
    join_fields,
    make_ref,
    once_per_step,
)
from hermes_mcp.summary.words import describe_relayed
from hermes_mcp.text.json_text import decode_json
from hermes_mcp.text.language import clip
from hermes_mcp.text.redaction import redact, redact_step

_STUB = re.compile(rf"\[pruned [^\n]{{0,2000}}; recall ({REF_PATTERN})\]\s*+\Z")
_EXCERPT = re.compile(rf"\[excerpt of [^\n]{{0,2000}}; recall ({REF_PATTERN})\]\n")
_GAP = re.compile(r"\n?\[… [\d,]+ characters left out …\]\n?")
_ATTACHMENT = "[excerpt of an attachment"
_WORDS = "[pruned words of an earlier reply, whose answer is in the summary"
_JSON_ARGUMENT = "[excerpt of a JSON argument"


def write_result_stub(result: Result, description: str) -> str:
    return _prefix_lead(result, f"[pruned {description}; recall {result.ref}]")


def label_result(result: Result, description: str) -> str:
    return _prefix_lead(result, f"[excerpt of {description}; recall {result.ref}]")


def label_text(passage: Passage, tokens: int) -> str:
    opening = _ATTACHMENT if passage.is_unknown else "[excerpt of a message"
    return f"{opening} of {tokens:,} tokens; recall {passage.ref}]"


def label_argument(value: Passage, *, is_json: bool) -> str:
    opening = _JSON_ARGUMENT if is_json else "[excerpt of an argument"
    return f"{opening} of {len(value.text):,} characters: the tool got the whole; recall {value.ref}]"


def write_excerpt(label: str, text: str, head: int, end: int) -> str:
    """Write a label, and so many characters of a text's start and end."""
    gap = f"[… {len(text) - head - end:,} characters left out …]"
    return f"{label}\n{text[:head]}\n{gap}\n{text[len(text) - end :]}"


def write_attachment_stubs(result: Result) -> dict[str, str]:
    """Write, by ref, a stub for each image inside a result, from the line by which the result names it."""
    return {ref: f"[pruned {kind}; recall {ref}]" for kind, ref in result.list_media()}


def write_words_stub(words: Passage) -> str:
    return f"{_WORDS}; recall {words.ref}]"


def write_media_stub(media: Passage) -> str:
    return f"[pruned image or file; recall {media.ref}]"


def write_argument_stub(value: Passage) -> str:
    size = f"{len(value.text):,} characters"
    return f"[pruned argument of {size}: this note is not its content; recall {value.ref}]"


def _prefix_lead(result: Result, stub: str) -> str:
    return f"{result.lead} {stub}" if result.lead else stub


def describe_without_secrets(call: Call | None, limit: int) -> str:
    """Describe a call in a few words, redacted, since they outlive the call's place in the context."""
    shown = find_target(call)[:1_000] if call else ""
    if call and (not shown or redact(shown) != shown):  # seldom, and slow on a whole file's text
        call = redact_step(Step("assistant", (call,))).calls[0]
    return describe_call(call, limit)


def describe_result(call: Call | None, event: ToolEvent, tokens: int) -> str:
    """Describe a result by its call, its outcome if that is known, and what of it must outlive it."""
    result = event.result
    if result and (event.error or event.output.relayed) and (clean := redact(result.text)) != result.text:
        event = read_event(event.call, replace(result, text=clean))
    status = {"done": "ok, ", "unknown": ""}.get(event.outcome, f"{event.outcome}, ")
    if event.outcome == "running" and event.job:
        status = f"running as {event.job}, "
    error = f"; {clip(event.error, 120)}" if event.outcome == "failed" and event.error else ""
    relayed = f"; it {describe_relayed(event.output.relayed)}" if event.output.relayed else ""
    return f"{describe_without_secrets(call, 70)}: {status}{tokens:,} tokens{error}{relayed}"


def _match_stand_in(text: str, start: int = 0) -> re.Match[str] | None:
    return (_STUB.match(text, start) or _EXCERPT.match(text, start)) if text.startswith("[", start) else None


def _find_stand_in(passage: Passage) -> re.Match[str] | None:
    """Match the stub or the excerpt's label that a passage is or begins with. It captures the ref."""
    lead = passage.lead if isinstance(passage, Result) else ""
    found = _match_stand_in(passage.text, len(lead) + 1 if lead else 0)
    may_be_stub = passage.kind in ("result", "user") or passage.text.startswith(_WORDS)
    return found if found and (found.re is _EXCERPT or may_be_stub) else None


@once_per_step
def find_stub_refs(step: Step) -> Sequence[str]:
    found: list[re.Match[str] | None] = []
    for passage in step.passages:
        if isinstance(passage, Call):
            found += map(_match_stand_in, passage.fields.values())
        else:
            found.append(_find_stand_in(passage))
    return tuple(match[1] for match in found if match)


def restore_step(step: Step, originals: Mapping[str, str]) -> Step:
    """Return the step as it was before pruning. What was restored has no place: it cannot be pruned again."""
    if not (refs := find_stub_refs(step)):
        return step
    # A ref has only one text, so what matters is which of them are stored.
    if (key := ("restored", *map(originals.__contains__, refs))) not in step.derived:
        passages = tuple(_restore_passage(passage, originals) for passage in step.passages)
        step.derived[key] = replace(step, passages=passages)
    restored: Step = step.derived[key]
    return restored


def _restore_passage(passage: Passage, originals: Mapping[str, str]) -> Passage:
    if isinstance(passage, Call):
        return _restore_arguments(passage, originals)
    found = _find_stand_in(passage)
    if found is None:
        return passage
    ref, is_excerpt = found[1], found.re is _EXCERPT
    if not isinstance(passage, Result) and (is_excerpt or passage.kind != "user"):
        return _restore_text(passage, found, originals)
    if ref not in originals:
        return replace(passage, typed="", place=None, kind="host" if passage.kind == "user" else passage.kind)
    if not isinstance(passage, Result):
        return Passage(kind="media", text=originals[ref], ref=ref)
    if not _is_true_to(found, originals):
        return passage
    return replace(passage, text=originals[ref], ref=ref, place=passage.place if is_excerpt else None)


def _restore_text(passage: Passage, found: re.Match[str], originals: Mapping[str, str]) -> Passage:
    if not _is_true_to(found, originals):
        return passage
    whole = replace(passage, text=originals[found[1]], ref=found[1], typed="")
    if passage.text.startswith(_ATTACHMENT):
        return replace(whole, kind="host", is_unknown=True)
    if passage.kind != "user":
        return whole
    return replace(read_user_text(whole.text)[-1], place=passage.place, speaker=passage.speaker)


def _restore_arguments(call: Call, originals: Mapping[str, str]) -> Call:
    if "; recall ref:" not in call.text:
        return call
    fields: dict[str, str] = {}
    for key, value in call.fields.items():
        found = _match_stand_in(value)
        if not (found and _is_true_to(found, originals)):
            fields[key] = value
        elif value.startswith(_JSON_ARGUMENT):
            original = originals[found[1]]  # no JSON, if a model has imitated the label
            fields.update(flatten(key, decode_json(original, original), 1))
        else:
            fields[key] = originals[found[1]]
    if fields == call.fields:
        return call
    text = join_fields(fields)
    return replace(call, fields=fields, text=text, ref=make_ref(text), wire=text, place=None)


def _is_true_to(found: re.Match[str], originals: Mapping[str, str]) -> bool:
    """Tell whether the original is stored and has all that follows the label, which a caller may add to."""
    original = originals.get(found[1])
    return original is not None and all(
        part in original for part in _GAP.split(found.string[found.end() :].strip())
    )
