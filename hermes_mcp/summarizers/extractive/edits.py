"""Done: each run of edits to the same files, with what it was for and the names that it added or removed."""

import re
from collections.abc import Iterator
from itertools import groupby

from hermes_mcp.compaction.actions import one_line
from hermes_mcp.compaction.ledger import terms
from hermes_mcp.compaction.narrative import Item
from hermes_mcp.conversation import Call
from hermes_mcp.summarizers.extractive.stretch import Exchange, Stretch, file_names

_RUN_STEPS = 6
_SMALL_CHANGE_CHARS = 130
_SEARCH = re.compile(r"^[-<]{3,} SEARCH\n", re.MULTILINE)
_DIVIDER = re.compile(r"^(?:={3,}|[+>]{3,} REPLACE)$", re.MULTILINE)
_PURPOSE = re.compile(
    r'(?:"""|doc "|/\*\*|//[/!]?|^#(?!!))[\s*]*([A-Z][^\n]{15,}(?:\n[ *#/]*[a-z][^\n]*)?)', re.MULTILINE
)


def read(stretch: Stretch) -> Iterator[Item]:
    edits = [e for e in stretch.exchanges if e.changed and e.call.ref not in stretch.quoted]
    for names, grouped in groupby(edits, lambda edit: file_names(edit.changed, 4)):
        run: list[Exchange] = []
        for edit in grouped:
            if run and edit.step - run[0].step > _RUN_STEPS:
                yield from _run(stretch, names, run)
                run = []
            run.append(edit)
        yield from _run(stretch, names, run)


def file_notes(stretch: Stretch) -> dict[str, str]:
    """What each new file says of itself in its opening comment."""
    notes = {}
    for exchange in stretch.exchanges:
        old, new = _sides(exchange.call) if len(exchange.changed) == 1 else ("", "")
        purpose = None if old else _PURPOSE.search(new, 0, 500)
        if purpose and purpose.start() < 160:
            text = re.sub(r'\n[ *#/]*|"+(?=\s|$)|\*/', " ", purpose[1])
            notes[exchange.changed[0]] = one_line(text.partition(". ")[0], 130)
    return notes


def _run(stretch: Stretch, names: str, run: list[Exchange]) -> Iterator[Item]:
    speeches = (stretch.speeches[edit.step].said for edit in run)
    # Where a reason comes first, `prose` keeps the two together.
    said = [text[-1] for text in speeches if text and not any(last.is_decision for last in text[-2:])]
    purposes = [
        statement
        for statement in dict.fromkeys(said)
        if statement not in stretch.quoted and statement.worth > 0.45
    ]
    stretch.quoted.update(purposes)
    sides = [_sides(edit.call) for edit in run]
    old, new = (terms.defined_names("\n".join(texts)) for texts in zip(*sides, strict=True))
    facts = [one_line("; ".join(purpose.without_lead_in for purpose in purposes), 360)]
    adds = "adds" if all(taken_out for taken_out, _ in sides) else "written whole, defines"
    for verb, these, those in ((adds, new, old), ("removes", old, new)):
        listed = [name for name in these if name not in those and name not in facts[0]]
        facts += [f"{verb} {', '.join(listed[:8])}{', …' * (len(listed) > 8)}"] if listed else []
    facts += filter(None, (_small_change(*pair) for pair in sides[-2:]))
    if text := "; ".join(filter(None, facts)):
        worth = max((purpose.worth for purpose in purposes), default=0.3)
        yield Item("done", f"{names}: {text}", 2.4 + min(worth, 2) * 0.8 + len(facts[1:3]) * 0.3, run[0].step)


def _sides(call: Call) -> tuple[str, str]:
    """The text that an edit took out, and the text that it put in."""
    old = [value for key, value in call.fields.items() if "old" in key.lower()]
    if old:
        return "\n".join(old), "\n".join(value for key, value in call.fields.items() if "new" in key.lower())
    text = max(call.fields.values(), key=len, default="")[:60_000]
    if blocks := [_DIVIDER.split(block) for block in _SEARCH.split(text)[1:]]:
        return "".join(block[0] for block in blocks), "".join("".join(block[1:2]) for block in blocks)
    if "*** Begin Patch" in text or "\n@@" in text:
        lines = [line for line in text.splitlines() if not line.startswith(("+++", "---"))]
        removed, added = ("\n".join(line[1:] for line in lines if line[:1] == sign) for sign in "-+")
        return removed or " " * ("@@" in text), added
    return "", text


def _small_change(old: str, new: str) -> str:
    """A fix of a line or two is best told by itself."""
    before, after = ([line.strip() for line in text.splitlines() if line.strip()] for text in (old, new))
    kept = set(before) & set(after)
    removed, added = (" ⏎ ".join(line for line in lines if line not in kept) for lines in (before, after))
    if not old or not added or max(len(removed), len(added)) > _SMALL_CHANGE_CHARS or "[x]" in added:
        return ""
    return f"`{removed}` became `{added}`" if removed else f"adds `{added}`"
