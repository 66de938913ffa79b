"""Claude Code: `projects/<project>/<session>.jsonl`, and a log for each subagent below `<session>/`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hermes_mcp.model.conversation import Message
from hermes_mcp.model.versions import SUMMARY_OPENING
from hermes_mcp.transcripts.base import (
    Host,
    HostLog,
    Record,
    Transcript,
    blocks_of,
    host_home,
    id_at,
    object_at,
    summary_text,
    text_at,
)
from hermes_mcp.transcripts.files import last_lines, logs_below, newest_first
from hermes_mcp.transcripts.tree import Link, lineage, parent_positions

_SUMMARY_OPENINGS = ("This session is being continued from a previous conversation", SUMMARY_OPENING)
_SEARCHED_LOGS = 64
"""The caller's log has just been written to, so only other open windows and their subagents can be newer."""


def _recognizes(record: Record) -> bool:
    return "parentUuid" in record or ("sessionId" in record and "type" in record)


def _read(records: Sequence[Record]) -> Transcript:
    thread = _without_rewound(_main_thread(records))
    session_id = next(filter(None, map(_session_id, reversed(thread))), None)
    return Transcript(_messages(_without_replays(thread)), "anthropic", session_id)


def _session_id(record: Record) -> str:
    session = id_at(record, "sessionId")
    agent = id_at(record, "agentId") if record.get("isSidechain") else ""
    return f"{session}-{agent}" if session and agent else session


def _main_thread(records: Iterable[Record]) -> list[Record]:
    """Each record once. Older logs hold their subagents' records too; a subagent's log holds no others."""
    unique: dict[str, Record] = {}
    for record in records:
        if uuid := text_at(record, "uuid"):
            unique.setdefault(uuid, record)
    main = [record for record in unique.values() if not record.get("isSidechain")]
    return main if any("message" in record for record in main) else list(unique.values())


def _without_rewound(thread: Sequence[Record]) -> list[Record]:
    """Parallel calls fork the tree too, so only a side branch that opens with a prompt counts as rewound."""
    parents = parent_positions(map(_link, thread))
    newest = max((position for position, record in enumerate(thread) if "message" in record), default=-1)
    live = lineage(parents, newest)
    rewound: set[int] = set()
    for position, record in enumerate(thread):
        if position not in live and (_is_prompt(record) or parents[position] in rewound):
            rewound.add(position)
    return [record for position, record in enumerate(thread) if position not in rewound]


def _link(record: Record) -> Link:
    if "copyOf" in record and not _is_prompt(record):
        # A kept result still names its original call, which would make a dead branch of all in between.
        return record["uuid"], ""
    parent = text_at(record, "parentUuid") or text_at(record, "logicalParentUuid")
    return record["uuid"], None if not parent and _is_prompt(record) else parent


def _is_prompt(record: Record) -> bool:
    return (
        record.get("type") == "user"
        and not (record.get("isMeta") or record.get("isCompactSummary"))
        and not _ids(_blocks(record), "tool_result", "tool_use_id")
    )


def _without_replays(thread: Iterable[Record]) -> Iterator[Record]:
    """When a plugin compacts, the turns that it keeps are logged a second time, after its summary."""
    has_turns = is_replaying = False
    for record in thread:
        if record.get("subtype") == "compact_boundary":
            is_replaying = has_turns  # in a log that starts here, the copies are all there is
        elif _is_summary(record):
            yield record
        elif not (is_replaying and _is_copy(record)):
            yield record
            if "message" in record:
                has_turns, is_replaying = True, False


def _is_copy(record: Record) -> bool:
    is_rebuilt = (
        record.get("rowSource") == "hook" or object_at(record, "message").get("model") == "<synthetic>"
    )
    return is_rebuilt or "copyOf" in record


def _is_summary(record: Record) -> bool:
    is_ours = any(text_at(block, "text").startswith(SUMMARY_OPENING) for block in _blocks(record))
    return is_ours or bool(record.get("isCompactSummary"))


def _messages(thread: Iterable[Record]) -> list[Message]:
    """A reply is logged block by block, perhaps with results in between, and is put together again."""
    messages: list[Message] = []
    reply_id, reply_blocks, awaited = "", list[Record](), set[str]()
    for record in thread:
        if record.get("type") != "assistant":
            messages += _user_messages(record)
            awaited -= awaited if _is_prompt(record) else _ids(_blocks(record), "tool_result", "tool_use_id")
        elif (blocks := _blocks(record)) and not record.get("isApiErrorMessage"):
            own_id = text_at(record["message"], "id")
            if not (own_id and own_id == reply_id and (awaited or messages[-1]["role"] == "assistant")):
                reply_id, reply_blocks, awaited = own_id, [], set()
                messages.append({"role": "assistant", "content": reply_blocks})
            reply_blocks += blocks
            awaited |= _ids(blocks, "tool_use", "id")
    return messages


def _user_messages(record: Record) -> Iterator[Message]:
    attachment = object_at(record, "attachment")
    if attachment.get("type") == "queued_command":  # typed while the agent was at work
        blocks = blocks_of(attachment.get("prompt"))
        is_machine = attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt"
    elif record.get("type") == "user":
        blocks, is_machine = _blocks(record), record.get("isMeta")
    else:
        return
    if record.get("isCompactSummary"):
        summary = "\n".join(text_at(block, "text") for block in blocks)
        blocks, is_machine = blocks_of(summary_text(summary, _SUMMARY_OPENINGS)), True
    if blocks:
        yield {"role": "user", "content": blocks, **({"isMeta": True} if is_machine else {})}


def _blocks(record: Record) -> list[Record]:
    return blocks_of(object_at(record, "message").get("content"))


def _ids(blocks: Iterable[Record], kind: str, key: str) -> set[str]:
    return {text_at(block, key) for block in blocks if block.get("type") == kind}


def _find(call_id: str, folders: Sequence[Path]) -> HostLog | None:
    """The log that holds the call itself. The environment's session id would be stale after `/clear`."""
    for path in newest_first(logs_below(folders))[:_SEARCHED_LOGS]:
        for line in last_lines(path, containing=json.dumps(call_id).encode()):
            if call_id in _ids(_blocks(line), "tool_use", "id") and (session_id := _session_id(line)):
                return HostLog(path, session_id)
    return None


HOST = Host(
    name="Claude Code",
    folders=lambda: [host_home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"],
    recognizes=_recognizes,
    read=_read,
    meta_key="claudecode/toolUseId",
    find=_find,
)
