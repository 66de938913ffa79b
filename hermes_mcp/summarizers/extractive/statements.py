"""The assistant's Markdown as plain statements, and how much each tells a later reader."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from hermes_mcp.text.language import Cue, find_cues, split_sentences

Text = TypeVar("Text", bound=str)
STATEMENT_CHARS = 420
_READ_CHARS = 12_000
_SHORT_CODE_CHARS = 100
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<function=.*?(?:</function>|\Z)", re.DOTALL)
_DECORATION = re.compile(r"\*\*|[✅✓✔🎉✨]\ufe0f?")
_FILE_LINK = re.compile(r"\[([^\]]{1,300})\]\((?:</[^>]{1,400}>|/(?:[^()\s]|\([^()\s]*\)){1,400})\)")
_HEADING = re.compile(r"#{1,6} +(.*?):?|\*\*([^*]+?):?\*\*:?")
_ENTRY = re.compile(r"[-*•+] +|(?=\d{1,2}[.)] )|\| *")
_STOPS = ".:;!?。！？"


_FILLERS = r"(?:(?:ok(?:ay)?|good|great|perfect|right|now|next|first|then|finally|also|and|so)\b\W+)*"
_INTENT = r"(?:let['’]?(?: me|s)|(?:i|we)(?:['’]ll| will| (?:also )?need to| should|['’]m going to))\b"
_ANNOUNCEMENT = re.compile(rf"\W*{_FILLERS}{_INTENT}", re.IGNORECASE)
_LEAD_IN = re.compile(rf"^{_FILLERS}(?:{_INTENT} )?{_FILLERS}", re.IGNORECASE)
_OPEN_WORK_HEADING = re.compile(r"\W*(?:\w+ )?(?:next|remaining|todo|to do|follow-?ups?)\b", re.IGNORECASE)
_PLAN_LEAD = re.compile(r"plan|steps|need|will|['’]ll|let me|to do|remain")
_EXACT = re.compile(r"`[^`]+`|[a-z][A-Z]\w*|\w_\w+|\w[/.][a-z]\w+|\d[\d.,]*\b(?![.)] )", re.ASCII)


def split_statements(markdown: str) -> list[str]:
    found: list[str] = []
    heading, in_list = "", False
    for raw in _NOT_PROSE.sub(_keep_short_code, markdown[:_READ_CHARS]).splitlines():
        line = " ".join(raw.split())
        if titled := _HEADING.fullmatch(line):
            heading, in_list = f"{titled[1] or titled[2]}: ", False
        elif re.search(r"\w", line):
            entry = _ENTRY.match(line)
            text = heading + line[entry.end() if entry else 0 :].rstrip("| ")
            text = _FILE_LINK.sub(r"\1", _DECORATION.sub("", text)).strip()
            goes_on = bool(found) and not heading and (found[-1].endswith(":") or (entry and in_list))
            parts = [part.strip() for part in split_sentences(text, STATEMENT_CHARS)]
            if entry and len(text) <= STATEMENT_CHARS:
                parts = [text]
            if goes_on and len(found[-1]) + len(parts[0]) < STATEMENT_CHARS and (entry or text[0] == "`"):
                parts[0] = join_statements([found.pop(), parts[0]])
            found += filter(None, parts)
            heading, in_list = "", bool(entry)
    return found


def join_statements(parts: Sequence[str]) -> str:
    """Lines of a list end with no stop, and would run together."""
    return "".join(part + (" " if part[-1] in _STOPS else "; ") for part in parts)[:-1].removesuffix(";")


def group_statements(found: Iterable[Text], limit: int = STATEMENT_CHARS) -> list[list[Text]]:
    parts: list[list[Text]] = []
    for statement in found:
        if not parts or sum(map(len, parts[-1])) + len(statement) > limit:
            parts.append([])
        parts[-1].append(statement)
    return parts


def _keep_short_code(block: re.Match[str]) -> str:
    code = block[0].partition("\n")[2].removesuffix("```").strip()
    is_short = block[0].startswith("```") and 0 < len(code) <= _SHORT_CODE_CHARS
    return f"`{' '.join(code.split())}`" if is_short else ""


class Statement(str):
    @property
    def is_question(self) -> bool:
        return self.endswith(("?", "？"))

    @cached_property
    def _cues(self) -> set[Cue]:
        return find_cues(self)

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
        return found is not None and "looking" not in find_cues(self[found.end() :][:24])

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
