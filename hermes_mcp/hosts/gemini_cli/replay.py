"""The messages that the lines of a Gemini CLI log add up to, with those that left the model's context.

To compact or trim its context, Gemini CLI logs what stays under new ids, and then removes the old ones.
Here the old ones stay, since they are the whole conversation, and the copies go.
"""

from collections.abc import Iterable
from itertools import dropwhile, takewhile
from typing import Any

from hermes_mcp.hosts.logs.reader import Record, get_object, get_text, list_objects


def replay(records: Iterable[Record]) -> list[Record]:
    """Apply the records in order. In a `$set`, an id stands for the last state logged under it."""
    log = _Replay()
    states: dict[str, Record] = {}
    for record in records:
        if "$rewindTo" in record:
            log.rewind(get_text(record, "$rewindTo"))
        elif "$patch" in record:
            log.patch(get_object(record, "$patch"))
        elif "$set" in record:
            states |= {get_text(entry, "id"): entry for entry in record["$set"] if isinstance(entry, dict)}
            log.set_context([states[entry] if isinstance(entry, str) else entry for entry in record["$set"]])
        elif "id" in record:
            states[get_text(record, "id")] = record
            log.put(record)
    return list(log.messages.values())


def list_parts(content: Any) -> list[Record]:
    """List the parts of a content, which is a text, a part, or a list of either."""
    parts = content if isinstance(content, list) else [content]
    return [
        {"text": part} if isinstance(part, str) else part
        for part in parts
        if part and isinstance(part, str | dict)
    ]


class _Replay:
    def __init__(self) -> None:
        self.messages: dict[str, Record] = {}
        self._context: dict[str, str] = {}
        """Each id that the model still sees, to the id of its message: its own, or its original's."""

    def put(self, message: Record) -> None:
        """Add a message, or a newer state of one."""
        own = get_text(message, "id") or f"#{len(self.messages)}"
        if self._context.setdefault(own, own) == own:
            self.messages[own] = message

    def rewind(self, first: str) -> None:
        original = self._context.get(first, first)
        undone = set(dropwhile(lambda own: own != original, self.messages))
        self.messages = {own: message for own, message in self.messages.items() if own not in undone}
        self._context = {seen: own for seen, own in self._context.items() if own not in undone}

    def patch(self, patch: Record) -> None:
        for update in (patch, *list_objects(patch, "updates")):
            self._update(update)
        if isinstance(ids := patch.get("removeIds"), list):
            self._remove({own for own in ids if isinstance(own, str)})

    def set_context(self, messages: list[Record]) -> None:
        removed = self._context.keys() - {get_text(message, "id") for message in messages}
        for message in messages:
            if get_text(message, "id") in self._context:
                self._update(message)
            else:
                self.put(message)
        self._remove(removed)

    def _update(self, update: Record) -> None:
        """Take a reply's new content, and results that were missing. The others' changes only mask them."""
        message = self.messages.get(get_text(update, "id"))
        if not (message and message.get("type") == "gemini"):
            return
        message["content"] = update.get("content", message.get("content"))
        calls = {get_text(call, "id"): call for call in message["toolCalls"]}
        for newer in list_objects(update, "toolCalls"):
            if (call := calls.get(get_text(newer, "id"))) is None:
                message["toolCalls"].append(newer)
            else:
                call["result"] = call.get("result") or newer.get("result")

    def _remove(self, ids: set[str]) -> None:
        gone = [seen for seen in self._context if seen in ids]
        if not gone:
            return
        later = list(takewhile(lambda seen: seen not in ids, reversed(self._context)))
        if not later:  # nothing took their place, so the last of them were taken back
            self.rewind(list(takewhile(ids.__contains__, reversed(self._context)))[-1])
        originals: dict[tuple[str, ...], list[str]] = {}
        for own in filter(None, (self._context.pop(seen, "") for seen in gone)):
            originals.setdefault(_identify(self.messages[own]), []).append(own)
        for seen in later:
            if seen in self.messages and (same := originals.get(_identify(self.messages[seen]))):
                self._context[seen] = same.pop()
                del self.messages[seen]


def _identify(message: Record) -> tuple[str, ...]:
    """Give what a message and its copy share. The copy may lack thoughts, and have shorter results."""
    parts = list_parts(message.get("content"))
    calls = [
        get_object(part, key) for part in parts for key in ("functionCall", "functionResponse") if key in part
    ]
    text = "".join(get_text(part, "text") for part in parts if not part.get("thought"))
    return (
        get_text(message, "type"),
        text.strip(),
        *(get_text(call, "id") for call in message["toolCalls"] or calls),
    )
