"""Storing originals: all or nothing to a reader, yet in short transactions.

What does not fit in one batch is written ahead, where no session holds it and so no reader finds it. The
last transaction writes the session and gives it the originals. If that never comes, the next call with the
same texts uses what was written, or else the next sweep removes it.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain, starmap

from hermes_mcp.errors import StoreError
from hermes_mcp.model.conversation import Original, Repeat
from hermes_mcp.store.encoding import pack, unpack
from hermes_mcp.store.pieces import cut_piece, number_pieces
from hermes_mcp.store.sqlite.batches import execute_over, split_batches
from hermes_mcp.store.sqlite.connections import Connections, Turns
from hermes_mcp.store.sqlite.indexing import index_later
from hermes_mcp.store.sqlite.pieces import BY_REFS, note_sound
from hermes_mcp.store.words import WORD_RULE, make_searchable

_LITTLE_CHARS = 32_000
_THREADS, _PIECES_IN_A_RUN = 2, 32
_WITH_ORIGINALS = "{rows} CROSS JOIN originals ON owner = ? AND ref = column1"
_WITH_PIECES = f"{_WITH_ORIGINALS} CROSS JOIN pieces ON original = originals.id AND number = column2"


@dataclass(frozen=True, slots=True)
class NewPiece:
    """A piece that is compressed before the write lock is taken, since other processes wait for that."""

    original: Original
    number: int
    body: bytes
    words: str | None
    """None if it has none, or if it is indexed later."""

    @property
    def is_searchable(self) -> bool:
        return self.original.kind != "media"

    def weigh(self) -> int:
        return len(self.body) + len(self.words or "")


@dataclass
class _Needs:
    """What it takes for some originals to be whole and sound."""

    pieces: list[tuple[str, int]] = field(default_factory=list)
    """The ref and the number of each, stored or not."""
    missing: list[tuple[Original, int]] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)
    """The ids of pieces that must make way."""

    @property
    def is_much(self) -> bool:
        """Whether the missing pieces are worth threads, and a later transaction for their words."""
        return sum(len(original.text) for original, _ in self.missing) > _LITTLE_CHARS


def archive(
    connections: Connections,
    owner: str,
    originals: Iterable[Original],
    mentioned: Collection[str],
    repeats: Sequence[Repeat],
    write_session: Callable[[sqlite3.Connection], int],
    finish: Callable[[sqlite3.Connection, int], None] = lambda connection, session: None,
) -> None:
    """Store or mend originals, and give them, the `mentioned` ones and the `repeats` to a session.

    `write_session` runs once, in the last transaction, and returns the session's key. `finish` runs in the
    same one, once the session holds the originals.
    """
    by_ref: dict[str, Original] = {}
    for original in originals:
        by_ref.setdefault(original.ref, original)
    with connections.connect() as connection:
        turns = Turns(connection)
        # A sweep takes away what was written ahead. Waiting for one to end is the last resort.
        for guard in (nullcontext, nullcontext, connections.lock_sweeping):
            with guard():
                needs = _find_needs(connection, owner, by_ref.values())
                last_batch = _write_ahead(turns, owner, needs)
                with turns.take():
                    add_pieces(connection, owner, last_batch)
                    if _are_stored(connection, owner, needs.pieces):
                        session = write_session(connection)
                        _hold(connection, owner, session, by_ref.values(), mentioned)
                        _add_repeats(connection, owner, session, repeats)
                        finish(connection, session)
                        if needs.is_much:
                            index_later(connections)
                        return
    raise StoreError("The originals were removed while they were being stored. Call again.")


def prepare_piece(original: Original, number: int, *, with_words: bool = True) -> NewPiece:
    text = cut_piece(original.text, number)
    body, has_words = pack(text), with_words and original.kind != "media"
    note_sound(original.ref, number, len(number_pieces(original.text)), body)
    return NewPiece(original, number, body, make_searchable(text) if has_words else None)


def _prepare_on_threads(missing: Sequence[tuple[Original, int]]) -> Iterator[NewPiece]:
    """Compress pieces on several cores, while the caller writes the first ones."""

    def prepare_run(start: int) -> list[NewPiece]:
        return [prepare_piece(*each, with_words=False) for each in missing[start : start + _PIECES_IN_A_RUN]]

    with ThreadPoolExecutor(_THREADS) as pool:
        yield from chain.from_iterable(pool.map(prepare_run, range(0, len(missing), _PIECES_IN_A_RUN)))


def _name_counted(original: Original) -> str | None:
    """Most counts are of the original itself, which the empty text says in less room."""
    return "" if original.counted == original.ref else original.counted


def add_pieces(connection: sqlite3.Connection, owner: str, batch: Sequence[NewPiece]) -> None:
    """Store those of the pieces that no other call has stored meanwhile, and index or list them."""
    newest = connection.execute("SELECT coalesce(max(id), 0) FROM pieces").fetchone()[0]
    execute_over(
        connection,
        "INSERT OR IGNORE INTO originals (owner, ref, tokens, searchable, counted) SELECT * FROM {rows}",
        [
            (owner, new.original.ref, new.original.tokens, new.is_searchable, _name_counted(new.original))
            for new in batch
        ],
    )
    execute_over(
        connection,
        f"""INSERT OR IGNORE INTO pieces (original, number, word_rule, body)
        SELECT id, column2, column3, column4 FROM {_WITH_ORIGINALS}""",
        [(new.original.ref, new.number, WORD_RULE if new.is_searchable else 0, new.body) for new in batch],
        owner,
    )
    execute_over(
        connection,
        f"INSERT INTO search (rowid, text) SELECT pieces.id, column3 FROM {_WITH_PIECES} WHERE pieces.id > ?",
        [(new.original.ref, new.number, new.words) for new in batch if new.words is not None],
        owner,
        newest,
    )
    execute_over(
        connection,
        f"INSERT INTO unindexed SELECT pieces.id FROM {_WITH_PIECES} WHERE pieces.id > ?",
        [(new.original.ref, new.number) for new in batch if new.is_searchable and new.words is None],
        owner,
        newest,
    )


def _discard_piece(connection: sqlite3.Connection, piece: int) -> None:
    """Remove a piece but not its words, which the next sweep loses by building the index anew."""
    connection.execute("DELETE FROM pieces WHERE id = ?", [piece])
    connection.execute("INSERT INTO unscrubbed (needs_new_index) VALUES (1)")


def _find_needs(connection: sqlite3.Connection, owner: str, originals: Collection[Original]) -> _Needs:
    query = f"SELECT ref, searchable FROM {_WITH_ORIGINALS}"
    known = dict(execute_over(connection, query, [[original.ref] for original in originals], owner))
    query = """SELECT number, pieces.id, body FROM originals JOIN pieces ON original = originals.id
        WHERE owner = ? AND ref = ?"""
    needs = _Needs()
    for original in originals:
        sound = set()
        if original.ref in known:
            for number, piece, body in connection.execute(query, [owner, original.ref]):
                if unpack(body) == cut_piece(original.text, number):
                    sound.add(number)
                else:
                    needs.damaged.append(piece)
        # A text that came both as an image and as words stays what it was first.
        is_searchable = known.get(original.ref, original.kind != "media")
        if is_searchable == (original.kind == "media"):
            original = replace(original, kind="result" if is_searchable else "media")
        for number in [0] if 0 in sound else number_pieces(original.text):
            needs.pieces.append((original.ref, number))
            if number not in sound:
                needs.missing.append((original, number))
    return needs


def _write_ahead(turns: Turns, owner: str, needs: _Needs) -> list[NewPiece]:
    """Write all but the last batch of the missing pieces, and return that."""
    for piece in needs.damaged:
        with turns.take() as connection:
            _discard_piece(connection, piece)
    batch: list[NewPiece] = []
    prepared = _prepare_on_threads(needs.missing) if needs.is_much else starmap(prepare_piece, needs.missing)
    for batch, is_last in split_batches(prepared, NewPiece.weigh):
        if not is_last:
            with turns.take() as connection:
                add_pieces(connection, owner, batch)
    return batch


def _are_stored(connection: sqlite3.Connection, owner: str, pieces: Sequence[tuple[str, int]]) -> bool:
    counts = execute_over(connection, f"SELECT count(*) FROM {_WITH_PIECES}", pieces, owner)
    return sum(row[0] for row in counts) == len(pieces)


def _hold(
    connection: sqlite3.Connection,
    owner: str,
    session: int,
    originals: Iterable[Original],
    mentioned: Collection[str],
) -> None:
    # A message that schema 3 or older stored without its speaker's name gains it.
    execute_over(
        connection,
        f"""INSERT INTO appearances SELECT column2, id, column3, column4, column5 FROM {_WITH_ORIGINALS}
        WHERE true ON CONFLICT (session, original) DO UPDATE SET source = excluded.source
        WHERE source = '' AND excluded.source != '' AND kind = excluded.kind AND step = excluded.step""",
        [(each.ref, session, each.kind, each.source, each.step) for each in originals],
        owner,
    )
    # Those that the session only points to must outlive the session that stored them.
    connection.execute(
        f"""INSERT OR IGNORE INTO appearances SELECT ?, original, kind, source, step FROM appearances
        WHERE original IN (SELECT id {BY_REFS})""",
        [session, owner, json.dumps(list(mentioned))],
    )


def _add_repeats(connection: sqlite3.Connection, owner: str, session: int, repeats: Sequence[Repeat]) -> None:
    execute_over(
        connection,
        f"""INSERT OR IGNORE INTO repeats SELECT session, id, column2, column3, column4 FROM {_WITH_ORIGINALS}
        CROSS JOIN appearances ON session = ? AND original = id AND (step, source) != (column2, column3)""",
        [(each.ref, each.step, each.source, each.kind) for each in repeats],
        owner,
        session,
    )
