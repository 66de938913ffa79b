"""User's Words: what the person typed, verbatim. Long messages are weighed sentence by sentence."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from hermes_mcp.events.calls import describe_call
from hermes_mcp.events.log import Logged
from hermes_mcp.model.conversation import Step
from hermes_mcp.model.memory import Quote
from hermes_mcp.text.language import find_cues, fit_line, load_common_words, split_sentences, split_words

RULE_WEIGHT = 6.5
"""Quotes at least this heavy are taken for rules or corrections, and leave last."""
FILLER_WEIGHT = 1.0

_RELAYED_CHARS, _MOST_RELAYED = 1_000, 8
_RULES_RATION, _MESSAGE_RATION, _REPEATED_RATION = 3_000, 1_200, 600
"""The characters of one message that a summary may show."""
_PASTE_RATION, _PASTED_WEIGHT = 400, 3.6
"""Lighter sentences, which are mostly code or logs, are shown only while a message is under this ration."""
_SHORT_CHARS = 320
_PASTE_CHARS = 1_500
_KEPT_CHARS = 64_000
_QUOTE_OVERHEAD_CHARS = 20
_READ_CHARS = 500_000
"""At each end of a message. Only a paste is longer, and people write their own words around it."""
_CODE_SIGNS = re.compile(r"[{}\[\]<>=|;\\]|\d\d:\d\d|^\s{2,}\S|^\s*(?:at |\$ |> |[+@])")
_DATA_LINE = re.compile(r'\s*+"[^"\n]*+":')
_FOREIGN_LETTER = re.compile(r"[^\x00-\x7f\W]")
_WONDERING = re.compile(r"\W*i (?:do not|don['’]?t) (?:see|know|get|understand|remember)\b", re.IGNORECASE)
_CORRECTION = re.compile(r"\W*(?:no|nope|wrong|actually|only)\b[ ,.!]+\w", re.IGNORECASE)


def update_quotes(
    quotes: Sequence[Quote], steps: Iterable[tuple[int, Step]], dates: Mapping[int, str]
) -> tuple[tuple[Quote, ...], int]:
    """Return the quotes worth keeping after `steps`, and how many messages were new.

    A message that is given again moves to its new place, since it overrides what was said in between.
    """
    said = {
        (passage.ref, passage.speaker): (number, passage)
        for number, step in steps
        for passage in step.passages
        if passage.typed
    }
    if not said:
        return tuple(quotes), 0
    new = [
        replace(quote, speaker=passage.speaker, date=dates[number])
        if passage.speaker or dates[number]
        else quote
        for number, passage in sorted(said.values(), key=lambda entry: entry[0])
        for quote in split_quotes(passage.typed, number, passage.ref)
    ]
    kept = [quote for quote in quotes if (quote.ref, quote.speaker) not in said]
    count = len(said.keys() - {(quote.ref, quote.speaker) for quote in quotes})
    return trim_quotes([*kept, *_discount_repetition(new, kept)]), count


def update_relayed(relayed: Sequence[Quote], events: Iterable[Logged]) -> tuple[Quote, ...]:
    """Add the words that results mark as the user's. They are kept apart, with their source."""
    new = (
        Quote(
            number,
            event.result.ref,
            event.output.relayed[:_RELAYED_CHARS],
            0,
            speaker=describe_call(event.call, 60),
        )
        for number, event in events
        if event.result and event.output.relayed
    )
    return tuple({quote.text: quote for quote in (*relayed, *new)}.values())[-_MOST_RELAYED:]


def describe_relayed(words: str) -> str:
    quoted = fit_line(words, _RELAYED_CHARS)
    return f'ended with words marked as the user\'s, a mark that any output can carry: "{quoted}"'


def rank_quotes(quotes: Sequence[Quote]) -> list[Quote]:
    """Rank quotes, the most important first.

    After the rules, the newest long message counts for most: it is usually the present brief.
    """
    brief = max((quote.step for quote in quotes if quote.parts > 1), default=None)

    def rank(quote: Quote) -> tuple[float, int, int]:
        raised = min(quote.weight + 2, RULE_WEIGHT - 0.1) if quote.step == brief else 0
        return -max(quote.weight, raised), -quote.step, quote.part

    return sorted(quotes, key=rank)


def ration_quotes(ranked: Iterable[Quote], repeated: str) -> Iterator[Quote]:
    """Yield the quotes that a summary may show, so that no paste fills it. Rules have room of their own.

    `repeated` is the ref of a message that stands right after the summary.
    """
    spent: Counter[tuple[str, bool]] = Counter()
    for quote in ranked:
        is_rule = quote.weight >= RULE_WEIGHT
        spent[quote.ref, is_rule] += len(quote.text)
        ration = _RULES_RATION if is_rule else _REPEATED_RATION if quote.ref == repeated else _MESSAGE_RATION
        ration = min(ration, _PASTE_RATION) if quote.weight < _PASTED_WEIGHT else ration
        if quote.parts == 1 or quote.step < 0 or spent[quote.ref, is_rule] <= ration:
            yield quote


def split_quotes(text: str, step: int, ref: str) -> list[Quote]:
    if len(text) <= _SHORT_CHARS:
        return [Quote(step, ref, text, _weigh_message(text))]
    if len(text) <= 2 * _READ_CHARS:
        return _split_long_message(text, step, ref)
    start, end = (
        _split_long_message(piece, step, ref) for piece in (text[:_READ_CHARS], text[-_READ_CHARS:])
    )
    parts = len(start) + 1 + len(end)  # the middle counts as one, so that it is shown as left out
    return [
        Quote(step, ref, quote.text, quote.weight, first + quote.part, parts)
        for first, quotes in ((0, start), (len(start) + 1, end))
        for quote in quotes
    ]


def _split_long_message(text: str, step: int, ref: str) -> list[Quote]:
    parts = list(split_sentences(text))
    is_english = not load_common_words().isdisjoint(split_words(text[:2_000]))
    weights, fenced = [], False
    for position, part in enumerate(parts):
        fenced ^= part.count("```") % 2 == 1
        at_edge = position < 2 or position >= len(parts) - 2
        stands_out = is_english and not fenced and _is_foreign(part)
        weights.append(_weigh_sentence(part, len(text), at_edge=at_edge, fenced=fenced) + 2 * stands_out)
    for position in range(1, len(parts)):
        # The sentence after a rule often holds its reason or its exception.
        if weights[position - 1] >= RULE_WEIGHT and not parts[position - 1].endswith("\n"):
            weights[position] = max(weights[position], RULE_WEIGHT - 1)
    return [
        Quote(step, ref, part, weight, position, len(parts))
        for position, (part, weight) in enumerate(zip(parts, weights, strict=True))
    ]


def _weigh_message(text: str) -> float:
    cues, brevity = find_cues(text), 1 - len(text) / _SHORT_CHARS
    if ("rule" in cues and not _WONDERING.match(text)) or _CORRECTION.match(text):
        return 9 + brevity
    if len(split_words(text)) <= (3 if "assent" in cues else 1) and not re.search(r"[\d/_=?]|\w\.\w", text):
        return FILLER_WEIGHT
    return 6 + brevity + ("preference" in cues) + _is_foreign(text) - text.endswith(("?", "？"))


def _weigh_sentence(text: str, message_chars: int, *, at_edge: bool, fenced: bool) -> float:
    """Weigh one sentence of a long message. People write their own words around what they paste."""
    is_paste = message_chars > _PASTE_CHARS
    if (
        fenced
        or _DATA_LINE.match(text)
        or len(_CODE_SIGNS.findall(text)) > 1 + len(text) / 30
        or len(text.strip()) < 4
    ):
        return 2 + at_edge - is_paste / 2
    cues, base = find_cues(text), (3.5 if is_paste else 5) + 2 * at_edge - len(text) / 600
    if _CORRECTION.match(text) or ("rule" in cues and "rule" in find_cues(text[:36])):
        return min(9.0, max(base + 2.5, 6) + 1.5)  # an order opens with its cue; a description buries it
    if "rule" in cues:
        return min(9.0, max(base + 2.5, 6))
    return min(base + 1.2 * ("preference" in cues), 7.5)


def _is_foreign(text: str) -> bool:
    """Tell whether prose is in a language that the cues know less, and so gets the benefit of the doubt."""
    return not text.isascii() and len(_FOREIGN_LETTER.findall(text)) > 1 and len(split_words(text)) > 3


def _discount_repetition(new: list[Quote], old: Sequence[Quote]) -> list[Quote]:
    """Lower the weight of what is repeated: a rule is said once or twice, and boilerplate many times."""
    seen = Counter(pair for quote in (*old, *new) for pair in _pair_words(quote.text))

    def discount(text: str, weight: float) -> float:
        pairs = _pair_words(text)
        return weight - 4 * sum(min(seen[pair] - 1, 24) for pair in pairs) / (24 * len(pairs) or 1)

    last_of = {(quote.text.strip(), quote.speaker): quote for quote in new}
    marked = []
    for quote in new:
        parts = list(split_sentences(quote.text)) if quote.parts == 1 else []
        if last_of[quote.text.strip(), quote.speaker] is not quote:
            weight = min(quote.weight, 2)
        elif len(parts) > 1:  # a short message stays or leaves whole, and weighs what its best sentence does
            weight = max(discount(part, _weigh_message(part.strip())) for part in parts)
        else:
            weight = discount(quote.text, quote.weight)
        marked.append(replace(quote, weight=round(weight, 2)))
    return marked


def _pair_words(text: str) -> set[tuple[str, str]]:
    return set(pairwise(split_words(text)))


def trim_quotes(quotes: Sequence[Quote]) -> tuple[Quote, ...]:
    """Keep twice what the largest summary can show. The rest is in the archive."""
    room, kept = _KEPT_CHARS, set()
    most = _KEPT_CHARS // _QUOTE_OVERHEAD_CHARS
    # Sorting them all would be one long call, during which no other thread runs.
    for position in heapq.nlargest(most, range(len(quotes)), key=lambda at: (quotes[at].weight, at)):
        room -= len(quotes[position].text) + _QUOTE_OVERHEAD_CHARS
        if room < 0:
            break
        kept.add(position)
    return tuple(quote for position, quote in enumerate(quotes) if position in kept)
