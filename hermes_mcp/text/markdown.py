"""Reading a narrative from Markdown, in the many ways that models and people write our sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hermes_mcp.model.memory import HEADINGS, Item, Narrative, Section

FILE_NOTE_CHARS = 400
"""A longer note on a file is kept as an item."""
SUMMARY_CHARS = 1_000_000
"""How much is read of a summary that came in a history: as much as notes may have."""

_Target = Section | Literal["files"]
_TARGETS: dict[str, _Target] = {
    **{heading.lower(): section for section, heading in HEADINGS.items()},
    "progress": "done",
    "decisions": "decisions",
    "relevant files": "files",
    "files": "files",
}
_TITLE = re.compile(r"[\W\d_]{0,16}(?P<title>[A-Za-z][A-Za-z ]{2,15}?)[*_ #]{0,8}(?::[*_]* *(?P<rest>.*))?")
_ANY_HEADING = re.compile(r"#{1,6}\s")
_BULLET = re.compile(r"(?P<indent> *+)(?:[-*•+]\s+|(?=\d{1,3}[.)]\s))")
_RULE = re.compile(r"[-=_*]{3,}")
_NOTHING = re.compile(r"[\W_]*+(?:(?:none|n/a|nothing)(?: yet| recorded)?[\W_]*+)?", re.IGNORECASE)
_UNCHANGED = re.compile(r"[\W_]*+(?:unchanged|no changes?|(?:same )?as before|same)[\W_]*+", re.IGNORECASE)
_FILE_NOTES = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"\**`(?P<path>[^`\n]+)`\**(?::|\s+[-–—:]|\s|$)\s*(?P<note>.*)",
        r"\**(?P<path>[^`*\n:]+?\.\w{1,8}|\w:\\[^`*\n:]+)\**(?::|\s+[-–—]\s|$)\s*(?P<note>.*)",
        r"\**(?P<path>[^\s`*]*[/.\\][^\s`*/.\\]*?)\**(?::|\s+[-–—:]|\s+(?=\()|$)\s*(?P<note>.*)",
    )
]


@dataclass(frozen=True, slots=True)
class ParsedNarrative:
    """A narrative read from Markdown, and which sections the text spoke of."""

    narrative: Narrative
    named: frozenset[Section]
    """The sections that the text had a heading for, even with nothing under it."""
    unchanged: frozenset[Section]
    """Those of them of which it said that they are as before."""


def parse_narrative(markdown: str) -> ParsedNarrative:
    """Parse Markdown into a narrative. Text under no heading of ours goes to Critical Context."""
    items: list[Item] = []
    notes: dict[str, str] = {}
    named: set[Section] = set()
    unchanged: set[Section] = set()
    for target, text in _split_entries(markdown):
        if target and target != "files":
            named.add(target)
            unchanged.update([target] if _UNCHANGED.fullmatch(text) else [])
        if _NOTHING.fullmatch(text) or _UNCHANGED.fullmatch(text):
            continue
        found = _match_file_note(text) if target == "files" else None
        if found and found["path"] not in notes:
            notes[found["path"]] = found["note"]
        else:
            items.append(Item("context" if target in (None, "files") else target, text))
    return ParsedNarrative(Narrative(tuple(items), notes), frozenset(named), frozenset(unchanged))


def _match_file_note(text: str) -> re.Match[str] | None:
    matches = (pattern.fullmatch(text) for pattern in _FILE_NOTES if len(text) <= FILE_NOTE_CHARS)
    return next(filter(None, matches), None)


def _split_entries(markdown: str) -> Iterator[tuple[_Target | None, str]]:
    """Yield each bullet or paragraph with its section. A heading yields an empty entry."""
    target: _Target | None = None
    lines: list[str] = []
    indent: int | None = None
    fenced = False
    for line in markdown.splitlines():
        if not (lines or line.strip()):
            continue
        if not fenced:
            bullet = _BULLET.match(line)
            if bullet and indent is not None and len(bullet["indent"]) > indent:
                bullet = None  # a nested one stays with its parent
            heading = _match_heading(line, target, is_bullet=line.lstrip()[:2] in ("- ", "* "))
            is_break = not line.strip() or _RULE.fullmatch(line.strip())
            if heading or bullet or is_break:
                yield target, "\n".join(lines).strip()
                lines = []
            if heading:
                (target, line), indent = heading, None
            elif bullet:
                line, indent = line[bullet.end() :], len(bullet["indent"])
            elif is_break:
                continue
        fenced ^= line.lstrip().startswith("```")
        lines.append(line)
    yield target, "\n".join(lines).strip()


def _match_heading(
    line: str, current: _Target | None, *, is_bullet: bool
) -> tuple[_Target | None, str] | None:
    """Return the section that a line opens, and the text that follows on it."""
    found = _TITLE.fullmatch(line.strip())
    target = _TARGETS.get(found["title"].lower()) if found else None
    # As bullets, the parts of Progress are often labelled so. Elsewhere "- Done: …" is just an entry.
    parts_of_progress = ("done", "in_progress", "blocked")
    may_open = not is_bullet or (":" in line and target in parts_of_progress and current in parts_of_progress)
    if found and target and may_open:
        return target, found["rest"] or ""
    return (None, line.lstrip("# ")) if _ANY_HEADING.match(line) else None
