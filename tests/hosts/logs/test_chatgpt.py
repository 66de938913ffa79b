import pytest

from tests.hosts.logs.exported import MORNING, chatgpt, node
from tests.hosts.logs.reading import conversation_in, parsed, warnings_of
from tests.support.logs import json_lines


def forked():
    chat = chatgpt(node("user", "Plant"), node("assistant", "Planted"))
    chat["mapping"]["again"] = {"parent": "n1", "message": node("assistant", "Felled", time=MORNING + 9)}
    return chat


@pytest.mark.parametrize(("current", "reply"), [("n2", "Planted"), ("again", "Felled"), (None, "Felled")])
def test_the_branch_on_the_screen_is_read_or_else_the_newest(current, reply):
    assert conversation_in({**forked(), "current_node": current}) == [("user", "Plant"), ("assistant", reply)]
    assert len(warnings_of({**forked(), "current_node": current})) == (current is None)


def test_a_loop_of_parents_is_read_once():
    chat = forked()
    chat["mapping"]["n0"]["parent"] = "n2"
    assert conversation_in(chat) == [("user", "Plant"), ("assistant", "Planted")]


@pytest.mark.parametrize(("missing", "codes"), [("n0", []), ("n2", ["incomplete_log"])])
def test_a_missing_message_is_warned_about(missing, codes):
    chat = chatgpt(*(node("user", f"Plant {at}", time=MORNING + at) for at in range(3)))
    del chat["mapping"][missing]
    assert [warning.code for warning in parsed(json_lines([chat])).warnings] == codes


def test_what_the_app_put_in_is_not_the_persons():
    chat = chatgpt(
        node("system", ""),
        node("user", {"content_type": "user_editable_context", "user_instructions": "Be brief"}),
        node("user", "Context", is_visually_hidden_from_conversation=True),
        node("assistant", {"content_type": "model_editable_context", "model_set_context": "Likes pears"}),
        node("user", {"content_type": "novel", "state": "dry"}),
    )
    hosts = ["Be brief", "Context", "Likes pears", '{"content_type": "novel", "state": "dry"}']
    assert conversation_in(chat) == [("host", text) for text in hosts]


def test_images_files_and_speech():
    parts = [
        {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"},
        {"content_type": "audio_asset_pointer"},
        {"content_type": "audio_transcription", "text": "Is it ripe?"},
    ]
    prompt = node(
        "user", {"content_type": "multimodal_text", "parts": parts}, attachments=[{"name": "a.pdf"}]
    )
    quote = node(
        "tool", {"content_type": "tether_quote", "title": "a.pdf", "text": "Ripe"}, name="file_search"
    )
    assert conversation_in(chatgpt(prompt, quote)) == [
        ("host", "[Attached file: a.pdf]"),
        ("host", "[Image: sediment://file_1]"),
        ("user", "Is it ripe?"),
        ("result", "[file_search] Result:\na.pdf\nRipe"),
    ]


def test_thoughts_code_and_its_failure():
    chat = chatgpt(
        node(
            "assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Sum", "content": "Add up"}]}
        ),
        node("assistant", {"content_type": "reasoning_recap", "content": "Thought for 3s"}),
        node("assistant", {"content_type": "code", "text": "1 / 0"}, recipient="python"),
        node(
            "tool",
            "ZeroDivisionError",
            name="python",
            aggregate_result={"status": "failed_with_in_kernel_exception"},
        ),
    )
    assert conversation_in(chat) == [
        ("thinking", "Add up"),
        ("call", "code: 1 / 0"),
        ("failure", "ZeroDivisionError"),
    ]


def test_a_citation_becomes_its_link():
    known, unknown = "\ue200cite\ue202turn0search1\ue201", "\ue200cite\ue202turn0search2\ue201"
    references = [
        {"matched_text": known, "alt": "([Pears](https://example.com))"},
        {"matched_text": " ", "alt": ""},
    ]
    chat = chatgpt(node("assistant", f"It is ripe {known}.{unknown}", content_references=references))
    assert conversation_in(chat) == [("assistant", "It is ripe ([Pears](https://example.com)).")]


def test_an_older_citation_becomes_its_link_too():
    references = [{"matched_text": "【4:0†source】", "alt": "(a.pdf)"}]
    chat = chatgpt(node("assistant", "Ripe 【4:0†source】", content_references=references))
    assert conversation_in(chat) == [("assistant", "Ripe (a.pdf)")]


def test_a_spinner_is_not_a_calls_result():
    chat = chatgpt(
        node("assistant", "search('pears')", recipient="browser"),
        node(
            "tool",
            {"content_type": "tether_browsing_display", "result": ""},
            name="browser",
            command="spinner",
        ),
        node("tool", {"content_type": "tether_browsing_display", "result": "Ripe"}, name="browser"),
    )
    assert conversation_in(chat) == [("call", "input: search('pears')"), ("result", "Ripe")]


def test_a_chat_without_a_title_goes_by_its_first_prompt_in_any_order_of_its_nodes():
    chat = chatgpt(node("user", "Plant"), node("user", "Harvest", time=MORNING + 9), title=None)
    chat["mapping"] = dict(reversed(chat["mapping"].items()))
    assert parsed(json_lines([chat])).session_id == "plant-6f1a2b3c"
