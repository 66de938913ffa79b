"""The short texts that stand in for originals, and seeing through them when they come back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hermes_mcp.events.calls import describe_call, find_target
from hermes_mcp.events.outcomes import read_outcome
from hermes_mcp.model.conversation import REF_PATTERN, Call, Passage, Result, Step, join_fields, make_ref
from hermes_mcp.text.redaction import redact, redact_step

_STUB = re.compile(rf"\[pruned [^\n]*; recall ({REF_PATTERN})\]\s*\Z")
_EXCERPT = re.compile(rf"\[excerpt of [^\n]*; recall ({REF_PATTERN})\]\n")
_GAP = re.compile(r"\n\[… [\d,]+ characters left out …\]\n")


def write_result_stub(call: Call | None, result: Result, tokens: int) -> str:
    return _prefix_lead(result, f"[pruned {_describe_result(call, result, tokens)}; recall {result.ref}]")


def write_result_excerpt(call: Call | None, result: Result, tokens: int, chars: int) -> str:
    text = result.text[len(result.lead) :]
    head, end = text[: chars * 2 // 3], text[len(text) - chars // 3 :]
    label = f"[excerpt of {_describe_result(call, result, tokens)}; recall {result.ref}]"
    return _prefix_lead(
        result, f"{label}\n{head}\n[… {len(text) - len(head) - len(end):,} characters left out …]\n{end}"
    )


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


def _describe_result(call: Call | None, result: Result, tokens: int) -> str:
    outcome = read_outcome(call, result)
    if outcome.error and (clean := redact(result.text)) != result.text:
        outcome = read_outcome(call, replace(result, text=clean))
    status = "failed" if outcome.failed else "has errors" if outcome.error else "ok"
    error = f"; {outcome.error[:120]}" if outcome.error else ""
    return f"{describe_without_secrets(call, 70)}: {status}, {tokens:,} tokens{error}"


def _find_stub_ref(passage: Passage) -> str | None:
    """Find the ref of the original that a passage stands in for, if it is one of our stubs."""
    if passage.kind not in ("result", "user"):
        return None
    lead = passage.lead if isinstance(passage, Result) else ""
    start = len(lead) + 1 if lead else 0
    stub = _STUB.match(passage.text, start) or (
        passage.kind == "result" and _EXCERPT.match(passage.text, start)
    )
    return stub[1] if stub else None


def find_stub_refs(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        for passage in step.passages:
            if isinstance(passage, Call):
                yield from (stub[1] for value in passage.fields.values() if (stub := _STUB.match(value)))
            elif ref := _find_stub_ref(passage):
                yield ref


def restore_step(step: Step, originals: Mapping[str, str]) -> Step:
    """Return the step as it was before pruning. What was restored has no place: it cannot be pruned again."""
    passages = tuple(_restore_passage(passage, originals) for passage in step.passages)
    return replace(step, passages=passages)


def _restore_passage(passage: Passage, originals: Mapping[str, str]) -> Passage:
    if isinstance(passage, Call):
        if "[pruned argument" not in passage.text:
            return passage
        fields = {
            key: originals.get(stub[1], value) if (stub := _STUB.match(value)) else value
            for key, value in passage.fields.items()
        }
        text = join_fields(fields)
        return replace(passage, fields=fields, text=text, ref=make_ref(text), wire=text, place=None)
    ref = _find_stub_ref(passage)
    if ref is None:
        return passage
    if ref not in originals:
        return replace(passage, typed="", place=None, kind="host" if passage.kind == "user" else passage.kind)
    if not isinstance(passage, Result):
        return Passage(kind="media", text=originals[ref], ref=ref)
    excerpt = passage.text[len(passage.lead) :].partition("\n")[2].strip()
    if not all(part in originals[ref] for part in _GAP.split(excerpt)):
        return passage  # the caller has added to it, so it is an original of its own
    return replace(passage, text=originals[ref], ref=ref, place=passage.place if excerpt else None)
