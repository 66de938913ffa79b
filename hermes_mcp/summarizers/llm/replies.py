"""Checking what a model wrote. Only a complete reply in our sections counts."""

import re
from dataclasses import dataclass, replace

from hermes_mcp.errors import SummarizerError
from hermes_mcp.model.memory import Item, Narrative, Section
from hermes_mcp.summarizers.llm.chat import Prompt, Reply
from hermes_mcp.text.markdown import parse_narrative
from hermes_mcp.text.redaction import redact
from hermes_mcp.text.tokens import count_tokens

_FEWEST_SECTIONS = 3
_SMALLEST_WINDOW = 250
"""A count below this is a server's stand-in for usage, not a sign that the prompt was cut."""
_LEAST_READ = 0.6
"""No tokenizer needs fewer tokens than this, for each one of ours."""

_REASONING = re.compile(r"\A(?:\s*<(think|thinking)>.*?(?:</\1>|\Z)|.*?^</think>)", re.DOTALL | re.MULTILINE)
_WRAPPING = re.compile(r"^(?:```(?:markdown|md)?|<summary>)[ \t]*+\n(?=\s*+#+ Goal)", re.MULTILINE)
_FIRST_HEADING = re.compile(r"^[^A-Za-z\n]{0,16}Goal\b", re.MULTILINE | re.IGNORECASE)
_SIGN_OFF = re.compile(r"\n\n-{3,}\n+(?![-#*@\d])[^\n]*\Z")
_LIST = re.compile(
    r"^(?:#+ *|\*\*)(keep|retire)d?(?:[:*]+|[ \t]*$)(.*?)(?=^#|^\*\*|\Z)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_NUMBERS = re.compile(r"(@?)(\d{1,4})(?:[-–]@?(\d{1,4}))?")
_REMARK = re.compile(r"(?<=\d)(?: ?\([^()\n]*\)|(?::| [-–—] (?![@\d])).*)")
_LEADING_NUMBERS = re.compile(r"(?:@\d{1,4}(?:[-–]@?\d{1,4})?(?:[,:\s]+|$))+")


class BadReplyError(SummarizerError):
    """A reply is not usable, but asking again with `correction` may help."""

    def __init__(self, fault: str, correction: str) -> None:
        super().__init__(f"The model's reply {fault}.")
        self.correction = correction


@dataclass(frozen=True)
class Answer:
    """What a reply says: new entries, and which old ones to keep or retire."""

    narrative: Narrative
    kept: frozenset[int]
    """Numbers of the entries that the model was shown and keeps as they are."""
    retired: frozenset[int]
    unchanged: frozenset[Section] = frozenset()


def check_reply(reply: Reply, prompt: Prompt) -> str:
    """Return the Markdown in a sound reply, fit to be stored."""
    sent = count_tokens(prompt.material)
    if _SMALLEST_WINDOW <= reply.input_tokens < sent * _LEAST_READ:
        raise SummarizerError(
            f"The server cut the prompt short: it read {reply.input_tokens:,} of about {sent:,} tokens. "
            "Lower summarizer.context_tokens, or give the server a larger window."
        )
    if reply.ending == "refusal":
        raise SummarizerError("The model refused to write the summary.")
    if reply.ending == "length":
        raise BadReplyError("was cut off at its length limit", "Write half as much as that.")
    if reply.ending == "unfinished":
        raise BadReplyError("ended unfinished", "Write the whole summary.")
    text = _REASONING.sub("", reply.text.encode(errors="replace").decode()).strip()
    if not text:
        raise BadReplyError("had no text", "Write the summary as your answer.")
    if wrapping := _WRAPPING.search(text):
        end = max(text.rfind(closing, wrapping.end()) for closing in ("\n```", "\n</summary>"))
        text = text[wrapping.end() : end] if end >= 0 else text
    if heading := _FIRST_HEADING.search(text):
        text = _SIGN_OFF.sub("", text[heading.start() :])
    answer = read_answer(text, prompt)
    says_something = answer.narrative.items or answer.kept or (prompt.entries and answer.unchanged)
    if len(parse_narrative(text).named) < _FEWEST_SECTIONS or not says_something or _is_an_echo(text, prompt):
        raise BadReplyError("was not a summary in the sections asked for", "Use the headings, in English.")
    return redact(text)


def read_answer(text: str, prompt: Prompt) -> Answer:
    listed: dict[str, set[int]] = {"keep": set(), "retire": set()}
    for name, body in _LIST.findall(text):
        listed[name.lower()] |= _read_numbers(body)
    parsed = parse_narrative(_LIST.sub("", text))
    written = parsed.narrative
    items: list[Item] = []
    for item in written.items:
        numbers = _LEADING_NUMBERS.match(item.text)
        rest = item.text[numbers.end() :] if numbers else item.text
        if not rest:
            listed["keep"] |= _read_numbers(item.text)
        elif len(rest) < 25 or f"\n{rest}" not in prompt.instructions:  # small models copy the template
            items.append(replace(item, text=rest))
    shown = frozenset(range(1, prompt.entries + 1))
    kept, retired = shown & listed["keep"], shown & (listed["retire"] - listed["keep"])
    return Answer(replace(written, items=tuple(items)), kept, retired, parsed.unchanged)


def _is_an_echo(text: str, prompt: Prompt) -> bool:
    copied = sum(len(line) for line in text.splitlines() if len(line) > 60 and line in prompt.instructions)
    return copied > 0.8 * len(text)


def _read_numbers(text: str) -> set[int]:
    """Read the entries' numbers in a list.

    A remark may cite other entries, and beside words a number without its @ may be anything.
    """
    text = _REMARK.sub("", text)
    has_words = any(map(str.isalpha, text))
    ranges = [(first, last) for sign, first, last in _NUMBERS.findall(text) if sign or not has_words]
    return {number for first, last in ranges for number in range(int(first), int(last or first) + 1)}
