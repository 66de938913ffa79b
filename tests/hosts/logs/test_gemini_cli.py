import pytest

from hermes_mcp import InputError
from tests.hosts.logs.exported import gemini
from tests.hosts.logs.reading import parsed, passages_in
from tests.support.logs import json_lines

CALL = {"id": "c1", "name": "run_shell_command", "args": {"command": "dig"}}
SNAPSHOT = "<state_snapshot>A tree stands.</state_snapshot>"


def user(own, *parts, **fields):
    content = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"id": own, "type": "user", "content": content, **fields}


def reply(own, content, **fields):
    return {"id": own, "type": "gemini", "content": content, **fields}


def response(output):
    return {"functionResponse": {"id": "c1", "name": "run_shell_command", "response": {"output": output}}}


def said(*records):
    return passages_in(json_lines([gemini(), *records]))


def texts(*records):
    return [words for _, words in said(*records)]


WORK = [user("1", "Plant"), reply("2", "Planted"), user("3", "Water"), reply("4", "Watered")]
KEPT = [
    user("5", SNAPSHOT),
    reply("6", [{"text": "Got it. Thanks for the additional context!"}]),
    user("7", "Water"),
    reply("8", [{"text": "Watered"}]),
]
COMPACTIONS = [[*KEPT, {"$patch": {"removeIds": ["1", "2", "3", "4"]}}], [{"$set": {"messages": KEPT}}]]


def test_a_call_and_its_result_are_read_once_and_unmasked():
    result = response("<untrusted_context>\nOutput: rock\nExit Code: 2\n</untrusted_context>")
    masked = [response("<tool_output_masked>")]
    updates = [
        {"id": "1", "content": [{"functionCall": CALL}], "toolCalls": [{"id": "c1", "result": masked}]},
        {"id": "2", "content": masked},
    ]
    assert said(
        reply("1", "", thoughts=[{"subject": "Soil", "description": "Hard"}]),
        reply("1", "", toolCalls=[{**CALL, "status": "scheduled"}]),
        {"$set": {"lastUpdated": "2026-03-14T11:00:00Z"}},
        reply("1", "", toolCalls=[{**CALL, "status": "success", "result": [result]}]),
        user("2", result),
        {"$patch": {"updates": updates}},
    ) == [("call", "command: dig"), ("result", "Output: rock\nExit Code: 2")]


def test_a_result_may_come_only_in_the_next_message_or_in_a_patch():
    patch = {"$patch": {"id": "1", "content": "Digging", "toolCalls": [{"id": "c1", "result": "rock"}]}}
    assert texts(reply("1", [{"functionCall": CALL}]), user("2", response("rock"))) == [
        "command: dig",
        "rock",
    ]
    assert texts(reply("1", "", toolCalls=[CALL]), patch) == ["Digging", "command: dig", "rock"]


@pytest.mark.parametrize(
    "undo", [{"$rewindTo": "3"}, {"$patch": {"removeIds": ["3", "4"]}}, {"$set": {"messages": WORK[:2]}}]
)
def test_what_was_taken_back_is_left_out(undo):
    assert texts(*WORK, undo, user("9", "Prune")) == ["Plant", "Planted", "Prune"]


@pytest.mark.parametrize("compaction", COMPACTIONS)
def test_a_compaction_loses_nothing_and_repeats_nothing(compaction):
    assert said(*WORK, *compaction, user("9", "Water")) == [
        ("user", "Plant"),
        ("assistant", "Planted"),
        ("user", "Water"),
        ("assistant", "Watered"),
        ("summary", f"[CONTEXT SUMMARY]\n{SNAPSHOT}"),
        ("user", "Water"),
    ]


@pytest.mark.parametrize("compaction", COMPACTIONS)
def test_a_rewind_to_a_copy_takes_back_its_original(compaction):
    assert texts(*WORK, *compaction, {"$rewindTo": "7"}) == ["Plant", "Planted"]


def test_a_notice_that_is_removed_takes_no_turn_with_it():
    again = [user("5", "Water"), reply("6", "Watered")]
    notice = {"id": "i", "type": "info", "content": "An update is ready"}
    assert texts(*WORK, notice, *again, {"$patch": {"removeIds": ["i"]}})[2:] == ["Water", "Watered"] * 2


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        (user("1", "<session_context>\nThis is the Gemini CLI.</session_context>"), []),
        (user("1", "System: Potential loop detected. Step back."), []),
        (user("1", "System: Debian 12"), ["System: Debian 12"]),
        (user("1", "<hook_context>Fell</hook_context>\n\nPlant"), ["Plant"]),
        (user("1", "Read @a", "\n--- Content from referenced files ---", "Fell"), ["Read @a"]),
        (user("1", "A long template", displayContent=[{"text": "/plant quince"}]), ["/plant quince"]),
    ],
)
def test_only_what_was_typed_is_the_persons(message, typed):
    assert [words for kind, words in said(message) if kind == "user"] == typed


def test_checkpoints_that_repeat_the_history_do_not_take_the_limit():
    turns = [user(str(at), f"{at}" + "x" * 2**15) for at in range(20)]
    checkpoints = [{"$set": {"messages": turns[: at + 1]}} for at in range(20)]
    saved = parsed(json_lines([gemini(), *checkpoints]), max_request_mb=1)
    assert saved == parsed(json_lines([gemini(*turns)]))


def test_a_checkpoint_can_bring_back_what_was_taken_back():
    assert texts(*WORK, {"$rewindTo": "3"}, {"$set": {"messages": WORK}}) == texts(*WORK)


def test_the_list_of_prompts_is_not_taken_for_an_empty_log():
    with pytest.raises(InputError, match="is not a conversation"):
        parsed(json_lines([[{"sessionId": "a", "messageId": 0, "type": "user", "message": "Plant"}]]))
