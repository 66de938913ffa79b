"""Building requests that fit the summarizer's window."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

from hermes_mcp.summarizers.llm.chat import Prompt
from hermes_mcp.summarizers.llm.chunks import fit_text
from hermes_mcp.summarizers.llm.entries import Listing
from hermes_mcp.text.tokens import count_tokens

Task = Literal["first", "part", "update", "merge"]

_FILES: dict[Task, tuple[str, ...]] = {
    "first": ("summary",),
    "part": ("summary", "part"),
    "update": ("summary", "update", "numbers"),
    "merge": ("summary", "merge", "numbers"),
}
_BRIEF_FILES: dict[Task, tuple[str, ...]] = {
    "first": ("brief",),
    "part": ("brief",),
    "update": ("brief", "brief_update"),
    "merge": ("brief", "brief_update"),
}
_BRIEF_BELOW = 6_000
_TOKENIZER_MARGIN = 1.5
"""Other tokenizers need up to this many tokens for each one of ours."""
_FRAME_TOKENS = 80
"""Our tags, the closing line, a correction, and the server's chat template."""
_REPLY_SHARE, _LARGEST_REPLY, _USUAL_REPLY = 0.3, 16_000, 8_000
_WORDS_A_TOKEN = 0.6
_PART_BUDGET = 2_000

SUMMARY_TAG_TOKENS = 8


@cache
def _read_prompt(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def _fill_word_count(name: str, tokens: int) -> str:
    """Fill in a prompt's length, in words, which models judge better than tokens."""
    return _read_prompt(name).format(words=round(int(tokens * _WORDS_A_TOKEN), -1))


def measure_request(prompt: Prompt) -> int:
    """Return the most of a window that a request may take, with its reply."""
    tokens = count_tokens(prompt.instructions) + count_tokens(prompt.material)
    return int(tokens * _TOKENIZER_MARGIN) + prompt.max_tokens


class Prompter:
    """Shares out a window. The shares depend on nothing that changes as a conversation grows."""

    def __init__(self, context_tokens: int, focus: str) -> None:
        self._files = _BRIEF_FILES if context_tokens < _BRIEF_BELOW else _FILES
        self._reply_tokens = min(int(context_tokens * _REPLY_SHARE), _LARGEST_REPLY)
        prompt_tokens = int((context_tokens - self._reply_tokens) / _TOKENIZER_MARGIN)
        free = (
            prompt_tokens
            - _FRAME_TOKENS
            - max(count_tokens(self._join_instructions(task)) for task in _FILES)
        )
        self._request_tokens = min(free // 8, 1_000)
        self._focus = fit_text(focus, free // 6)
        self.room = free - self._request_tokens - count_tokens(self._focus)
        """Tokens for the conversation and the summaries in one request."""
        self.part_budget = self.cap_budget(_PART_BUDGET)

    def cap_budget(self, budget: int) -> int:
        """Return as much of `budget` as a reply can hold, with room to spare for a model that runs over."""
        return min(budget, int(self._reply_tokens / _TOKENIZER_MARGIN / 1.5))

    def build(
        self,
        task: Task,
        budget: int,
        *,
        summaries: Sequence[Listing] = (),
        conversation: str = "",
        request: str = "",
    ) -> Prompt:
        blocks, number = [], 1
        for listing in summaries:
            blocks.append(("summary", listing.render(number)))
            number += len(listing.shown)
        blocks += [
            ("conversation", conversation),
            ("latest_request", fit_text(request, self._request_tokens)),
            ("focus", self._focus),
        ]
        tagged = [f"<{tag}>\n{text}\n</{tag}>" for tag, text in blocks if text]
        closing = _fill_word_count("closing", self.cap_budget(budget))
        if summaries:
            closing = f"{_fill_word_count('entries', sum(listing.tokens for listing in summaries))} {closing}"
        # Models that think spend the reply's tokens on that too, but many refuse a limit above the usual.
        max_tokens = min(self._reply_tokens, max(_USUAL_REPLY, 3 * budget))
        return Prompt(
            self._join_instructions(task), "\n\n".join([*tagged, closing]), max_tokens, entries=number - 1
        )

    def _join_instructions(self, task: Task) -> str:
        return "\n\n".join(map(_read_prompt, self._files[task]))
