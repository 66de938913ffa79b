"""Edits JSON or JSON5 in place, so that comments, order, spacing and numbers elsewhere stay as they were."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)"""
"""One that is never closed still matches, so that it is read once. The JSON parser then refuses it."""
_STRING_OR_COMMENT = re.compile(rf"({_STRING}|/\*(?!.*?\*/).*)|//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(rf"({_STRING}|[{{\[]\s*,)|,(?=\s*[}}\]])")
_GAP = re.compile(r"[\s:,]*")
_INDENT = re.compile(r"[ \t]*")
_TOKEN = re.compile(rf"{_STRING}|[{{}}\[\]]|[^\s:,{{}}\[\]]+", re.DOTALL)
_DEPTHS = {"{": 1, "[": 1, "}": -1, "]": -1}


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value_start: int
    end: int


def parse(text: str, *, comments: bool = True) -> Any:
    """Return the value of the text; a blank text is an empty object. Raises ValueError."""
    plain = _blank_extensions(text) if comments else text
    return json.loads(plain, object_pairs_hook=_refuse_repeats) if plain.strip() else {}


def parse_json5(text: str) -> Any:
    import json5

    try:
        return json5.loads(text, object_pairs_hook=_refuse_repeats) if _blank_comments(text).strip() else {}
    except ValueError as error:
        raise ValueError(re.sub(r"^<string>:(\d+)", r"line \1:", str(error))) from None


def set_value(text: str, keys: Sequence[str], value: Any) -> str:
    """Put `value` at `keys`, whose parent is an object that exists."""
    if not _blank_comments(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    members, opening, closing = _find_object(text, keys[:-1])
    for member in members:
        if member.key == keys[-1]:
            if isinstance(value, list) and text[member.value_start] == "[":
                return _edit_list(text, member, value)
            rendered = _render(text, value, _find_margin(text, member.start))
            return text[: member.value_start] + rendered + text[member.end :]
    return _append(
        text,
        members[-1] if members else None,
        opening,
        closing,
        f"{json.dumps(keys[-1], ensure_ascii=False)}: ",
        value,
    )


def remove_value(text: str, keys: Sequence[str]) -> str:
    """Remove the member at `keys`, which exists. Comments around it stay."""
    members, opening, closing = _find_object(text, keys[:-1])
    return _remove(text, members, [member.key for member in members].index(keys[-1]), opening, closing)


def holds_comment(text: str, keys: Sequence[str]) -> bool:
    """Tell whether the object at `keys`, which exists, has a comment inside."""
    _, opening, closing = _find_object(text, keys)
    return _blank_comments(text[opening:closing]) != text[opening:closing]


def _edit_list(text: str, member: _Member, value: list[Any]) -> str:
    """Drop a list's entries, and add some at its end, so that the others stay as they were written."""
    written = text[member.value_start : member.end]
    opening, old = member.value_start, parse_json5(written)
    kept = 0
    for entry in old:
        if kept < len(value) and entry == value[kept]:
            kept += 1
        else:
            entries, closing = _read_entries(_blank_extensions(text), opening)
            text = _remove(text, entries, kept, opening, closing)
    for entry in value[kept:]:
        entries, closing = _read_entries(_blank_extensions(text), opening)
        if entries and "\n" not in text[opening:closing]:
            end = entries[-1].end
            text = f"{text[:end]}, {json.dumps(entry, ensure_ascii=False)}{text[end:]}"
        else:
            text = _append(text, entries[-1] if entries else None, opening, closing, "", entry)
    return text


def _remove(text: str, members: Sequence[_Member], index: int, opening: int, closing: int) -> str:
    member = members[index]
    if index > 0 and text[members[index - 1].end : member.start].strip(" ") == ",":
        return text[: members[index - 1].end] + text[member.end :]
    comma = _find_comma_after(text, member)
    if comma is None and index > 0:
        comma = _find_comma_after(text, members[index - 1])
    start, end = member.start, member.end
    if comma is not None:
        text = text[:comma] + text[comma + 1 :]
        closing -= 1
        if comma < start:
            start, end = start - 1, end - 1
    if not (text[opening + 1 : start] + text[end:closing]).strip():
        return text[: opening + 1] + text[closing:]
    before, after = text[:start].rstrip(" \t"), text[end:].lstrip(" \t")
    if before.endswith("\n") and after.startswith("\n"):
        return before + after[1:]
    return text[:start] + after


def _append(text: str, last: _Member | None, opening: int, closing: int, label: str, value: Any) -> str:
    outer = _find_margin(text, opening)
    on_own_line = last is not None and "\n" in text[opening : last.start]
    margin = _find_margin(text, last.start) if last and on_own_line else outer + _detect_indent(text)
    addition = f"\n{margin}{label}{_render(text, value, margin)}"
    head = text[:closing].rstrip()
    gap = text[len(head) : closing]
    if last and _find_comma_after(text, last) is None:
        head = f"{head[: last.end]},{head[last.end :]}"
    elif last:
        addition += ","
    return head + addition + (gap if "\n" in gap else f"\n{outer}") + text[closing:]


def _find_object(text: str, keys: Sequence[str]) -> tuple[list[_Member], int, int]:
    """Find the members of the object at `keys`, and where its two braces stand."""
    plain = _blank_extensions(text)
    opening = plain.index("{")
    members, closing = _read_members(plain, opening)
    for key in keys:
        opening = next(member.value_start for member in members if member.key == key)
        members, closing = _read_members(plain, opening)
    return members, opening, closing


def _read_members(plain: str, opening: int) -> tuple[list[_Member], int]:
    members = []
    position = _skip(_GAP, plain, opening + 1)
    while plain[position] != "}":
        written = plain[position : _skip_value(plain, position)]
        key = json.loads(written) if written.startswith('"') else written.strip("'")
        value_start = _skip(_GAP, plain, position + len(written))
        end = _skip_value(plain, value_start)
        members.append(_Member(key, position, value_start, end))
        position = _skip(_GAP, plain, end)
    return members, position


def _read_entries(plain: str, opening: int) -> tuple[list[_Member], int]:
    entries = []
    position = _skip(_GAP, plain, opening + 1)
    while plain[position] != "]":
        entries.append(_Member("", position, position, _skip_value(plain, position)))
        position = _skip(_GAP, plain, entries[-1].end)
    return entries, position


def _skip_value(plain: str, position: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(plain, position):
        depth += _DEPTHS.get(token[0], 0)
        if depth == 0:
            return token.end()
    raise ValueError("a value does not end")


def _find_comma_after(text: str, member: _Member) -> int | None:
    rest = _blank_comments(text[member.end :]).lstrip()
    return len(text) - len(rest) if rest.startswith(",") else None


def _render(text: str, value: Any, margin: str) -> str:
    return json.dumps(value, indent=_detect_indent(text), ensure_ascii=False).replace("\n", f"\n{margin}")


def _detect_indent(text: str) -> str:
    first = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return first[1] if first else "  "


def _find_margin(text: str, position: int) -> str:
    line_start = text.rfind("\n", 0, position) + 1
    return text[line_start : _skip(_INDENT, text, line_start)]


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _blank_extensions(text: str) -> str:
    return _STRING_OR_TRAILING_COMMA.sub(_blank_unless_kept, _blank_comments(text))


def _blank_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(_blank_unless_kept, text)


def _blank_unless_kept(match: re.Match[str]) -> str:
    # Blanks of the same length keep every offset, and every line number in an error, true of the original.
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _refuse_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} stands twice in one object")
        members[key] = value
    return members
