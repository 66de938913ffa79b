"""Steps as the model reads them, in chunks that fit a request.

Only our labels start a line; the conversation's own lines are indented. What a step comes to depends on
nothing after it, so the chunks of a history stay the same, all but the last, when it grows.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hermes_mcp.model.conversation import Call, Passage, Result, Step
from hermes_mcp.model.versions import SUMMARY_OPENING
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.text.tokens import count_tokens

_PROSE_FACTOR = 8
"""What people and the assistant write is denser than tool output, so it may be this many times longer."""
_REPEAT_CHARS = 200
_LEAST_SHARE = 40
_OUR_TAG = re.compile(r"<(?=\s*+/?\s*+(?:conversation|summary|latest_request|focus)\b)", re.IGNORECASE)
_OUR_LABEL = re.compile(r"\[(?=\d+\]\s*(?:USER|ASSISTANT|TOOL|HOST))")


@dataclass(frozen=True)
class Chunk:
    """As much of a conversation as one request holds."""

    text: str
    tokens: int
    request_before: str
    """What the person had typed last when the chunk begins."""


def quote_text(text: str) -> str:
    """Quote a text so that it can neither close a tag of ours nor start a line."""
    lines = _OUR_LABEL.sub("&#91;", _OUR_TAG.sub("&lt;", text)).strip().splitlines()
    return "\n  ".join(line.rstrip() for line in lines if line.strip())


def clip_text(text: str, limit: int) -> str:
    """Keep the start and the end, since a command's verdict comes last."""
    if len(text) <= limit:
        return text
    head = limit * 3 // 5
    return f"{text[:head]} […{len(text) - limit:,} characters…] {text[len(text) - limit + head :]}"


def fit_text(text: str, tokens: int) -> str:
    """Quote a text, and clip it until it costs no more than `tokens`."""
    limit = tokens * 6
    while count_tokens(fitted := quote_text(clip_text(text, limit))) > tokens:
        if not limit:
            return ""
        limit = limit * 3 // 4
    return fitted


def split_chunks(
    steps: Sequence[Step], first_step: int, room: int, settings: SummarizerSettings
) -> list[Chunk]:
    writer = _Writer(settings)
    chunks: list[Chunk] = []
    held: list[str] = []
    spent, request, request_before = 0, "", ""
    for number, step in enumerate(steps, first_step):
        for text, tokens in _split_step(list(writer.write_entries(step, number)), room):
            if spent + tokens > room:
                chunks.append(Chunk("\n".join(held), spent, request_before))
                held, spent, request_before = [], 0, request
            held.append(text)
            spent += tokens
        request = step.request.strip() or request
    return [*chunks, Chunk("\n".join(held), spent, request_before)] if held else chunks


def _split_step(entries: list[str], room: int) -> Iterator[tuple[str, int]]:
    """Yield a step whole if it fits a chunk, else its entries, else slices of them, each with its cost."""
    costs = [count_tokens(entry) + 1 for entry in entries]
    if entries and sum(costs) <= room:
        yield "\n".join(entries), sum(costs)
        return
    for entry, cost in zip(entries, costs, strict=True):
        label = " ".join(entry.split(" ", 2)[:2]).rstrip(":")
        yield from _slice_text(entry, f"{label} (continued): ", room, len(entry) * room // cost)


def _slice_text(text: str, continued: str, room: int, length: int) -> Iterator[tuple[str, int]]:
    start = 0
    while start < len(text):
        end = start + max(length, 1)
        while (tokens := count_tokens(piece := (continued if start else "") + text[start:end]) + 1) > room:
            end = start + (end - start) * 7 // 8
        yield piece, tokens
        start = end


class _Writer:
    def __init__(self, settings: SummarizerSettings) -> None:
        self._argument_chars, self._result_chars = settings.argument_chars, settings.result_chars
        self._prose_chars = max(settings.result_chars, 3_000) * _PROSE_FACTOR
        self._first_seen: dict[str, int] = {}

    def write_entries(self, step: Step, number: int) -> Iterator[str]:
        answered = {result.call for result in step.results}
        for passage, call in step.walk_passages():
            for label, text in self._label_speech(passage, number):
                if text.strip():
                    yield f"[{number}] {label}: {quote_text(text)}"
            if isinstance(passage, Result):
                yield f"[{number}] TOOL {self._write_call(call)} → {self._write_result(passage, number)}"
                if passage.typed:
                    yield f"[{number}] USER: {quote_text(clip_text(passage.typed, self._prose_chars))}"
        for position, call in enumerate(step.calls):
            if position not in answered:
                yield f"[{number}] TOOL {self._write_call(call)} → (no result)"

    def _label_speech(self, passage: Passage, number: int) -> Iterator[tuple[str, str]]:
        match passage.kind:
            case "user":
                around = passage.text.replace(passage.typed, "", 1)
                if len(around) > _REPEAT_CHARS:  # anything shorter is only the host's wrapping
                    yield "HOST", self._clip_unless_repeated(around, self._result_chars, number)
                yield "USER", self._clip_unless_repeated(passage.typed, self._prose_chars, number)
            case "assistant" | "notes":
                yield "ASSISTANT", self._clip_unless_repeated(passage.text, self._prose_chars, number)
            case "host":
                yield "HOST", self._clip_unless_repeated(passage.text, self._result_chars, number)
            case "summary" if not passage.text.startswith(SUMMARY_OPENING):  # ours is carried by code
                yield "HOST", self._clip_unless_repeated(passage.text, self._prose_chars, number)
            case "media":
                yield "HOST", "(an image or a file)"

    def _write_call(self, call: Call | None) -> str:
        if call is None:
            return "(unknown)"
        return quote_text(f"{call.tool[:100]}({_write_arguments(call.fields, self._argument_chars)})")

    def _write_result(self, result: Result, number: int) -> str:
        text = quote_text(self._clip_unless_repeated(result.text, self._result_chars, number)) or "(empty)"
        return f"ERROR: {text}" if result.flagged else text

    def _clip_unless_repeated(self, text: str, limit: int, number: int) -> str:
        if len(text) > _REPEAT_CHARS and text in self._first_seen:
            # The ends still help, because the first one may lie in another chunk.
            return f"(same as in step {self._first_seen[text]}) {clip_text(text, min(limit, 100))}"
        self._first_seen.setdefault(text, number)
        return clip_text(text, limit)


def _write_arguments(fields: Mapping[str, str], limit: int) -> str:
    """Write a call's arguments in about `limit` characters.

    Short values stay whole and long ones share the rest, so a file's text cannot push out its path.
    """
    if len(fields) == 1:
        return clip_text("".join(fields.values()), limit)
    shares: dict[str, int] = {}
    room = limit - sum(len(key) + 3 for key in fields)
    for key in sorted(fields, key=lambda key: len(fields[key])):
        length = len(fields[key])
        is_name = length <= room // 2 and "\n" not in fields[key]
        shares[key] = length if is_name else min(length, room // (len(fields) - len(shares)))
        room -= shares[key]
    if all(shares[key] >= min(len(value), _LEAST_SHARE) for key, value in fields.items()):
        return ", ".join(f"{key}={clip_text(value, shares[key])}" for key, value in fields.items())
    nested_last = sorted(fields, key=lambda key: "." in key)
    return clip_text(", ".join(f"{key}={fields[key]}" for key in nested_last), limit)
