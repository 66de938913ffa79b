"""Finding originals by their words."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.postgres.stems import make_stems
from hermes_mcp.store.protocol import MOST_HOLDERS, Phrase

# The session's rows are read once, and not through the index, whose cost grows with the whole store.
# `strip` unpacks a row's terms, which each phrase would otherwise do again.
_IN_SESSION = """WITH held AS MATERIALIZED (
        SELECT original, strip(terms) AS terms, stems FROM appearances,
        LATERAL (SELECT terms, stems FROM words WHERE words.original = appearances.original OFFSET 0) AS own
        WHERE session = $1),
    sought AS MATERIALIZED (
        SELECT number, query::tsquery, string_to_array(runs, '|') AS runs
        FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS given (query, runs, number))
    SELECT (SELECT ref FROM originals WHERE id = original), array_agg(number) FROM held, sought
    WHERE CASE WHEN terms @@ query THEN runs = '{}' OR ' ' || stems || ' ' LIKE ALL (runs) END
    GROUP BY original"""
_IN_ALL = """SELECT (SELECT ref FROM originals WHERE id = original) FROM (
    SELECT DISTINCT original FROM words WHERE owner = $1 AND terms @@ $2::tsquery
        AND ($3 = '' OR ' ' || stems || ' ' LIKE ALL (string_to_array($3, '|')))
    ORDER BY original DESC LIMIT $4) AS newest"""


@dataclass(frozen=True)
class Sought:
    """A phrase as the database looks for it."""

    query: str
    """The tsquery of its stems."""
    runs: str
    """A LIKE pattern for each run of stems that must stand in a row, with bars between them."""


def spell_phrases(phrases: Collection[Phrase]) -> dict[Phrase, Sought]:
    """Spell the phrases that have any word. A stem holds no sign that is syntax in a tsquery or a pattern."""
    parts = {each: each.text.split() if each.held == "scattered" else [each.text] for each in phrases}
    stems = iter(make_stems([part for some in parts.values() for part in some]))
    spelled = {}
    for phrase, some in parts.items():
        if runs := list(filter(None, islice(stems, len(some)))):
            is_start = phrase.held == "as_start"
            query = " & ".join(f"'{stem}'" for run in runs for stem in run.split()) + ":*" * is_start
            patterns = (f"% {run}{'' if is_start else ' '}%" for run in runs if " " in run)
            spelled[phrase] = Sought(query, "|".join(patterns))
    return spelled


def find_in_session(
    transaction: Transaction, session: int, sought: dict[Phrase, Sought]
) -> dict[Phrase, set[str]]:
    holders: list[set[str]] = [set() for _ in sought]
    queries, runs = [each.query for each in sought.values()], [each.runs for each in sought.values()]
    for ref, numbers in transaction.run(_IN_SESSION, session, queries, runs):
        for number in numbers:
            holders[number - 1].add(ref)
    return dict(zip(sought, holders, strict=True))


def find_in_all(transaction: Transaction, owner: str, sought: dict[Phrase, Sought]) -> dict[Phrase, set[str]]:
    return {
        phrase: {row[0] for row in transaction.run(_IN_ALL, owner, each.query, each.runs, MOST_HOLDERS)}
        for phrase, each in sought.items()
    }
