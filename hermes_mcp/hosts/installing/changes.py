"""Planned changes to files. Everything is read and checked first, so that a refusal changes nothing."""

import itertools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from hermes_mcp.errors import InputError


@dataclass(frozen=True)
class Change:
    """One file to write or delete."""

    path: Path
    text: str | None
    """The whole new content, or None to delete the file."""
    back_up: bool = False
    """True for a file that belongs to the user."""
    shown: str = ""
    """What `--print` shows. Only our own part, since the rest of a file may hold secrets."""
    based_on: bytes | None = None
    """The content that was edited. A file that has changed since is not overwritten."""
    folder: Path | None = None
    """A folder of our own around a deleted file. It goes with its last file."""

    @property
    def content(self) -> bytes | None:
        return None if self.text is None else self.text.encode()


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def list_pending(changes: Iterable[Change]) -> list[Change]:
    """List the changes that would make a difference."""
    return [change for change in changes if change.content != read_bytes(change.path)]


def apply_changes(changes: Iterable[Change]) -> list[str]:
    """Make the changes, and return a line about each.

    All new content is staged beside its target before the first rename, so that a full disk or a
    read-only folder stops the run while every file is still as it was.
    """
    try:
        with ExitStack() as cleanup:
            staged = [(change, _stage(change, cleanup)) for change in list_pending(changes)]
            for change, _ in staged:
                _check_unchanged(change)
            return [_commit(change, draft) for change, draft in staged]
    except OSError as error:
        raise InputError(f"Cannot write a file: {error}") from None


def _stage(change: Change, cleanup: ExitStack) -> Path | None:
    if change.content is None:
        return None
    target = change.path.resolve()  # A symlink into a dotfiles repository must stay a symlink.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
        raise InputError(f"{change.path} is read-only. Make it writable, or use --print and edit its source.")
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    cleanup.callback(draft.unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as file:
        file.write(change.content)
        file.flush()
        os.fsync(descriptor)
    if target.exists():
        _copy_permissions(target, draft)
    return draft


def _copy_permissions(source: Path, draft: Path) -> None:
    shutil.copymode(source, draft)
    if sys.platform != "win32":
        with suppress(PermissionError):  # only root may name any owner, and only under root would it change
            os.chown(draft, source.stat().st_uid, source.stat().st_gid)


def _check_unchanged(change: Change) -> None:
    if change.based_on is not None and change.based_on != (read_bytes(change.path) or b""):
        raise InputError(f"Another program has just changed {change.path}. Nothing was written: try again.")


def _commit(change: Change, draft: Path | None) -> str:
    note = f" (backup: {_back_up(change.path).name})" if change.back_up and change.path.exists() else ""
    if draft is None:
        change.path.unlink()
        if change.folder:
            _remove_if_empty(change.folder)
        return f"Deleted {change.path}{note}"
    draft.replace(change.path.resolve())
    return f"Wrote {change.path}{note}"


def _remove_if_empty(folder: Path) -> None:
    if not folder.is_symlink() and all(path.is_dir() or path.suffix == ".pyc" for path in folder.rglob("*")):
        shutil.rmtree(folder)


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.hermes-{number}.bak") for number in itertools.count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    backup.touch(mode=0o600, exist_ok=False)  # Configs hold other servers' keys.
    shutil.copyfile(path, backup)
    return backup
