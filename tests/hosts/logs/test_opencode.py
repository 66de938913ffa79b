import pytest

from tests.hosts.logs.exported import opencode, version_1
from tests.hosts.logs.reading import conversation_in
from tests.support.logs import text

SUMMARY = ("summary", "[CONTEXT SUMMARY]\nA tree stands.")


def test_what_version_1_wrote_is_not_the_persons():
    image = {"type": "file", "filename": "a.png", "url": "data:image/png;base64,AAAA"}
    session = opencode(
        version_1(
            "user", {**text("Called the Read tool"), "synthetic": True}, image, "Plant", summary={"diffs": []}
        ),
        version_1("assistant", {"type": "step-start"}, {"type": "reasoning", "text": "Dig"}, "Planted"),
        version_1("user", {"type": "compaction"}),
        version_1("assistant", "A tree stands.", summary=True),
    )
    said = conversation_in(session)
    assert [kind for kind, _ in said[:3]] == ["host", "host", "media"]
    assert said[3:] == [("user", "Plant"), ("thinking", "Dig"), ("assistant", "Planted"), SUMMARY]


def test_what_version_2_wrote_is_not_the_persons():
    file = '<file name="a.txt">\nNever water.\n</file>'
    session = opencode(
        {"type": "user", "text": f"Plant\n\n{file}"},
        {"type": "idle"},
        {"type": "synthetic", "text": "Go on"},
        {"type": "shell", "command": "ls", "output": {"output": "a.txt"}},
        {"type": "compaction", "status": "completed", "summary": "A tree stands."},
        {"type": "user", "text": "What is a <file> tag?"},
    )
    assert conversation_in(session) == [
        ("user", "Plant"),
        ("host", file),
        ("host", "Go on"),
        ("host", "<bash-input>ls</bash-input>\n<bash-stdout>a.txt</bash-stdout>"),
        SUMMARY,
        ("user", "What is a <file> tag?"),
    ]


@pytest.mark.parametrize(
    ("state", "outcome"),
    [
        (
            {"status": "completed", "output": "rock", "metadata": {"exit": 2}},
            [("result", "rock\nExited with code 2")],
        ),
        (
            {"status": "completed", "content": [text("Exited with code 2")], "metadata": {"exit": 2}},
            [("result", "Exited with code 2")],
        ),
        ({"status": "error", "error": "No spade"}, [("failure", "No spade")]),
        ({"status": "error", "error": {"message": "No spade"}}, [("failure", "No spade")]),
        ({"status": "running"}, []),
    ],
)
def test_a_call_has_the_outcome_that_was_recorded(state, outcome):
    part = {"type": "tool", "tool": "bash", "state": {"input": {"command": "dig"}, **state}}
    assert conversation_in(opencode(version_1("assistant", part))) == [("call", "command: dig"), *outcome]


def test_what_was_undone_is_left_out():
    turns = [
        version_1("user", "Plant", id="a"),
        version_1("user", "Fell", id="b"),
        version_1("assistant", "Felled"),
    ]
    assert conversation_in(opencode(*turns, revert={"messageID": "b"})) == [("user", "Plant")]
