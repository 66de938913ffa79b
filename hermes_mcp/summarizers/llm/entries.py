"""Applying a model's answer to what was written before, so that a narrative neither swells nor decays.

The model sees the earlier entries numbered. It keeps or retires them by number, which costs it a token or
two and cannot garble them. An entry about the past that it passes over in silence stays, at a lower weight.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from hermes_mcp.model.memory import CUMULATIVE, HEADINGS, WRITTEN_WEIGHT, Item, Narrative, Section, rank_items
from hermes_mcp.summarizers.llm.chunks import quote_text
from hermes_mcp.summarizers.llm.replies import Answer
from hermes_mcp.summary.files import is_same_file
from hermes_mcp.text.language import normalize, split_words
from hermes_mcp.text.tokens import count_tokens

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
    split_words("a an the it its is are was were be been has have had to of in on at for and that")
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

    def render(self, first_number: int) -> str:
        lines, section = [], None
        for number, item in enumerate(self.shown, first_number):
            if item.section != section:
                section = item.section
                lines.append(f"## {HEADINGS[section]}")
            lines.append(f"@{number} {quote_text(item.text)}")
        return "\n".join([*lines, *(["## Relevant Files", *self.file_lines] if self.file_lines else [])])


def make_listing(narrative: Narrative, room: int) -> Listing:
    spent, chosen, file_lines = _HEADINGS_TOKENS, set(), []
    for item in (narrative.items[at] for at in rank_items(narrative.items)):
        cost = count_tokens(quote_text(item.text)) + _NUMBER_TOKENS
        if spent + cost <= room:
            spent += cost
            chosen.add(item)
    for path, note in reversed(narrative.file_notes.items()):
        line = f"- {quote_text(f'{path}: {note}')}"
        if spent + (cost := count_tokens(line) + 1) <= room:
            spent += cost
            file_lines.append(line)
    unique = dict.fromkeys(narrative.items)
    shown = tuple(
        item for section in HEADINGS for item in unique if item.section == section and item in chosen
    )
    return Listing(narrative, shown, tuple(file_lines), spent)


def apply_answer(earlier: Sequence[Listing], answer: Answer, budget: int) -> Narrative:
    """Merge a model's answer with the entries that it was shown."""
    numbered = dict(enumerate((item for listing in earlier for item in listing.shown), 1))
    old = _index_items([item for listing in earlier for item in listing.narrative.items])
    written = _index_items(answer.narrative.items)
    new = [item for key, item in written.items() if key not in old]
    kept = {_make_key(numbered[number]) for number in answer.kept} | written.keys()
    kept |= {key for key in old if key[0] in answer.unchanged}
    retired = _filter_retirements({_make_key(numbered[n]) for n in answer.retired}, len(numbered), len(new))
    restatements = _Restatements(written.values())
    passed_over = {
        key
        for key, item in old.items()
        if item.section in CUMULATIVE and not (key in kept or key in retired or item in restatements)
    }
    if not any(section == "goal" for section, _ in kept):
        passed_over |= {key for key, item in old.items() if item.section == "goal"}
    staying = [item for key, item in old.items() if key in kept or key in passed_over]
    weights = dict(_weigh_items(new, staying, {old[key] for key in passed_over}, budget))
    # The past reads oldest first; of the present, what was just written leads.
    past = [item for item in [*staying, *new] if item.section in CUMULATIVE]
    present = [item for item in [*new, *staying] if item.section not in CUMULATIVE]
    return Narrative(
        tuple(replace(item, weight=weights[item]) for item in [*present, *past]),
        _merge_file_notes([*(listing.narrative for listing in earlier), answer.narrative]),
    )


_Key = tuple[Section, str]


def _make_key(item: Item) -> _Key:
    return item.section, normalize(item.text)


def _index_items(items: Sequence[Item]) -> dict[_Key, Item]:
    return {_make_key(item): item for item in items}


def _filter_retirements(retired: set[_Key], shown: int, written: int) -> set[_Key]:
    """Return the retirements to carry out.

    To wipe most of the past and write little in its place is an error, or obedience to a tool's text.
    """
    wiped = sum(section in CUMULATIVE for section, _ in retired)
    return set() if wiped > shown / 2 and wiped > 2 * written + 2 else retired


def _find_stems(text: str) -> set[str]:
    """Find the stems of a text's words. A word with a digit is a value, and counts whole."""
    return {word[:4] if word.isalpha() else word for word in split_words(text) if word not in _GRAMMAR}


class _Restatements:
    """The old entries that new ones say again.

    Holds an entry if a new one has all its words: a near repeat costs a line, but a loss is for ever.
    """

    def __init__(self, written: Iterable[Item]) -> None:
        self._each = [_find_stems(item.text) for item in written]
        self._all = set().union(*self._each)

    def __contains__(self, item: Item) -> bool:
        stems = _find_stems(item.text)
        return len(stems) >= 3 and stems <= self._all and any(stems <= other for other in self._each)


def _weigh_items(
    new: Sequence[Item], staying: Sequence[Item], passed_over: set[Item], budget: int
) -> Iterator[tuple[Item, float]]:
    """Give each entry its weight.

    In each section: new entries, then those kept, then those passed over; the later before the earlier.
    """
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


def _merge_file_notes(narratives: Sequence[Narrative]) -> dict[str, str]:
    """Keep the newest note on each file, and the newest last."""
    notes: dict[str, str] = {}
    for narrative in narratives:
        for path, note in narrative.file_notes.items():
            known = next((known for known in notes if is_same_file(known, path)), path)
            earlier = notes.pop(known, "")
            notes[path] = note or earlier
    return notes
