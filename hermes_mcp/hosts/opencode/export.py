"""What `opencode export` writes in version 1, and `opencode session export` in version 2."""

import re
from collections.abc import Iterator
from itertools import takewhile

from hermes_mcp.hosts.logs.reader import (
    ExportReader,
    Heading,
    Record,
    Transcript,
    get_id,
    get_object,
    get_text,
    list_objects,
)
from hermes_mcp.hosts.logs.turns import Turns, label_shell_run, make_image, make_text, read_time, to_json

_IMAGE_URL = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)
_BOOKKEEPING = (
    "step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction",  # parts, in version 1
    "idle", "agent-switched", "model-switched", "location-switched",  # messages, in version 2
)  # fmt: skip


def _recognizes(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and get_text(get_object(record, "info"), "id").startswith(
        "ses"
    )


def _describe(session: Record) -> Heading:
    info = session["info"]
    changed = read_time(get_object(info, "time").get("updated"), per_second=1_000)
    return Heading(info["id"], get_text(info, "title"), changed)


def _read(session: Record) -> Transcript:
    turns = Turns()
    for message in _drop_undone(session):
        header = _get_header(message)
        if "user" in (header.get("role"), header.get("type")):
            turns.set_time(read_time(get_object(header, "time").get("created"), per_second=1_000))
        if "parts" in message:
            _add_version_1(turns, header, list_objects(message, "parts"))
        else:
            _add_version_2(turns, message)
    return turns.finish(get_id(session["info"], "id"))


def _get_header(message: Record) -> Record:
    return get_object(message, "info") or message


def _drop_undone(session: Record) -> Iterator[Record]:
    """Drop what `/undo` took back, which OpenCode deletes only at the next prompt."""
    undone = get_text(get_object(session["info"], "revert"), "messageID")
    return takewhile(
        lambda message: not undone or _get_header(message).get("id") != undone,
        list_objects(session, "messages"),
    )


def _add_version_1(turns: Turns, header: Record, parts: list[Record]) -> None:
    if header.get("role") == "assistant" and header.get("summary") is True:
        turns.add_summary("\n".join(get_text(part, "text") for part in parts if part.get("type") == "text"))
        return
    for part in parts:
        _add_part(turns, part, is_prompt=header.get("role") == "user")


def _add_version_2(turns: Turns, message: Record) -> None:
    match message.get("type"):
        case "user":
            for file in list_objects(message, "files"):
                _add_file(
                    turns,
                    get_text(file, "name"),
                    f"data:{get_text(file, 'mime')};base64,{get_text(file, 'data')}",
                )
            turns.add_words_among(get_text(message, "text"), ["file"])
        case "assistant":
            for part in list_objects(message, "content"):
                _add_part(turns, part, is_prompt=False)
        case "compaction" if message.get("status") == "completed":
            turns.add_summary(get_text(message, "summary"))
        case "synthetic" | "system" | "skill":
            turns.add_host_text(get_text(message, "text"))
        case "shell":
            output = get_text(get_object(message, "output"), "output") or to_json(message.get("output", ""))
            turns.add_host_text(label_shell_run(get_text(message, "command"), output))
        case kind if kind not in _BOOKKEEPING:
            turns.add_unknown(message)


def _add_part(turns: Turns, part: Record, *, is_prompt: bool) -> None:
    match part.get("type"):
        case "text" if part.get("synthetic") or part.get("ignored"):
            turns.add_host_text(get_text(part, "text"))
        case "text":
            (turns.add_words if is_prompt else turns.add_reply)(get_text(part, "text"))
        case "reasoning":
            turns.add_thinking(get_text(part, "text"))
        case "file":
            _add_file(turns, get_text(part, "filename"), get_text(part, "url"))
        case "tool":
            _add_tool(turns, get_text(part, "tool") or get_text(part, "name"), get_object(part, "state"))
        case kind if kind not in _BOOKKEEPING:
            turns.add_unknown(part)


def _add_file(turns: Turns, name: str, url: str) -> None:
    turns.add_file(name)
    if image := _IMAGE_URL.fullmatch(url):
        turns.add_image(make_image(image[1], image[2]))


def _add_tool(turns: Turns, tool: str, state: Record) -> None:
    """Add a part that holds both a call and, once that has ended, its result."""
    call_id = turns.add_call(tool, state.get("input"))
    if state.get("status") not in ("completed", "error"):
        return
    error = get_text(state, "error") or get_text(get_object(state, "error"), "message")
    blocks = [make_text(text) for text in (get_text(state, "output"), error) if text]
    blocks += map(_read_output, [*list_objects(state, "content"), *list_objects(state, "attachments")])
    code = get_object(state, "metadata").get("exit")
    if isinstance(code, int) and make_text(f"Exited with code {code}") not in blocks:
        blocks.append(make_text(f"Exited with code {code}"))  # the only evidence of how a command went
    turns.add_result(blocks, call_id=call_id, failed=state["status"] == "error")


def _read_output(part: Record) -> Record:
    if part.get("type") == "text":
        return make_text(get_text(part, "text"))
    if image := _IMAGE_URL.fullmatch(get_text(part, "uri") or get_text(part, "url")):
        return make_image(image[1], image[2])
    return make_text(
        f"[File: {get_text(part, 'name') or get_text(part, 'filename') or get_text(part, 'mime')}]"
    )


READER = ExportReader(name="OpenCode", recognizes=_recognizes, describe=_describe, read=_read)
