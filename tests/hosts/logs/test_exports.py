"""What holds for every export and session file."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_mcp import Compactor, InputError
from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts import load_log_readers
from hermes_mcp.hosts.logs.locate import resolve_permitted_path
from tests.hosts.logs.exported import (
    MORNING,
    chat_message,
    chatgpt,
    claude,
    gemini,
    node,
    one_of_each,
    opencode,
    sharegpt,
    version_1,
)
from tests.hosts.logs.reading import conversation_in, parsed, places, warnings_of
from tests.support.logs import json_lines

REQUEST = "Plant the quince tomorrow 🌱"
FILES = one_of_each(REQUEST, {"command": "dig"}, "the gate code is 4417")
every_kind = pytest.mark.parametrize("kind", FILES)


@every_kind
def test_each_passage_has_its_speaker(kind):
    assert conversation_in(FILES[kind]) == [
        ("user", REQUEST),
        ("call", "command: dig"),
        ("result", "the gate code is 4417"),
        ("assistant", "Planted"),
    ]


@every_kind
def test_a_file_saved_again_on_windows_reads_the_same(kind):
    again = json.dumps(FILES[kind], indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    assert parsed(again) == parsed(json_lines([FILES[kind]]))


@every_kind
async def test_the_whole_conversation_can_be_continued(kind, tmp_path):
    (path := tmp_path / "saved.json").write_text(json.dumps(FILES[kind]))
    compactor = Compactor()
    result = await compactor.compress_context(transcript=str(path))
    summary = await compactor.get_summary(session_id=result.session_id)
    assert (result.status, result.warnings) == ("saved", [])
    assert REQUEST in summary
    assert ("(said on 2026-03-14)" in summary) == (kind != "sharegpt")
    assert "4417" in await compactor.recall(query="gate code", session_id=result.session_id)


@settings(derandomize=True, max_examples=1_500, deadline=None, database=None)
@given(st.sampled_from(list(FILES)), st.data())
def test_a_field_of_an_unexpected_type_is_read_or_refused(kind, data):
    value = copy.deepcopy(FILES[kind])
    holder, key = data.draw(st.sampled_from(list(places(value))))
    holder[key] = data.draw(
        st.sampled_from([None, 7, 1e300, True, "", "odd", [], [[]], [{}], {}, {"type": {}}])
    )
    try:
        saved = parsed(json_lines([value]))
        messages = parse_messages(saved.messages, saved.format).messages
    except InputError as error:
        assert any(name in str(error) for name in ("chat.json", "ShareGPT", "messages["))
    else:
        assert all("role" in message or "type" in message for message in messages)


def test_these_hosts_open_no_folder_to_a_tool_call(home):
    (path := home / ".gemini/tmp/orchard/chats/session.json").parent.mkdir(parents=True)
    path.write_text(json.dumps(FILES["gemini"]))
    with pytest.raises(InputError, match="must be a file below"):
        resolve_permitted_path(str(path), [])
    assert "Gemini CLI" not in [reader.name for reader in load_log_readers()]


def export_of(*titles):
    chats = (
        chatgpt(node("user", f"about {at}"), title=title, id=f"{at}abcdef0-1")
        for at, title in enumerate(titles)
    )
    return json.dumps(list(chats)).encode()


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ("pears", 1),
        (" PEARS  and figs ", 0),
        ("figs", 0),
        ("cafe\u0301", 4),
        ("3abcdef0-1", 3),
        ("2abcde", 2),
        ("https://example.com/c/5abcdef0-1", 5),
        ("https://example.com/c/5abcdef0-1/?model=a/b", 5),
        ("about 5", 5),
        ("mum's - figgy", 6),
    ],
)
def test_a_conversation_is_chosen_by_id_then_by_title_then_by_a_part(wanted, chosen):
    saved = parsed(
        export_of("Pears and figs", "Pears", "Plums", "Plums", "Café", None, "Mum\u2019s \u2013 figgy"),
        wanted,
    )
    assert saved.messages[-1]["content"][0]["text"] == f"about {chosen}"


@pytest.mark.parametrize(
    ("wanted", "problem", "titles"),
    [
        (None, "holds 3 conversations", ["Plums", "Plums", "Pears"]),
        ("plums", "holds 2 conversations that match 'plums'", ["Plums", "Plums"]),
        ("figs", "No conversation in chat.json matches 'figs'", ["Plums", "Plums", "Pears"]),
    ],
)
def test_no_conversation_is_guessed(wanted, problem, titles):
    with pytest.raises(InputError, match=problem) as refusal:
        parsed(export_of("Plums", "Plums", "Pears"), wanted)
    assert [listing.title for listing in refusal.value.candidates] == titles


def test_ids_that_repeat_or_are_missing_are_told_apart():
    data = json_lines(
        [sharegpt(("human", "a"), id="x"), sharegpt(("human", "b"), id="x"), sharegpt(("human", "c"))]
    )
    chosen = [parsed(data, wanted).messages[0]["content"][0]["text"] for wanted in ("x", "x~2", "3")]
    assert chosen == ["a", "b", "c"]


def test_only_the_chosen_conversation_must_fit_the_limit():
    chats = [chatgpt(node("user", "x" * 2**19), title=f"Tree {at}", id=str(at)) for at in range(8)]
    assert parsed(json.dumps(chats).encode(), "Tree 7", max_request_mb=1).session_id == "tree-7-7"


def test_an_export_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="cannot be read as JSON"):
        parsed(export_of("Pears", "Plums")[:-40], "Pears")


def test_a_damaged_line_among_trajectories_is_warned_about():
    saved = parsed(json_lines([sharegpt(("human", "a"))]) + b'{"conversations": [')
    assert [warning.code for warning in saved.warnings] == ["damaged_log"]


def test_a_record_that_is_no_conversation_is_reported_and_keeps_its_number():
    data = json_lines([sharegpt(("human", "a")), {"conversations": None}, sharegpt(("human", "c")), []])
    gap = "Left out what is no ShareGPT conversation (1 in all)."
    saved = parsed(data, "3")
    assert (saved.messages[0]["content"][0]["text"], saved.warnings[0].message) == ("c", gap)
    with pytest.raises(InputError) as refusal:
        parsed(data)
    assert gap in str(refusal.value)


@pytest.mark.parametrize(
    "file",
    [
        chatgpt(node("user", {"content_type": "novel", "parts": ["Plant"]})),
        chatgpt(node("narrator", "Plant")),
        claude(chat_message("human", {"type": "novel", "text": "Plant"})),
        claude(chat_message("narrator", "Plant")),
        opencode(version_1("user", {"type": "novel", "text": "Plant"})),
        gemini({"id": "1", "type": "novel", "content": "Plant"}),
    ],
)
def test_a_part_of_an_unknown_kind_is_kept_and_warned_about(file):
    [(kind, text)], [warning] = conversation_in(file), warnings_of(file)
    assert kind == "host"
    assert "Plant" in text
    assert "unknown kind (1 in all)" in warning


def test_an_empty_conversation_is_refused():
    with pytest.raises(InputError, match="has no messages"):
        parsed(json_lines([chatgpt()]))


def test_a_choice_in_a_file_that_offers_none_is_refused():
    with pytest.raises(InputError, match="is not an export"):
        parsed(b'[{"role": "user", "content": "Plant"}]', "Pears")
    with pytest.raises(InputError, match="is empty"):
        parsed(b"", "Pears")


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Kitchen: plans & costs!", "kitchen-plans-costs-6f1a2b3c"),
        ("\x1b[2J\n\ud83d*", "2j-6f1a2b3c"),
        ("हिन्दी 果園", "हिन्दी-果園-6f1a2b3c"),
        (None, "plant-6f1a2b3c"),
        ("orchard " * 30, "orchard-" * 5 + "6f1a2b3c"),
        ("x" * 300, "x" * 40 + "-6f1a2b3c"),
    ],
)
def test_a_session_is_named_by_its_title(title, name):
    assert parsed(json_lines([chatgpt(node("user", "Plant"), title=title)])).session_id == name


def test_a_secret_in_a_title_stays_out_of_the_name():
    secret = "ghp_" + "a1b2c3" * 6
    assert "a1b2c3" not in parsed(json_lines([sharegpt(("human", f"Use {secret}"))])).session_id


async def test_words_keep_their_own_day_whatever_an_attachment_says(tmp_path):
    chat = chatgpt(
        node("user", "Plant the quince"),
        node("assistant", "Planted"),
        node("user", "Look at my diary", time=MORNING + 86_400),
        node("system", "Today is 1999-01-01."),
        node("user", "Water it tomorrow", time=MORNING + 86_500),
    )
    (path := tmp_path / "chat.json").write_text(json.dumps(chat))
    compactor = Compactor()
    summary = await compactor.get_summary(
        session_id=(await compactor.compress_context(transcript=str(path))).session_id
    )
    assert "(2026-03-14) Plant the quince" in summary
    assert "(said on 2026-03-15)" in summary
