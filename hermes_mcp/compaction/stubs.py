"""The short texts that stand in for originals, and seeing through them when they come back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hermes_mcp.compaction.actions import describe, target_of
from hermes_mcp.compaction.outputs import outcome_of
from hermes_mcp.compaction.redact import redact, redact_step
from hermes_mcp.conversation import REF_PATTERN, Call, Passage, Result, Step, call_text, ref_of

_STUB = re.compile(rf"\[pruned [^\n]*; recall ({REF_PATTERN})\]\s*\Z")
_EXCERPT = re.compile(rf"\[excerpt of [^\n]*; recall ({REF_PATTERN})\]\n")
_GAP = re.compile(r"\n\[… [\d,]+ characters left out …\]\n")


def result_stub(call: Call | None, result: Result, tokens: int) -> str:
    return _labelled(result, f"[pruned {_description(call, result, tokens)}; recall {result.ref}]")


def result_excerpt(call: Call | None, result: Result, tokens: int, chars: int) -> str:
    text = result.text[len(result.lead) :]
    head, end = text[: chars * 2 // 3], text[len(text) - chars // 3 :]
    label = f"[excerpt of {_description(call, result, tokens)}; recall {result.ref}]"
    return _labelled(
        result, f"{label}\n{head}\n[… {len(text) - len(head) - len(end):,} characters left out …]\n{end}"
    )


def media_stub(media: Passage) -> str:
    return f"[pruned image or file; recall {media.ref}]"


def argument_stub(value: Passage) -> str:
    size = f"{len(value.text):,} characters"
    return f"[pruned argument of {size}: this note is not its content; recall {value.ref}]"


def _labelled(result: Result, stub: str) -> str:
    return f"{result.lead} {stub}" if result.lead else stub


def safe_description(call: Call | None, limit: int) -> str:
    """It outlives the call's place in the context, so it must not carry a key along."""
    shown = target_of(call)[:1_000] if call else ""
    if call and (not shown or redact(shown) != shown):  # seldom, and slow on a whole file's text
        call = redact_step(Step("assistant", (call,))).calls[0]
    return describe(call, limit)


def _description(call: Call | None, result: Result, tokens: int) -> str:
    outcome = outcome_of(call, result)
    if outcome.error and (clean := redact(result.text)) != result.text:
        outcome = outcome_of(call, replace(result, text=clean))
    status = "failed" if outcome.failed else "has errors" if outcome.error else "ok"
    error = f"; {outcome.error[:120]}" if outcome.error else ""
    return f"{safe_description(call, 70)}: {status}, {tokens:,} tokens{error}"


def stubbed_ref(passage: Passage) -> str | None:
    """The ref of the original that a passage stands in for, if it is one of our stubs."""
    if passage.kind not in ("result", "user"):
        return None
    lead = passage.lead if isinstance(passage, Result) else ""
    start = len(lead) + 1 if lead else 0
    stub = _STUB.match(passage.text, start) or (
        passage.kind == "result" and _EXCERPT.match(passage.text, start)
    )
    return stub[1] if stub else None


def stubbed_refs(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        for passage in step.passages:
            if isinstance(passage, Call):
                yield from (stub[1] for value in passage.fields.values() if (stub := _STUB.match(value)))
            elif ref := stubbed_ref(passage):
                yield ref


def restored(step: Step, originals: Mapping[str, str]) -> Step:
    """The step as it was before pruning. What was restored has no place: it cannot be pruned again."""
    passages = tuple(_restored(passage, originals) for passage in step.passages)
    return replace(step, passages=passages)


def _restored(passage: Passage, originals: Mapping[str, str]) -> Passage:
    if isinstance(passage, Call):
        if "[pruned argument" not in passage.text:
            return passage
        fields = {
            key: originals.get(stub[1], value) if (stub := _STUB.match(value)) else value
            for key, value in passage.fields.items()
        }
        text = call_text(fields)
        return replace(passage, fields=fields, text=text, ref=ref_of(text), wire=text, place=None)
    ref = stubbed_ref(passage)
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
