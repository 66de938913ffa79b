"""Real logs, compared with a plain count of their raw lines that shares no code with the readers."""

import json

import pytest

from hermes_mcp import Compactor
from hermes_mcp.formats import parse_messages
from hermes_mcp.hosts.logs.saved import read_transcript
from hermes_mcp.model.conversation import make_ref
from hermes_mcp.settings import LimitSettings
from hermes_mcp.store import open_database

HOSTS = ("claude-code", "codex", "pi")


def records_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def claude_code_tools(records):
    turns = [record for record in records if record["type"] in ("user", "assistant")]
    contents = [
        turn["message"]["content"] for turn in turns if turn["isSidechain"] == turns[0]["isSidechain"]
    ]
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return calls, [block["content"] for block in blocks if block["type"] == "tool_result"]


def codex_tools(records):
    items = [record["payload"] for record in records if record["type"] == "response_item"]
    calls = [item.get("call_id") or item.get("id") or "" for item in items if item["type"].endswith("_call")]
    return calls, [item.get("output") for item in items if item["type"].endswith("_output")]


def pi_tools(records):
    if "parentId" in records[-1]:
        by_id, branch = {record["id"]: record for record in records}, [records[-1]]
        while parent := branch[0]["parentId"]:
            branch.insert(0, by_id[parent])
        records = branch
    messages = [record["message"] for record in records if record["type"] == "message"]
    blocks = [block for message in messages if message["role"] == "assistant" for block in message["content"]]
    calls = [block["id"] for block in blocks if block["type"] == "toolCall"]
    return calls, [message["content"] for message in messages if message["role"] == "toolResult"]


RAW_TOOLS = dict(zip(HOSTS, (claude_code_tools, codex_tools, pi_tools), strict=True))


def texts_in(output):
    if isinstance(output, list):
        return [block["text"] for block in output if "text" in block]
    return [output] if isinstance(output, str) else []


@pytest.mark.parametrize("host", HOSTS)
async def test_every_log_is_summarized_with_every_call_and_result_archived(corpus, host, tmp_path):
    paths = sorted((corpus / host).glob("*.jsonl"))
    assert paths
    for path in paths:
        compactor = Compactor(tmp_path / path.stem)
        receipt = await compactor.compress_context(transcript=str(path))
        assert (receipt.status, receipt.version, receipt.warnings) == ("saved", 1, []), path.name
        assert "## Goal" in await compactor.get_summary(session_id=receipt.session_id)

        raw_calls, raw_outputs = RAW_TOOLS[host](records_of(path))
        log = read_transcript(path, LimitSettings())
        steps = parse_messages(log.messages, log.format).steps
        calls = [call for step in steps for call in step.calls]
        results = [result for step in steps for result in step.results]
        assert [call.id for call in calls] == raw_calls, path.name
        for result, output in zip(results, raw_outputs, strict=True):
            assert all(text in result.text for text in texts_in(output)), path.name

        originals = {make_ref(passage.text): passage.text for passage in [*calls, *results] if passage.text}
        assert open_database(tmp_path / path.stem).open_store().read_texts(originals) == originals, path.name


def is_compaction(record):
    return record["type"] in ("compacted", "compaction") or record.get("subtype") == "compact_boundary"


@pytest.mark.parametrize("host", HOSTS)
async def test_a_fact_from_before_the_hosts_compaction_can_be_recalled(corpus, host):
    path = max((corpus / host).glob("*compact*.jsonl"), key=lambda path: path.stat().st_size)
    records = records_of(path)
    boundary = next(position for position, record in enumerate(records) if is_compaction(record))
    _, outputs = RAW_TOOLS[host](records[:boundary])
    earlier, later = (
        "\n".join(text for output in outputs for text in texts_in(output)),
        json.dumps(records[boundary:]),
    )
    names = (word for word in earlier.split() if word.isidentifier() and word.isascii() and len(word) > 12)
    forgotten = next(name for name in names if name not in later)

    compactor = Compactor()
    receipt = await compactor.compress_context(transcript=str(path))
    hits = await compactor.recall(query=forgotten, session_id=receipt.session_id)
    assert any(forgotten in line for line in hits.splitlines() if line.startswith("> "))
