import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from hermes_mcp.text.tokens import count_tokens
from tests.support.scripted_model import PROVIDERS, Raw, ScriptedModel
from tests.support.validity import faults

EXAMPLES = Path(__file__).parents[2] / "examples"
TASK = "Read the ledgers and find the spare key."
BURIED = "the spare key lies under the zebra"
CALLS = [
    *(("read_file", {"path": f"ledger{number}.txt"}) for number in range(6)),
    ("read_file", {"path": "../outside.txt"}),
    ("recall", {"query": "zebra"}),
]


def anthropic_reply(number):
    content = [{"type": "text", "text": "Found it."}]
    if number < len(CALLS):
        name, arguments = CALLS[number]
        content = [
            {"type": "thinking", "thinking": "One more.", "signature": "c2ln"},
            {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments},
        ]
    return {"type": "message", "role": "assistant", "content": content}


def openai_reply(number):
    message = {"role": "assistant", "content": "Found it."}
    if number < len(CALLS):
        name, arguments = CALLS[number]
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"choices": [{"index": 0, "message": message}]}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    for number in range(6):
        rows = [f"row {row} of ledger {number} is in order" for row in range(800)]
        rows[400] = BURIED if number == 0 else rows[400]
        (folder / f"ledger{number}.txt").write_text("\n".join(rows))
    (tmp_path / "outside.txt").write_text("not for the model")
    return folder


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_loop_compacts_itself_and_sends_only_valid_requests(provider, folder):
    reply = {"anthropic": anthropic_reply, "openai": openai_reply}[provider]
    with ScriptedModel(lambda request: Raw(json.dumps(reply(len(model.requests) - 1)))) as model:
        environment = {
            f"{provider.upper()}_API_KEY": "dummy",
            f"{provider.upper()}_BASE_URL": model.settings(provider)["base_url"],
            "HERMES_MCP_SUMMARIZER__PROVIDER": "extractive",
        }
        run = subprocess.run(
            [sys.executable, EXAMPLES / f"{provider}_loop.py", "scripted", TASK],
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("[compacted ") == 1
    assert run.stdout.endswith("Found it.\n")

    histories = [request.body["messages"] for request in model.requests]
    texts = [json.dumps(messages) for messages in histories]
    assert [faults(messages, provider) for messages in histories] == [[]] * (len(CALLS) + 1)
    assert all(TASK in text and "not for the model" not in text for text in texts)
    assert max(map(count_tokens, texts)) < 45_000

    rewritten = [new for old, new in pairwise(histories) if new[: len(old)] != old]
    assert len(rewritten) == 1, "every other request must extend the one before, or the prompt cache is lost"
    assert "<context_summary" in json.dumps(rewritten[0][0])
    assert BURIED not in texts[-2]
    assert BURIED in json.dumps(histories[-1][-1])
