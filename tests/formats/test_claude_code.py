import pytest

from hermes_mcp import Compactor
from hermes_mcp.errors import InputError
from hermes_mcp.formats import parse_messages


def row(role, handle, text="", uses=(), **fields):
    return {"role": role, "text": text, "toolUses": list(uses), "handle": handle, **fields}


def step(number, typed=""):
    """As the host gives it: thinking, the call and its result are a message each."""
    use = {"tool_use_id": f"t{number}", "tool": "Read", "input": {"file_path": f"/app/{number}.py"}}
    result = {"tool_use_id": f"t{number}", "text": f"line of file {number}\n" * 150, "isError": False}
    return [
        row("assistant", f"thinking{number}"),
        row("assistant", f"call{number}", uses=[use]),
        row("user", f"result{number}", typed, toolResults=[result]),
    ]


REQUEST = row("user", "request", "Find out why the importer drops rows.")


def test_the_format_is_detected_and_a_reply_is_one_step_with_its_results():
    history = parse_messages([REQUEST, *step(0), *step(1)])

    assert (history.format.name, history.faults) == ("claude-code", [])
    assert [one.messages for one in history.steps] == [(0,), (1, 2, 3), (4, 5, 6)]


async def test_the_tail_keeps_the_handles_of_all_but_the_replies():
    messages = [REQUEST, *(message for number in range(8) for message in step(number))]

    summary, *rest = (await Compactor().compress_context(messages=messages, tail_tokens=1)).messages

    assert summary.keys() == {"role", "text", "toolUses"} and "/app/0.py" in summary["text"]
    assert [message.get("handle") for message in rest] == ["request", None, "result7"]
    assert rest[1]["toolUses"] == messages[-2]["toolUses"]


async def test_words_typed_beside_a_result_are_the_latest_request():
    messages = [REQUEST, *step(0, "Do not round anything."), *step(1), *step(2), *step(3)]

    summary, request, *_ = (await Compactor().compress_context(messages=messages, tail_tokens=1)).messages

    assert "Do not round anything." in summary["text"].partition("## User's Words")[2]
    assert request == {"role": "user", "text": "Do not round anything.", "toolUses": []}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "user", "content": "Hello"}, r"messages\[1\] has `content`"),
        ({"role": "assistant", "toolUses": ["Read"]}, r"messages\[1\].toolUses must be a list of objects"),
    ],
)
def test_a_message_of_another_shape_is_refused(message, cause):
    with pytest.raises(InputError, match=cause):
        parse_messages([REQUEST, message], "claude-code")
