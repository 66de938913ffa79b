"""The one table of the extractor's weights. `bench/` measures what a change to it does."""

from hermes_mcp.model.memory import WRITTEN_WEIGHT
from hermes_mcp.text.language import Cue

# A statement's worth: about 0 for filler, 1 for a fact, 3 for a reasoned choice with names.
NAME, MOST_NAMES = 0.4, 4
FULL_LENGTH, FULL_BYTES = 0.6, 120
CUES: dict[Cue, float] = {
    "cause": 1.5,
    "reason": 1.0,
    "choice": 1.0,
    "decided": 1.5,
    "finding": 0.5,
    "in_vain": 1.0,
    "doubt": -1.0,
}
TELLING, BESIDE = 0.9, 0.15
"""The least worth of a statement that is quoted alone, and of one beside a better one or after a failure."""
PURPOSE = 0.45
"""The least worth of an announcement that is quoted as the purpose of an edit."""
MOST_WORTH = 3.0

# An entry's weight. Prose adds its worth.
GOAL = WRITTEN_WEIGHT - 0.6
"""Also the most that any extracted entry weighs."""
PRESENT = 9.0
COMMIT = 7.0
CHECK = 7.0
EFFECT = 6.0
TURN = 5.5
REPLY = 3.2
"""The line of a turn that changed nothing."""
BRIEF = 6.0
HOST_SUMMARY = 6.5
DECISION = 4.5
FAILURE = 3.6
"""One that is mended, or was left behind."""
EXPLAINED = 2.5
"""What a failure or a turn's line gains if the assistant said why."""
TODOS = 4.0
REPORT = 3.0
REMARK = 1.9
PAGE = 4.0
"""A fetched page, a search of the web, or another agent's report."""
LOOKUP = 3.0
OUTPUT = 1.4
ECHO, MOST_ECHOES = 0.6, 3
"""What a result gains for each of its names that the assistant went on to use."""
LATER_PART = 0.25
"""What each part of a report or a document weighs less than the one before."""
DETAIL = 1.2
"""What the rest of a paragraph weighs less than its start."""
SETTLED = 0.35
"""What a remark or a reply loses with each later commit, or turn that changed something."""
RECENCY = 1.0
FOCUS, MOST_FOCUS = 3.0, 2

WORTH_KEEPING = 4.0
"""A lighter entry is not worth its tokens, however much room is left."""
RARE, SAME_SUBJECT = 3, 0.3
"""A correction is about an entry with this share of its words, if at most so many entries have each."""
SAID_BEFORE = 0.75
"""An entry goes if this share of its words is in one that weighs more."""
