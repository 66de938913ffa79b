"""Small logs in the shape that each host writes.

log = ClaudeCodeLog("session-1")
log.user("Fix the parser")
log.tool("Bash", {"command": "pytest"}, "1 failed")
path = log.save(home)
"""

import json


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def text(words, kind="text"):
    return {"type": kind, "text": words}


def tool_use(call_id, name="Bash", arguments=None):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments or {}}


def tool_result(call_id, output):
    return {"type": "tool_result", "tool_use_id": call_id, "content": output}


class _Log:
    folder: str
    """Below the user's home."""
    file_name: str

    def __init__(self, session_id):
        self.session_id, self.records = session_id, []

    @property
    def data(self):
        return json_lines(self.records)

    def save(self, home):
        path = home / self.folder / self.file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
        return path

    def _next_id(self, kind):
        return f"{kind}-{self.session_id}-{len(self.records)}"


class ClaudeCodeLog(_Log):
    """A record hangs below `leaf` and returns its own id. Setting `leaf` to an earlier id is a rewind."""

    def __init__(self, session_id="claude-1", agent_id=None):
        super().__init__(session_id)
        self.leaf = None
        self._common = {"sessionId": session_id, "isSidechain": bool(agent_id)}
        self.folder, self.file_name = ".claude/projects/-orchard", f"{session_id}.jsonl"
        if agent_id:
            self._common["agentId"] = agent_id
            self.folder, self.file_name = f"{self.folder}/{session_id}/subagents", f"agent-{agent_id}.jsonl"

    def add(self, kind, **fields):
        uuid = self._next_id("record")
        self.records.append({"parentUuid": self.leaf, "uuid": uuid, "type": kind, **self._common, **fields})
        self.leaf = uuid
        return uuid

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, block, reply_id=None, **fields):
        content = [text(block) if isinstance(block, str) else block]
        message = {"id": reply_id or self._next_id("msg"), "role": "assistant", "content": content}
        return self.add("assistant", message=message, **fields)

    def tool(self, name, arguments, output):
        call_id = self._next_id("toolu")
        self.assistant(tool_use(call_id, name, arguments))
        return self.user([tool_result(call_id, output)], toolUseResult=output)

    def compact(self, summary, **boundary):
        links = {"parentUuid": None, "logicalParentUuid": self.leaf, **boundary}
        self.add("system", subtype="compact_boundary", **links)
        opening = "This session is being continued from a previous conversation."
        return self.user(f"{opening}\n{summary}", isCompactSummary=True)


class CodexLog(_Log):
    folder = ".codex/sessions/2026/03/14"

    def __init__(self, session_id="codex-1", file_id=None, **header):
        super().__init__(session_id)
        self.file_id = file_id or session_id
        self.file_name = f"rollout-2026-03-14T09-26-53-{session_id}{f'_{file_id}' if file_id else ''}.jsonl"
        self.add("session_meta", id=session_id, **header)

    def add(self, kind, **payload):
        self.records.append({"timestamp": "2026-03-14T09:26:53Z", "type": kind, "payload": payload})

    def context(self, words):
        self.add("response_item", type="message", role="user", content=[text(words, "input_text")])

    def user(self, words):
        self.context(words)
        self.add("event_msg", type="user_message", message=words)

    def assistant(self, words):
        self.add("event_msg", type="agent_message", message=words)
        self.add("response_item", type="message", role="assistant", content=[text(words, "output_text")])

    def tool(self, name, arguments, output):
        call_id = self._next_id("call")
        self.add(
            "response_item", type="function_call", call_id=call_id, name=name, arguments=json.dumps(arguments)
        )
        self.add("response_item", type="function_call_output", call_id=call_id, output=output)

    def compact(self, summary):
        kept = [record["payload"] for record in self.records if record["payload"].get("role") == "user"]
        self.add("compacted", message=summary, replacement_history=kept)

    def so_far(self):
        """The `history_base` of a file that goes on from here."""
        return {"thread_id": self.file_id, "end_byte_offset": len(self.data)}


class PiLog(_Log):
    """A tree, like Claude Code's."""

    folder = ".pi/agent/sessions/--orchard--"

    def __init__(self, session_id="pi-1"):
        super().__init__(session_id)
        self.leaf, self.file_name = None, f"2026-03-14T09-26-53-000Z_{session_id}.jsonl"
        self.records.append({"type": "session", "version": 3, "id": session_id})

    def add(self, kind, **fields):
        own = self._next_id("entry")
        self.records.append({"type": kind, "id": own, "parentId": self.leaf, **fields})
        self.leaf = own
        return own

    def message(self, role, **fields):
        return self.add("message", message={"role": role, **fields})

    def user(self, words):
        return self.message("user", content=[text(words)])

    def assistant(self, words):
        return self.message("assistant", content=[text(words)])

    def tool(self, name, arguments, output, failed=False):
        call = {"type": "toolCall", "id": self._next_id("toolu"), "name": name, "arguments": arguments}
        self.message("assistant", content=[call])
        return self.message("toolResult", toolCallId=call["id"], content=[text(output)], isError=failed)

    def compact(self, summary):
        return self.add("compaction", summary=summary, firstKeptEntryId=self.leaf)


LOGS = (ClaudeCodeLog, CodexLog, PiLog)
