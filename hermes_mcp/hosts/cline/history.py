"""Cline's histories: `ID.messages.json`, and the editor extension's `ID/api_conversation_history.json`.

Both are Anthropic messages in form, but most of the text in the user's role is Cline's or a tool's.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hermes_mcp.hosts.logs.reader import Record, Transcript, get_id, get_object, get_text, list_blocks
from hermes_mcp.hosts.logs.turns import Turns, make_image, make_text, read_time, to_json
from hermes_mcp.model.conversation import Message
from hermes_mcp.text.json_text import decode_json

_EXTENSIONS_FILE = "api_conversation_history.json"
_WRAPPED = re.compile(
    r"(?P<before>(?:[^<]*\n)??)<(?P<tag>user_input|user_command|task|feedback|answer|user_message)"
    r'(?: slash="(?P<command>[^"]*+)")?(?: [^<>]*+)?>(?P<words>.*?)</(?P=tag)>(?P<after>.*)',
    re.DOTALL,
)
_RESULT_LABEL = re.compile(r"\[([\w.-]+)(?: [^\n]*?| for .{0,2000}?)?\] Result:\s?", re.DOTALL)
_CALL_ENDING = re.compile(r"</([a-z]+_[a-z_]+)>\Z")
_ARGUMENT = re.compile(r"\s*+<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)
_OWN_PROMPTS = ("The user approved switching to act mode.", "[TASK RESUMPTION]")


def read_cline_history(messages: Sequence[Message], body: Record, path: Path | None) -> Transcript | None:
    """Read a history if it is Cline's: by the fields around its messages, or else by its file's name."""
    is_extension = path is not None and path.name == _EXTENSIONS_FILE
    if not (is_extension or body.keys() >= {"version", "updated_at", "sessionId"}):
        return None
    turns = Turns()
    for message in messages:
        blocks, metadata = list_blocks(message.get("content")), get_object(message, "metadata")
        if metadata.get("kind") == "compaction_summary":
            turns.add_summary("\n".join(get_text(block, "text") for block in blocks))
        elif metadata.get("displayRole") in ("system", "status", "error"):
            turns.add_host_text("\n".join(get_text(block, "text") or to_json(block) for block in blocks))
        elif message.get("role") == "assistant":
            _add_reply(turns, blocks)
        else:
            # A program that uses Cline's SDK need not wrap its prompts.
            is_bare = not (is_extension or metadata.get("userRunSpan") == 0 or any(map(_is_clines, blocks)))
            add_user_message(turns, blocks, message.get("ts"), is_bare=is_bare)
    # The extension names a task's folder by its id, which is a time.
    folder = path.resolve().parent.name if path and is_extension else ""
    return turns.finish(
        get_id(body, "sessionId") or (folder if re.fullmatch(r"[\da-f-]{10,40}", folder) else "")
    )


def _is_clines(block: Record) -> bool:
    text = get_text(block, "text")
    return block.get("type") == "tool_result" or bool(_RESULT_LABEL.match(text) or _WRAPPED.match(text))


def _add_reply(turns: Turns, blocks: list[Record]) -> None:
    for block in blocks:
        match block.get("type"):
            case "text":
                _add_reply_text(turns, get_text(block, "text"))
            case "thinking" | "redacted_thinking":
                turns.add_thinking(get_text(block, "thinking"))
            case "tool_use":
                turns.add_call(get_text(block, "name"), block.get("input"), get_text(block, "id"))
            case _:
                turns.add_unknown(block)


def _add_reply_text(turns: Turns, text: str) -> None:
    """Add a text. Without native tool use, it ends in a call: an element with one for each argument."""
    if ending := _CALL_ENDING.search(text := text.rstrip()):
        said, opening, inner = text[: ending.start()].partition(f"<{ending[1]}>")
        arguments, position = {}, 0
        while argument := _ARGUMENT.match(inner, position):
            arguments[argument[1]], position = argument[2], argument.end()
        if opening and not inner[position:].strip():
            turns.add_reply(said.rstrip())
            turns.add_call(ending[1], arguments)
            return
    turns.add_reply(text)


def add_user_message(turns: Turns, blocks: list[Record], stamp: Any, *, is_bare: bool) -> None:
    rest = iter(blocks)
    for block in rest:
        text = get_text(block, "text")
        if block.get("type") == "tool_result":
            parts, failed = read_result(block)
            turns.add_result(
                parts, tool=get_text(block, "name"), call_id=get_text(block, "tool_use_id"), failed=failed
            )
        elif label := _RESULT_LABEL.match(text):
            # In older versions the label is a block of its own.
            output = (
                get_text(next(rest, {}), "text") if text[label.end() - 1 :] == ":" else text[label.end() :]
            )
            turns.add_result(output, tool=label[1])
        elif block.get("type") == "text":
            turns.set_time(read_time(stamp, per_second=1_000))
            _add_user_text(turns, text, is_bare=is_bare)
        elif block.get("type") == "file":
            turns.add_file(get_text(block, "path"), get_text(block, "content"))
        elif block.get("type") == "image":
            turns.add_image(_read_image(block))
        else:
            turns.add_unknown(block)


def _add_user_text(turns: Turns, text: str, *, is_bare: bool) -> None:
    wrapped = _WRAPPED.match(text)
    if wrapped and not wrapped["words"].startswith(_OWN_PROMPTS):
        command = f"/{wrapped['command']} " if wrapped["command"] else ""
        turns.add_host_text(wrapped["before"])
        turns.add_words_among(command + wrapped["words"].strip(), ["mode_notice"])
        turns.add_host_text(wrapped["after"])
    else:
        (turns.add_words if is_bare else turns.add_host_text)(text)


def read_result(block: Record) -> tuple[list[Record], bool]:
    """Read a tool result's texts and images, and whether it failed."""
    outputs = list(_list_outputs(block.get("content")))
    failed = block.get("is_error") is True or any(output.get("success") is False for output in outputs)
    return [part for output in outputs for part in _read_output(output, is_alone=len(outputs) == 1)], failed


def _list_outputs(content: Any) -> Iterator[Record]:
    """List a result's typed blocks, or its untyped reports: one for each command, file or query."""
    if isinstance(content, str) and content.startswith('{"query":'):
        content = decode_json(content, content)
    for output in content if isinstance(content, list) else [content or ""]:
        yield output if isinstance(output, dict) else make_text(to_json(output))


def _read_output(output: Record, *, is_alone: bool) -> Iterator[Record]:
    if output.get("type") == "image":
        yield _read_image(output)
    elif output.get("type") == "text":
        yield make_text(get_text(output, "text"))
    elif output.keys() >= {"query", "result"}:
        if not is_alone:
            yield make_text(f"==> {to_json(output['query'])} <==")
        if (error := get_text(output, "error")) not in to_json(output["result"]):
            yield make_text(error)
        for inner in _list_outputs(output["result"] or []):
            yield from _read_output(inner, is_alone=True)
    else:
        yield make_text(to_json(output))


def _read_image(block: Record) -> Record:
    return block if "source" in block else make_image(get_text(block, "mediaType"), get_text(block, "data"))
