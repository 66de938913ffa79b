"""The tools with no arguments, as a host calls them: through a real client, with its `_meta`."""

from contextlib import asynccontextmanager

import mcp
import pytest

from hermes_mcp import Compactor
from hermes_mcp.hosts.logs import locate
from hermes_mcp.server.app import create_server
from tests.support.logs import ClaudeCodeLog, CodexLog, PiLog, tool_result, tool_use


@asynccontextmanager
async def connected(**settings):
    async with mcp.Client(create_server(Compactor(settings=settings))) as client:
        yield client


class Window:
    """A conversation in a host, which logs each call before it sends it."""

    def __init__(self, client, home, log, fruit):
        self.client, self.home, self.log = client, home, log
        log.user(f"Plant the {fruit}")
        log.tool("Bash", {"command": "cat gate.txt"}, f"the gate code is {fruit}4417")
        log.compact("A tree was planted.")

    async def call(self, tool, **arguments):
        log, call_id = self.log, f"toolu_{id(self)}_{len(self.log.records)}"
        if isinstance(log, CodexLog):
            meta = {"threadId": log.session_id}
            log.add("response_item", type="function_call", call_id=call_id, name=tool, arguments="{}")
        else:
            meta = {"claudecode/toolUseId": call_id}
            log.assistant(tool_use(call_id, f"mcp__hermes__{tool}", arguments))
        log.save(self.home)
        reply = await self.client.call_tool(tool, arguments, meta=meta)
        assert not reply.is_error, reply.content
        if isinstance(log, CodexLog):
            log.add(
                "response_item", type="function_call_output", call_id=call_id, output=reply.content[0].text
            )
        else:
            log.user([tool_result(call_id, reply.content[0].text)])
        return reply.structured_content or reply.content[0].text


async def test_each_conversation_gets_its_own_summary_and_originals(home):
    logs = {
        "quince": ("left", ClaudeCodeLog("left")),
        "damson": ("right", ClaudeCodeLog("right")),
        "medlar": ("left-a17", ClaudeCodeLog("left", agent_id="a17")),
        "walnut": ("thread-1", CodexLog("thread-1")),
        "cherry": ("thread-2", CodexLog("thread-2")),
    }
    async with connected() as client:
        windows = {fruit: Window(client, home, log, fruit) for fruit, (_, log) in logs.items()}
        for fruit, window in windows.items():
            receipt = await window.call("compress_context")
            assert (receipt["status"], receipt["session_id"]) == ("saved", logs[fruit][0])
        for own, window in windows.items():
            summary, hits = await window.call("get_summary"), await window.call("recall", query="gate code")
            assert [fruit for fruit in logs if fruit in summary] == [own]
            assert [fruit for fruit in logs if f"{fruit}4417" in hits] == [own]


@pytest.mark.parametrize("make", [ClaudeCodeLog, CodexLog])
async def test_a_log_that_has_grown_updates_its_summary(make, home):
    async with connected() as client:
        window = Window(client, home, make(), "quince")
        await window.call("compress_context")
        window.log.user("Never prune in spring")
        receipt = await window.call("compress_context")
        summary = await window.call("get_summary")
    assert (receipt["version"], receipt["parent_version"], receipt["warnings"]) == (2, 1, [])
    assert "quince" in summary
    assert "Never prune in spring" in summary


async def test_what_was_rewound_leaves_the_summary(home):
    async with connected() as client:
        window = Window(client, home, ClaudeCodeLog(), "quince")
        fork = window.log.leaf
        window.log.user("Fell the damson")
        await window.call("compress_context")
        window.log.leaf = fork
        window.log.user("Pick the medlar")
        await window.call("compress_context")
        summary = await window.call("get_summary")
    assert [fruit for fruit in ("quince", "damson", "medlar") if fruit in summary] == ["quince", "medlar"]


async def test_a_rewound_thread_of_a_moved_codex_is_read_whole(tmp_path):
    async with connected(transcripts={"folders": [str(tmp_path / "moved")]}) as client:
        first = Window(client, tmp_path / "moved", CodexLog(), "quince")
        await first.call("get_summary")
        rewound = CodexLog(file_id="second", history_base=first.log.so_far())
        window = Window(client, tmp_path / "moved", rewound, "medlar")
        assert (await window.call("compress_context"))["warnings"] == []
        summary = await window.call("get_summary")
    assert "quince" in summary
    assert "medlar" in summary


@pytest.mark.parametrize("meta", [None, {"threadId": "unlogged"}, {"claudecode/toolUseId": "unlogged"}])
async def test_without_a_log_the_model_is_told_to_pass_notes(meta, monkeypatch):
    monkeypatch.setattr(locate, "_WAIT_SECONDS", 0)
    async with connected() as client:
        reply = await client.call_tool("compress_context", {}, meta=meta)
    assert reply.is_error
    assert "Pass `notes`" in reply.content[0].text


async def test_a_transcript_is_read_only_below_the_permitted_folders(home, tmp_path):
    log = PiLog()
    log.user("Plant the quince")
    async with connected() as client:
        inside = await client.call_tool("compress_context", {"transcript": str(log.save(home))})
        outside = await client.call_tool("compress_context", {"transcript": str(log.save(tmp_path))})
    assert inside.structured_content["session_id"] == "pi-1"
    assert outside.is_error
    assert "transcripts.folders" in outside.content[0].text


async def test_recall_searches_the_calling_conversation_before_any_compaction(home):
    async with connected() as client:
        window = Window(client, home, CodexLog("thread-2"), "cherry")
        assert "cherry4417" in await window.call("recall", query="gate code")
