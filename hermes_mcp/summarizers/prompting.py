"""Building requests that fit the summarizer's window."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

from hermes_mcp.summarizers.chats import Prompt
from hermes_mcp.summarizers.excerpts import within
from hermes_mcp.summarizers.revision import Listing
from hermes_mcp.tokens import count_tokens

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
def _prompt_file(name: str) -> str:
    return (files("hermes_mcp.summarizers") / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def _in_words(name: str, tokens: int) -> str:
    """Models judge words better than tokens."""
    return _prompt_file(name).format(words=round(int(tokens * _WORDS_A_TOKEN), -1))


class Prompter:
    """Shares out a window. The shares depend on nothing that changes as a conversation grows."""

    def __init__(self, context_tokens: int, focus: str) -> None:
        self._files = _BRIEF_FILES if context_tokens < _BRIEF_BELOW else _FILES
        self._reply_tokens = min(int(context_tokens * _REPLY_SHARE), _LARGEST_REPLY)
        prompt_tokens = int((context_tokens - self._reply_tokens) / _TOKENIZER_MARGIN)
        free = prompt_tokens - _FRAME_TOKENS - max(count_tokens(self._instructions(task)) for task in _FILES)
        self._request_tokens = min(free // 8, 1_000)
        self._focus = within(focus, free // 6)
        self.room = free - self._request_tokens - count_tokens(self._focus)
        """Tokens for the conversation and the summaries in one request."""
        self.part_budget = self.reachable(_PART_BUDGET)

    def reachable(self, budget: int) -> int:
        """As much of `budget` as a reply can hold, with room to spare for a model that runs over."""
        return min(budget, int(self._reply_tokens / _TOKENIZER_MARGIN / 1.5))

    def prompt(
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
            blocks.append(("summary", listing.text(number)))
            number += len(listing.shown)
        blocks += [
            ("conversation", conversation),
            ("latest_request", within(request, self._request_tokens)),
            ("focus", self._focus),
        ]
        tagged = [f"<{tag}>\n{text}\n</{tag}>" for tag, text in blocks if text]
        closing = _in_words("closing", self.reachable(budget))
        if summaries:
            closing = f"{_in_words('entries', sum(listing.tokens for listing in summaries))} {closing}"
        # Models that think spend the reply's tokens on that too, but many refuse a limit above the usual.
        max_tokens = min(self._reply_tokens, max(_USUAL_REPLY, 3 * budget))
        return Prompt(
            self._instructions(task), "\n\n".join([*tagged, closing]), max_tokens, entries=number - 1
        )

    def _instructions(self, task: Task) -> str:
        return "\n\n".join(map(_prompt_file, self._files[task]))
