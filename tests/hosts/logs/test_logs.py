"""What holds for the log of every host."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_mcp import Compactor, InputError
from tests.hosts.logs.reading import history_of, kinds, parsed, places, texts
from tests.support.logs import LOGS, json_lines


def worked(make):
    log = make("orchard-1")
    log.user("Plant the quince")
    log.tool("bash", {"command": "dig"}, "the gate code is 4417")
    log.assistant("Planted")
    log.compact("A tree was planted.")
    log.user("Water it 🌱")
    return log


@pytest.fixture(params=LOGS)
def log(request):
    return worked(request.param)


def test_the_whole_thread_is_read_with_what_the_host_compacted_away(log):
    saved = parsed(log.data)
    assert (saved.is_log, saved.session_id, saved.warnings) == (True, "orchard-1", [])
    assert kinds(log) == ["user", "call", "result", "assistant", "summary", "user"]
    assert texts(log)[4].endswith("A tree was planted.")
    assert history_of(log).faults == []


def test_a_last_line_may_be_torn_at_any_byte(log):
    whole = parsed(log.data)
    line = json.dumps({"type": "note", "nested": {"text": "é🌱\n"}, "n": [1.5]}, ensure_ascii=False).encode()
    for size in range(len(line)):
        assert parsed(log.data + line[:size]) == whole


def test_a_line_torn_by_a_crash_costs_only_that_line(log):
    saved = parsed(
        json_lines(log.records[:2]) + b'{"type": "user", "message":\n' + json_lines(log.records[2:])
    )
    assert saved.messages == parsed(log.data).messages
    assert [warning.code for warning in saved.warnings] == ["damaged_log"]
    assert "line 3 of chat.json" in saved.warnings[0].message


def test_a_last_line_that_is_finished_and_damaged_is_warned_about(log):
    assert [warning.code for warning in parsed(log.data + b'{"type": "user",}\n').warnings] == ["damaged_log"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda log: b"\xef\xbb\xbf" + log.data,
        lambda log: log.data.replace(b"\n", b"\r\n"),
        lambda log: b"\n" + log.data.replace(b"\n", b"\n \n"),
        lambda log: log.data.rstrip(),
        lambda log: "\n".join(json.dumps(record, indent=2) for record in log.records).encode(),
        lambda log: json.dumps(log.records, indent=2).encode(),
    ],
    ids=["bom", "crlf", "blank-lines", "no-last-newline", "pretty", "as-array"],
)
def test_a_log_saved_again_reads_the_same(log, resave):
    assert parsed(resave(log)) == parsed(log.data)


def test_a_log_is_written_back_as_an_array(log):
    saved = parsed(log.data)
    assert json.loads(saved.dump(saved.messages)) == saved.messages


@pytest.mark.parametrize("make", LOGS)
@pytest.mark.parametrize("session_id", ["*", "a\x1b[2J", "x" * 500, "\ud83d", 7])
def test_an_id_that_cannot_name_a_session_is_not_used(make, session_id):
    log = make(session_id)
    log.user("Plant")
    assert parsed(log.data).session_id is None


async def test_half_an_emoji_is_stored_as_a_replacement_character(log, home):
    log.tool("bash", {"command": "cut \ud83d"}, "harvest \ud83d")
    compactor = Compactor()
    await compactor.compress_context(transcript=str(log.save(home)))
    assert "harvest \ufffd" in await compactor.recall(query="harvest", session_id="orchard-1")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(LOGS), st.data())
def test_a_field_of_an_unexpected_type_is_read_or_refused(make, data):
    log = worked(make)
    holder, key = data.draw(st.sampled_from(list(places(log.records))))
    holder[key] = data.draw(st.sampled_from([None, 7, True, "", "odd", [], [[]], {}, {"type": {}}]))
    try:
        messages = history_of(log).messages
    except InputError as error:
        assert "chat.json" in str(error)
    else:
        assert all("role" in message or "type" in message for message in messages)
