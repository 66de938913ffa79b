"""Every weight of the search. After a change, run `bench.search` and `bench.retention`."""

import math

from hermes_mcp.model.conversation import Kind

# What a match earns, as a share of the word's rarity.
IRREGULAR = 0.9
INSIDE = 0.4
"""The word lies inside a longer one."""
PART = 0.5
"""A part of the word stands alone."""
PAIR = 0.3
"""Two words stand in a row, as they do in the query. It is added to what each earns."""
SIGN_PAIR = 0.7
LABEL = 0.6
"""The word is in the name of the tool that gave a result."""
MENTION = 0.2
"""The word is a speaker's name. In a text, it mostly addresses them."""
VERBATIM = 0.5
"""The least that the words earn if an original has the query as it was written, even inside a word."""
START, START_POWER = 0.8, 1.5

# What an original earns of the score of another.
NEIGHBOURS = {-2: 0.2, -1: 0.3, 1: 0.25, 2: 0.1}
"""By the other message's distance from it. Calls and results in between do not count."""
QUESTION = 0.6
"""In place of that, from the message before, if it asks something."""
REQUEST = 0.3
"""The reply that ends a turn, from the request that began it."""
CALL = 0.5
"""A result, from its call."""

# Factors on the whole score.
NAMED_SPEAKER = 1.5
KINDS: dict[Kind, float] = {
    "user": 1,
    "notes": 1,
    "assistant": 0.95,
    "thinking": 0.75,
    "summary": 0.7,
    "result": 0.7,
    "call": 0.65,
    "host": 0.45,
}
"""People ask about what was said more often than about what scrolled past."""
LENGTH = 0.1

# Meaning, against 1 for an original that has every word of the query.
MEANING = 0.2
"""For each standard deviation by which an original is nearer than `LEAST_DEVIATIONS`."""
LEAST_DEVIATIONS = 0.5
ABSENT = 0.5
"""How much a word that occurs nowhere counts towards that 1, as a share of the greatest rarity."""

# Evidence that a later message returns to a hit.
FIGURE, SMALL_FIGURE, NAME, SUBJECT, UNIT, WORD = 2.25, 1.25, 2.0, 1.3, 1.15, 0.8
"""For each mark that both have. A small figure is a day, or under 100 and without its unit."""
FEW_HOLDERS = 4
"""A mark that more messages have weighs less."""
REVERSES, CHANGES, NEW_VALUE = 1.5, 0.75, 0.75
"""For a word that takes something back, or else one of change, and for another figure or name."""
AT_ONCE = 1.5
"""It is the next thing said, and amends something without naming it or with a new figure."""
NARRATION = 1.25
"""Taken off if it is the assistant's and owns up to nothing: at work it repeats itself all the time."""
TO_JUDGE, TO_POINT, TO_QUOTE, TO_GO_ON = 0.5, 2.0, 2.6, 3.0
"""How much evidence it takes to read a message, name it, quote it, and quote one that returns to it."""


def weigh_rarity(holders: int, size: int) -> float:
    """Weigh a word by how few originals hold it, as BM25 does."""
    return math.log(1 + (max(size - holders, 0) + 0.5) / (holders + 0.5))


def weigh_start(share: float) -> float:
    """Weigh a word that begins with this share of the query's word."""
    return float(START * share**START_POWER)


def weigh_length(tokens: int) -> float:
    """Discount a long original, which holds more words by chance."""
    return 1 / (1 + LENGTH * math.log(1 + tokens / 100))
