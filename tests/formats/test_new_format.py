"""A format unlike the providers' needs only its own class, and its name among the formats."""

import pytest

from hermes_mcp import Compactor
from hermes_mcp.formats import FORMATS
from hermes_mcp.formats.base import Format
from hermes_mcp.formats.blocks import read_content, read_result
from hermes_mcp.formats.passages import read_call
from hermes_mcp.formats.speakers import read_user_text
from tests.support.histories import filler, refs_in


class Radio(Format):
    name = "radio"
    shape = "radio lines (`from`, `says`)"
    role_key = "from"
    content_keys = frozenset({"says", "runs", "got"})
    framing_keys = frozenset({"from", "serial"})

    def recognizes(self, message):
        return "from" in message

    def read(self, builder, index, message):
        if message["from"] == "person":
            builder.add("user", index, read_user_text(message["says"]))
        elif message["from"] == "tool":
            answered = builder.answer(index, call_id=message["serial"])
            builder.add_results(index, read_result(answered, message["got"]["out"], (index, "got")))
        else:
            calls = [read_call("run", message["serial"], message["runs"], (index, "runs"))]
            said = read_content("assistant", message["says"], (index, "says"))
            builder.add_reply(index, said + calls, joins=False)

    def write_user_message(self, text):
        return {"from": "person", "says": text}

    def write_result_stub(self, old, stub):
        return {"out": stub}


@pytest.fixture
def messages(monkeypatch):
    monkeypatch.setitem(FORMATS, "radio", Radio())
    lines = [{"from": "person", "says": "Audit the invoices. Never call the supplier."}]
    for n in range(9):
        lines += [
            {"from": "agent", "says": "Reading.", "serial": f"s{n}", "runs": {"command": f"cat {n}.csv"}},
            {"from": "tool", "serial": f"s{n}", "got": {"out": filler(400, n), "signal": "faint static"}},
        ]
    return lines


async def test_it_is_detected_compacted_and_continued(messages):
    compactor = Compactor()
    result = await compactor.compress_context(messages=messages, tail_tokens=500)

    assert result.messages == [{"from": "person", "says": result.summary}, messages[0], *messages[-2:]]
    assert "Never call the supplier." in result.summary and "0.csv: read" in result.summary
    assert (await compactor.recall(query="static")).endswith('> {"got": {"signal": "faint static"}}')
    assert "other fields" not in await compactor.recall(query="cat 0.csv")
    again = await compactor.compress_context(messages=result.messages, tail_tokens=500)
    assert (again.reason, again.session_id) == ("already_compacted", result.session_id)


async def test_its_stubs_have_its_own_shape(messages):
    compactor = Compactor()
    result = await compactor.prune_tool_outputs(messages=messages, tail_tokens=0)

    assert result.messages[2]["got"]["out"].startswith("[pruned run(cat 0.csv)")
    assert await compactor.recall(ref=refs_in(result.messages)[0]) == filler(400, 0)
