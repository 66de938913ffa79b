"""Steps as the model reads them, in chunks that fit a request.

Only our labels start a line; the conversation's own lines are indented. Where a chunk ends depends on nothing
after it, and only the last one fills its spare room. So the chunks of a history stay the same, all but the
last, when it grows.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hermes_mcp.model.conversation import Call, Passage, Result, Step
from hermes_mcp.model.versions import SUMMARY_OPENING
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm.spare_room import Clipped, Measured, fill_room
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
    steps: Sequence[Step],
    first_step: int,
    room: int,
    settings: SummarizerSettings,
    *,
    listing_tokens: int = 0,
    fills_room: bool = True,
) -> list[Chunk]:
    """Split steps into the fewest chunks, then clip the texts of the last one less if it has room.

    Steps that fit one request beside the stored summary's `listing_tokens` still do so afterwards.
    """
    writer = _Writer(settings, {})
    chunks: list[Chunk] = []
    held: list[Measured] = []
    spent, request, request_before = 0, "", ""
    # A chunk may open with the rest of a step that was split. Only the whole steps after that can grow.
    opening, first_whole = 0, first_step
    for number, step in enumerate(steps, first_step):
        pieces = list(_split_step(list(writer.write_entries(step, number)), room))
        for piece in pieces:
            if spent + piece.tokens > room:
                chunks.append(Chunk(*_join_pieces(held), request_before))
                held, spent, request_before, opening, first_whole = [], 0, request, 0, number
            held.append(piece)
            spent += piece.tokens
        if len(pieces) > 1:
            opening, first_whole = len(held), number + 1
        request = step.request.strip() or request
    if not held:
        return chunks

    def rewrite(reach: int) -> Measured:
        again = writer.rewind(first_whole, reach)
        numbered = enumerate(steps[first_whole - first_step :], first_whole)
        entries = [_measure_entry(text) for at, step in numbered for text in again.write_entries(step, at)]
        return _join_pieces([*held[:opening], *entries])

    last = _join_pieces(held)
    if not chunks and spent + listing_tokens <= room:
        room -= listing_tokens
    if fills_room:
        last = fill_room(last, room, [text for at, text in writer.clipped if at >= first_whole], rewrite)
    return [*chunks, Chunk(*last, request_before)]


def _measure_entry(entry: str) -> Measured:
    return Measured(entry, count_tokens(entry) + 1)


def _join_pieces(pieces: Sequence[Measured]) -> Measured:
    return Measured("\n".join(piece.text for piece in pieces), sum(piece.tokens for piece in pieces))


def _split_step(entries: list[str], room: int) -> Iterator[Measured]:
    """Yield a step whole if it fits a chunk, else its entries, else slices of them, each with its cost."""
    measured = [_measure_entry(entry) for entry in entries]
    if entries and (whole := _join_pieces(measured)).tokens <= room:
        yield whole
        return
    for entry, cost in measured:
        label = " ".join(entry.split(" ", 2)[:2]).rstrip(":")
        yield from _slice_text(entry, f"{label} (continued): ", room, len(entry) * room // cost)


def _slice_text(text: str, continued: str, room: int, length: int) -> Iterator[Measured]:
    start = 0
    while start < len(text):
        end = start + max(length, 1)
        while (tokens := count_tokens(piece := (continued if start else "") + text[start:end]) + 1) > room:
            end = start + (end - start) * 7 // 8
        yield Measured(piece, tokens)
        start = end


@dataclass(frozen=True)
class _Limit:
    """How many characters of one kind of text are shown."""

    chars: int
    is_cap: bool


class _Writer:
    """Writes steps in order. A text whose limit is no cap is shown up to `reach` characters."""

    def __init__(self, settings: SummarizerSettings, first_seen: dict[Hashable, int], reach: int = 0) -> None:
        self._settings, self._first_seen, self._reach = settings, first_seen, reach
        self._arguments = _Limit(settings.argument_chars, settings.caps_arguments)
        self._results = _Limit(settings.result_chars, settings.caps_results)
        self._prose = _Limit(max(settings.result_chars, 3_000) * _PROSE_FACTOR, settings.caps_results)
        self.clipped: list[tuple[int, Clipped]] = []
        """The texts that a greater reach would show more of, each with its step's number."""

    def rewind(self, number: int, reach: int) -> "_Writer":
        """Return a writer that has seen only the steps before `number`."""
        return _Writer(
            self._settings, {key: at for key, at in self._first_seen.items() if at < number}, reach
        )

    def write_entries(self, step: Step, number: int) -> Iterator[str]:
        answered = {result.call for result in step.results}
        for passage, call in step.walk_passages():
            for label, text in self._label_speech(passage, number):
                if text.strip():
                    name = f"({passage.speaker}) " if passage.speaker and label != "HOST" else ""
                    yield f"[{number}] {label}: {quote_text(name + text)}"
            if isinstance(passage, Result):
                called = self._write_call(call, number)
                yield f"[{number}] TOOL {called} → {self._write_result(passage, number)}"
                if passage.typed:
                    yield f"[{number}] USER: {quote_text(self._clip(passage.typed, self._prose, number))}"
        for position, call in enumerate(step.calls):
            if position not in answered:
                yield f"[{number}] TOOL {self._write_call(call, number)} → (no result)"

    def _label_speech(self, passage: Passage, number: int) -> Iterator[tuple[str, str]]:
        match passage.kind:
            case "user":
                around = passage.text.replace(passage.typed, "", 1)
                if len(around) > _REPEAT_CHARS:  # anything shorter is only the host's wrapping
                    yield "HOST", self._clip_unless_repeated(around, self._results, number)
                yield "USER", self._clip_unless_repeated(passage.typed, self._prose, number)
            case "assistant" | "notes":
                yield "ASSISTANT", self._clip_unless_repeated(passage.text, self._prose, number)
            case "host":
                yield "HOST", self._clip_unless_repeated(passage.text, self._results, number)
            case "summary" if not passage.text.startswith(SUMMARY_OPENING):  # ours is carried by code
                yield "HOST", self._clip_unless_repeated(passage.text, self._prose, number)
            case "media":
                yield "HOST", "(an image or a file)"

    def _write_call(self, call: Call | None, number: int) -> str:
        if call is None:
            return "(unknown)"
        fields, chars = call.fields, self._arguments.chars
        length = sum(len(key) + 3 + len(value) for key, value in fields.items())
        # A repeat takes none of the spare room.
        if length > chars and (key := tuple(fields.items())) not in self._first_seen:
            self._first_seen[key] = number
            chars = self._allot_chars(length, self._arguments, number)
        return quote_text(f"{call.tool[:100]}({_write_arguments(fields, chars)})")

    def _write_result(self, result: Result, number: int) -> str:
        text = quote_text(self._clip_unless_repeated(result.text, self._results, number)) or "(empty)"
        return f"ERROR: {text}" if result.flagged else text

    def _clip_unless_repeated(self, text: str, limit: _Limit, number: int) -> str:
        if len(text) > _REPEAT_CHARS and text in self._first_seen:
            # The ends still help, because the first one may lie in another chunk.
            return f"(same as in step {self._first_seen[text]}) {clip_text(text, min(limit.chars, 100))}"
        self._first_seen.setdefault(text, number)
        return self._clip(text, limit, number)

    def _clip(self, text: str, limit: _Limit, number: int) -> str:
        return clip_text(text, self._allot_chars(len(text), limit, number))

    def _allot_chars(self, length: int, limit: _Limit, number: int) -> int:
        if limit.is_cap or length <= limit.chars:
            return limit.chars
        self.clipped.append((number, Clipped(limit.chars, length)))
        return max(limit.chars, self._reach)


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
