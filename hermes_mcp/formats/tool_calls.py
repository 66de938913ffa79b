"""Reading a call: its arguments become plain fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hermes_mcp.formats.content import as_text
from hermes_mcp.model.conversation import Call, Passage, Place, join_fields, make_ref

_MAX_ARGUMENT_DEPTH = 150

# Hosts without native tool use write calls as text.
_TEXT_CALL = re.compile(r"<function=([\w.-]+)>(.*?)(?:</function>|\Z)", re.DOTALL)
_TEXT_ARGUMENT = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)


def read_call(
    tool: Any, call_id: Any, arguments: Any, place: Place | None, *, needs_result: bool = True
) -> Call:
    fields = dict(_flatten("", decode_arguments(arguments)))
    text = join_fields(fields)
    return Call(
        kind="call",
        text=text,
        ref=make_ref(text),
        place=place,
        tool=as_text(tool) or "tool",
        id=as_text(call_id),
        fields=fields,
        wire=as_text(arguments),
        needs_result=needs_result,
    )


def calls_in_text(passages: list[Passage]) -> list[Passage]:
    return [
        read_call(call[1], "", dict(_TEXT_ARGUMENT.findall(call[2])), None)
        for found in passages
        if found.kind == "assistant" and "<function=" in found.text
        for call in _TEXT_CALL.finditer(found.text)
    ]


def decode_arguments(arguments: Any) -> Any:
    """The object that a JSON string holds. Any other arguments are returned as they are."""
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
    """The limit on a request's depth cannot see into a string."""
    level = [value]
    for _ in range(_MAX_ARGUMENT_DEPTH):
        nested = (entry for entry in level if isinstance(entry, dict | list))
        level = [
            child for entry in nested for child in (entry.values() if isinstance(entry, dict) else entry)
        ]
        if not level:
            return False
    return True


def _flatten(key: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(
        isinstance(entry, dict | list) or len(str(entry)) > 60 for entry in value
    ):
        value = dict(enumerate(value))
    if isinstance(value, dict) and depth < 8:
        for name, entry in value.items():
            path = f"{key}.{name}" if key else str(name)
            yield from (
                [(path, entry)] if path and isinstance(entry, str) else _flatten(path, entry, depth + 1)
            )
    elif key or value:
        yield key, "null" if value is None else as_text(value)
