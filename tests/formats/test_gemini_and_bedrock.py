import json

import pytest
from google.genai import types

from hermes_mcp import Compactor
from hermes_mcp.formats import parse_messages
from hermes_mcp.text.tokens import MEDIA_TOKENS
from tests.support.command_line import run
from tests.support.counting import tokens_of
from tests.support.histories import call, filler, history, refs_in, reply, user, work
from tests.support.validity import faults
from tests.support.validity.sdk import sdk_faults

REQUEST = user("Audit the invoices.")


@pytest.mark.parametrize(
    "dump",
    [{}, {"exclude_none": True}, {"mode": "json"}, {"mode": "json", "by_alias": True, "exclude_none": True}],
    ids=["with bytes and nulls", "with bytes", "as JSON", "as over REST"],
)
async def test_every_dump_of_the_gemini_sdk_keeps_its_spelling_and_signatures(dump):
    contents = [
        types.Content.model_validate(m) for m in history("gemini", REQUEST, *work(12, thinking="Hm."))
    ]
    sent = [content.model_dump(**dump) for content in contents]

    compacted = await Compactor().compress_context(messages=sent, tail_tokens=1_000)
    pruned = await Compactor().prune_tool_outputs(messages=sent, tail_tokens=0)

    assert compacted.messages[1:] == [sent[0], *sent[-4:]] and "src/part_0.py" in compacted.summary
    assert pruned.messages[1::2] == sent[1::2]
    assert (
        types.Content.model_validate(pruned.messages[2])
        .parts[0]
        .function_response.response["output"]
        .startswith("[pruned")
    )
    assert "other fields" not in await Compactor().recall(query="output text signature part")


def test_gemini_calls_without_ids_pair_by_name_and_order():
    calls = [call("read", "first", path="a"), call("ls", "listing"), call("read", "second", path="b")]
    sent = history("gemini", reply("", *calls))
    sent[1]["parts"].insert(0, sent[1]["parts"].pop(1))
    del sent[1]["role"]

    (step,) = parse_messages(sent).steps

    assert [result.text for _, result in step.pair_calls()] == ["first", "listing", "second"]


@pytest.mark.parametrize(
    ("response", "key"),
    [
        ({"result": filler(300)}, "result"),
        ({"rows": list(range(300))}, "rows"),
        ({"error": filler(300), "code": 7}, "error"),
    ],
)
async def test_a_gemini_response_stays_an_object_and_loses_its_pictures(response, key):
    sent = history("gemini", REQUEST, *work(1), reply("Done."))
    shot = {"inlineData": {"mimeType": "image/png", "data": "QUJD" * 9_000}}
    sent[2]["parts"][0]["functionResponse"] |= {"response": response, "parts": [shot]}

    result = await Compactor().prune_tool_outputs(messages=sent, tail_tokens=0)

    stubbed = result.messages[2]["parts"][0]["functionResponse"]
    assert (stubbed.keys(), stubbed["response"].keys()) == ({"name", "response"}, {key})
    assert MEDIA_TOKENS < result.tokens_before < 2 * MEDIA_TOKENS
    (inner,) = refs_in(await Compactor().recall(ref=refs_in(stubbed)[0]))
    assert json.loads(await Compactor().recall(ref=inner, max_chars=10**6)) == shot


async def test_bedrock_takes_the_summary_and_the_request_in_one_message_round_after_round():
    photo = {"image": {"format": "png", "source": {"bytes": b"\x89PNG" * 9_000}}}
    request = {
        "role": "user",
        "content": [photo, {"text": "What is wrong here?"}, {"cachePoint": {"type": "default"}}],
    }
    context = [request]
    for start in (0, 10, 20):
        sent = [*context, *history("bedrock", *work(10, start=start, thinking="Hm."))]

        result = await Compactor().compress_context(messages=sent, tail_tokens=1_000)

        context = result.messages
        assert context[0] == {"role": "user", "content": [{"text": result.summary}, *request["content"]]}
        assert context[1:] == history("bedrock", *work(2, start=start + 8))
        assert list(sdk_faults(context, "bedrock")) == []
        assert result.tokens_after == tokens_of(context)


async def test_a_bedrock_history_that_ends_with_a_reply_still_does():
    sent = history("bedrock", REQUEST, *work(9), reply("Done."))

    assert (await Compactor().compress_context(messages=sent, tail_tokens=0)).messages[1:] == sent[-1:]


@pytest.mark.parametrize("format", ["gemini", "bedrock"])
async def test_a_chat_without_tools_is_detected(format):
    sent = history(format, *(speak(filler(300, n)) for n in range(8) for speak in (user, reply)))

    result = await Compactor().compress_context(messages=sent, tail_tokens=1_000)

    assert (result.status, faults(result.messages, format)) == ("compacted", [])


@pytest.mark.parametrize(("format", "key"), [("gemini", "contents"), ("bedrock", "messages")])
def test_a_request_body_is_written_back_as_one(tmp_path, format, key):
    path = tmp_path / "request.json"
    path.write_text(json.dumps({"model": "m", key: history(format, REQUEST, *work(12))}))

    run("compress", str(path), "--tail-tokens", "1000", "-o", str(path))

    body = json.loads(path.read_text())
    assert (body["model"], body[key][-2:]) == ("m", history(format, *work(1, start=11)))
    assert len(body[key]) < 8
