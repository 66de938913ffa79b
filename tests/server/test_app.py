import json

import pytest
from mcp import Client, MCPError

from hermes_mcp import Compactor
from hermes_mcp.server.app import create_server
from hermes_mcp.text.tokens import count_tokens
from tests.support.histories import history, refs_in, user, work


def connect():
    return Client(create_server(Compactor()))


async def test_the_tools_cost_at_most_1500_tokens_and_say_which_only_read():
    async with connect() as client:
        tools = (await client.list_tools()).tools
        assert len(client.instructions) <= 2_048  # Claude Code cuts them there
    shown = [{"name": t.name, "description": t.description, "input_schema": t.input_schema} for t in tools]
    assert count_tokens(json.dumps(shown)) <= 1_500
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        "compress_context": False,
        "prune_tool_outputs": False,
        "get_summary": True,
        "recall": True,
    }
    assert not any(tool.annotations.destructive_hint for tool in tools)


async def test_compacting_is_structured_and_reading_is_plain_text():
    messages = history("openai", user("Read it all."), *work(80))
    async with connect() as client:
        compacted = await client.call_tool("compress_context", {"messages": messages, "session_id": "s"})
        result = compacted.structured_content
        assert result["status"] == "compacted"
        assert json.loads(compacted.content[0].text) == result
        summary = await client.call_tool("get_summary", {"session_id": "s"})
        assert (summary.content[0].text, summary.structured_content) == (result["summary"], None)
        original = await client.call_tool("recall", {"ref": refs_in(result["summary"])[0]})
        assert original.content[0].text in [m["content"] for m in messages if m["role"] == "tool"]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("compress_context", {"notes": "x", "tail_token": 5}, "Unknown argument `tail_token`"),
        ("compress_context", {"notes": "x", "self": 5}, "Unknown argument `self`"),
        ("compress_context", {"notes": "x", "tail_tokens": -1}, "`tail_tokens`"),
        ("compress_context", {}, "Pass `notes`"),
        ("prune_tool_outputs", {}, "`messages` is required"),
        ("reminder", {"session_id": "s"}, "There is no tool 'reminder'"),
    ],
)
async def test_a_wrong_call_is_a_tool_error_that_names_the_cause(tool, arguments, cause):
    async with connect() as client:
        refusal = await client.call_tool(tool, arguments)
        assert refusal.is_error
        assert cause in refusal.content[0].text
        assert (await client.call_tool("get_summary", {})).content[0].text == "No summaries are stored."


async def test_saved_work_is_a_resource_and_the_resume_prompt_loads_it():
    name = 'tax/return {2031} "ü"'
    async with connect() as client:
        handoff = await client.get_prompt("handoff", {"session_id": name})
        assert json.dumps(name, ensure_ascii=False) in handoff.messages[0].content.text
        saved = await client.call_tool(
            "compress_context", {"session_id": name, "notes": "## Goal\nFile {it}."}
        )
        assert saved.structured_content["status"] == "saved"
        assert saved.structured_content["tokens_after"] is None
    async with connect() as client:
        [resource] = (await client.list_resources()).resources
        assert (resource.name, resource.description) == (name, "File {it}.")
        summary = (await client.read_resource(resource.uri)).contents[0].text
        assert summary in (await client.get_prompt("resume", {"session_id": name})).messages[0].content.text
        assert "File {it}." in (await client.get_prompt("resume")).messages[0].content.text


async def test_an_unknown_resource_or_prompt_is_refused_with_its_cause():
    async with connect() as client:
        with pytest.raises(MCPError, match="no session 'nope'"):
            await client.read_resource("hermes://summary/nope")
        with pytest.raises(MCPError, match="handoff and resume"):
            await client.get_prompt("save")
