import pytest

from tests.support.validity import faults, no_worse

USER = {"role": "user", "content": "Go on."}
REPLY = {"role": "assistant", "content": "Done."}
TEXT = {"type": "text", "text": "Also this."}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
COMPACTION = {"role": "assistant", "content": [{"type": "compaction", "content": "So far", "signature": "s"}]}


def chat_call(*ids, arguments="{}"):
    calls = [{"id": id, "type": "function", "function": {"name": "ls", "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def chat_result(id):
    return {"role": "tool", "tool_call_id": id, "content": "ok"}


def use(*ids):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": id, "input": {}} for id in ids]}


def result(id, before=()):
    return {"role": "user", "content": [*before, {"type": "tool_result", "tool_use_id": id, "content": "ok"}]}


def call(id, arguments="{}"):
    return {"type": "function_call", "call_id": id, "name": "ls", "arguments": arguments}


def output(id):
    return {"type": "function_call_output", "call_id": id, "output": "ok"}


PAIRS = {"openai": (chat_call, chat_result), "anthropic": (use, result), "responses": (call, output)}


@pytest.mark.parametrize("format", PAIRS)
def test_calls_and_results_are_paired_locally(format):
    ask, answer = PAIRS[format]
    assert faults([USER, ask("a"), answer("a"), ask("a"), answer("a"), REPLY], format) == []
    assert faults([USER, ask("a"), answer("a"), REPLY, answer("a")], format) == ["result without call"]
    assert faults([USER, ask("a"), USER, ask("a"), answer("a")], format) == ["unanswered call"]
    assert faults([USER, ask("a")], format) == ["trailing unanswered call"]


@pytest.mark.parametrize(
    ("format", "messages"),
    [
        ("openai", [USER, chat_call("a", "b"), {"role": "tool", "tool_call_ids": ["a", "b"], "content": ""}]),
        ("anthropic", [USER, use("a"), use("b"), result("b"), result("a"), USER]),
        ("anthropic", [COMPACTION, USER, {"role": "system", "content": "Be brief."}]),
        ("responses", [USER, REASONING, {"type": "web_search_call"}, call("a"), REPLY, output("a")]),
    ],
)
def test_unusual_but_valid_histories_have_no_faults(format, messages):
    assert faults(messages, format) == []


@pytest.mark.parametrize(
    ("format", "messages", "fault"),
    [
        ("openai", [], "no messages"),
        ("openai", [USER, chat_call("a", arguments='{"a": "cu'), chat_result("a")], "arguments are not JSON"),
        ("openai", [USER, {"role": "assistant", "content": None}], "empty content"),
        ("openai", [{"role": "user", "content": 7}], "content is neither text nor a list"),
        ("openai", [{"role": "user", "content": "\ud83d"}], "lone surrogate"),
        ("openai", [{"role": "narrator", "content": "Meanwhile"}], "unknown role"),
        ("anthropic", [USER, use("a"), result("a", before=[TEXT])], "results not first"),
        ("anthropic", [USER, use("a"), USER, result("a")], "results not first"),
        ("anthropic", [{"role": "user", "content": [{"type": "text", "text": " "}]}], "empty text"),
        ("anthropic", [USER, {"role": "assistant", "content": []}, USER], "empty content"),
        ("anthropic", [USER, COMPACTION], "compaction block not first"),
        ("anthropic", [REPLY, USER], "first message is not the user's"),
        (
            "anthropic",
            [USER, REPLY, {"role": "system", "content": "Be brief."}],
            "system message does not follow a user message",
        ),
        ("responses", [USER, REASONING, USER], "reasoning without its following item"),
        ("responses", [USER, REASONING], "reasoning without its following item"),
        ("responses", [USER, call("a", arguments="ls"), output("a")], "arguments are not JSON"),
        ("responses", [USER, call("a"), call("b"), output("b"), REPLY], "unanswered call"),
    ],
)
def test_each_fault_is_named_by_its_kind(format, messages, fault):
    assert faults(messages, format) == [fault]


def test_a_fault_may_move_or_go_but_not_multiply():
    orphan = chat_result("a")
    before = [USER, REPLY, USER, orphan]
    assert no_worse(before, [USER, orphan], "openai")
    assert no_worse(before, [USER], "openai")
    assert not no_worse(before, [USER, orphan, orphan], "openai")
