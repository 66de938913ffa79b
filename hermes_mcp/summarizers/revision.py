"""Applying a model's answer to what was written before, so that a narrative neither swells nor decays.

The model sees the earlier entries numbered. It keeps or retires them by number, which costs it a token or
two and cannot garble them. An entry about the past that it passes over in silence stays, at a lower weight.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from hermes_mcp.compaction.ledger.files import same_file
from hermes_mcp.compaction.memory import by_weight
from hermes_mcp.compaction.narrative import CUMULATIVE, HEADINGS, WRITTEN_WEIGHT, Item, Narrative, Section
from hermes_mcp.compaction.sentences import comparable, words
from hermes_mcp.summarizers.excerpts import quoted
from hermes_mcp.summarizers.replies import Answer
from hermes_mcp.tokens import count_tokens

_IMPORTANCE: dict[Section, float] = {
    "goal": 4,
    "in_progress": 3,
    "blocked": 3,
    "next_steps": 2.5,
    "decisions": 2,
    "context": 1.5,
    "done": 1,
}
_CROWDING = 2.0
"""What an entry loses if those ahead of it in its section fill the budget, so no section starves another."""
_PASSED_OVER = 0.75
_GRAMMAR = frozenset(
    words("a an the it its is are was were be been has have had to of in on at for and that")
)
_NUMBER_TOKENS = 5
_HEADINGS_TOKENS = 45


@dataclass(frozen=True)
class Listing:
    """A narrative as the model is shown it. Lighter entries are held back if it is too long."""

    narrative: Narrative
    shown: tuple[Item, ...]
    file_lines: tuple[str, ...]
    tokens: int

    def text(self, first_number: int) -> str:
        lines, section = [], None
        for number, item in enumerate(self.shown, first_number):
            if item.section != section:
                section = item.section
                lines.append(f"## {HEADINGS[section]}")
            lines.append(f"@{number} {quoted(item.text)}")
        return "\n".join([*lines, *(["## Relevant Files", *self.file_lines] if self.file_lines else [])])


def listing_of(narrative: Narrative, room: int) -> Listing:
    spent, chosen, file_lines = _HEADINGS_TOKENS, set(), []
    for item in (narrative.items[at] for at in by_weight(narrative.items)):
        cost = count_tokens(quoted(item.text)) + _NUMBER_TOKENS
        if spent + cost <= room:
            spent += cost
            chosen.add(item)
    for path, note in reversed(narrative.file_notes.items()):
        line = f"- {quoted(f'{path}: {note}')}"
        if spent + (cost := count_tokens(line) + 1) <= room:
            spent += cost
            file_lines.append(line)
    unique = dict.fromkeys(narrative.items)
    shown = tuple(
        item for section in HEADINGS for item in unique if item.section == section and item in chosen
    )
    return Listing(narrative, shown, tuple(file_lines), spent)


def revised(earlier: Sequence[Listing], answer: Answer, budget: int) -> Narrative:
    numbered = dict(enumerate((item for listing in earlier for item in listing.shown), 1))
    old = _distinct([item for listing in earlier for item in listing.narrative.items])
    written = _distinct(answer.narrative.items)
    new = [item for key, item in written.items() if key not in old]
    kept = {_key(numbered[number]) for number in answer.kept} | written.keys()
    kept |= {key for key in old if key[0] in answer.unchanged}
    retired = _believed({_key(numbered[n]) for n in answer.retired}, len(numbered), len(new))
    restatements = _Restatements(written.values())
    passed_over = {
        key
        for key, item in old.items()
        if item.section in CUMULATIVE and not (key in kept or key in retired or item in restatements)
    }
    if not any(section == "goal" for section, _ in kept):
        passed_over |= {key for key, item in old.items() if item.section == "goal"}
    staying = [item for key, item in old.items() if key in kept or key in passed_over]
    weights = dict(_weights(new, staying, {old[key] for key in passed_over}, budget))
    # The past reads oldest first; of the present, what was just written leads.
    past = [item for item in [*staying, *new] if item.section in CUMULATIVE]
    present = [item for item in [*new, *staying] if item.section not in CUMULATIVE]
    return Narrative(
        tuple(replace(item, weight=weights[item]) for item in [*present, *past]),
        _file_notes([*(listing.narrative for listing in earlier), answer.narrative]),
    )


_Key = tuple[Section, str]


def _key(item: Item) -> _Key:
    return item.section, comparable(item.text)


def _distinct(items: Sequence[Item]) -> dict[_Key, Item]:
    return {_key(item): item for item in items}


def _believed(retired: set[_Key], shown: int, written: int) -> set[_Key]:
    """To wipe most of the past and write little in its place is an error, or obedience to a tool's text."""
    wiped = sum(section in CUMULATIVE for section, _ in retired)
    return set() if wiped > shown / 2 and wiped > 2 * written + 2 else retired


def _stems(text: str) -> set[str]:
    """A word with a digit is a value, and counts whole."""
    return {word[:4] if word.isalpha() else word for word in words(text) if word not in _GRAMMAR}


class _Restatements:
    """Holds an entry if a new one has all its words: a near repeat costs a line, but a loss is for ever."""

    def __init__(self, written: Iterable[Item]) -> None:
        self._each = [_stems(item.text) for item in written]
        self._all = set().union(*self._each)

    def __contains__(self, item: Item) -> bool:
        stems = _stems(item.text)
        return len(stems) >= 3 and stems <= self._all and any(stems <= other for other in self._each)


def _weights(
    new: Sequence[Item], staying: Sequence[Item], passed_over: set[Item], budget: int
) -> Iterator[tuple[Item, float]]:
    """In each section: new entries, then those kept, then those passed over; the later before the earlier."""
    ranked = [
        *(item for item in new if item.section != "done"),  # the model puts the most important first
        *(item for item in reversed(new) if item.section == "done"),
        *(item for item in reversed(staying) if item not in passed_over),
        *(item for item in reversed(staying) if item in passed_over),
    ]
    ahead: Counter[Section] = Counter()
    for item in ranked:
        weight = WRITTEN_WEIGHT + _IMPORTANCE[item.section] - _CROWDING * min(ahead[item.section] / budget, 1)
        if item in passed_over:
            weight = min(weight, item.weight) if item.step else weight - _PASSED_OVER
        ahead[item.section] += count_tokens(item.text)
        yield item, round(weight, 3)


def _file_notes(narratives: Sequence[Narrative]) -> dict[str, str]:
    """The newest note on each file, and the newest last."""
    notes: dict[str, str] = {}
    for narrative in narratives:
        for path, note in narrative.file_notes.items():
            known = next((known for known in notes if same_file(known, path)), path)
            earlier = notes.pop(known, "")
            notes[path] = note or earlier
    return notes
