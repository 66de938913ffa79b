"""Small files in the shape that each host exports."""

import json

from tests.support.logs import text

MORNING = 1_773_486_000
"""11:00 UTC on 2026-03-14, which is that day nearly everywhere."""
CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"


def node(role, content, *, name=None, recipient="all", time=MORNING, **metadata):
    content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
    author = {"role": role, "name": name}
    return {
        "author": author,
        "content": content,
        "recipient": recipient,
        "create_time": time,
        "metadata": metadata,
    }


def chatgpt(*messages, title="Orchard", id="6f1a2b3c-0000-4000-8000-000000000001", time=MORNING):
    mapping = {"n0": {"message": None, "parent": None}}
    for at, message in enumerate(messages):
        mapping[f"n{at + 1}"] = {"message": message, "parent": f"n{at}"}
    fields = {"title": title, "conversation_id": id, "create_time": MORNING, "update_time": time}
    return {**fields, "mapping": mapping, "current_node": f"n{len(messages)}"}


def chat_message(sender, *blocks, minute=0, **fields):
    content = [text(block) if isinstance(block, str) else block for block in blocks]
    return {
        "sender": sender,
        "content": content,
        "created_at": f"2026-03-14T11:{minute:02}:00.000000Z",
        **fields,
    }


def claude(*messages, **fields):
    return {
        "uuid": "984abb75-0000-4000-8000-000000000001",
        "name": "Orchard",
        "chat_messages": list(messages),
        **fields,
    }


def opencode(*messages, **info):
    return {"info": {"id": "ses_orchard", "title": "Orchard", **info}, "messages": list(messages)}


def version_1(role, *parts, **info):
    parts = [text(part) if isinstance(part, str) else part for part in parts]
    return {"info": {"role": role, "time": {"created": MORNING * 1000}, **info}, "parts": parts}


def cline(*messages):
    return {
        "version": 1,
        "updated_at": "2026-03-14T12:00:00Z",
        "sessionId": "1773_x94",
        "messages": list(messages),
    }


def gemini(*messages):
    return {
        "sessionId": "gemini-1",
        "projectHash": "c0ffee",
        **({"messages": list(messages)} if messages else {}),
    }


def sharegpt(*turns, **fields):
    return {"conversations": [{"from": speaker, "value": value} for speaker, value in turns], **fields}


def one_of_each(request, call, output):
    """For each kind of file: a request, a command with its output, and a reply."""
    use = {"type": "tool_use", "id": "c1", "name": "bash", "input": call}
    result = {"type": "tool_result", "tool_use_id": "c1", "name": "bash", "content": [text(output)]}
    state = {"status": "completed", "input": call}
    response = {"functionResponse": {"id": "c1", "name": "bash", "response": {"output": output}}}
    return {
        "chatgpt": chatgpt(
            node("user", request),
            node("assistant", {"content_type": "code", "text": json.dumps(call)}, recipient="bash"),
            node("tool", {"content_type": "execution_output", "text": output}, name="bash"),
            node("assistant", "Planted"),
        ),
        "claude": claude(chat_message("human", request), chat_message("assistant", use, result, "Planted")),
        "opencode-1": opencode(
            version_1("user", request),
            version_1(
                "assistant", {"type": "tool", "tool": "bash", "state": {**state, "output": output}}, "Planted"
            ),
        ),
        "opencode-2": opencode(
            {"type": "user", "text": request, "time": {"created": MORNING * 1000}},
            {
                "type": "assistant",
                "content": [
                    {"type": "tool", "name": "bash", "state": {**state, "content": [text(output)]}},
                    text("Planted"),
                ],
            },
        ),
        "cline": cline(
            {
                "role": "user",
                "content": [text(f'<user_input mode="act">{request}</user_input>')],
                "ts": MORNING * 1000,
            },
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": "Planted"},
        ),
        "gemini": gemini(
            {"id": "1", "type": "user", "content": request, "timestamp": "2026-03-14T11:00:00Z"},
            {
                "id": "2",
                "type": "gemini",
                "content": "",
                "toolCalls": [{"id": "c1", "name": "bash", "args": call, "result": [response]}],
            },
            {"id": "3", "type": "gemini", "content": "Planted"},
        ),
        "sharegpt": sharegpt(
            ("human", request),
            ("function_call", json.dumps({"name": "bash", "arguments": call})),
            ("observation", output),
            ("gpt", "Planted"),
        ),
    }
