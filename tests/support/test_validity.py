import pytest

from tests.support import histories
from tests.support.validity import faults, no_worse
from tests.support.validity.sdk import sdk_faults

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


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def sent(*blocks):
    return {"role": "user", "content": list(blocks)}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


def human(*parts):
    return {"role": "user", "parts": list(parts)}


def answer(id="a", content="ok", **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **fields}


def citing(**citation):
    return said(TEXT | {"citations": [citation]})


def document(title):
    return {"type": "document", "title": title, "source": {"type": "file", "file_id": "f"}}


def function_call(name="ls", signature=None, **fields):
    return {"functionCall": {"name": name, "args": {}, **fields}, "thoughtSignature": signature}


def function_response(name="ls", **fields):
    return {"functionResponse": {"name": name, "response": {"output": "ok"}, **fields}}


def tool_use(**fields):
    return {"toolUse": {"toolUseId": "a", "name": "ls", "input": {}, **fields}}


def tool_result(**fields):
    return {"toolResult": {"toolUseId": "a", "content": [WORDS], **fields}}


def attached(name):
    return {"document": {"name": name, "source": {"text": "Terms"}}}


SYSTEM = {"role": "system", "content": "Be brief."}
EFFORT = {"role": "system", "content": [], "output_config": {"effort": "low"}}
EXPIRING = SYSTEM | {"clear_at": "next_user_message"}
REMOVAL = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "rm"}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
USE = {"type": "tool_use", "id": "a", "name": "ls", "input": {}}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
HIT = {"type": "web_search_result", "url": "https://example.com"}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [HIT]}
MCP_USE = {"type": "mcp_tool_use", "id": "m", "input": {}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "m"}
RUN_BY_SERVER = USE | {"caller": {"type": "code_execution_20260120", "tool_id": "s"}}
RUNNING = [USER, use("a"), sent(answer(status="running")), REPLY]
TABS = {"type": "browser_state", "tabs": []}
LIST_TABS = [USER, said(USE | {"name": "list_tabs", "toolset_name": "browser"})]
REFERENCE = {"type": "tool_reference", "tool_name": "rm"}
PASSAGE = {"type": "search_result", "title": "Rates"}
WEB_CITATION = citing(type="web_search_result_location", url=HIT["url"])

ANTHROPIC_RULES = [
    (
        "system message does not precede an assistant message",
        [USER, SYSTEM, SYSTEM, REPLY],
        [USER, SYSTEM, SYSTEM, USER],
    ),
    ("system message does not follow a user message", [EFFORT, USER], [EFFORT, SYSTEM, USER]),
    (
        "system message does not follow a user message",
        [USER, said(SEARCH, FOUND), SYSTEM],
        [USER, said(SEARCH, FOUND), SYSTEM | {"content": [REMOVAL]}],
    ),
    ("empty content", [USER, EFFORT], [USER, EFFORT | {"output_config": {}}]),
    ("clear_at outside a system message", [USER, EXPIRING], [USER | {"clear_at": "never"}]),
    (
        "expiring system message holds more than text",
        [USER, EXPIRING, REPLY, USER],
        [USER, EXPIRING | {"content": [REMOVAL]}],
    ),
    ("tool change outside a system message", [USER, SYSTEM | {"content": [REMOVAL]}], [sent(REMOVAL)]),
    (
        "compaction block not first",
        [USER, said({"type": "compaction", "content": "So far"}, TEXT)],
        [USER, COMPACTION],
    ),
    (
        "first message is not the user's",
        [USER, said({"type": "compaction", "content": None, "signature": "s"}, TEXT)],
        [said({"type": "compaction", "content": None}), USER],
    ),
    ("empty compaction", [COMPACTION], [USER, said({"type": "compaction", "content": ""})]),
    ("unsigned thinking", [USER, said(THINKING)], [USER, said(THINKING | {"signature": ""})]),
    ("assistant message ends in thinking", [USER, said(THINKING, TEXT), USER], [USER, said(THINKING), USER]),
    ("thinking outside an assistant message", [USER, said(THINKING)], [sent(THINKING)]),
    ("input is not an object", [USER, said(SEARCH)], [USER, said(SEARCH | {"input": "rates"})]),
    (
        "server result without call",
        [USER, said(SEARCH, USE), result("a"), said(FOUND)],
        [USER, said(FOUND)],
    ),
    ("server result without call", [USER, said(MCP_USE, MCP_RESULT)], [USER, said(MCP_RESULT)]),
    (
        "unanswered server call",
        [USER, said(SEARCH, USE), result("a")],
        [USER, said(SEARCH, USE), result("a"), USER],
    ),
    (
        "caller without its program",
        [USER, said(SEARCH, RUN_BY_SERVER), result("a")],
        [USER, said(RUN_BY_SERVER), result("a")],
    ),
    ("result without call", [*RUNNING, result("a")], [*RUNNING, result("a"), REPLY, result("a")]),
    (
        "status beside is_error",
        [*RUNNING, sent(answer(status="failed"))],
        [*RUNNING, sent(answer(status="failed", is_error=True))],
    ),
    (
        "empty error result",
        [*RUNNING, sent(answer(content=""))],
        [*RUNNING, sent(answer(content="", status="failed"))],
    ),
    (
        "tab result is not one browser_state",
        [*LIST_TABS, sent(answer(content=[TABS], toolset_name="browser"))],
        [*LIST_TABS, sent(answer(toolset_name="browser"))],
    ),
    (
        "result names another toolset",
        [*LIST_TABS, sent(answer(toolset_name="browser", is_error=True))],
        [*LIST_TABS, sent(answer(content=[TABS]))],
    ),
    (
        "misplaced browser_state",
        [USER, use("a"), result("a")],
        [USER, use("a"), sent(answer(content=[TABS]))],
    ),
    (
        "tool_reference beside other content",
        [USER, use("a"), sent(answer(content=[REFERENCE]))],
        [USER, use("a"), sent(answer(content=[REFERENCE, TEXT]))],
    ),
    ("tool_reference outside a result", [sent(TEXT)], [sent(REFERENCE)]),
    ("citation without its source", [USER, said(SEARCH, FOUND), USER, WEB_CITATION], [USER, WEB_CITATION]),
    (
        "citation without its source",
        [USER, use("a"), sent(answer(content=[PASSAGE])), citing(search_result_index=0, title="Rates")],
        [sent(document("Rates")), citing(search_result_index=0, title="Rates")],
    ),
    (
        "citation points at another source",
        [sent(document("A"), document("B")), citing(document_index=0, document_title="A")],
        [sent(document("B")), citing(document_index=0, document_title="A")],
    ),
]

LEGACY_CALL = {"role": "assistant", "function_call": {"name": "ls", "arguments": "{}"}}
LEGACY_RESULT = {"role": "function", "name": "ls", "content": "ok"}
CHAT_RULES = [
    ("result without call", [USER, LEGACY_CALL, LEGACY_RESULT], [USER, LEGACY_RESULT]),
    ("empty tool_calls", [USER, REPLY], [USER, REPLY | {"tool_calls": []}]),
    (
        "adapter's blocks disagree with tool_calls",
        [USER, chat_call("a") | {"anthropic_content_blocks": [THINKING, USE]}, chat_result("a")],
        [USER, chat_call("a") | {"anthropic_content_blocks": [THINKING]}, chat_result("a")],
    ),
]

PROGRAM = {"type": "program", "id": "p", "call_id": "P"}
PROGRAM_OUTPUT = {"type": "program_output", "call_id": "P", "result": "7"}
RUN_BY_PROGRAM = [call("a") | {"caller": {"type": "program", "caller_id": "P"}}, output("a")]
REQUEST = {"type": "mcp_approval_request", "id": "r", "arguments": "{}"}
APPROVAL = {"type": "mcp_approval_response", "id": "x", "approval_request_id": "r", "approve": True}
APPROVED = {"type": "mcp_call", "approval_request_id": "r", "arguments": "{}"}
HOSTED_SEARCH = {"type": "tool_search_call", "execution": "server", "call_id": None}
HOSTED_TOOLS = {"type": "tool_search_output", "execution": "server", "call_id": None, "tools": []}
UPDATE = {"type": "configuration_update", "reasoning": {"effort": "low"}}
TRIGGER = {"type": "compaction_trigger"}


def built_in(tool, output):
    call = {"type": f"{tool}_call", "call_id": "a", "arguments": "{}"}
    return [USER, call, {"type": f"{tool}_call_output", "call_id": "a", "output": output}]


RESPONSES_RULES = [
    ("unanswered call", [USER, call("a") | {"async": True}, REPLY, USER], [USER, call("a"), REPLY, USER]),
    ("caller without its program", [USER, REASONING, PROGRAM, *RUN_BY_PROGRAM], [USER, *RUN_BY_PROGRAM]),
    ("result without call", [USER, PROGRAM, PROGRAM_OUTPUT], [USER, PROGRAM_OUTPUT]),
    ("unanswered call", [USER, PROGRAM, PROGRAM_OUTPUT, USER], [USER, PROGRAM, USER]),
    ("result without call", [USER, REQUEST, APPROVAL], [USER, APPROVAL]),
    ("approved call without its request", [USER, REQUEST, APPROVAL, APPROVED], [USER, APPROVED]),
    ("result without call", [USER, HOSTED_SEARCH, HOSTED_TOOLS], [USER, HOSTED_TOOLS]),
    ("unanswered call", [USER, HOSTED_SEARCH, HOSTED_TOOLS, REPLY], [USER, HOSTED_SEARCH, REPLY]),
    ("adjacent configuration updates", [UPDATE, USER, UPDATE], [USER, UPDATE, UPDATE]),
    ("compaction_trigger not last", [USER, TRIGGER], [TRIGGER, USER]),
    ("duplicate item id", [USER, REASONING, REPLY], [USER, REASONING, REPLY, REASONING, REPLY]),
    ("missing output", built_in("apply_patch", None), built_in("function", None)),
    (
        "text part of the wrong direction",
        [sent({"type": "input_text", "text": "Go."})],
        [sent(TEXT | {"type": "output_text"})],
    ),
    *(
        ("output of the wrong shape", built_in(tool, right), built_in(tool, wrong))
        for tool, right, wrong in [
            ("shell", [{"stdout": "ok", "stderr": "", "outcome": {"type": "timeout"}}], "ok"),
            ("shell", [], [{"stdout": "ok"}]),
            ("computer", {"type": "computer_screenshot", "file_id": "f"}, {"type": "computer_screenshot"}),
            ("function", [{"type": "input_text", "text": "ok"}], [TEXT]),
            ("local_shell", "ok", []),
        ]
    ),
]

WORDS = {"text": "Go on."}
ASK = human(WORDS)
ROUND = [model(function_call()), human(function_response())]
SIGNED_ROUND = [model(function_call(signature="c2ln")), human(function_response())]
TWO_CALLS = [ASK, model(function_call("ls", id="1"), function_call("cat", id="2"))]
CODE, CODE_RESULT = {"executableCode": {"code": "1"}}, {"code_execution_result": {"output": "1"}}
PICTURE = {"inlineData": {"displayName": "a.png", "data": "QUJD"}}
SHOWS_PICTURE = {"image": {"$ref": "a.png"}}
GEMINI_RULES = [
    ("unknown role", [{"parts": [WORDS]}], [ASK | {"role": "assistant"}]),
    ("empty content", [ASK], [human()]),
    ("part is not an object", [ASK], [human(WORDS, "Go on.")]),
    ("empty text", [ASK, model({"text": "", "thought_signature": "c2ln"})], [human({"text": ""})]),
    ("part does not hold one kind of data", [human(WORDS | {"inline_data": None})], [human(WORDS | PICTURE)]),
    (
        "thought outside a model turn",
        [ASK, model(WORDS | {"thought": True})],
        [human(WORDS | {"thought": True})],
    ),
    (
        "media metadata without media",
        [human(PICTURE | {"videoMetadata": {}})],
        [human(WORDS | {"videoMetadata": {}})],
    ),
    ("call turn does not follow a user turn", [ASK, *ROUND, *ROUND], [ASK, model(WORDS), *ROUND]),
    ("call turn does not follow a user turn", [ASK, ASK, *ROUND], ROUND),
    ("call outside a model turn", [ASK, *ROUND], [ASK, human(function_call()), ROUND[1]]),
    ("response in a model turn", [ASK, *ROUND], [ASK, ROUND[0], model(function_response())]),
    ("input is not an object", [ASK, *ROUND], [ASK, model(function_call(args="-l")), ROUND[1]]),
    ("trailing unanswered call", [ASK, *ROUND], [ASK, ROUND[0]]),
    ("result without call", [ASK, model({"function_call": {"name": "ls"}}), ROUND[1]], [ASK, ROUND[1]]),
    (
        "unanswered call",
        [*TWO_CALLS, human(function_response("ls"), function_response("cat"))],
        [*TWO_CALLS, human(function_response("ls"))],
    ),
    (
        "response does not match its call",
        [*TWO_CALLS, human(function_response("cat", id="2"), function_response("ls", id="1"))],
        [*TWO_CALLS, human(function_response("cat"), function_response("ls"))],
    ),
    ("response is not an object", [ASK, *ROUND], [ASK, ROUND[0], human(function_response(response="ok"))]),
    ("text beside responses", [ASK, *ROUND, ASK], [ASK, ROUND[0], human(function_response(), WORDS)]),
    (
        "response names media that it lacks",
        [ASK, ROUND[0], human(function_response(response=SHOWS_PICTURE, parts=[PICTURE]))],
        [ASK, ROUND[0], human(function_response(response=SHOWS_PICTURE))],
    ),
    ("server result without call", [ASK, model(CODE, CODE_RESULT)], [ASK, model(CODE_RESULT)]),
    ("unsigned call in the current turn", [ASK, *ROUND, ASK, *SIGNED_ROUND], [ASK, *ROUND, *SIGNED_ROUND]),
]

GO, DONE = sent(WORDS), said(WORDS)
CALLED = [GO, said(tool_use())]
REASONED = {"reasoningContent": {"redactedContent": "QUJD"}}
IMAGE = {"image": {"format": "png", "source": {"bytes": "QUJD"}}}
CITES_A = said(
    {"citationsContent": {"citations": [{"title": "A", "location": {"documentChar": {"documentIndex": 0}}}]}}
)
BEDROCK_RULES = [
    ("unknown role", [GO], [GO | {"role": "tool"}]),
    ("content is not a list", [GO], [USER]),
    ("content is not a list", [*CALLED, sent(tool_result())], [*CALLED, sent(tool_result(content="ok"))]),
    ("block does not have one key", [GO], [sent(TEXT)]),
    ("empty text", [GO], [sent({"text": " "})]),
    ("empty content", [sent(WORDS, {"cachePoint": {}})], [sent({"cachePoint": {}})]),
    ("first message is not the user's", [GO, DONE], [DONE, GO]),
    ("roles do not alternate", [GO, DONE, GO], [GO, GO]),
    (
        "system message does not follow a user message",
        [GO, GO | {"role": "system"}, DONE],
        [GO | {"role": "system"}, GO],
    ),
    ("document without text", [sent(attached("A"), WORDS)], [sent(attached("A"))]),
    ("bad document name", [sent(attached("A (1)"), WORDS)], [sent(attached("a.pdf"), WORDS)]),
    (
        "duplicate document name",
        [sent(attached("A"), attached("B"), WORDS)],
        [sent(attached("A"), attached("A"), WORDS)],
    ),
    ("too many images", [sent(*[IMAGE] * 20)], [sent(*[IMAGE] * 21)]),
    ("image in the wrong role", [sent(IMAGE)], [GO, said(IMAGE)]),
    ("results not first", [*CALLED, sent(tool_result(), WORDS)], [*CALLED, sent(WORDS, tool_result())]),
    ("unanswered call", [GO, said(tool_use(type="server_tool_use"), tool_result()), GO], [*CALLED, GO]),
    ("result without call", [*CALLED, sent(tool_result())], [sent(tool_result())]),
    (
        "input is not an object",
        [*CALLED, sent(tool_result())],
        [GO, said(tool_use(input="")), sent(tool_result())],
    ),
    (
        "empty error result",
        [*CALLED, sent(tool_result(content=[]))],
        [*CALLED, sent(tool_result(content=[], status="error"))],
    ),
    (
        "json is not an object",
        [*CALLED, sent(tool_result(content=[{"json": {}}]))],
        [*CALLED, sent(tool_result(content=[{"json": "ok"}]))],
    ),
    ("assistant message ends in thinking", [GO, said(REASONED, WORDS), GO], [GO, said(REASONED), GO]),
    ("citation without its source", [sent(attached("A"), WORDS), CITES_A], [GO, CITES_A]),
    (
        "citation points at another source",
        [sent(attached("A"), attached("B"), WORDS), CITES_A],
        [sent(attached("B"), WORDS), CITES_A],
    ),
]
RULES = {
    "openai": CHAT_RULES,
    "anthropic": ANTHROPIC_RULES,
    "responses": RESPONSES_RULES,
    "gemini": GEMINI_RULES,
    "bedrock": BEDROCK_RULES,
}


@pytest.mark.parametrize(
    ("format", "fault", "valid", "invalid"),
    [pytest.param(format, *rule, id=f"{format}: {rule[0]}") for format in RULES for rule in RULES[format]],
)
def test_each_rule_tells_a_valid_history_from_an_invalid_one(format, fault, valid, invalid):
    assert faults(valid, format) == []
    assert faults(invalid, format) == [fault]


@pytest.mark.parametrize("format", ["gemini", "bedrock"])
def test_made_up_histories_are_valid(format):
    turns = [histories.system("Be brief."), histories.user("Go."), *histories.work(2, thinking="Hm.")]
    messages = histories.history(format, *turns, histories.user("Stop."), histories.reply("Stopped."))
    assert faults(messages, format) + sdk_faults(messages, format) == []


@pytest.mark.parametrize(
    ("format", "valid", "invalid", "cause"),
    [
        ("openai", sent(TEXT) | {"mine": 1}, sent({"type": "image_url", "image_url": "a.png"}), "image_url"),
        ("anthropic", said(FOUND | {"content": []}), said(FOUND), "Field required"),
        ("anthropic", sent(TEXT), sent(TEXT | {"mine": 1}), "mine"),
        ("responses", built_in("shell", [])[2], built_in("shell", [{"stdout": "ok"}])[2], "Field required"),
        ("gemini", ROUND[1], human(function_response(response="ok")), "response"),
        ("bedrock", sent(tool_result()), sent(tool_result(content="ok")), "toolResult.content"),
    ],
)
def test_the_sdks_check_nested_shapes(format, valid, invalid, cause):
    assert sdk_faults([valid], format) == []
    [complaint] = sdk_faults([invalid], format)
    assert cause in complaint
