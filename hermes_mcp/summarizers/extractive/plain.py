"""Markdown as plain statements: a sentence each, but a list stays with the line that leads into it."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hermes_mcp.compaction.sentences import sentences

Text = TypeVar("Text", bound=str)
STATEMENT_CHARS = 420
_READ_CHARS = 12_000
_SHORT_CODE_CHARS = 100
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<function=.*?(?:</function>|\Z)", re.DOTALL)
_DECORATION = re.compile(r"\*\*|[✅✓✔🎉✨]\ufe0f?")
_FILE_LINK = re.compile(r"\[([^\]]{1,300})\]\((?:</[^>]{1,400}>|/(?:[^()\s]|\([^()\s]*\)){1,400})\)")
_HEADING = re.compile(r"#{1,6} +(.*?):?|\*\*([^*]+?):?\*\*:?")
_ENTRY = re.compile(r"[-*•+] +|(?=\d{1,2}[.)] )|\| *")
_STOPS = ".:;!?。！？"


def statements(markdown: str) -> list[str]:
    found: list[str] = []
    heading, in_list = "", False
    for raw in _NOT_PROSE.sub(_short_code, markdown[:_READ_CHARS]).splitlines():
        line = " ".join(raw.split())
        if titled := _HEADING.fullmatch(line):
            heading, in_list = f"{titled[1] or titled[2]}: ", False
        elif re.search(r"\w", line):
            entry = _ENTRY.match(line)
            text = heading + line[entry.end() if entry else 0 :].rstrip("| ")
            text = _FILE_LINK.sub(r"\1", _DECORATION.sub("", text)).strip()
            goes_on = bool(found) and not heading and (found[-1].endswith(":") or (entry and in_list))
            parts = [part.strip() for part in sentences(text, STATEMENT_CHARS)]
            if entry and len(text) <= STATEMENT_CHARS:
                parts = [text]
            if goes_on and len(found[-1]) + len(parts[0]) < STATEMENT_CHARS and (entry or text[0] == "`"):
                parts[0] = joined([found.pop(), parts[0]])
            found += filter(None, parts)
            heading, in_list = "", bool(entry)
    return found


def joined(parts: Sequence[str]) -> str:
    """Lines of a list end with no stop, and would run together."""
    return "".join(part + (" " if part[-1] in _STOPS else "; ") for part in parts)[:-1].removesuffix(";")


def in_parts(found: Iterable[Text], limit: int = STATEMENT_CHARS) -> list[list[Text]]:
    parts: list[list[Text]] = []
    for statement in found:
        if not parts or sum(map(len, parts[-1])) + len(statement) > limit:
            parts.append([])
        parts[-1].append(statement)
    return parts


def _short_code(block: re.Match[str]) -> str:
    code = block[0].partition("\n")[2].removesuffix("```").strip()
    is_short = block[0].startswith("```") and 0 < len(code) <= _SHORT_CODE_CHARS
    return f"`{' '.join(code.split())}`" if is_short else ""
