"""A history that no format reads is refused. An oddity inside a known format is not."""

import asyncio
import json

import pytest

from hermes_mcp import Compactor, InputError
from hermes_mcp.settings import find_database_path
from tests.support.command_line import run
from tests.support.histories import FORMATS, TYPED_FORMATS, filler, history, user, work

TEXT = filler(300)


def chat(spell, roles=("user", "assistant")):
    return [{"role": roles[n % 2], **spell(f"Turn {n}. {TEXT}")} for n in range(12)]


def asked(*messages):
    return [*history("openai", user("Audit the invoices.")), *messages, *chat(lambda text: {"content": text})]


READ = {"toolCallId": "c1", "toolName": "read"}
FOREIGN = {
    "Gemini among others": (
        asked({"role": "model", "parts": [{"functionCall": {"name": "ls"}}]}),
        0,
        "Gemini's `parts`",
    ),
    "A2A": (
        chat(lambda text: {"parts": [{"kind": "text", "text": text}]}, ("user", "agent")),
        0,
        "under 'parts'",
    ),
    "AI SDK UI": (
        chat(lambda text: {"id": "m", "parts": [{"type": "text", "text": text}]}),
        0,
        "under 'parts'",
    ),
    "AI SDK UI, with content": (
        asked({"role": "assistant", "content": "Read.", "toolInvocations": [{**READ, "result": TEXT}]}),
        1,
        "`toolInvocations`",
    ),
    "AI SDK UI, empty content": (
        chat(lambda text: {"content": "", "parts": [{"type": "text", "text": text}]}),
        0,
        "under 'parts'",
    ),
    "AI SDK model": (
        asked(
            {"role": "assistant", "content": [{"type": "tool-call", **READ, "input": {}}]},
            {"role": "tool", "content": [{"type": "tool-result", **READ, "output": {"value": TEXT}}]},
        ),
        1,
        "`toolCallId`",
    ),
    "Bedrock among others": (
        asked({"role": "assistant", "content": [{"text": "Hm."}, {"toolUse": {"name": "ls"}}]}),
        0,
        "Bedrock's blocks",
    ),
    "Pi": (
        asked({"role": "toolResult", **READ, "content": [{"type": "text", "text": TEXT}]}),
        1,
        "`toolCallId`",
    ),
    "camelCase": (asked({"role": "assistant", "content": "", "toolCalls": [{"id": "c1"}]}), 1, "`toolCalls`"),
    "Assistants": (
        chat(lambda text: {"content": [{"type": "text", "text": {"value": text}}]}),
        0,
        "typed blocks",
    ),
    "an export": (
        chat(lambda text: {"content": {"content_type": "text", "parts": [text]}}),
        0,
        "typed blocks",
    ),
    "LangChain": ([{"type": "human", "data": {"content": TEXT}}], 0, "not a conversation"),
    "LangChain, then one more": ([{"type": "human", "content": TEXT}, *asked()], 0, "in place of a `role`"),
    "LangChain blocks": (
        asked({"role": "assistant", "content": [{"type": "tool_call", "id": "c1"}]}),
        1,
        "`tool_call`",
    ),
    "Agents JS": (
        asked({"type": "function_call", "callId": "c1"}, {"type": "function_call_result", "callId": "c1"}),
        2,
        "`callId`",
    ),
    "a call as a block": (
        asked({"role": "model", "content": [{"type": "function_call"}]}),
        1,
        "`function_call`",
    ),
    "a result as a role": (asked({"role": "tool-response", "content": TEXT}), 1, "`tool-response`"),
    "roles in capitals": (chat(lambda text: {"content": text}, ("USER", "ASSISTANT")), 0, "not 'user'"),
    "one speaker of two": (
        [{"role": "user", "content": None, "text": TEXT}, {"role": "assistant", "content": TEXT}] * 3,
        0,
        "under 'text'",
    ),
    "no known block": (
        chat(lambda text: {"content": [{"type": "md", "md": text}]}),
        0,
        "no block of a known",
    ),
    "nested": (chat(lambda text: {"message": {"content": text}}), 0, "under 'message'"),
    "another key": (chat(lambda text: {"text": text}), 0, "under 'text'"),
    "single words": (chat(lambda text: {"body": "yes"}), 0, "under 'body'"),
    "one among many": (asked({"role": "user", "body": "本番には触らないで"}), 1, "under 'body'"),
}


@pytest.mark.parametrize("tool", ["compress_context", "prune_tool_outputs"])
@pytest.mark.parametrize(("messages", "index", "cause"), FOREIGN.values(), ids=FOREIGN)
async def test_it_names_the_message_and_the_shapes_that_are_read(tool, messages, index, cause):
    with pytest.raises(InputError) as refusal:
        await getattr(Compactor(), tool)(messages=messages, session_id="s", tail_tokens=0)

    for part in (f"messages[{index}]", cause, "OpenAI chat", "Anthropic Messages", "OpenAI Responses"):
        assert part in str(refusal.value)
    assert not find_database_path().exists()


@pytest.mark.parametrize("format", [*FORMATS, "claude-code"])
async def test_naming_a_format_does_not_get_past_it(format):
    with pytest.raises(InputError, match=r"messages\[0\] is in no format"):
        await Compactor().compress_context(messages=FOREIGN["nested"][0], format=format)


def test_a_file_is_refused_too_and_not_overwritten(tmp_path):
    path, text = tmp_path / "history.json", json.dumps(FOREIGN["A2A"][0])
    path.write_text(text)

    with pytest.raises(InputError, match="in no format"):
        asyncio.run(Compactor().compress_context(transcript=str(path)))
    assert "in no format" in run("compress", str(path), "-o", str(path)).stderr
    assert path.read_text() == text


ODDITIES = {
    "an unknown block": {"role": "assistant", "content": [{"type": "hologram", "frames": [TEXT]}]},
    "an unknown field": {"role": "user", "content": "Hi.", "parts": [{"text": TEXT}]},
    "a call's id in an unknown field": {"role": "user", "content": "Hi.", "trace": [READ]},
    "empty fields of a foreign name": {"role": "assistant", "content": "Hi.", "toolCalls": []},
    "an empty message": {"role": "assistant", "content": None, "id": "m1"},
    "a lone block": {"role": "user", "content": {"type": "text", "text": TEXT}},
    "pictures beside the content": {"role": "user", "content": "", "images": ["QUJD" * 9]},
    "a free role": {"role": "WebSurfer", "content": TEXT},
}


@pytest.mark.parametrize("format", TYPED_FORMATS)
@pytest.mark.parametrize("odd", ODDITIES.values(), ids=ODDITIES)
async def test_a_known_format_may_be_full_of_unknown_blocks_and_fields(format, odd):
    messages = [*history(format, user("Go.")), *[odd] * 30, *history(format, *work(4))]
    assert (await Compactor().compress_context(messages=messages, tail_tokens=0)).status == "compacted"


@pytest.mark.parametrize(
    "odd",
    [
        {"role": "assistant", "name": "Ada", "created": "2026-03-02T10:00:00Z"},
        {"role": "assistant", "audio": {"id": "a1", "transcript": "Good morning."}},
        {"role": "user", "content": {"rows": [1]}},
        {"role": "system", "parts": [{"text": "It stays as it is."}]},
    ],
)
async def test_one_odd_message_does_not_refuse_the_rest(odd):
    assert (await Compactor().compress_context(messages=asked(odd), tail_tokens=0)).status == "compacted"


async def test_openais_spoken_replies_are_no_foreign_shape():
    spoken = {"role": "assistant", "content": None, "audio": {"id": "a1", "transcript": TEXT}}
    messages = [{"role": "user", "content": "Go on."}, spoken] * 6
    assert (await Compactor().compress_context(messages=messages, tail_tokens=0)).status == "compacted"


@pytest.mark.parametrize("content", [{"content": ""}, {}])
@pytest.mark.parametrize("key", ["reasoning", "reasoning_content", "reasoning_text", "thinking"])
async def test_a_reply_that_only_thinks_is_no_foreign_shape(key, content):
    thought = {"role": "assistant", **content, key: f"The walrus owes the sum. {TEXT}"}
    messages = [{"role": "user", "content": "Go on."}, thought] * 6
    result = await Compactor().compress_context(messages=messages, session_id="s", tail_tokens=0)

    assert result.status == "compacted"
    assert "owes the sum" in await Compactor().recall(query="walrus", session_id="s")
