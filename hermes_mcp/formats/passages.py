"""Making passages from what every format has: texts, calls with their arguments, and results."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hermes_mcp.formats.base import to_text
from hermes_mcp.formats.speakers import find_typed_in_result, read_user_text
from hermes_mcp.model.conversation import (
    REF_PATTERN,
    Call,
    Kind,
    Passage,
    Place,
    Result,
    join_fields,
    make_passage,
    make_ref,
)
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.redaction import redact

Answered = tuple[int | None, Call | None]
"""What `StepBuilder.answer` returns: a call, with its position if it is of the same step."""

_MAX_ARGUMENT_DEPTH = 150
_PRUNED_MEDIA = re.compile(rf"\[pruned (\w+); recall ({REF_PATTERN})\]")


@dataclass(frozen=True)
class Attachment:
    """An image or a file inside a result."""

    type: str
    text: str
    place: Place | None = None
    """Where a text can stand for it."""


def read_text(kind: Kind, text: str, place: Place | None) -> list[Passage]:
    return [make_passage(kind, text, place)] if text.strip() else []


def read_spoken(text: str, place: Place | None, *, is_machine: bool = False) -> list[Passage]:
    """Read a text in the user's role, with its place unless it shares that with our summary."""
    passages = read_user_text(text, is_machine=is_machine) if text.strip() else []
    return [replace(passages[0], place=place)] if len(passages) == 1 else passages


def name_speaker(passages: list[Passage], name: object) -> list[Passage]:
    """Give what a message says the name of its author, if it has one."""
    if not (isinstance(name, str) and name.strip()):
        return passages
    speaker = fit_line(redact(name[:1_000]), 64)
    return [
        replace(said, speaker=speaker) if said.kind in ("user", "assistant") else said for said in passages
    ]


def read_unknown(kind: Kind, text: str) -> Passage:
    return replace(make_passage(kind, text), is_unknown=True)


def read_call(tool: Any, call_id: Any, arguments: Any, place: Place | None, **terms: Any) -> Call:
    """Read a call. `place` leads to `arguments`, an object or its JSON text. `terms` are `Call`'s."""
    fields = dict(flatten("", decode_arguments(arguments)))
    text = join_fields(fields)
    return Call(
        kind="call",
        text=text,
        ref=make_ref(text),
        place=place,
        tool=to_text(tool) or "tool",
        id=to_text(call_id),
        fields=fields,
        wire=to_text(arguments),
        **terms,
    )


def join_result(
    answered: Answered, parts: Sequence[str | Attachment], place: Place | None, **terms: Any
) -> list[Passage]:
    """Make a result of its parts, and then a passage of each attachment. `terms` are `Result`'s.

    An attachment reads as one line with its ref, and so does its stub: pruning it changes no other ref.
    """
    lines, media = [], []
    for part in parts:
        if isinstance(part, Attachment):
            media.append(make_passage("media", part.text, part.place))
            lines.append(f"[{part.type} {media[-1].ref}]")
        else:
            pruned = _PRUNED_MEDIA.fullmatch(part)
            lines.append(f"[{pruned[1]} {pruned[2]}]" if pruned else part)
    text, (position, call) = "\n".join(lines), answered
    if call and call.caller:  # its program reads it, perhaps again when the history is replayed
        place, media = None, [replace(passage, place=None) for passage in media]
    result = Result(
        kind="result",
        text=text,
        ref=make_ref(text),
        typed=find_typed_in_result(text, call, flagged=terms.get("flagged", False)),
        place=place,
        call=position,
        media=tuple(media),
        **terms,
    )
    return [result, *(replace(passage, place=None) for passage in media)]


def join_texts_as_result(answered: Answered, texts: list[tuple[Place, str]], **terms: Any) -> list[Passage]:
    """Make a result of the texts that lie at several places of a structure, which a stub leaves standing."""
    first, *more = (place for place, _ in texts)
    return join_result(answered, [text for _, text in texts], first, more_places=tuple(more), **terms)


def decode_arguments(arguments: Any) -> Any:
    """Return the object that a JSON string holds, and any other arguments as they are."""
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            decoded = json.loads(arguments)
            if "\\ud" in arguments or "\\uD" in arguments:
                json.dumps(decoded, ensure_ascii=False).encode()  # half an emoji cannot be stored
        except (ValueError, RecursionError):
            return arguments
        may_be_deep = arguments.count("{") + arguments.count("[") > _MAX_ARGUMENT_DEPTH
        return arguments if may_be_deep and _is_too_deep(decoded) else decoded
    return arguments


def _is_too_deep(value: Any) -> bool:
    """Check the depth of decoded arguments, since the limit on a request's cannot see into a string."""
    level = [value]
    for _ in range(_MAX_ARGUMENT_DEPTH):
        nested = (entry for entry in level if isinstance(entry, dict | list))
        level = [
            child for entry in nested for child in (entry.values() if isinstance(entry, dict) else entry)
        ]
        if not level:
            return False
    return True


def flatten(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(
        isinstance(entry, dict | list) or len(str(entry)) > 60 for entry in value
    ):
        value = dict(enumerate(value))
    if isinstance(value, dict) and depth < 8:
        for name, entry in value.items():
            path = f"{key}.{name}" if key else str(name)
            yield from (
                [(path, entry)] if path and isinstance(entry, str) else flatten(path, entry, depth + 1)
            )
    elif key or value:
        yield key, "null" if value is None else to_text(value)
