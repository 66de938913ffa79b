"""A step without its texts: enough to rebuild it from the archive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from hermes_mcp.conversation import Call, Kind, Passage, Result, Step


@dataclass(frozen=True, slots=True)
class PassageOutline:
    kind: Kind
    ref: str
    typed: str | None = ""
    """None if the person typed the whole text."""
    tool: str = ""
    field_lengths: tuple[tuple[str, int], ...] = ()
    call: int | None = None
    flagged: bool = False
    lead: str = ""


@dataclass(frozen=True, slots=True)
class StepOutline:
    role: Literal["user", "assistant", "fixed"]
    passages: tuple[PassageOutline, ...]


def outline_of(step: Step) -> StepOutline:
    return StepOutline(step.role, tuple(map(_outline, step.passages)))


def refs_of(outlines: Iterable[StepOutline]) -> set[str]:
    """The texts that rebuilding needs. No summarizer reads media."""
    return {part.ref for outline in outlines for part in outline.passages if part.kind != "media"}


def rebuilt(outline: StepOutline, originals: Mapping[str, str]) -> Step:
    return Step(outline.role, tuple(_rebuilt(part, originals.get(part.ref, "")) for part in outline.passages))


def _outline(passage: Passage) -> PassageOutline:
    typed = None if passage.typed == passage.text else passage.typed
    if isinstance(passage, Call):
        lengths = tuple((key, len(value)) for key, value in passage.fields.items())
        return PassageOutline("call", passage.ref, tool=passage.tool, field_lengths=lengths)
    if isinstance(passage, Result):
        return PassageOutline(
            "result", passage.ref, typed, call=passage.call, flagged=passage.flagged, lead=passage.lead
        )
    return PassageOutline(passage.kind, passage.ref, typed)


def _rebuilt(part: PassageOutline, text: str) -> Passage:
    typed = text if part.typed is None else part.typed
    if part.kind == "result":
        return Result(
            kind="result",
            text=text,
            ref=part.ref,
            typed=typed,
            call=part.call,
            flagged=part.flagged,
            lead=part.lead,
        )
    if part.kind != "call":
        return Passage(kind=part.kind, text=text, ref=part.ref, typed=typed)
    fields, start = {}, 0
    for key, length in part.field_lengths:  # the inverse of call_text
        start += len(key) + 2 if key else 0
        fields[key] = text[start : start + length]
        start += length + 1
    return Call(kind="call", text=text, ref=part.ref, tool=part.tool, fields=fields)
