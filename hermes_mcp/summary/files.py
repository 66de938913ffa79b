"""Relevant Files: each path once, with what became of it and a ref to its last full text or edit."""

from collections.abc import Iterable, Sequence

from hermes_mcp.events.calls import find_command, find_touches
from hermes_mcp.events.outcomes import has_failed
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import FileEntry

_KEPT_FILES = 1_000
_PARTIAL_READ_KEYS = frozenset({"offset", "limit", "view_range", "start_line", "end_line"})


def update_files(files: Sequence[FileEntry], steps: Iterable[tuple[int, Step]]) -> tuple[FileEntry, ...]:
    """Enter what the steps did to files, and keep the most important."""
    by_name: dict[str, list[FileEntry]] = {}
    for entry in files:
        by_name.setdefault(get_file_name(entry.path), []).append(entry)
    for number, step in steps:
        for call, result in step.pair_calls():
            found = find_touches(call, result)
            # A command that fails at its end has still done what came before.
            if found and result and has_failed(call, result) and "&&" not in find_command(call):
                continue
            is_partial = not _PARTIAL_READ_KEYS.isdisjoint(call.fields) or bool(find_command(call))
            for path, action in found:
                ref = result.ref if action == "read" and result and result.text else call.ref
                entry = FileEntry(path.removeprefix("./"), action, ref, number)
                _record(by_name.setdefault(get_file_name(path), []), entry, is_partial=is_partial)
    entries = sorted((entry for same in by_name.values() for entry in same), key=rank_file, reverse=True)
    return tuple(sorted(entries[:_KEPT_FILES], key=lambda entry: entry.path))


def rank_file(entry: FileEntry) -> tuple[bool, int]:
    return entry.action != "read", entry.step


def is_same_file(first: str, second: str) -> bool:
    """Tell whether two paths name one file, as a full path and a relative one may."""
    shorter, longer = (first, second) if len(first) <= len(second) else (second, first)
    return shorter == longer or (_is_absolute(longer) and longer.endswith((f"/{shorter}", f"\\{shorter}")))


def _record(same_name: list[FileEntry], new: FileEntry, *, is_partial: bool) -> None:
    alike = (
        entry for entry in same_name if new.path in entry.path or entry.path in new.path
    )  # a quick sieve
    matches = [entry for entry in alike if is_same_file(entry.path, new.path)]
    if not matches:
        same_name.append(new)
        if len(same_name) > _KEPT_FILES * 5 // 4:  # the rest cannot be kept, and each slows every search
            same_name[:] = sorted(same_name, key=rank_file, reverse=True)[:_KEPT_FILES]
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


def get_file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:2] == ":"
