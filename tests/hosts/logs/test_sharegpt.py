import json

import pytest

from hermes_mcp import InputError
from tests.hosts.logs.exported import sharegpt
from tests.hosts.logs.reading import conversation_in, parsed
from tests.support.logs import json_lines

CALLS = [
    {"name": "dig", "arguments": {"note": "</tool_call>"}},
    {"name": "saw", "arguments": '{"tree": "elm"}'},
]
CALLED = [("call", "note: </tool_call>"), ("call", "tree: elm")]


def tagged(tag, values):
    return "\n".join(f"<{tag}>\n{json.dumps(value)}\n</{tag}>" for value in values)


@pytest.mark.parametrize("speaker", ["tool", "human"])
def test_calls_and_results_in_tags(speaker):
    responses = [
        {"tool_call_id": "a", "name": "dig", "content": {"output": "hole", "exit_code": 0}},
        {"tool_call_id": "b", "name": "saw", "content": "a </tool_response> tag"},
    ]
    trajectory = sharegpt(
        ("system", "Garden"),
        ("gpt", f"<think>\nBoth\n</think>\nOn it.\n{tagged('tool_call', CALLS)}"),
        (speaker, tagged("tool_response", responses)),
        ("gpt", "<think>\n</think>\nDone"),
    )
    assert conversation_in(trajectory) == [
        ("system", "Garden"),
        ("thinking", "Both"),
        ("assistant", "On it."),
        *CALLED,
        ("result", '{"output": "hole", "exit_code": 0}'),
        ("result", "a </tool_response> tag"),
        ("assistant", "Done"),
    ]


def test_parallel_calls_are_answered_by_a_list():
    trajectory = sharegpt(("function_call", json.dumps(CALLS)), ("observation", '["hole", "timber"]'))
    assert conversation_in(trajectory) == [*CALLED, ("result", "hole"), ("result", "timber")]


def test_what_is_no_call_stays_text_and_its_result_is_still_no_ones_words():
    trajectory = sharegpt(("gpt", "<tool_call>{'name': dig}</tool_call>"), ("observation", "Fell the elm"))
    assert conversation_in(trajectory) == [
        ("assistant", "<tool_call>{'name': dig}</tool_call>"),
        ("result", "[tool] Result:\nFell the elm"),
    ]


def test_an_unknown_speaker_is_refused():
    with pytest.raises(InputError, match="is from 'narrator'"):
        conversation_in(sharegpt(("narrator", "Once")))


def test_two_runs_of_one_prompt_get_a_session_each():
    runs = [sharegpt(("human", "Plant"), ("gpt", reply), id=0) for reply in ("Planted", "No")]
    assert len({parsed(json_lines([run])).session_id for run in runs}) == 2


@pytest.mark.parametrize("turn", [{"text": "Planted"}, {"value": "", "tool_calls": CALLS}])
def test_a_turn_that_says_something_elsewhere_is_refused(turn):
    with pytest.raises(InputError, match="in `value`"):
        conversation_in({"conversations": [{"from": "human", "value": "Plant"}, {"from": "gpt", **turn}]})
