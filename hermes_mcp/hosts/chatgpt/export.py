"""ChatGPT's data export. A conversation is a tree of nodes, which forks at each edit or regenerated reply."""

import re
from typing import Any

from hermes_mcp.hosts.logs.branches import explain_newest_branch, find_branch
from hermes_mcp.hosts.logs.exports import name_session
from hermes_mcp.hosts.logs.reader import (
    ExportReader,
    Heading,
    Record,
    Transcript,
    get_object,
    get_text,
    list_objects,
)
from hermes_mcp.hosts.logs.turns import Turns, read_time, to_json
from hermes_mcp.text.json_text import decode_json

_SPOKEN = ("text", "multimodal_text", "code")
_TEXT_FIELDS = ("title", "url", "text", "result", "user_profile", "user_instructions", "model_set_context")
_CONTEXT = ("user_editable_context", "model_editable_context", "system_error")
_MARK = re.compile(r"\ue200[^\ue200\ue201]*+\ue201|【[\d:]++†[^【】]*+】")
_GAP = "The export lacks a message of this conversation, so those before it are left out."


def _recognizes(record: Record) -> bool:
    return isinstance(record.get("mapping"), dict) and ("current_node" in record or "create_time" in record)


def _describe(conversation: Record) -> Heading:
    return Heading(
        get_text(conversation, "conversation_id") or get_text(conversation, "id"),
        get_text(conversation, "title") or _find_first_prompt(conversation),
        read_time(conversation.get("update_time") or conversation.get("create_time")),
    )


def _index_nodes(conversation: Record) -> dict[str, Record]:
    return {key: node for key, node in conversation["mapping"].items() if isinstance(node, dict)}


def _find_first_prompt(conversation: Record) -> str:
    nodes = sorted(_index_nodes(conversation).values(), key=_get_time)
    messages = (get_object(node, "message") for node in nodes)
    texts = (
        part
        for message in messages
        if get_object(message, "author").get("role") == "user" and not _is_hidden(message)
        for part in _list_parts(get_object(message, "content"))
    )
    return next((text for text in texts if isinstance(text, str) and text), "")


def _read(conversation: Record) -> Transcript:
    nodes = _index_nodes(conversation)
    parents = {key: get_text(node, "parent") or None for key, node in nodes.items()}
    times = {key: _get_time(node) for key, node in nodes.items()}
    leaf, gaps = get_text(conversation, "current_node"), []
    if leaf not in nodes:
        inner = set(parents.values())
        leaves = [key for key in reversed(nodes) if key not in inner]
        leaf, gaps = max(leaves, key=times.__getitem__, default=""), explain_newest_branch(len(leaves))
    branch = find_branch(parents, leaf)
    turns = Turns()
    for key in branch:
        _add_message(turns, get_object(nodes[key], "message"))
    # A parent that is missing may be just the empty root.
    if branch and parents[branch[0]] and any(0 < time < times[branch[0]] for time in times.values()):
        gaps.append(_GAP)
    heading = _describe(conversation)
    return turns.finish(name_session(heading.title or "chatgpt", heading.id or "".join(branch[:1])), *gaps)


def _get_time(node: Record) -> float:
    time = get_object(node, "message").get("create_time")
    return time if isinstance(time, int | float) else 0


def _is_hidden(message: Record) -> bool:
    metadata = get_object(message, "metadata")
    return bool(
        metadata.get("is_visually_hidden_from_conversation") or metadata.get("is_user_system_message")
    )


def _add_message(turns: Turns, message: Record) -> None:
    author, content, metadata = (get_object(message, key) for key in ("author", "content", "metadata"))
    role, kind = get_text(author, "role"), get_text(content, "content_type")
    # A recap says only how long the model thought, and a spinner that a tool's result is still to come.
    if (
        not content
        or kind == "reasoning_recap"
        or (metadata.get("command") == "spinner" and not _join_content(content))
    ):
        return
    if kind == "thoughts":
        for thought in list_objects(content, "thoughts"):
            turns.add_thinking(get_text(thought, "content") or get_text(thought, "summary"))
    elif role == "tool":
        status = get_text(get_object(metadata, "aggregate_result"), "status")
        failed = kind == "system_error" or status.startswith(("failed", "error"))
        turns.add_result(_join_content(content), tool=get_text(author, "name"), failed=failed)
    elif role == "assistant" and (tool := get_text(message, "recipient")) not in ("", "all"):
        text = _join_content(content)
        arguments = decode_json(text)
        turns.add_call(
            tool, arguments if isinstance(arguments, dict) else {"code" if kind == "code" else "input": text}
        )
    elif _is_hidden(message) or kind in _CONTEXT or role == "system":
        turns.add_host_text(_join_content(content))
    elif kind not in _SPOKEN or role not in ("user", "assistant"):
        turns.add_unknown(content)
    elif role == "assistant":
        turns.add_reply(_resolve_citations(_join_content(content), metadata))
    else:
        turns.set_time(read_time(message.get("create_time")))
        _add_prompt(turns, content, metadata)


def _add_prompt(turns: Turns, content: Record, metadata: Record) -> None:
    for attachment in list_objects(metadata, "attachments"):
        turns.add_file(get_text(attachment, "name"))
    words = [get_text(content, "text")]
    for part in _list_parts(content):
        if isinstance(part, str) or get_text(part, "content_type") == "audio_transcription":
            words.append(_read_part(part))
        else:
            turns.add_host_text(_read_part(part))
    turns.add_words("\n".join(filter(None, words)))


def _join_content(content: Record) -> str:
    """Join the texts of a content. One of an unknown shape is kept as JSON."""
    if content and content.keys().isdisjoint(("parts", *_TEXT_FIELDS)):
        return to_json(content)
    texts = [*(get_text(content, key) for key in _TEXT_FIELDS), *map(_read_part, _list_parts(content))]
    return "\n".join(filter(None, texts))


def _list_parts(content: Record) -> list[Any]:
    parts = content.get("parts")
    return [part for part in parts if isinstance(part, str | dict)] if isinstance(parts, list) else []


def _read_part(part: str | Record) -> str:
    if isinstance(part, str):
        return part
    kind = get_text(part, "content_type")
    if kind == "image_asset_pointer":
        return f"[Image: {get_text(part, 'asset_pointer')}]"
    # A recording comes with its transcription.
    return "" if "audio" in kind and kind.endswith("_pointer") else get_text(part, "text") or to_json(part)


def _resolve_citations(text: str, metadata: Record) -> str:
    """Put the links and names that the app shows in place of the model's marks for them."""
    shown = {
        get_text(reference, "matched_text"): get_text(reference, "alt")
        for reference in list_objects(metadata, "content_references")
    }
    return _MARK.sub(lambda mark: shown.get(mark[0]) or ("" if "cite\ue202" in mark[0] else mark[0]), text)


READER = ExportReader(name="ChatGPT", recognizes=_recognizes, describe=_describe, read=_read)
