"""The entries of a summary that the audit labels. Code picks them, so that the auditor cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

SAMPLE = 15
SECTIONS = ("Goal", "Done", "In Progress", "Blocked", "Key Decisions", "Relevant Files", "Next Steps")
_SAMPLED = ("Done", "Key Decisions", "Relevant Files")


@dataclass(frozen=True)
class Entry:
    id: str
    section: str
    text: str


def mark_entries(summary: str, letter: str) -> tuple[str, list[Entry]]:
    """The summary with an id such as {A7} before each entry to label, and those entries."""
    lines = summary.split("\n")
    picked = sorted(
        (at, section)
        for section, places in _find_entries(lines).items()
        for at in (_evenly_spaced(places) if section in _SAMPLED else places)
    )
    entries = []
    for number, (at, section) in enumerate(picked, 1):
        entry = Entry(f"{letter}{number}", section, lines[at].removeprefix("- "))
        lines[at] = f"- {{{entry.id}}} {entry.text}"
        entries.append(entry)
    return "\n".join(lines), entries


def _find_entries(lines: Sequence[str]) -> dict[str, list[int]]:
    """Only bullets are entries, unlike "None.", "Relative to ..." and "(3 more ...)"."""
    found: dict[str, list[int]] = {section: [] for section in SECTIONS}
    section, is_inside = "", False
    for at, line in enumerate(lines):
        # The repeated request may have headings of the same names.
        if line.startswith(("<context_summary", "</context_summary")):
            section, is_inside = "", line[1] != "/"
        elif is_inside and line.startswith(("## ", "### ")):
            section = line.lstrip("# ")
        elif section in found and line.startswith("- "):
            found[section].append(at)
    return found


def _evenly_spaced(places: Sequence[int]) -> Sequence[int]:
    if len(places) <= SAMPLE:
        return places
    return [places[round(number * (len(places) - 1) / (SAMPLE - 1))] for number in range(SAMPLE)]
