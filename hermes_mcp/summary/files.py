"""Relevant Files: each path once, with what became of it and a ref to its last full text or edit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hermes_mcp.events.event import ToolEvent
from hermes_mcp.events.log import Logged
from hermes_mcp.events.shell import get_base_name, is_absolute, join_path
from hermes_mcp.model.memory import FileEntry

_KEPT_FILES = 1_000
_PARTIAL_READ_KEYS = frozenset({"offset", "limit", "view_range", "start_line", "end_line"})


def update_files(files: Sequence[FileEntry], events: Iterable[Logged]) -> tuple[FileEntry, ...]:
    """Enter what the calls are known to have done to files, and keep the most important."""
    by_name: dict[str, list[FileEntry]] = {}
    for entry in files:
        by_name.setdefault(get_base_name(entry.path), []).append(entry)
    for number, event in events:
        is_partial = bool(event.commands) or not _PARTIAL_READ_KEYS.isdisjoint(event.call.fields)
        for path, action in event.touches:
            shown = event.result if event.result and (action == "read" or not event.call.ref) else None
            entry = FileEntry(
                path.removeprefix("./"), action, shown.ref if shown and shown.text else event.call.ref, number
            )
            _record(by_name.setdefault(get_base_name(path), []), entry, is_partial=is_partial)
        for folder in list_removed_folders(event):
            for same in by_name.values():
                same[:] = [
                    replace(e, action="deleted", step=number) if is_within(e.path, folder) else e
                    for e in same
                ]
    entries = sorted((entry for same in by_name.values() for entry in same), key=rank_file, reverse=True)
    return tuple(sorted(entries[:_KEPT_FILES], key=lambda entry: entry.path))


def count_files(paths: Iterable[str], known: Iterable[FileEntry] = ()) -> int:
    """Count the entries that `update_files` would keep after touches of these paths."""
    by_name: dict[str, list[str]] = {}
    for entry in known:
        by_name.setdefault(get_base_name(entry.path), []).append(entry.path)
    count = sum(map(len, by_name.values()))
    for path in dict.fromkeys(path.removeprefix("./") for path in paths):
        same_name = by_name.setdefault(get_base_name(path), [])
        if count >= _KEPT_FILES:
            break
        if old := min((other for other in same_name if is_same_file(other, path)), key=len, default=None):
            same_name[same_name.index(old)] = max(old, path, key=len)
        else:
            same_name.append(path)
            count += 1
    return count


def list_removed_folders(event: ToolEvent) -> list[str]:
    """List what a call is known to have removed with all that was in it."""
    removals = (command for command in event.succeeded if command.is_silent and command.effect == "remove")
    return [
        join_path(command.folder, path).rstrip("/") for command in removals for path in command.operands[:20]
    ]


def is_within(path: str, folder: str) -> bool:
    return bool(folder) and path.startswith(f"{folder.removeprefix('./')}/")


def rank_file(entry: FileEntry) -> tuple[bool, int]:
    return entry.action != "read", entry.step


def is_same_file(first: str, second: str) -> bool:
    """Tell whether two paths name one file, as a full path and a relative one may."""
    shorter, longer = (first, second) if len(first) <= len(second) else (second, first)
    return shorter == longer or (is_absolute(longer) and longer.endswith((f"/{shorter}", f"\\{shorter}")))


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
