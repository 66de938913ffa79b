"""Nothing leaves the context unless it is archived, whatever field or block it is in."""

import copy
import json

import pytest

from hermes_mcp import Compactor, StoreError
from hermes_mcp.formats import FORMATS
from hermes_mcp.store import open_database
from hermes_mcp.store.protocol import LOCAL_OWNER
from hermes_mcp.store.sqlite.store import SqliteStore
from tests.support.histories import call, history, reply, text_of, user, work

REQUEST = user("Find out why the importer drops rows.")
PICTURE = {"type": "image", "source": {"type": "base64", "data": "QUJD"}}


def archived(session_id):
    return open_database().dump_session(LOCAL_OWNER, session_id).originals


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for entry in (
        list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from objects_in(entry)


@pytest.mark.parametrize("shrink", ["compress", "prune"])
@pytest.mark.parametrize(
    "field",
    [lambda word: word, lambda word: {"id": word, "type": word}, lambda word: [{"text": word}]],
    ids=["text", "with the keys of framing", "with the keys of content"],
)
async def test_an_unknown_field_of_any_object_stays_or_is_archived(request, format, shrink, field):
    messages = copy.deepcopy(history(format, REQUEST, *work(6, thinking="Hm."), reply("Done."), user("On.")))
    if format == "anthropic":
        result = messages[2]["content"][0]
        result["content"] = [{"type": "text", "text": result["content"]}, copy.deepcopy(PICTURE)]
    words = []
    for number, found in enumerate(list(objects_in(messages))):
        words.append(f"quokka{number}z")
        found["x_unknown"] = field(words[-1])

    result = await request.getfixturevalue(shrink)(messages, tail_tokens=0)

    kept = text_of(result.messages) + "".join(original.text for original in archived(result.session_id))
    assert result.tokens_after < result.tokens_before
    assert [word for word in words if word not in kept] == []


@pytest.mark.parametrize("key", ["id", "index", "signature"])
@pytest.mark.parametrize("value", ["Yours, the numbat", {"note": "numbat"}, ["numbat 設定"]])
async def test_data_under_a_key_of_the_framing_is_archived(compactor, compress, key, value):
    messages = history("openai", REQUEST, *work(9))
    messages[1][key] = value

    await compress(messages)

    assert "other fields of a message" in await compactor.recall(query="numbat")


async def test_what_no_passage_holds_is_found_by_recall_at_its_step(compactor, compress):
    traced = {
        "type": "mcp_call",
        "name": "t",
        "arguments": "{}",
        "output": "ok",
        "trace": {"message": "wombat denied", "code": 7},
    }
    await compress(
        [*history("responses", REQUEST), traced, *history("responses", user("On."), *work(9))], session_id="s"
    )

    hit = await compactor.recall(query="wombat", session_id="s")

    assert "step 2, other fields of a message, ref:" in hit
    assert json.dumps({"trace": traced["trace"]})[1:-1] in hit


async def test_an_ordinary_history_has_nothing_beyond_its_passages(compress, format):
    edit = call("edit", "ok", path="a.py", edits=[{"old": 'a\n"b"', "line": 3}])
    messages = history(format, REQUEST, reply("Editing.", edit), *work(8, thinking="Hm."))
    if format == "anthropic":
        messages[2]["content"][0] |= {
            "content": [{"type": "text", "text": "one"}, PICTURE, {"type": "text", "text": "two\nthree"}],
            "cache_control": {"type": "ephemeral"},
        }

    first = await compress(messages)
    await compress([*first.messages, *history(format, *work(8, start=8))])

    assert [original.text for original in archived(first.session_id) if original.kind == "host"] == []


@pytest.mark.parametrize("forgotten", ["a message", "a part of one"])
async def test_a_faulty_format_loses_nothing(compress, monkeypatch, forgotten):
    wire = FORMATS["openai"]
    read = wire.read

    def faulty(builder, index, message):
        if index != 1:
            read(builder, index, message)
        elif forgotten != "a message":
            read(builder, index, {**message, "content": "Seen."})

    monkeypatch.setattr(wire, "read", faulty)
    result = await compress(
        history("openai", REQUEST, reply("Seen.\nThe cause is a BOM."), user("On."), *work(9))
    )

    assert "a BOM" not in text_of(result.messages)
    assert any("The cause is a BOM." in original.text for original in archived(result.session_id))


async def test_a_field_that_changed_since_the_last_compaction_is_archived_by_its_replay(compress):
    messages = history("openai", REQUEST, *work(9))
    await compress(messages, session_id="s")
    messages[1]["review"] = "Checked by the night shift."

    assert (await compress(messages, session_id="s")).version == 1
    assert any("night shift" in original.text for original in archived("s"))


async def test_no_shorter_history_comes_back_if_archiving_fails(compress, prune, monkeypatch):
    def fail(*arguments):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(SqliteStore, "commit", fail)
    for shrink in (compress, prune):
        with pytest.raises(StoreError):
            await shrink(history("openai", REQUEST, *work(9)))


@pytest.fixture
def sparing():
    return Compactor(settings={"store": {"archive": "what_leaves"}})


def texts_of(session_id):
    return {original.text for original in archived(session_id)}


async def test_a_sparing_store_holds_nothing_below_the_trigger(sparing, format):
    await sparing.compress_context(
        messages=history(format, REQUEST, *work(9)), session_id="s", trigger_tokens=10**6
    )

    assert not open_database().open_store().read_session("s").exists


async def test_a_sparing_store_holds_the_tail_only_once_that_has_left(sparing, format):
    steps = work(18)
    first = await sparing.compress_context(
        messages=history(format, REQUEST, *steps[:9]), session_id="s", tail_tokens=1_000
    )
    assert [step.calls[0].result in texts_of("s") for step in steps[:9]] == [True] * 7 + [False] * 2

    await sparing.compress_context(
        messages=[*first.messages, *history(format, *steps[9:])], tail_tokens=1_000
    )

    assert [step.calls[0].result in texts_of("s") for step in steps] == [True] * 16 + [False] * 2


async def test_a_sparing_store_holds_only_what_stubs_stand_for(sparing, format):
    steps = work(4)

    await sparing.prune_tool_outputs(messages=history(format, REQUEST, *steps), session_id="s", tail_tokens=0)

    assert texts_of("s") == {step.calls[0].result for step in steps[:3]}
