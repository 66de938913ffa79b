"""Claude's data export, of the web and the apps alike. Newer ones say which message each one follows."""

from collections.abc import Sequence

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.branches import explain_newest_branch, find_branch
from hermes_mcp.hosts.logs.exports import name_session
from hermes_mcp.hosts.logs.reader import (
    ExportReader,
    Heading,
    Record,
    Transcript,
    get_object,
    get_text,
    list_blocks,
    list_objects,
)
from hermes_mcp.hosts.logs.turns import Turns, read_time, to_json

_ROOT = "00000000-0000-4000-8000-000000000000"
_NO_SHELLS = ("artifacts", "memory_user_edits")
"""Tools whose `command` is a word such as "create", which a summary would report as run in a shell."""


def _recognizes(record: Record) -> bool:
    return isinstance(record.get("chat_messages"), list) or _is_manifest(record)


def _is_manifest(record: Record) -> bool:
    return any("export_url" in file for file in list_objects(record, "data_files"))


def _describe(conversation: Record) -> Heading:
    if _is_manifest(conversation):
        raise InputError(
            "This is the manifest of a Claude export, which holds only links. "
            "Download conversations-000.zip from its link, and give that file."
        )
    changed = read_time(conversation.get("updated_at") or conversation.get("created_at"))
    prompts = (
        get_text(block, "text")
        for message in list_objects(conversation, "chat_messages")
        if message.get("sender") == "human"
        for block in _list_content(message)
    )
    title = get_text(conversation, "name") or next(filter(None, prompts), "")
    return Heading(get_text(conversation, "uuid"), title, changed)


def _read(conversation: Record) -> Transcript:
    turns = Turns()
    leaf = get_text(conversation, "current_leaf_message_uuid")
    thread, gaps = _find_thread(list_objects(conversation, "chat_messages"), leaf)
    for message in thread:
        _add_message(turns, message)
    heading = _describe(conversation)
    return turns.finish(name_session(heading.title or "claude", heading.id), *gaps)


def _find_thread(messages: Sequence[Record], leaf_id: str) -> tuple[list[Record], list[str]]:
    """Find the branch that ends at the named message, or else at the newest one that has no answer.

    The message before stands in for a parent that is not named, or is not in the export.
    """
    positions = {own: at for at, message in enumerate(messages) if (own := get_text(message, "uuid"))}
    parents = {
        at: None
        if (parent := get_text(message, "parent_message_uuid")) == _ROOT
        else positions.get(parent, at - 1)
        for at, message in enumerate(messages)
    }
    leaves = parents.keys() - parents.values()
    newest = max(leaves, key=lambda at: (get_text(messages[at], "created_at"), at), default=None)
    thread = [messages[at] for at in find_branch(parents, positions.get(leaf_id, newest))]
    return thread, [] if leaf_id in positions else explain_newest_branch(len(leaves))


def _list_content(message: Record) -> list[Record]:
    # `text` repeats the blocks, with a placeholder for each that is no text.
    return list_blocks(message.get("content")) or list_blocks(get_text(message, "text"))


def _add_message(turns: Turns, message: Record) -> None:
    sender = get_text(message, "sender")
    if sender == "human":
        turns.set_time(read_time(message.get("created_at")))
    attachments = list_objects(message, "attachments")
    for attachment in attachments:
        turns.add_file(get_text(attachment, "file_name"), get_text(attachment, "extracted_content"))
    extracted = {get_text(attachment, "file_name") for attachment in attachments}
    for file in list_objects(message, "files"):
        if (name := get_text(file, "file_name")) not in extracted:
            turns.add_file(name)
    add_text = {"human": turns.add_words, "assistant": turns.add_reply}.get(sender, turns.add_unknown)
    for block in _list_content(message):
        match block.get("type"):
            case "text" | "voice_note":
                add_text(get_text(block, "text"))
            case "thinking":
                summaries = (get_text(line, "summary") for line in list_objects(block, "summaries"))
                turns.add_thinking(get_text(block, "thinking") or "\n".join(summaries))
            case "injected_prompt_block":
                turns.add_host_text(get_text(block, "prompt"))
            case "tool_use":
                turns.add_call(get_text(block, "name"), _read_arguments(block), get_text(block, "id"))
            case "tool_result":
                turns.add_result(
                    "\n\n".join(map(_read_output, list_blocks(block.get("content")))),
                    tool=get_text(block, "name"),
                    call_id=get_text(block, "tool_use_id"),
                    failed=block.get("is_error") is True,
                )
            case kind if kind != "token_budget":
                turns.add_unknown(block)


def _read_arguments(call: Record) -> object:
    if call.get("name") not in _NO_SHELLS:
        return call.get("input")
    return {"action" if key == "command" else key: value for key, value in get_object(call, "input").items()}


def _read_output(part: Record) -> str:
    """Read a text or a search result. The export has only the id of an image or a file."""
    return "\n".join(filter(None, (get_text(part, key) for key in ("title", "url", "text")))) or to_json(part)


READER = ExportReader(name="Claude", recognizes=_recognizes, describe=_describe, read=_read)
