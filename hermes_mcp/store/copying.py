"""Copying a whole SQLite store into another database, and checking the copy against it."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from hermes_mcp.errors import InputError
from hermes_mcp.model.figures import Figures
from hermes_mcp.store.access import describe_session
from hermes_mcp.store.protocol import Belongings, Damage, Database, OwnedSession, SessionDump
from hermes_mcp.store.sqlite.database import SqliteDatabase


@dataclass
class Copy:
    """What the target was found to hold of the source."""

    sessions: int = 0
    versions: int = 0
    originals: int = 0
    """One counts for each session that holds it."""
    tokens: int = 0
    already_there: int = 0
    """How many of the sessions an earlier run had copied."""
    damage: list[Damage] = field(default_factory=list)
    """What could not be read in the source, and so is not in the copy."""
    faults: list[str] = field(default_factory=list)


@contextmanager
def open_snapshot(path: Path) -> Iterator[Database]:
    """Open a private copy of a SQLite store, so that the file is not upgraded, and cannot change."""
    if not path.is_file():
        raise InputError(f"There is no SQLite store at {path}.")
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / "hermes.db"
        try:
            with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(snapshot)) as copy:
                tables = {row[0] for row in source.execute("SELECT name FROM sqlite_master")}
                if not tables >= {"sessions", "appearances", "unscrubbed"}:
                    raise InputError(f"{path} is not a store of hermes-mcp.")
                source.backup(copy)
        except sqlite3.Error as error:
            raise InputError(f"Cannot read {path} as a SQLite store: {error}.") from None
        yield SqliteDatabase(snapshot)


def copy_store(
    source: Database, target: Database, report: Callable[[int, int], None] = lambda *_: None
) -> Copy:
    """Copy all that the target lacks, replace nothing, and read it all back. It can be run again.

    `report` is told how many sessions are done, and how many there are.
    """
    source.check()
    copy, sessions = Copy(), source.list_sessions()[::-1]
    _copy_tokens(source, target, copy)  # first, so that a copy that is cut short is closed too
    for number, session in enumerate(sessions, 1):
        _copy_session(source, target, session, copy)
        report(number, len(sessions))
    _copy_nameless_figures(source, target)
    return copy


def _copy_tokens(source: Database, target: Database, copy: Copy) -> None:
    tokens = source.list_tokens()
    for token in tokens:
        target.restore_token(token)
    copied = target.list_tokens()
    copy.tokens = sum(token in copied for token in tokens)
    copy.faults += [
        f"In the target, the token of {each.name} is another, or revoked."
        for each in tokens
        if each not in copied
    ]


def _copy_session(source: Database, target: Database, session: OwnedSession, copy: Copy) -> None:
    owner, session_id = session.owner, session.session_id
    dump, belongings = source.dump_session(owner, session_id), source.dump_belongings(owner, session_id)
    copy.damage += dump.damage
    is_new = target.restore_session(owner, dump, belongings)
    read = target.dump_session(owner, session_id), target.dump_belongings(owner, session_id)
    if differences := _compare(dump, belongings, *read):
        verdict = "was copied wrongly" if is_new else "was in the target already, and is left as it is"
        copy.faults.append(
            f"The {describe_session(owner, session_id)} {verdict}. It differs in: {', '.join(differences)}."
        )
        return
    copy.sessions += 1
    copy.already_there += not is_new
    copy.versions += len(dump.versions)
    copy.originals += len(dump.originals)


def _compare(dump: SessionDump, more: Belongings, read: SessionDump, more_read: Belongings) -> list[str]:
    """Name the fields in which a session that was read back differs."""

    def list_fields(dump: SessionDump, more: Belongings) -> dict[str, object]:
        # Sessions share originals, so one may come in another order, or with another's count and vectors.
        originals = {replace(original, tokens=0) for original in dump.originals}
        return vars(dump) | vars(more) | {"originals": originals, "counted": None, "vectors": None}

    expected, found = list_fields(replace(dump, damage=[]), more), list_fields(read, more_read)
    differences = [name for name in expected if expected[name] != found[name]]
    if not all(
        made.keys() <= more_read.vectors.get(model, {}).keys() for model, made in more.vectors.items()
    ):
        differences.append("vectors")
    return differences


def _copy_nameless_figures(source: Database, target: Database) -> None:
    """Add as much of the deleted sessions' figures as the target lacks."""
    there = {(row.owner, row.day): row.figures for row in target.list_figures() if row.session_id is None}
    for row in source.list_figures():
        pairs = zip(astuple(row.figures), astuple(there.get((row.owner, row.day), Figures())), strict=True)
        if row.session_id is None and (lacking := Figures(*(max(0, mine - its) for mine, its in pairs))):
            target.open_store(row.owner).add_figures(None, row.day, lacking)
