import json

import pytest

from bench.conversations import load
from tests.support.validity import faults

ASK = {"role": "user", "content": "List it."}
USE = {"type": "tool_use", "id": "a", "name": "ls", "input": {"path": "src"}}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "cart.py"}]}
CALL = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": '{"path": "src"}'}}
CHAT = [
    ASK,
    {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "cart.py"},
]
PROSE = {"type": "text", "text": "Looking."}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def item(**payload):
    return {"type": "response_item", "payload": payload}


LOGS = {
    "claude-code": [
        {"type": "summary", "summary": "A title"},
        {"type": "user", "message": ASK},
        {"type": "assistant", "message": assistant(PROSE)},
        {"type": "user", "isSidechain": True, "message": ASK},
        {"type": "assistant", "message": assistant(USE)},
        {"type": "user", "message": RESULT},
        {"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": "So far"}},
        {"type": "user", "message": ASK},
    ],
    "codex": [
        item(type="message", **ASK),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "List it."}},
        item(type="reasoning", encrypted_content="x"),
        item(type="message", **assistant({"type": "output_text", "text": "Looking."})),
        item(type="function_call", call_id="a", **CALL["function"]),
        item(type="function_call_output", call_id="a", output="cart.py"),
        {"type": "compacted", "payload": {"replacement_history": [ASK]}},
        item(type="message", **ASK),
    ],
    "pi": [
        {"type": "message", "message": ASK},
        {
            "type": "message",
            "message": assistant(
                PROSE, {"type": "toolCall", "id": "a", "name": "ls", "arguments": USE["input"]}
            ),
        },
        {"type": "message", "message": {"role": "toolResult", "toolCallId": "a", "content": "cart.py"}},
        {"type": "compaction", "summary": "So far"},
        {"type": "message", "message": ASK},
    ],
}


def loaded(tmp_path, messages):
    path = tmp_path / "talk.json"
    path.write_text(json.dumps(messages))
    return load(path)[0].messages


@pytest.mark.parametrize("host", LOGS)
def test_a_log_becomes_chat_messages_split_where_its_host_compacted(tmp_path, host):
    path = tmp_path / "talk.jsonl"
    path.write_text("\n".join(map(json.dumps, LOGS[host])))
    assert [stretch.messages for stretch in load(path)] == [CHAT, [ASK]]


@pytest.mark.parametrize("messages", [CHAT, [ASK, assistant(PROSE, USE), RESULT]])
def test_a_json_history_becomes_chat_messages(tmp_path, messages):
    assert loaded(tmp_path, messages) == CHAT


def test_a_json_history_is_split_at_its_hosts_summary(tmp_path):
    summary = {"role": "user", "content": "This session is being continued from a previous conversation."}
    path = tmp_path / "talk.json"
    path.write_text(json.dumps([*CHAT, summary, ASK]))
    assert [stretch.messages for stretch in load(path)] == [CHAT, [ASK]]


def test_a_result_in_user_text_answers_its_call(tmp_path):
    messages = loaded(tmp_path, [ASK, assistant(USE), {"role": "user", "content": "[ls] Result: cart.py"}])
    assert messages[-1] == {"role": "tool", "tool_call_id": "a", "content": "[ls] Result: cart.py"}


def test_a_late_result_moves_next_to_its_call(tmp_path):
    def answer(call_id):
        return {"role": "tool", "tool_call_id": call_id, "content": "ok"}

    first, second = assistant(USE, USE | {"id": "b"}), assistant(USE | {"id": "c"})
    messages = loaded(tmp_path, [ASK, first, answer("b"), second, answer("a"), answer("c")])
    assert faults(messages, "openai") == []


def test_a_file_of_another_kind_is_named_in_the_error(tmp_path):
    with pytest.raises(ValueError, match=r"talk\.json is not a conversation"):
        loaded(tmp_path, {"name": "shop"})
