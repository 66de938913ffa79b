import json
import subprocess
import sys

import pytest

from hermes_mcp import InputError
from hermes_mcp.hosts.logs.saved import read_transcript
from hermes_mcp.settings import LimitSettings
from tests.hosts.logs.reading import parsed
from tests.support.logs import json_lines

MESSAGES = [
    {"role": "user", "content": "Plant\u2028the café's 🌱"},
    {"role": "assistant", "content": "Planted"},
]
SHORTER = [{"role": "user", "content": "Summary"}]
CONTAINERS = {
    "array": lambda messages: [messages],
    "messages": lambda messages: [{"model": "m", "messages": messages, "tools": []}],
    "input": lambda messages: [{"model": "m", "input": messages, "store": False}],
    "lines": lambda messages: messages,
}


def saved_as(container, indent=None):
    values = CONTAINERS[container](MESSAGES)
    return "".join(json.dumps(value, ensure_ascii=False, indent=indent) + "\n" for value in values).encode()


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r", b"\n\n  \n"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_history_reads_the_same_however_it_was_saved(container, indent, newline, mark):
    saved = parsed(mark + saved_as(container, indent).replace(b"\n", newline))
    assert (saved.messages, saved.is_log, saved.session_id) == (MESSAGES, False, None)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_history_is_written_back_in_its_container(container):
    saved = parsed(saved_as(container))
    assert [json.loads(saved.dump(SHORTER))] == CONTAINERS[container](SHORTER)
    assert parsed(saved.dump(MESSAGES).encode()) == saved


def test_half_an_emoji_in_another_field_is_written_back():
    body = {"system": "cut \ud83d", "messages": MESSAGES}
    assert json.loads(parsed(json_lines([body])).dump(MESSAGES).encode().decode()) == body


def test_only_input_says_which_format_it_holds():
    assert [parsed(saved_as(container)).format for container in CONTAINERS] == [None, None, "responses", None]


def test_input_that_is_a_text_is_one_user_message():
    assert parsed(b'{"model": "m", "input": "Plant"}').messages == [{"role": "user", "content": "Plant"}]


def test_a_lone_item_with_an_input_is_no_request_body():
    item = {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "*** Begin"}
    assert parsed(json_lines([item])).messages == [item]


def test_messages_that_carry_a_session_id_are_no_log():
    messages = [{**message, "type": "message", "sessionId": "s"} for message in MESSAGES]
    assert parsed(json_lines(messages)).messages == messages


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"User: hello\nAssistant: hi", "JSON at line 1: Expecting value at column 1"),
        (b'[\n{"role": "user"}\n{"role": "user"}]', "JSON at line 3: Expecting ',' delimiter"),
        (b'[\n{"role": "user"},\n', "at line 2: the file ends in the middle"),
        (b'{"role": "user"}\n{"role": "assis', "at line 2: Unterminated string"),
        (b'{"role": "user"}\n\n{oops}\n{"role": "user"}', "at line 3"),
        (b'{"role": "user"}\n\n{"content": "x"}', "line 3 has no `role`"),
        (b'[{"role": "user"}, "hello"]', r"messages\[1\] is not an object"),
        (b'[{"role": "user"}]\n[{"role": "user"}]', "line 1 is a list of its own"),
        (b'{"messages": []}\n{"messages": []}', "line 1 is a whole request"),
        (b'{"turns": []}', "line 1 has no `role`"),
        (b'{"name": "orchard", "type": "module"}', "nothing in it has a `role`"),
        (b"42", "line 1 is not an object"),
        ('[\n{"role": "user", "content": "café"}]'.encode("cp1252"), "not UTF-8 text at line 2"),
        ('[{"role": "user"}]'.encode("utf-16"), "not UTF-8 text at line 1"),
        pytest.param(b"[" * 100_000, "nested too deep", id="deep"),
        pytest.param(b"9" * 5_000, "a number is too long", id="number"),
        pytest.param(b"{x\n" * 300_000, "JSON at line 1", id="every-line"),
    ],
)
def test_anything_else_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=f"^chat.json .*{cause}"):
        parsed(data)


def test_too_many_messages_are_refused():
    with pytest.raises(InputError, match=r"has 2 messages; limits\.max_messages is 1"):
        parsed(saved_as("array"), max_messages=1)


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    path = tmp_path / "huge.jsonl"
    with path.open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(InputError, match=r"is over 1 MB \(limits\.max_request_mb\)"):
        read_transcript(path, LimitSettings(max_request_mb=1))


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.json", "No such file"), (".", "Cannot read"), ("a\0", "not a possible path")]
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_transcript(tmp_path / name, LimitSettings())


def test_importing_the_readers_loads_no_heavy_library():
    probe = (
        "import sys, hermes_mcp.hosts.logs.saved; print({'pydantic', 'tiktoken', 'mcp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
