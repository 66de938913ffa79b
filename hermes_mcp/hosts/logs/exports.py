"""Files that hold many conversations: listing them, and taking the one that a person names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.json_values import Fault, Value
from hermes_mcp.hosts.logs.reader import ExportReader, Heading, Record, Transcript
from hermes_mcp.hosts.logs.records import report_damage
from hermes_mcp.hosts.logs.sizes import Sizes
from hermes_mcp.results import Notice
from hermes_mcp.text.redaction import redact

_TITLE_CHARS = 200
_NAME_CHARS = 40
_SHORTEST_ID_START = 6
_LISTING_BYTES = 200
"""About what a listing takes in memory, beside its texts."""
_ADDRESS = re.compile(r"https?://[^?#]*/([^/?#]+)/?(?:[?#].*)?")
_TYPED_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
"""What a keyboard has in place of the quotes and dashes in a model's titles."""


@dataclass(frozen=True, slots=True)
class Listing:
    """One conversation of an export, as a person chooses it."""

    id: str
    """Unique in its file."""
    title: str
    changed: datetime | None
    size: int


class ChoiceError(InputError):
    """No single conversation was named. `candidates` are those to choose from, the last changed first."""

    def __init__(self, problem: str, candidates: Sequence[Listing]) -> None:
        super().__init__(f"{problem} Choose one with `hermes-mcp compress FILE --conversation TITLE-OR-ID`.")
        self.problem = problem
        self.candidates = sorted(candidates, key=lambda one: -one.changed.timestamp() if one.changed else 0)


def read_export(
    host: ExportReader, values: Iterable[Value], faults: Sequence[Fault], sizes: Sizes, wanted: str | None
) -> Transcript:
    """Read the conversation that `wanted` names best, or the only one. No other is kept in memory."""
    listings: list[Listing] = []
    matches: list[Listing] = []
    ids: Counter[str] = Counter()
    chosen: Record = {}
    best, unread = 1, 0
    # One file of a split export may be an empty array.
    for number, value in enumerate((value for value in values if value.data != []), 1):
        if not (isinstance(value.data, dict) and host.recognizes(value.data)):
            unread += 1
            continue
        listing = _make_listing(host.describe(value.data), value.size, number, ids)
        sizes.count_kept(_LISTING_BYTES + len(listing.id) + len(listing.title))
        listings.append(listing)
        rank = _rank_match(listing, wanted) if wanted else 1
        if rank > best or (rank == best and not matches):
            best, matches, chosen = rank, [listing], value.data
        elif rank == best:
            matches.append(listing)
    gaps = [damage.message for damage in report_damage(faults)]
    if unread:
        gaps.append(f"Left out what is no {host.name} conversation ({unread:,} in all).")
    if not matches:
        problem = f"No conversation in {sizes.name} matches {wanted!r} by its id or its title."
        raise ChoiceError(" ".join([problem, *gaps]), listings)
    if len(matches) > 1:
        which = f" that match {wanted!r}" if wanted else ""
        problem = f"{sizes.name} holds {len(matches):,} conversations{which}."
        raise ChoiceError(" ".join([problem, *gaps]), matches)
    read = host.read(chosen)
    return replace(read, warnings=[*(Notice("damaged_log", gap) for gap in gaps), *read.warnings])


def _make_listing(heading: Heading, size: int, number: int, ids: Counter[str]) -> Listing:
    own = heading.id or str(number)
    ids[own] += 1
    title = " ".join(heading.title[:_TITLE_CHARS].split())
    return Listing(own if ids[own] == 1 else f"{own}~{ids[own]}", title, heading.changed, size)


def _rank_match(listing: Listing, wanted: str) -> int:
    """Rank an id or a chat's address above a whole title, and that above a part of either. 0 is no match."""
    wanted = wanted.strip()
    if listing.id == (address[1] if (address := _ADDRESS.fullmatch(wanted)) else wanted):
        return 3
    words, title = _fold(wanted), _fold(listing.title)
    if words == title:
        return 2
    if wanted.isdecimal() and listing.id.isdecimal():  # among numbered ones, a number is meant as an id
        return 0
    return int(words in title or (len(wanted) >= _SHORTEST_ID_START and listing.id.startswith(wanted)))


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_TYPED_SIGNS).split())


def name_session(title: str, unique: str) -> str:
    """Name a session so that a person knows it: the title's first words, and the start of an id."""
    return "-".join(filter(None, [_make_slug(redact(title[:1_000])), _make_slug(unique[:8])]))


def _make_slug(text: str) -> str:
    words = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text.lower()).split()
    slug = "-".join(words)
    return slug if len(slug) <= _NAME_CHARS else slug[: _NAME_CHARS + 1].rsplit("-", 1)[0][:_NAME_CHARS]
