from bench.needed_later import count_tokens
from bench.summaries import mid_task_cuts, split_evenly, summarize
from tests.support.made_up_session import REQUEST, make_messages

MESSAGES = make_messages()


def test_parts_are_about_equal_and_keep_each_call_with_its_result():
    parts = split_evenly(MESSAGES, 5)
    sizes = [count_tokens(part) for part in parts]
    assert [message for part in parts for message in part] == MESSAGES
    assert [part[0]["role"] for part in parts[1:]] == ["assistant"] * 4
    assert max(sizes) < 1.2 * min(sizes)


def test_a_lone_message_is_one_part():
    assert split_evenly(MESSAGES[1:2], 5) == [MESSAGES[1:2]]


def test_a_cut_in_mid_task_follows_a_result():
    assert mid_task_cuts(MESSAGES, (0, 0.5)) == [4, 22]
    assert mid_task_cuts(MESSAGES[:3], (0.5,)) == []


def test_five_rounds_are_one_session_and_always_give_the_same_text():
    summary = summarize(MESSAGES, 5)
    assert 'version="5"' in summary.text
    assert summary == summarize(MESSAGES, 5)


def test_the_summary_has_the_request_and_no_system_message():
    text = summarize(MESSAGES).text
    assert REQUEST in text
    assert "Zebulon" not in text
