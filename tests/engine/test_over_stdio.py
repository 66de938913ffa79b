"""A real client and a real server process."""

import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from hermes_mcp.model.conversation import make_ref
from hermes_mcp.text.tokens import count_tokens
from tests.support.counting import tokens_of
from tests.support.histories import history, refs_in, reply, summaries_in, user, work
from tests.support.validity import faults, new_faults

FOLDERS = {"openai-chat": "openai", "anthropic": "anthropic", "codex": "responses", "other": "openai"}


def client():
    return Client(
        StdioServerParameters(command=sys.executable, args=["-m", "hermes_mcp"], env=dict(os.environ))
    )


async def result_of(session, tool, **arguments):
    answer = await session.call_tool(tool, arguments)
    assert not answer.is_error, answer.content[0].text
    return answer.structured_content or answer.content[0].text


def load(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return json.loads(text)
    records = (json.loads(line) for line in text.split("\n") if line)
    return [record["payload"] for record in records if record.get("type") == "response_item"]


def sizes(messages):
    """Without system messages, by our counter and by tokenizing the JSON."""
    spoken = [message for message in messages if message.get("role") not in ("system", "developer")]
    return tokens_of(spoken), count_tokens(json.dumps(spoken, ensure_ascii=False))


@pytest.mark.parametrize("folder", FOLDERS)
async def test_real_histories_shrink_and_stay_valid(corpus, folder):
    paths = sorted((corpus / folder).iterdir())
    assert paths
    async with client() as session:
        for path in paths:
            messages = load(path)

            compacted = await result_of(session, "compress_context", messages=messages)
            pruned = await result_of(session, "prune_tool_outputs", messages=messages)

            assert compacted["status"] == "compacted", path.name
            for result in (compacted, pruned):
                assert new_faults(messages, result["messages"], FOLDERS[folder]) == [], path.name
            before = sizes(messages)
            if before[0] > 60_000 and folder != "other":
                assert max(sizes(compacted["messages"])) <= 30_000, path.name
                assert all(a <= 0.7 * b for a, b in zip(sizes(pruned["messages"]), before, strict=True)), (
                    path.name
                )


async def test_ten_rounds_with_restarts_leave_one_summary_ten_versions_and_every_original():
    messages, steps, shown = [], [], set()
    for round in range(10):
        steps += work(8, start=8 * round)
        messages += history("anthropic", user(f"Check batch {round}."), *steps[-8:], reply("That is done."))
        async with client() as session:
            result = await result_of(session, "compress_context", messages=messages, tail_tokens=1_000)
        messages = result["messages"]
        shown.update(refs_in(messages))
        assert (result["version"], result["parent_version"]) == (round + 1, round or None)

    assert (summaries_in(messages), faults(messages, "anthropic")) == ([result["summary"]], [])
    assert count_tokens(result["summary"]) <= 8_000
    async with client() as session:
        for version in range(1, 11):
            stored = await result_of(session, "get_summary", session_id=result["session_id"], version=version)
            assert f'version="{version}"' in stored
        assert len(shown) > 70
        for ref in shown | {make_ref(step.calls[0].result) for step in steps}:
            assert make_ref(await result_of(session, "recall", ref=ref)) == ref


async def test_the_server_lives_on_after_bad_calls():
    messages = history("openai", user("Go."), *work(10))
    async with client() as session:
        for bad, cause in [
            ({"messages": "{"}, "not JSON"),
            ({"tail": 1}, "`tail`"),
            ({"tail_tokens": -1}, "`tail_tokens`"),
        ]:
            answer = await session.call_tool("compress_context", {"messages": messages, **bad})
            assert answer.is_error and cause in answer.content[0].text

        assert (await result_of(session, "compress_context", messages=messages))["status"] == "compacted"
