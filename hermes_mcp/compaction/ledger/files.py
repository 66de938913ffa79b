"""Relevant Files: each path once, with what became of it and a ref to its last full text or edit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hermes_mcp.compaction.actions import command_of
from hermes_mcp.compaction.ledger.touches import Action, touches
from hermes_mcp.compaction.outputs import has_failed
from hermes_mcp.conversation import Step

_KEPT_FILES = 1_000
_PARTIAL_READ_KEYS = frozenset({"offset", "limit", "view_range", "start_line", "end_line"})


@dataclass(frozen=True, slots=True)
class FileEntry:
    path: str
    action: Action
    ref: str
    step: int
    """When it was last changed or, if it never was, last read."""


def with_new_files(files: Sequence[FileEntry], steps: Iterable[tuple[int, Step]]) -> tuple[FileEntry, ...]:
    by_name: dict[str, list[FileEntry]] = {}
    for entry in files:
        by_name.setdefault(file_name(entry.path), []).append(entry)
    for number, step in steps:
        for call, result in step.exchanges():
            found = touches(call, result)
            # A command that fails at its end has still done what came before.
            if found and result and has_failed(call, result) and "&&" not in command_of(call):
                continue
            is_partial = not _PARTIAL_READ_KEYS.isdisjoint(call.fields) or bool(command_of(call))
            for path, action in found:
                ref = result.ref if action == "read" and result and result.text else call.ref
                entry = FileEntry(path.removeprefix("./"), action, ref, number)
                _record(by_name.setdefault(file_name(path), []), entry, is_partial=is_partial)
    entries = sorted((entry for same in by_name.values() for entry in same), key=importance, reverse=True)
    return tuple(sorted(entries[:_KEPT_FILES], key=lambda entry: entry.path))


def importance(entry: FileEntry) -> tuple[bool, int]:
    return entry.action != "read", entry.step


def same_file(first: str, second: str) -> bool:
    """Agents name one file by its full path in one call and by a relative one in the next."""
    shorter, longer = sorted((first, second), key=len)
    return shorter == longer or (_is_absolute(longer) and longer.endswith((f"/{shorter}", f"\\{shorter}")))


def _record(same_name: list[FileEntry], new: FileEntry, *, is_partial: bool) -> None:
    matches = [entry for entry in same_name if same_file(entry.path, new.path)]
    if not matches:
        same_name.append(new)
        return
    old = min(matches, key=lambda entry: len(entry.path))  # the nearest to the project's root
    path = max(old.path, new.path, key=len)
    if new.action == "read" and old.action != "deleted":
        step = new.step if old.action == "read" else old.step
        merged = FileEntry(path, old.action, old.ref if is_partial else new.ref, step)
    elif new.action == "deleted" or old.action == "deleted":
        merged = FileEntry(path, new.action, old.ref if new.action == "deleted" else new.ref, new.step)
    else:
        merged = FileEntry(path, "created" if old.action == "created" else "edited", new.ref, new.step)
    same_name[same_name.index(old)] = merged


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:2] == ":"
