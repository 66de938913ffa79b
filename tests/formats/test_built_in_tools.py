"""The results of providers' own tools are pruned into the shape that each must keep."""

import pytest

from hermes_mcp import Compactor
from tests.support.histories import filler, history, refs_in, reply, text_of, user, work
from tests.support.validity import faults
from tests.support.validity.sdk import sdk_faults

OUTPUT = filler(400)
DONE = {"id": "x", "status": "completed"}


def hosted(name, kind, content):
    use = {"type": "server_tool_use", "id": "s", "name": name, "input": {}}
    if kind == "mcp":
        use |= {"type": "mcp_tool_use", "server_name": "wiki"}
    return [
        {
            "role": "assistant",
            "content": [use, {"type": f"{kind}_tool_result", "tool_use_id": "s", "content": content}],
        }
    ]


def ran(kind):
    return {"type": f"{kind}_result", "stdout": OUTPUT, "stderr": "", "return_code": 0, "content": []}


PAGE = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": OUTPUT}}
VIEW = {"type": "text_editor_code_execution_view_result", "file_type": "text", "content": OUTPUT}
EXIT = {"type": "exit", "exit_code": 0}
STEPS = {
    "shell": [
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["make"]}},
        {
            "type": "shell_call_output",
            "call_id": "c",
            "output": [{"stdout": "", "stderr": OUTPUT, "outcome": EXIT}],
        },
    ],
    "patch": [
        {
            "type": "apply_patch_call",
            "call_id": "c",
            "operation": {"type": "delete_file", "path": "a"},
            **DONE,
        },
        {"type": "apply_patch_call_output", "call_id": "c", "output": OUTPUT, "status": "completed"},
    ],
    "mcp_call": [
        {"type": "mcp_call", "name": "t", "server_label": "s", "arguments": "{}", "output": OUTPUT, **DONE}
    ],
    "file search": [{"type": "file_search_call", "queries": ["fees"], "results": [{"text": OUTPUT}], **DONE}],
    "interpreter": [
        {
            "type": "code_interpreter_call",
            "code": "1",
            "container_id": "k",
            "outputs": [{"type": "logs", "logs": OUTPUT}],
            **DONE,
        }
    ],
    "mcp": hosted("find", "mcp", [{"type": "text", "text": OUTPUT}]),
    "code": hosted("code_execution", "code_execution", ran("code_execution")),
    "bash": hosted("bash_code_execution", "bash_code_execution", ran("bash_code_execution")),
    "editor": hosted("text_editor_code_execution", "text_editor_code_execution", VIEW),
    "fetch": hosted(
        "web_fetch", "web_fetch", {"type": "web_fetch_result", "url": "https://a.test", "content": PAGE}
    ),
    "gemini": [
        {
            "role": "model",
            "parts": [
                {"executableCode": {"language": "PYTHON", "code": "print(x)"}},
                {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": OUTPUT}},
            ],
        }
    ],
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
async def test_a_stub_keeps_the_shape_and_is_seen_through(step):
    format = {"assistant": "anthropic", "model": "gemini", None: "responses"}[step[0].get("role")]
    compactor = Compactor()
    sent = [
        *history(format, user("Go.")),
        *step,
        *history(format, reply("Done."), user("On."), *work(9, tokens=20)),
    ]

    pruned = (await compactor.prune_tool_outputs(messages=sent, tail_tokens=0, session_id="s")).messages

    assert OUTPUT not in text_of(pruned)
    assert (faults(pruned, format), list(sdk_faults(pruned[1 : 1 + len(step)], format))) == ([], [])
    assert await compactor.recall(ref=refs_in(pruned)[0]) == OUTPUT
    versions = [
        (
            await compactor.compress_context(
                messages=messages, tail_tokens=0, summary_tokens=300, session_id="s"
            )
        ).version
        for messages in (sent, pruned)
    ]
    assert versions == [1, 1]


async def test_each_commands_outcome_stays_and_the_stub_tells_of_a_failure():
    outputs = [
        {"stdout": OUTPUT, "stderr": "slow", "outcome": EXIT},
        {"stdout": "one", "stderr": "two", "outcome": {"type": "timeout"}},
    ]
    sent = [*history("responses", user("Go.")), STEPS["shell"][0], STEPS["shell"][1] | {"output": outputs}]

    result = await Compactor().prune_tool_outputs(
        messages=[*sent, *history("responses", reply("Hm."))], tail_tokens=0
    )

    first, second = result.messages[2]["output"]
    assert first["stdout"].startswith("[pruned shell(make): failed") and first["outcome"] == EXIT
    assert second == outputs[1] | {"stdout": "", "stderr": ""}
    assert await Compactor().recall(ref=refs_in(first)[0]) == f"{OUTPUT}\nslow\none\ntwo"


async def test_the_browsers_state_stays_beside_the_stub_of_a_page():
    state = {
        "type": "browser_state",
        "tabs": [{"tab_id": "1", "title": "Fees", "url": "https://a.test", "active": True}],
    }
    sent = history("anthropic", user("Go."), *work(1), reply("Done."))
    sent[2]["content"][0]["content"] = [{"type": "text", "text": OUTPUT}, state]

    pruned = (await Compactor().prune_tool_outputs(messages=sent, tail_tokens=0)).messages

    stub, kept = pruned[2]["content"][0]["content"]
    assert (await Compactor().recall(ref=refs_in(stub)[0]), kept) == (OUTPUT, state)
    assert (await Compactor().prune_tool_outputs(messages=pruned, tail_tokens=0)).status == "unchanged"


async def test_no_ciphertext_of_a_search_reaches_the_summary():
    hit = {
        "type": "web_search_result",
        "title": "Fees",
        "url": "https://a.test",
        "encrypted_content": "QUJDc2Vh" * 99,
    }
    sent = [
        *history("anthropic", user("Find the fees.")),
        *hosted("web_search", "web_search", [hit]),
        *history("anthropic", *work(4)),
    ]

    assert "QUJDc2Vh" not in (await Compactor().compress_context(messages=sent, tail_tokens=0)).summary
