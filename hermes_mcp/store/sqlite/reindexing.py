"""Two ways to rid the search index of deleted words, in short transactions while it stays in use.

The caller holds the lock on sweeping.
"""

from collections.abc import Iterator

from hermes_mcp.model.conversation import Original
from hermes_mcp.store.encoding import unpack
from hermes_mcp.store.pieces import LONGEST_PIECE, number_pieces
from hermes_mcp.store.sqlite.archiving import NewPiece, add_pieces, prepare_piece
from hermes_mcp.store.sqlite.batches import execute_over, split_batches
from hermes_mcp.store.sqlite.connections import Turns
from hermes_mcp.store.words import make_searchable

_MERGED_PAGES = 200
_NEXT_PIECE = "SELECT id, body FROM pieces WHERE id > ? AND word_rule ORDER BY id LIMIT 1"


def merge_index(turns: Turns) -> None:
    """Merge the index's segments into one, which drops the words that it was told to forget."""
    connection = turns.connection
    with turns.take():
        # With more, a few segments that others write meanwhile would end the merge before it is done.
        connection.execute("INSERT INTO search (search, rank) VALUES ('usermerge', 2)")
    pages = -_MERGED_PAGES  # a negative number starts a merge of everything, and a positive one goes on
    while True:
        before = connection.total_changes
        with turns.take():
            connection.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", [pages])
        if connection.total_changes - before < 2:  # how FTS5 says that it had nothing to do
            return
        pages = _MERGED_PAGES


def rebuild_index(turns: Turns) -> None:
    """Build a new index from the pieces, and put it in the place of the old one."""
    with turns.take() as connection:
        connection.execute("DROP TABLE IF EXISTS next_search")
        query = "SELECT sql FROM sqlite_master WHERE name = 'search'"
        arguments = connection.execute(query).fetchone()[0].partition("(")[2]
        connection.execute(f"CREATE VIRTUAL TABLE next_search USING fts5 ({arguments}")
    newest = 0
    while True:
        for batch, is_last in split_batches(_walk_words(turns, newest), lambda row: 2 * len(row[1])):
            newest = batch[-1][0] if batch else newest
            with turns.take():
                execute_over(connection, "INSERT INTO next_search (rowid, text) SELECT * FROM {rows}", batch)
                if is_last and not connection.execute(_NEXT_PIECE, [newest]).fetchall():
                    connection.execute("DELETE FROM unindexed")
                    connection.execute("DROP TABLE search")
                    connection.execute("ALTER TABLE next_search RENAME TO search")
                    return


def _walk_words(turns: Turns, piece: int) -> Iterator[tuple[int, str]]:
    """Yield the id and the words of each later piece. A damaged one has none."""
    while row := turns.connection.execute(_NEXT_PIECE, [piece]).fetchone():
        piece, text = row[0], unpack(row[1]) or ""
        if len(text) > LONGEST_PIECE:
            _cut_up(turns, piece, text)
        else:
            yield piece, make_searchable(text)


def _cut_up(turns: Turns, piece: int, text: str) -> None:
    """Replace a long text that schema 1 stored whole with its pieces."""
    query = """SELECT owner, ref, tokens FROM pieces JOIN originals ON originals.id = original
        WHERE pieces.id = ?"""
    for owner, ref, tokens in turns.connection.execute(query, [piece]).fetchall():
        original = Original(ref, text, tokens, "result", "", 0)
        prepared = (prepare_piece(original, number) for number in number_pieces(text))
        for batch, is_last in split_batches(prepared, NewPiece.weigh):
            with turns.take() as connection:
                add_pieces(connection, owner, batch)
                if is_last:
                    connection.execute("DELETE FROM pieces WHERE id = ?", [piece])
