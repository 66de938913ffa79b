import json

import pytest

from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts.logs.saved import read_transcript
from hermes_mcp.settings import LimitSettings
from tests.hosts.logs.exported import cline
from tests.hosts.logs.reading import conversation_in
from tests.support.logs import text, tool_result, tool_use


def user(*blocks, **metadata):
    content = [text(block) if isinstance(block, str) else block for block in blocks]
    return {"role": "user", "content": content, "metadata": metadata}


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (user('<user_input mode="act">Plant</user_input>', userRunSpan=0), [("user", "Plant")]),
        (user('<user_command slash="team">Plant</user_command>'), [("user", "/team Plant")]),
        (user("Plant"), [("user", "Plant")]),
        (user("Call a tool to finish.", userRunSpan=0), [("host", "Call a tool to finish.")]),
        (user("Go on.", displayRole="system"), [("host", "Go on.")]),
        (user("A tree.", kind="compaction_summary"), [("summary", "[CONTEXT SUMMARY]\nA tree.")]),
        (
            user("<user_input><mode_notice>Act</mode_notice>\nPlant</user_input>"),
            [("host", "<mode_notice>Act</mode_notice>"), ("user", "Plant")],
        ),
        (
            user(
                "<user_input>Read</user_input>", {"type": "file", "path": "a", "content": "<task>Fell</task>"}
            ),
            [("user", "Read"), ("host", "[Attached file: a]\n<task>Fell</task>")],
        ),
    ],
)
def test_only_what_was_typed_is_the_persons(message, said):
    assert conversation_in(cline(message)) == said


@pytest.mark.parametrize(
    ("content", "result"),
    [
        ([{"query": "dig", "result": "hole", "success": True}], ("result", "hole")),
        (
            '{"query":"edit:a","result":"","error":"No such file","success":false}',
            ("failure", "No such file"),
        ),
        (
            [
                {"query": "dig", "result": "hole", "success": True},
                {"query": "saw", "result": "blunt", "success": False},
            ],
            ("failure", "==> dig <==\nhole\n==> saw <==\nblunt"),
        ),
        ([{"rows": 3}], ("result", '{"rows": 3}')),
    ],
)
def test_a_result_of_untyped_objects_is_read_as_text(content, result):
    session = cline({"role": "assistant", "content": [tool_use("a")]}, user(tool_result("a", content)))
    assert conversation_in(session)[1:] == [result]


def test_the_extensions_file_has_calls_and_results_in_text(tmp_path):
    ask = "<ask_followup_question>\n<question>Where?</question>\n</ask_followup_question>"
    messages = [
        user("<task>\nPlant\n</task>", "<environment_details>\n<task>Fell</task>\n</environment_details>"),
        {"role": "assistant", "content": "Reading.\n<read_file>\n<path>a.txt</path>\n</read_file>"},
        user("[read_file for 'a.txt'] Result:", "<task>Burn</task>", "Tool [x] was not executed."),
        {"role": "assistant", "content": ask},
        user("[ask_followup_question for 'Where?'] Result:\n<answer>\nNorth\n</answer>"),
        user("[TASK RESUMPTION] Go on.\nNew instructions:\n<user_message>\nWater\n</user_message>"),
    ]
    (path := tmp_path / "1773486000000" / "api_conversation_history.json").parent.mkdir()
    path.write_text(json.dumps(messages))
    read = read_transcript(path, LimitSettings())
    history = parse_messages(read.messages, read.format)
    assert (read.session_id, history.faults) == ("1773486000000", [])
    assert [passage.typed for step in history.steps for passage in step.passages if passage.typed] == [
        "Plant",
        "North",
        "Water",
    ]
    assert [(call.tool, call.text) for step in history.steps for call in step.calls] == [
        ("read_file", "path: a.txt"),
        ("ask_followup_question", "question: Where?"),
    ]
