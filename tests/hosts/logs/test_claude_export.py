import re

import pytest

from hermes_mcp import Compactor, InputError
from tests.hosts.logs.exported import CLAUDE_ROOT, chat_message, claude
from tests.hosts.logs.reading import conversation_in, parsed, warnings_of
from tests.support.logs import json_lines, text


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("leaf", "said"), [(None, ["Plant", "Planted", "Water"]), ("c", ["Plant", "Planted", "Fell"])]
)
def test_the_named_branch_is_read_or_else_the_newest(leaf, said, order):
    messages = [
        chat_message("human", "Plnt", uuid="typo", parent_message_uuid=CLAUDE_ROOT),
        chat_message("human", "Plant", minute=1, uuid="a", parent_message_uuid=CLAUDE_ROOT),
        chat_message("assistant", "Planted", minute=1, uuid="b", parent_message_uuid="a"),
        chat_message("human", "Fell", minute=2, uuid="c", parent_message_uuid="b"),
        chat_message("human", "Water", minute=3, uuid="d", parent_message_uuid="b"),
    ]
    chat = claude(*messages[::order], current_leaf_message_uuid=leaf)
    assert [words for _, words in conversation_in(chat)] == said
    assert ["3 branches" in warning for warning in warnings_of(chat)] == ([] if leaf else [True])


def test_an_older_export_has_only_texts_in_order():
    chat = claude({"sender": "human", "text": "Plant"}, {"sender": "assistant", "text": "Planted"})
    assert conversation_in(chat) == [("user", "Plant"), ("assistant", "Planted")]


def test_an_attachment_is_not_the_persons_words():
    attachments = [{"file_name": "a.txt", "extracted_content": "Never water."}]
    files = [{"file_name": "a.txt"}, {"file_name": "b.png"}]
    assert conversation_in(
        claude(chat_message("human", "Read it", attachments=attachments, files=files))
    ) == [
        ("host", "[Attached file: a.txt]\nNever water."),
        ("host", "[Attached file: b.png]"),
        ("user", "Read it"),
    ]


def test_calls_without_ids_are_paired_by_name():
    page = {"type": "knowledge", "title": "Pears", "url": "https://example.com", "text": "Ripe"}
    reply = chat_message(
        "assistant",
        {"type": "thinking", "thinking": "Look it up"},
        {"type": "tool_use", "id": None, "name": "web_search", "input": {"query": "pears"}},
        {"type": "tool_result", "tool_use_id": None, "name": "web_search", "content": [page]},
        {"type": "token_budget"},
        {"type": "tool_use", "name": "artifacts", "input": {"content": "# Plan"}},
        {"type": "tool_result", "name": "artifacts", "content": [text("No such id")], "is_error": True},
        {"type": "novel"},
        text="This block is not supported on your current device yet.",
    )
    assert conversation_in(claude(reply)) == [
        ("thinking", "Look it up"),
        ("call", "query: pears"),
        ("result", "Pears\nhttps://example.com\nRipe"),
        ("call", "content: # Plan"),
        ("failure", "No such id"),
        ("host", '{"type": "novel"}'),
    ]


def test_what_the_app_adds_to_a_prompt_and_what_is_left_of_thinking():
    chat = claude(
        chat_message("human", {"type": "injected_prompt_block", "prompt": "Likes pears"}, "Plant"),
        chat_message("assistant", {"type": "thinking", "thinking": "", "summaries": [{"summary": "Dig"}]}),
    )
    assert conversation_in(chat) == [("host", "Likes pears"), ("user", "Plant"), ("thinking", "Dig")]
    assert warnings_of(chat) == []


def test_a_chat_without_a_title_goes_by_its_first_prompt():
    chat = claude(chat_message("human", "Plant the quince"), name="")
    assert parsed(json_lines([chat, claude()]), "quince").session_id == "plant-the-quince-984abb75"


async def test_an_artifact_is_not_reported_as_a_shell_command(tmp_path):
    reply = chat_message(
        "assistant",
        {"type": "tool_use", "name": "artifacts", "input": {"command": "create", "title": "Plan"}},
        {"type": "tool_result", "name": "artifacts", "content": [text("OK")]},
    )
    (path := tmp_path / "chat.json").write_bytes(json_lines([claude(chat_message("human", "Plan"), reply)]))
    compactor = Compactor()
    await compactor.compress_context(transcript=str(path), session_id="plan")
    assert "Ran `create`" not in await compactor.get_summary(session_id="plan")


def test_the_manifest_is_refused_with_the_file_to_give():
    with pytest.raises(InputError, match=r"Download conversations-000\.zip"):
        parsed(json_lines([{"data_files": [{"export_url": "https://example.com/1"}]}]))


async def test_the_summary_names_an_artifact_and_gives_a_ref_to_its_text(tmp_path):
    letter = "I have run the night ward for six years. " * 60 + "Yours, Ada"
    made = {"command": "create", "title": "Cover letter", "content": letter}
    reply = chat_message(
        "assistant",
        {"type": "tool_use", "name": "artifacts", "input": made},
        {"type": "tool_result", "name": "artifacts", "content": [text("OK")]},
        text("I drafted it."),
    )
    chat = claude(chat_message("human", "Apply for me"), reply, chat_message("human", "What do I wear?"))
    (path := tmp_path / "chat.json").write_bytes(json_lines([chat]))
    compactor = Compactor()
    await compactor.compress_context(transcript=str(path), session_id="job")
    named = re.search(r"Cover letter.*whole call: (ref:\w+)", await compactor.get_summary(session_id="job"))
    assert "Yours, Ada" in await compactor.recall(ref=named[1], session_id="job")
