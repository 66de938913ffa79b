"""The context of a host that takes a summary and a cut, where others take a list of messages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.reader import Record, label_summary
from hermes_mcp.model.conversation import Message

CUTTING_HOSTS = ("pi", "opencode", "openclaw", "cline")
"""Each has a `context.py`, whose `convert` turns one of its messages into any number of Anthropic's."""

_OURS = re.compile(r"\s*<context_summary ")


@dataclass(frozen=True)
class Context:
    """A host's messages in Anthropic's format."""

    messages: list[Message]
    origins: list[int]
    """For each message, the index of the host's own that it came from. One more marks the end."""


def read_context(host: str, messages: Sequence[Record]) -> Context:
    convert: Callable[[Record], list[Message]] = import_module(f"hermes_mcp.hosts.{host}.context").convert
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise InputError("`messages` must be a list of objects.")
    pairs = [
        (index, converted)
        for index, message in enumerate(messages)
        for converted in convert(message)
        if converted["content"]
    ]
    return Context([message for _, message in pairs], [*(index for index, _ in pairs), len(messages)])


def refuse_role(host: str, message: Record) -> InputError:
    return InputError(
        f"{host} sent a message of a kind that is not known: {str(message.get('role'))[:80]!r}."
    )


def write_checkpoint(summary: str, request: str) -> str:
    """Write the one text that a host keeps in place of its older turns."""
    return f"{summary}\n\n<latest_request>\n{request}\n</latest_request>" if request else summary


def read_checkpoint(text: str) -> Message:
    """Read such a text back. It is the host's own if that has compacted since."""
    return {"role": "user", "content": text if _OURS.match(text) else label_summary(text)}
