"""Claude Code: `projects/<project>/<session>.jsonl`, and a log for each subagent below `<session>/`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hermes_mcp.hosts.logs.branches import Link, find_ancestors, find_parents
from hermes_mcp.hosts.logs.files import read_last_records, sort_newest_first, walk_logs
from hermes_mcp.hosts.logs.reader import (
    HostLog,
    LogReader,
    Record,
    Transcript,
    get_id,
    get_object,
    get_text,
    label_summary,
    list_blocks,
    pick_fields,
)
from hermes_mcp.model.conversation import Message
from hermes_mcp.model.versions import SUMMARY_OPENING

_SUMMARY_OPENINGS = ("This session is being continued from a previous conversation", SUMMARY_OPENING)
_READ_FIELDS = (
    "uuid", "parentUuid", "logicalParentUuid", "copyOf", "rowSource", "sessionId", "agentId", "isSidechain",
    "type", "subtype", "isMeta", "isCompactSummary", "isApiErrorMessage",
)  # fmt: skip
_SEARCHED_LOGS = 64
"""The caller's log has just been written to, so only other open windows and their subagents can be newer."""


def _recognizes(record: Record) -> bool:
    # Gemini CLI's list of prompts, logs.json, has these two fields as well, with a text as its `message`.
    has_fields = "sessionId" in record and "type" in record and not get_text(record, "message")
    return "parentUuid" in record or has_fields


def _condense(records: Iterable[Record]) -> Iterator[Record]:
    """Keep each record once. One that is no turn stays only as a link of the tree."""
    seen: set[str] = set()
    has_main_thread = False
    for record in records:
        uuid = get_text(record, "uuid")
        if not uuid or uuid in seen or (has_main_thread and record.get("isSidechain")):
            continue
        seen.add(uuid)
        kept = pick_fields(record, *_READ_FIELDS)
        if "message" in record:
            kept["message"] = pick_fields(get_object(record, "message"), "id", "model", "content")
            has_main_thread = has_main_thread or not record.get("isSidechain")
        if get_object(record, "attachment").get("type") == "queued_command":
            kept["attachment"] = record["attachment"]
        yield kept


def _read(records: Sequence[Record]) -> Transcript:
    thread = _drop_rewound(_find_main_thread(records))
    session_id = next(filter(None, map(_get_session_id, reversed(thread))), None)
    return Transcript(_join_messages(_drop_replays(thread)), "anthropic", session_id)


def _get_session_id(record: Record) -> str:
    session = get_id(record, "sessionId")
    agent = get_id(record, "agentId") if record.get("isSidechain") else ""
    return f"{session}-{agent}" if session and agent else session


def _find_main_thread(records: Sequence[Record]) -> Sequence[Record]:
    """Find the main agent's records. Older logs hold their subagents' records too."""
    main = [record for record in records if not record.get("isSidechain")]
    return main if any("message" in record for record in main) else records


def _drop_rewound(thread: Sequence[Record]) -> list[Record]:
    """Drop the branches that a rewind left behind.

    Parallel calls fork the tree too, so only a side branch that opens with a prompt counts as rewound.
    """
    parents = find_parents(map(_get_link, thread))
    newest = max((position for position, record in enumerate(thread) if "message" in record), default=-1)
    live = find_ancestors(parents, newest)
    rewound: set[int] = set()
    for position, record in enumerate(thread):
        if position not in live and (_is_prompt(record) or parents[position] in rewound):
            rewound.add(position)
    return [record for position, record in enumerate(thread) if position not in rewound]


def _get_link(record: Record) -> Link:
    if "copyOf" in record and not _is_prompt(record):
        # A kept result still names its original call, which would make a dead branch of all in between.
        return record["uuid"], ""
    parent = get_text(record, "parentUuid") or get_text(record, "logicalParentUuid")
    return record["uuid"], None if not parent and _is_prompt(record) else parent


def _is_prompt(record: Record) -> bool:
    return (
        record.get("type") == "user"
        and not (record.get("isMeta") or record.get("isCompactSummary"))
        and not _collect_ids(_get_blocks(record), "tool_result", "tool_use_id")
    )


def _drop_replays(thread: Iterable[Record]) -> Iterator[Record]:
    """Drop the copies of kept turns, which are logged a second time after a plugin's summary."""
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
        record.get("rowSource") == "hook" or get_object(record, "message").get("model") == "<synthetic>"
    )
    return is_rebuilt or "copyOf" in record


def _is_summary(record: Record) -> bool:
    is_ours = any(get_text(block, "text").startswith(SUMMARY_OPENING) for block in _get_blocks(record))
    return is_ours or bool(record.get("isCompactSummary"))


def _join_messages(thread: Iterable[Record]) -> list[Message]:
    """Join records into messages. A reply is logged block by block, perhaps with results in between."""
    messages: list[Message] = []
    reply_id, reply_blocks, awaited = "", list[Record](), set[str]()
    for record in thread:
        if record.get("type") != "assistant":
            messages += _read_user_messages(record)
            awaited -= (
                awaited
                if _is_prompt(record)
                else _collect_ids(_get_blocks(record), "tool_result", "tool_use_id")
            )
        elif (blocks := _get_blocks(record)) and not record.get("isApiErrorMessage"):
            own_id = get_text(record["message"], "id")
            if not (own_id and own_id == reply_id and (awaited or messages[-1]["role"] == "assistant")):
                reply_id, reply_blocks, awaited = own_id, [], set()
                messages.append({"role": "assistant", "content": reply_blocks})
            reply_blocks += blocks
            awaited |= _collect_ids(blocks, "tool_use", "id")
    return messages


def _read_user_messages(record: Record) -> Iterator[Message]:
    attachment = get_object(record, "attachment")
    if attachment.get("type") == "queued_command":  # typed while the agent was at work
        blocks = list_blocks(attachment.get("prompt"))
        is_machine = attachment.get("isMeta") or attachment.get("commandMode", "prompt") != "prompt"
    elif record.get("type") == "user":
        blocks, is_machine = _get_blocks(record), record.get("isMeta")
    else:
        return
    if record.get("isCompactSummary"):
        summary = "\n".join(get_text(block, "text") for block in blocks)
        blocks, is_machine = list_blocks(label_summary(summary, _SUMMARY_OPENINGS)), True
    if blocks:
        yield {"role": "user", "content": blocks, **({"isMeta": True} if is_machine else {})}


def _get_blocks(record: Record) -> list[Record]:
    return list_blocks(get_object(record, "message").get("content"))


def _collect_ids(blocks: Iterable[Record], kind: str, key: str) -> set[str]:
    return {get_text(block, key) for block in blocks if block.get("type") == kind}


def _find(call_id: str, folders: Sequence[Path]) -> HostLog | None:
    """Find the log that holds the call itself. The environment's session id would be stale after `/clear`."""
    for path in sort_newest_first(walk_logs(folders))[:_SEARCHED_LOGS]:
        for line in read_last_records(path, containing=json.dumps(call_id).encode()):
            if call_id in _collect_ids(_get_blocks(line), "tool_use", "id") and (
                session_id := _get_session_id(line)
            ):
                return HostLog(path, session_id)
    return None


READER = LogReader(
    name="Claude Code",
    home_variable="CLAUDE_CONFIG_DIR",
    default_home="~/.claude",
    subfolders=("projects",),
    recognizes=_recognizes,
    condense=_condense,
    read=_read,
    meta_key="claudecode/toolUseId",
    find=_find,
)
