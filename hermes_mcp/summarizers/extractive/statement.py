"""How much a statement of the assistant's tells a later reader, judged by its cues and its exact strings."""

import re
from functools import cached_property

from hermes_mcp.compaction.cues import Cue, cues_in

_FILLERS = r"(?:(?:ok(?:ay)?|good|great|perfect|right|now|next|first|then|finally|also|and|so)\b\W+)*"
_INTENT = r"(?:let['’]?(?: me|s)|(?:i|we)(?:['’]ll| will| (?:also )?need to| should|['’]m going to))\b"
_ANNOUNCEMENT = re.compile(rf"\W*{_FILLERS}{_INTENT}", re.IGNORECASE)
_LEAD_IN = re.compile(rf"^{_FILLERS}(?:{_INTENT} )?{_FILLERS}", re.IGNORECASE)
_OPEN_WORK_HEADING = re.compile(r"\W*(?:\w+ )?(?:next|remaining|todo|to do|follow-?ups?)\b", re.IGNORECASE)
_PLAN_LEAD = re.compile(r"plan|steps|need|will|['’]ll|let me|to do|remain")
_EXACT = re.compile(r"`[^`]+`|[a-z][A-Z]\w*|\w_\w+|\w[/.][a-z]\w+|\d[\d.,]*\b(?![.)] )", re.ASCII)


class Statement(str):
    @property
    def is_question(self) -> bool:
        return self.endswith(("?", "？"))

    @cached_property
    def _cues(self) -> set[Cue]:
        return cues_in(self)

    @cached_property
    def worth(self) -> float:
        """About 0 for filler, 1 for a plain fact, and 3 or more for a reasoned choice with exact names."""
        cues = self._cues
        score = 0.45 * min(len(_EXACT.findall(self)), 4) + min(len(self.encode()), 120) / 200
        score += 1.5 * ("reason" in cues) + ("choice" in cues) + 0.5 * ("finding" in cues)
        if _ANNOUNCEMENT.match(self):
            score -= 0.3 if self.is_intent else 1.4
        return score - (isinstance(self, Thought) and ("doubt" in cues or self.is_question))

    @property
    def is_decision(self) -> bool:
        return not self.is_question and not self._cues.isdisjoint(("reason", "choice"))

    @property
    def is_intent(self) -> bool:
        """It announces something other than a look at something."""
        found = _ANNOUNCEMENT.match(self)
        return found is not None and "looking" not in cues_in(self[found.end() :][:24])

    @property
    def is_next_step(self) -> bool:
        return "open_work" in self._cues or bool(_OPEN_WORK_HEADING.match(self))

    @property
    def is_plan(self) -> bool:
        lead, first, rest = self.partition(" 1. ")
        return bool(first and " 2. " in rest and _PLAN_LEAD.search(lead.lower()))

    @property
    def without_lead_in(self) -> str:
        """`Now let me add X:` says no more than `add X`."""
        return _LEAD_IN.sub("", self).rstrip(".:")


class Thought(Statement):
    """Thinking wavers, so what it only wonders about is worth less."""
