"""Search by words: which originals hold each word of a query, and what that is worth."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hermes_mcp.search import weights
from hermes_mcp.search.query import Query, Word, list_parts
from hermes_mcp.search.scope import SPOKEN, Scope
from hermes_mcp.store.protocol import MOST_HOLDERS, Entry, Phrase
from hermes_mcp.text.language import split_words

Holders = defaultdict[Phrase, set[str]]

_RARE = 3
"""A word with fewer holders may be a compound, whose parts are then looked for."""
_MOST_COMPOUNDS, _LONGEST_COMPOUND = 4, 40
_SHORTEST_LABEL = 4
_MOST_CONTAINING, _SCANNED_TOGETHER = 60, 100


@dataclass
class Matches:
    """What a query's words earn for the originals that hold them."""

    earnings: dict[Word, dict[str, float]] = field(default_factory=dict)
    """By ref. The earnings of an original that has every word add up to about 1."""
    speakers: set[str] = field(default_factory=set)
    """The names of the speakers whom the query names."""
    verbatim: set[str] = field(default_factory=set)
    """The refs that may hold the query, or an identifier in it, as it was written."""

    def add_up(self) -> dict[str, float]:
        scores: defaultdict[str, float] = defaultdict(float)
        for earned in self.earnings.values():
            for ref, worth in earned.items():
                scores[ref] += worth
        return scores


def match_words(query: Query, scope: Scope) -> Matches:
    literals = [Phrase(text) for text in (query.text, *query.identifiers)] if query.words else []
    holders: Holders = defaultdict(
        set, scope.find_holders({*literals, *(word.phrase for word in query.words)})
    )
    words = [*query.words, *_widen(query, scope, holders)]
    skimmed = scope.skim(scope.sample) if any(word.stem for word in words) else {}
    lowered = {entry.ref: text.lower() for entry, text in skimmed.items()}
    tools = [(entry.ref, entry.tool.lower()) for entry in scope.sample if entry.kind == "result"]
    names = {entry.source for entry in scope.sample if entry.kind in SPOKEN and entry.source}
    matches = Matches(verbatim={ref for phrase in literals for ref in holders[phrase]})
    size, whole = len(scope.sample), 0.0
    for word in words:
        sources = [(holders[form], share) for form, share in word.forms]
        if len(label := word.stem or word.text) >= _SHORTEST_LABEL:
            sources.append(({ref for ref, tool in tools if label in tool}, weights.LABEL))
        if word.stem:
            sources.append(({ref for ref, text in lowered.items() if word.stem in text}, weights.INSIDE))
        factor = weights.MENTION if word.text in query.roles else 1
        if named := {name for name in names if word.text in (*split_words(name), name.lower())}:
            matches.speakers |= named
            said = {entry.ref for entry in scope.sample if entry.kind in SPOKEN and entry.source in named}
            sources, factor = [(said, 1), *sources], weights.MENTION
        matches.earnings[word] = _weigh(sources, size, factor)
        absent = weights.ABSENT * factor * word.forms[0][1] * weights.weigh_rarity(0, size)
        whole += max(matches.earnings[word].values(), default=absent)
    for earned in matches.earnings.values():
        for ref in earned:
            earned[ref] /= whole
    return matches


def _weigh(sources: Iterable[tuple[set[str], float]], size: int, factor: float) -> dict[str, float]:
    """Give each holder the worth of the nearest form that it has. A form is as common as all up to it."""
    earned: dict[str, float] = {}
    for refs, share in sources:
        if new := refs.difference(earned):
            earned |= dict.fromkeys(new, factor * share * weights.weigh_rarity(len(earned) + len(new), size))
    return earned


def _widen(query: Query, scope: Scope, holders: Holders) -> Iterator[Word]:
    """Add the holders of the words' other forms, and yield the parts that occur of any compounds."""
    counts = {word: len(holders[word.phrase]) for word in query.words}
    forms = {form for word, count in counts.items() if count < MOST_HOLDERS for form, _ in word.forms}
    rare = [word for word, count in counts.items() if count < _RARE and len(word.text) <= _LONGEST_COMPOUND]
    compounds = sorted(rare, key=lambda word: -len(word.text))[:_MOST_COMPOUNDS]
    sides = [(word, side) for word in compounds for side in list_parts(word)]
    wanted = forms.union(*(side for _, side in sides)).difference(holders)
    found = [word.phrase for word, count in counts.items() if count and " " not in word.text]
    together = Phrase(" ".join(phrase.text for phrase in found), "scattered")
    if scope.session_id is None and len(found) > 1 and max(counts.values()) >= MOST_HOLDERS:
        wanted.add(together)  # common words were cut short, and may meet further back
    if wanted:
        holders |= scope.find_holders(wanted)
    for phrase in found:
        holders[phrase] |= holders[together]
    for word, side in sides:
        known = set().union(*(holders[form] for form, _ in word.forms))
        if part := next((part for part in side if holders[part] - known), None):
            yield Word(part.text, ((part, weights.PART),))


def find_containing(fragment: str, scope: Scope) -> list[Entry]:
    """Read through a session for the newest originals that hold a text in any case, also inside a word."""
    lowered, found = fragment.lower(), []
    for start in range(0, len(scope.sample), _SCANNED_TOGETHER):
        entries = {entry.ref: entry for entry in scope.sample[start : start + _SCANNED_TOGETHER]}
        texts = scope.store.read_texts(entries)  # not through the scope, which would keep them all
        found += [entry for ref, entry in entries.items() if lowered in texts.get(ref, "").lower()]
        if len(found) >= _MOST_CONTAINING:
            break
    return found[:_MOST_CONTAINING]
