"""Finding originals by their words."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from hermes_mcp.store.postgres.connections import Transaction
from hermes_mcp.store.postgres.stems import make_stems
from hermes_mcp.store.protocol import MOST_HOLDERS, Phrase

_REF = "(SELECT ref FROM originals WHERE id = original)"
_HAS_RUNS = "NOT EXISTS (SELECT FROM unnest({}) AS run WHERE strpos(' ' || stems || ' ', run) = 0)"
# The session's rows are read once, and not through the index, whose cost grows with the whole store.
# `strip` unpacks a row's terms, which each phrase would otherwise do again.
_IN_SESSION = f"""WITH held AS MATERIALIZED (
        SELECT original, strip(terms) AS terms, stems FROM appearances,
        LATERAL (SELECT terms, stems FROM words WHERE words.original = appearances.original OFFSET 0) AS own
        WHERE session = $1),
    sought AS MATERIALIZED (
        SELECT number, query::tsquery, string_to_array(runs, '|') AS runs
        FROM unnest($2::text[], $3::text[]) WITH ORDINALITY AS given (query, runs, number))
    SELECT {_REF}, array_agg(number) FROM held, sought
    WHERE CASE WHEN terms @@ query THEN cardinality(runs) = 0 OR {_HAS_RUNS.format("runs")} END
    GROUP BY original"""
_HOLDERS = "SELECT DISTINCT original FROM words WHERE owner = $1 AND terms @@ $2::tsquery ORDER BY 1 DESC"
_STEMS_IN_ALL = f"SELECT {_REF} FROM ({_HOLDERS} LIMIT {MOST_HOLDERS}) AS newest"
# Sorted first, so that the stems of older holders need not be read once there are enough.
_RUNS_IN_ALL = f"""SELECT {_REF} FROM ({_HOLDERS} OFFSET 0) AS holders WHERE EXISTS (
        SELECT FROM words WHERE words.original = holders.original
        AND {_HAS_RUNS.format("string_to_array($3, '|')")} OFFSET 0)
    ORDER BY original DESC LIMIT {MOST_HOLDERS}"""


@dataclass(frozen=True)
class Sought:
    """A phrase as the database looks for it."""

    query: str
    """The tsquery of its stems."""
    runs: str
    """Each run of stems that must stand in a row, with the spaces around it. Bars stand between them."""


def spell_phrases(phrases: Collection[Phrase]) -> dict[Phrase, Sought]:
    """Spell the phrases that have any word. A stem has no ASCII sign, so none is syntax."""
    parts = {each: each.text.split() if each.held == "scattered" else [each.text] for each in phrases}
    stems = iter(make_stems([part for some in parts.values() for part in some]))
    spelled = {}
    for phrase, some in parts.items():
        if runs := list(filter(None, islice(stems, len(some)))):
            is_start = phrase.held == "as_start"
            query = " & ".join(f"'{stem}'" for run in runs for stem in run.split()) + ":*" * is_start
            patterns = (f" {run}{'' if is_start else ' '}" for run in runs if " " in run)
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
    def find(each: Sought) -> list[tuple[str]]:
        if each.runs:
            return transaction.run(_RUNS_IN_ALL, owner, each.query, each.runs)
        return transaction.run(_STEMS_IN_ALL, owner, each.query)

    return {phrase: {ref for (ref,) in find(each)} for phrase, each in sought.items()}
