"""Writing a conversation as Anthropic messages, for the hosts whose own shape is no wire format."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from hermes_mcp.hosts.logs.reader import Record, Transcript, label_summary, list_blocks
from hermes_mcp.model.conversation import Message
from hermes_mcp.results import Notice
from hermes_mcp.summary.dates import find_told_date


@dataclass(frozen=True)
class _OpenCall:
    id: str
    given_id: str
    tool: str


class Turns:
    """Collects what was said, in order. Only what is given to `add_words` counts as the person's."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._open_calls: list[_OpenCall] = []
        self._call_count = 0
        self._day = self._told_day = ""
        self._last_kind = ""
        self._unknown_count = 0

    @property
    def open_call_count(self) -> int:
        return len(self._open_calls)

    def finish(self, session_id: str, *gaps: str) -> Transcript:
        """End the conversation. Each gap is a sentence on what may be missing from it."""
        if self._unknown_count:
            unknown = f"Parts of an unknown kind ({self._unknown_count:,} in all)"
            gaps += (f"{unknown} are kept as JSON, and not read as anyone's words.",)
        warnings = [Notice("incomplete_log", gap) for gap in gaps]
        return Transcript(self._messages, "anthropic", session_id or None, warnings)

    def set_time(self, time: datetime | None) -> None:
        """Say when the person's next words were written, if that is known."""
        if time:
            self._day = str(time.date())

    def add_words(self, text: str) -> None:
        """Add the person's words. A new date is told first, so that "tomorrow" keeps its meaning."""
        if text.strip() and self._day and self._day != self._told_day:
            self._add_alone(f"Current date: {self._day}")
        self._add_text("words", text)

    def add_words_among(self, text: str, tags: Iterable[str]) -> None:
        """Add the person's words from a text into which the host has put elements with these tags."""
        opening, position = re.compile(rf"<({'|'.join(tags)})(?: [^<>\n]*+)?>"), 0
        # A tag that is never closed is one that the person is only mentioning.
        while (tag := opening.search(text, position)) and (end := text.find(f"</{tag[1]}>", tag.end())) >= 0:
            self.add_words(text[position : tag.start()].strip())
            position = end + len(f"</{tag[1]}>")
            self.add_host_text(text[tag.start() : position])
        self.add_words(text[position:].strip() if position else text)

    def add_host_text(self, text: str) -> None:
        self._told_day = find_told_date(text) or self._told_day  # an attached file may tell another
        self._add_text("host", text)

    def add_unknown(self, part: Any) -> None:
        """Keep what has no known shape, as the host's, so that it is archived."""
        self._unknown_count += 1
        self.add_host_text(to_json(part))

    def add_file(self, name: str, text: str = "") -> None:
        """Add an attachment. Without a text, only its name is known."""
        label = f"[Attached file: {name}]" if name else "[Attached file]"
        self.add_host_text(f"{label}\n{text}" if text else label)

    def add_image(self, image: Record) -> None:
        self._add("host", image)

    def add_summary(self, text: str) -> None:
        if text.strip():
            self._add_alone(label_summary(text))

    def add_system_prompt(self, text: str) -> None:
        self._add_text("system", text)

    def add_reply(self, text: str) -> None:
        self._add_text("reply", text)

    def add_thinking(self, text: str) -> None:
        if text.strip():
            self._add("reply", {"type": "thinking", "thinking": text})

    def add_call(self, tool: str, arguments: Any, call_id: str = "") -> str:
        """Add a call, and return the id by which to answer it. The messages get ids that never repeat."""
        self._call_count += 1
        own = f"call_{self._call_count}"
        call = _OpenCall(own, call_id or own, tool)
        if not isinstance(arguments, dict):
            arguments = {"input": arguments} if arguments else {}
        self._add("reply", {"type": "tool_use", "id": call.id, "name": tool, "input": arguments})
        self._open_calls.append(call)
        return call.given_id

    def add_result(
        self, content: str | list[Record], *, tool: str = "", call_id: str = "", failed: bool = False
    ) -> None:
        """Answer the open call with this id, or else the oldest of this tool, or of any if none is named."""
        by_id = (call for call in self._open_calls if call_id and call.given_id == call_id)
        by_name = (call for call in self._open_calls if tool in ("", call.tool))
        if call := next(by_id, None) or next(by_name, None):
            self._open_calls.remove(call)
            self._add("results", make_result(call.id, content, failed=failed))
            return
        for block in list_blocks(content):
            if block["type"] != "text":
                self.add_image(block)
            elif block["text"].strip():
                self.add_host_text(f"[{tool or 'tool'}] Result:\n{block['text']}")

    def _add_alone(self, host_text: str) -> None:
        self._last_kind = ""
        self.add_host_text(host_text)
        self._last_kind = ""

    def _add_text(self, kind: str, text: str) -> None:
        if text.strip():
            self._add(kind, make_text(text))

    def _add(self, kind: str, block: Record) -> None:
        if kind != self._last_kind or kind == "words":
            if kind in ("reply", "words"):
                self._open_calls.clear()
            role = {"reply": "assistant", "system": "system"}.get(kind, "user")
            self._messages.append(
                {"role": role, "content": [], **({"isMeta": True} if kind == "host" else {})}
            )
        self._messages[-1]["content"].append(block)
        self._last_kind = kind


def make_text(text: str) -> Record:
    return {"type": "text", "text": text}


def make_image(media_type: str, data: str) -> Record:
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def make_result(call_id: Any, content: str | list[Record], *, failed: bool) -> Record:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}


def label_shell_run(command: str, output: str) -> str:
    """Write a command that the person ran in the host, as Claude Code does."""
    return f"<bash-input>{command}</bash-input>\n<bash-stdout>{output}</bash-stdout>"


def to_json(value: Any) -> str:
    """Return a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read_time(stamp: Any, *, per_second: int = 1) -> datetime | None:
    """Read an ISO 8601 text, or a number since 1970, as local time."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(stamp, str):
            return datetime.fromisoformat(stamp).astimezone()
        if isinstance(stamp, int | float) and stamp > 0:
            return datetime.fromtimestamp(stamp / per_second, UTC).astimezone()
    return None
