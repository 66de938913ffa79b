"""Markdown prose as paragraphs of statements, each judged by its cue words and its exact strings."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from hermes_mcp.summarizers.extractive import weights
from hermes_mcp.text.language import Cue, find_cues, split_sentences, split_words

STATEMENT_CHARS = 420
_READ_CHARS = 16_000
_SHORT_CODE_CHARS = 100
_LONG_ENTRY_CHARS = 200
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|<function=.*?(?:</function>|\Z)|</?proposed_plan>", re.DOTALL)
_WRAP = re.compile(r"(?<=[\w,])\n(?=[a-z(]|[A-Z][a-z]++[-A-Z])")
_DECORATION = re.compile(r"\*\*|[✅✓✔🎉✨🚀]\ufe0f?|!\[[^\]\n]{0,300}\]\([^()\s]{0,400}\)")
_FILE_LINK = re.compile(r"\[([^\]]{1,300})\]\((?:</[^>]{1,400}>|(?!http)(?:[^()\s]|\([^()\s]*\)){1,400})\)")
_HEADING = re.compile(r"#{1,6} +(.*?):?|\*\*([^*]+?):?\*\*:?")
_ENTRY = re.compile(r"[-*•+] +|(?=\d{1,2}[.)] )|\| *")
_FILLERS = (
    r"(?:(?:ok(?:ay)?|good|great|perfect|right|now|next|first|then|finally|also|and|so|actually)\b\W+)*"
)
_INTENT = (
    r"(?:let['’]?(?: me|s)|(?:i|we)(?:['’]ll| will| (?:also )?need to| should|['’]m going to)|need to)\b"
)
_ORDER = r"(?:now|next|first|also),? (?=[a-z]++ )(?!i |we |the |it |that |all |[a-z]+ed )"
_ANNOUNCEMENT = re.compile(
    rf"\W*(?:(?:now that [^,]{{0,80}}, )?{_FILLERS}{_INTENT}|{_ORDER}|i['’]m (?=\w+ing )"
    r"|(?:reading|checking|looking) [^,:]*$)",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(rf"^(?:now that [^,]{{0,80}}, )?{_FILLERS}(?:{_INTENT} )?{_FILLERS}", re.IGNORECASE)
_OPEN_WORK_HEADING = re.compile(r"\W*(?:\w+ )?(?:next|remaining|todo|to do|follow-?ups?)\b", re.IGNORECASE)
_PLAN_LEAD = re.compile(
    r"plan|steps|need|will|['’]ll|let me|to do|remain|étapes|pasos|schritte|手順|計画|步骤|计划"
)
_EXACT = re.compile(
    r"`[^`]+`|[a-z][A-Z]\w*|\w_\w+|\w[/.][a-z]\w+|\d[\d.,]*\b(?![.)] )|(?<=[a-z] )[A-Z][a-z]{2,}", re.ASCII
)
_REFERS_BACK = re.compile(
    r"(?:this|that|these|those|it|they|so|but|which|same|still|both|.{0,30} (?:with|use) th(?:is|at)"
    r"|das ist|dies|es[aeo]|esto|isso|c['’]est|ça|это)\b|[こそ]れ|这",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"\b(?:tests?|checks?|everything)\b[^.]{0,30}\bpass|\bcoverage\b[^.]{0,20}\d%", re.IGNORECASE
)


class Statement(str):
    """A sentence, or a short list with the line that leads into it."""

    @cached_property
    def cues(self) -> set[Cue]:
        return find_cues(self)

    @cached_property
    def worth(self) -> float:
        names = min(len(_EXACT.findall(self)), weights.MOST_NAMES)
        if self.only_looks or self.is_question or (not names and ("courtesy" in self.cues or self.is_brief)):
            return 0
        length = min(len(self.encode()) / weights.FULL_BYTES, 1)
        cued = sum(weight for cue, weight in weights.CUES.items() if cue in self.cues)
        return min(weights.NAME * names + weights.FULL_LENGTH * length + cued, weights.MOST_WORTH)

    @property
    def is_brief(self) -> bool:
        return len(split_words(self[:60])) < 3

    @property
    def is_question(self) -> bool:
        return self.rstrip(")*").endswith(("?", "？", "か。"))

    @cached_property
    def is_announcement(self) -> bool:
        return bool(_ANNOUNCEMENT.match(self))

    @cached_property
    def only_looks(self) -> bool:
        """Whether it announces no more than a look at something."""
        return self.is_announcement and "looking" in find_cues(" ".join(self.without_lead_in.split()[:3]))

    @property
    def is_decision(self) -> bool:
        """Whether it makes a choice, or gives the reason for what it is about to do."""
        if not self.worth or "doubt" in self.cues or "proposal" in self.cues:
            return False
        is_own = "intent" in self.cues or self.startswith(("I ", "We "))
        # What must be done anyway is no choice.
        is_reasoned = "reason" in self.cues and "need to" not in self and "cause" not in self.cues
        is_chosen = "choice" in self.cues and not self.startswith("Now ")  # that only carries one out
        if self.is_announcement and not (_EXACT.search(self) or "because" in self or "decided" in self.cues):
            return False  # it says how the next edit will be made
        return "decided" in self.cues or (is_own and (is_reasoned or is_chosen))

    @property
    def is_open_work(self) -> bool:
        return "open_work" in self.cues or bool(_OPEN_WORK_HEADING.match(self))

    @property
    def is_verdict(self) -> bool:
        """Whether it tells how the tests stand, which the next run overtakes."""
        return bool(_VERDICT.search(self))

    @property
    def is_plan(self) -> bool:
        lead, first, _ = self.partition(" 1. ")
        return bool(first and _PLAN_LEAD.search(lead.lower()) and "option" not in self.lower())

    @property
    def refers_back(self) -> bool:
        return bool(_REFERS_BACK.match(self))

    @property
    def without_lead_in(self) -> str:
        """The statement without its opening: `Now let me add X:` says no more than `add X`."""
        return _LEAD_IN.sub("", self).rstrip(".:")


Paragraph = list[Statement]


def split_paragraphs(markdown: str) -> list[Paragraph]:
    """Split Markdown into paragraphs. A heading opens the next one, and a list stays with its lead."""
    found: list[list[str]] = []
    heading, lead, in_list = "", "", False
    for raw in _WRAP.sub(" ", strip_code(markdown[:_READ_CHARS])).splitlines():
        line = re.sub("：$", ":", " ".join(raw.split()))
        if titled := _HEADING.fullmatch(line):
            heading, in_list = f"{_DECORATION.sub('', titled[1] or titled[2] or '').strip()}: ", False
            continue
        entry = _ENTRY.match(line)
        text = _FILE_LINK.sub(r"\1", _DECORATION.sub("", line[entry.end() if entry else 0 :])).strip("| >")
        if not re.search(r"\w", text):
            continue
        last = found[-1][-1] if found and not heading else ""
        lead = (
            lead
            if in_list and entry
            else heading or (f"{last.rpartition(': ')[2][-80:]} " if last.endswith(":") else "")
        )
        is_short = len(text) <= _LONG_ENTRY_CHARS and bool(entry or text[0] == "`")
        goes_on = last.endswith(":") or (in_list and bool(entry) and (is_short or raw[0].isspace()))
        if goes_on and is_short and len(last) + len(text) < STATEMENT_CHARS:
            found[-1][-1] = join_statements([last, text])
        else:
            text = (lead if is_short and in_list else heading) + text
            parts = [text] if is_short else [part.strip() for part in split_sentences(text, STATEMENT_CHARS)]
            found += [] if goes_on and (last.endswith(":") or raw[0].isspace()) else [[]]
            found[-1] += filter(None, parts)
        heading, in_list = "", bool(entry)
    return [[Statement(text) for text in paragraph] for paragraph in found if paragraph]


def strip_code(markdown: str) -> str:
    """Take out the blocks of code, but for those of a line or two."""
    return _NOT_PROSE.sub(_keep_short_code, markdown)


def _keep_short_code(block: re.Match[str]) -> str:
    code = block[0].partition("\n")[2].removesuffix("```").strip()
    is_short = block[0].startswith("```") and 0 < len(code) <= _SHORT_CODE_CHARS
    return f"`{' '.join(code.split())}`" if is_short else ""


def join_statements(parts: Iterable[str]) -> str:
    """Join statements, with a semicolon after a line of a list, which ends with no stop."""
    return "".join(part + (" " if part[-1] in ".:;!?。！？" else "; ") for part in parts)[:-1].removesuffix(
        ";"
    )


def take_statements(found: Iterable[Statement], chars: int) -> list[Statement]:
    """Take the first statements that fit so many characters, and at least one."""
    taken: list[Statement] = []
    for statement in found:
        if taken and sum(map(len, taken)) + len(statement) > chars:
            break
        taken.append(statement)
    return taken


def pick_telling(
    said: Sequence[Statement], chars: int = STATEMENT_CHARS, least: float = weights.TELLING
) -> list[Statement]:
    """Pick the statements that tell most, in their order, each with the one that it refers back to."""
    chosen: set[int] = set()
    for at in sorted(range(len(said)), key=lambda at: -said[at].worth):
        wanted = chosen | {at} | ({at - 1} if at and said[at].refers_back and said[at - 1].worth else set())
        is_beside = said[at].worth >= weights.BESIDE and not chosen.isdisjoint((at - 1, at + 1))
        fits = not chosen or sum(len(said[position]) for position in wanted) <= chars
        if fits and (said[at].worth >= least or is_beside):
            chosen = wanted
    return [said[at] for at in sorted(chosen)]


def find_worth(said: Iterable[Statement]) -> float:
    return max((statement.worth for statement in said), default=0)
