"""Edits: a note on each file that says what was done to it."""

import re

from hermes_mcp.events.diffs import Diff, read_diff
from hermes_mcp.events.shell import get_base_name
from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.summarizers.extractive.statements import Statement
from hermes_mcp.summarizers.extractive.stretch import Moment
from hermes_mcp.summarizers.extractive.unverified import PROSE_FILE, list_undone
from hermes_mcp.summary.files import is_same_file
from hermes_mcp.summary.index import find_defined_names
from hermes_mcp.text.language import fit_line
from hermes_mcp.text.markdown import FILE_NOTE_CHARS

_SMALL_CHANGE_CHARS, _PURPOSE_CHARS = 110, 160
_MOST_NAMES, _MOST_PATHS, _MOST_NOTES = 8, 60, 300
_OPENING_COMMENT = re.compile(
    r'\s*+(?:#!.*+\s*+|defmodule .*+\s*+@module)?(?:"""|doc "+|/\*\*|//[/!]?|#)[\s*]*+'
    r"([A-Z][^\n]{15,}(?:\n[ *#/]*[a-z][^\n]*)?)"
)
_AND_THEN = re.compile(
    r",? (?:and|then) (?:then |also )?(?=add|update|write|commit|run|fix|remove|wire|create)"
)
_IMPORT = re.compile(r"^[ \t]*+(?:import|from|alias|use|require|export \{|export type \{) .*", re.MULTILINE)
_QUOTED = re.compile(r"`([^`]{3,}+)`(?! became)(?=;|$| [^`])")
"""What a note quotes as being in its file."""
_SWEEPING = re.compile(r"\b(?:all|remaining|rest)\b")
"""Such an aim takes more than the one edit that follows it."""


def follow_edits(moment: Moment, notes: dict[str, str], uncommitted: list[str]) -> None:
    changed = {path for event in moment.events for path in event.changed}
    announced = [said for said in moment.said if said.is_announcement] if changed else []
    moment.quoted.update(said for said in announced if not said.is_decision)
    # An announcement often names a second thing, which this edit does not do yet.
    aims = (Statement(_AND_THEN.split(said.without_lead_in)[0]) for said in announced if said.worth)
    purposes = [
        fit_line(f"to {aim}", _PURPOSE_CHARS)
        for aim in aims
        if aim.worth >= weights.PURPOSE and not _SWEEPING.search(aim)
    ]
    for event in moment.events:
        for command in event.succeeded:
            for undone in list_undone(command, uncommitted):
                for old in [old for old in notes if is_same_file(old, undone)]:
                    notes[old] = f"then `git {command.subcommand}` at [{moment.number}], which undoes edits"
        for path, action in (touch for touch in event.touches[:_MOST_PATHS] if touch.action != "read"):
            name = get_base_name(path)
            known = next((old for old in notes if old.endswith(name) and is_same_file(old, path)), path)
            facts, diff = notes.pop(known, "").split("; "), read_diff(event, path)
            if action != "deleted" and event.call.fields.get("command") != "undo_edit":
                facts = _update_facts(facts, path, purposes[-1:] * (len(changed) == 1), diff or Diff("", ""))
                if facts:
                    notes[known] = "; ".join(facts)
    for path in list(notes)[:-_MOST_NOTES]:
        del notes[path]


def _update_facts(facts: list[str], path: str, purposes: list[str], diff: Diff) -> list[str]:
    """Add an edit to the facts of a file's note, and take out what the edit undoes."""
    old, new = (_IMPORT.sub("", text) for text in (diff.old, diff.new))
    has_names = not (PROSE_FILE.fullmatch(path) or "test" in get_base_name(path).lower())
    before, after = (find_defined_names(text) if has_names else [] for text in (old, new))
    removed = [name for name in before if name not in after]
    quoted = (line.strip() for fact in facts for text in _QUOTED.findall(fact) for line in text.split("⏎"))
    undone = [line for line in quoted if line in old and line not in new] + removed
    facts = [
        fact
        for fact in facts
        if fact
        and not fact.startswith("then `git")
        and not (diff.is_whole or any(text in fact for text in undone))
    ]
    if len(new) < len(old) / 2 and not removed:  # it takes something out again, and its words do not say what
        facts = facts[:-1] if facts and facts[-1].startswith("to add") else facts
    if diff.is_whole and (comment := _OPENING_COMMENT.match(diff.new[:500])):
        words = re.sub(r'\n[ *#/]*|"+(?=\s|$)|\*/', " ", comment[1])
        purposes = [fit_line(words.partition(". ")[0], _PURPOSE_CHARS).removesuffix(".")]
    added = [name for name in after if name not in before and name not in f"{facts}{purposes}"]
    listed = (("defines" if diff.is_whole else "adds", added), ("removes", removed))
    news = [f"{verb} {', '.join(names[:_MOST_NAMES])}" for verb, names in listed if names]
    news = news or [_describe_small_change(old, new) if not diff.is_whole else "is empty" * (not diff.new)]
    facts = list(dict.fromkeys(fact.replace("; ", ";") for fact in (*facts, *purposes, *news) if fact))
    while len(facts) > 2 and len("; ".join(facts)) > FILE_NOTE_CHARS:
        del facts[1]  # the first says what the file is for, and the last are the newest
    return facts


def _describe_small_change(old: str, new: str) -> str:
    """Quote an edit of a few lines, which is best told by itself."""
    before, after = (
        [line.strip() for line in text.splitlines() if re.search(r"\w", line)] for text in (old, new)
    )
    kept = set(before) & set(after)
    removed, added = (" ⏎ ".join(line for line in lines if line not in kept) for lines in (before, after))
    if "[x]" in added:
        unticked = ", ".join(re.findall(r"^[-*] \[ \] (.+)", "\n".join(after), re.MULTILINE))
        return unticked and f"leaves unticked `{fit_line(unticked, _SMALL_CHANGE_CHARS)}`"
    if not added or len(added) > _SMALL_CHANGE_CHARS * 2:
        return ""
    return f"`{removed}` became `{added}`" if 0 < len(removed) <= _SMALL_CHANGE_CHARS else f"added `{added}`"
