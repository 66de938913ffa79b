import json
import sqlite3
from contextlib import closing

import pytest

from hermes_mcp.errors import HermesError
from hermes_mcp.settings import find_database_path
from hermes_mcp.text.tokens import MEDIA_TOKENS
from tests.support.histories import apart, call, filler, history, refs_in, reply, text_of, user, work
from tests.support.validity import faults

REQUEST = user("Find out why the importer drops rows.")
GOOD = history("openai", REQUEST, *work(10))
MIXED = [*GOOD[:3], *history("anthropic", *work(1))]
BAD_CALLS = [
    ("compress_context", {"messages": "not json"}, "not JSON"),
    ("compress_context", {"messages": {"role": "user"}}, "must be a list"),
    ("compress_context", {"messages": [*GOOD, 7]}, r"messages\[21\] must be an object"),
    ("compress_context", {"messages": [{"name": "Ada"}]}, r"messages\[0\] is not a message"),
    ("compress_context", {"messages": [{"type": "fruit"}]}, "not a conversation"),
    ("compress_context", {"messages": MIXED}, r"messages\[3\] is in the anthropic format"),
    ("compress_context", {"messages": GOOD, "format": "anthropic"}, "Correct `format`"),
    ("compress_context", {"messages": GOOD, "format": "gemini"}, "`format`"),
    ("compress_context", {"messages": GOOD, "tail": 5}, "Unknown argument `tail`"),
    ("compress_context", {"messages": GOOD, "tail_tokens": -1}, "`tail_tokens`"),
    ("compress_context", {"messages": GOOD, "summary_tokens": 5}, "`summary_tokens`"),
    ("compress_context", {"messages": GOOD, "session_id": "*"}, "every session"),
    ("compress_context", {"messages": GOOD, "transcript": "a.jsonl"}, "not both"),
    ("compress_context", {"messages": GOOD, "session_id": "s", "pin": [filler(3_000)]}, "pins would take"),
    ("compress_context", {"notes": "x", "session_id": "s", "base_version": 9}, "`base_version` is 9"),
    ("compress_context", {"unpin": ["x"], "session_id": "nobody"}, "no session 'nobody'"),
    ("compress_context", {"transcript": "missing.jsonl"}, "missing.jsonl"),
    ("compress_context", {"notes": " "}, "Pass `notes`"),
    ("prune_tool_outputs", {}, "`messages` is required"),
    ("prune_tool_outputs", {"messages": GOOD, "min_saving_tokens": -1}, "`min_saving_tokens`"),
    ("get_summary", {"session_id": "nobody"}, "no session 'nobody'"),
    ("recall", {"ref": "ref:a000000000000000"}, "no original"),
]
ODD_VALUES = [None, 7, True, {"rows": [1]}, [], [None, 3, ["x"], {"type": 5}, {"type": "text", "text": None}]]


def stored():
    with closing(sqlite3.connect(find_database_path())) as connection:
        return [
            connection.execute(f"SELECT * FROM {table}").fetchall()
            for table in ("sessions", "versions", "originals", "appearances")
        ]


@pytest.mark.parametrize(("tool", "arguments", "cause"), BAD_CALLS, ids=[row[2] for row in BAD_CALLS])
async def test_a_bad_call_names_its_cause_and_changes_nothing(compactor, compress, tool, arguments, cause):
    await compress(notes="Lot 4471.", session_id="s")
    before = stored()

    with pytest.raises(HermesError, match=cause):
        await getattr(compactor, tool)(**arguments)

    assert stored() == before


def with_odd_values(value, odd):
    """`value` once for each place in it, with `odd` in that place."""
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, entry in entries:
        for changed in (odd, *with_odd_values(entry, odd)):
            copy = value.copy()
            copy[key] = changed
            yield copy


@pytest.mark.parametrize("odd", ODD_VALUES, ids=json.dumps)
async def test_an_odd_value_anywhere_in_a_message_is_compacted_or_refused(compress, prune, format, odd):
    usual = history(format, REQUEST, *work(1, thinking="Hm."))
    changed = [
        [*usual[:index], message, *usual[index + 1 :]]
        for index in range(len(usual))
        for message in with_odd_values(usual[index], odd)
        if isinstance(message.get("role", message.get("type")), str)
    ]
    messages = [message for variant in changed for message in variant]

    assert (await prune(messages, prune_arguments=True)).status == "pruned"
    assert (await compress(messages)).status == "compacted"


@pytest.mark.parametrize(
    "arguments",
    [
        '{"path": "a.py"',
        "",
        "[1, 2]",
        '{"a": "\\ud83d"}',
        *('{"a":' * n + "1" + "}" * n for n in (900, 9_000)),
    ],
    ids=["torn", "empty", "list", "half an emoji", "deep", "deeper"],
)
async def test_odd_arguments_are_kept_as_they_are(compress, prune, arguments):
    messages = history("openai", REQUEST, *work(10))
    for message in messages[1::2]:
        message["tool_calls"][0]["function"]["arguments"] = arguments

    assert (await prune(messages, prune_arguments=True)).messages[1] == messages[1]
    assert (await compress(messages)).messages[-2] == messages[-2]


async def test_messages_may_come_as_json_text(compress):
    assert await compress(json.dumps(GOOD), session_id="s") == await compress(GOOD, session_id="s")


async def test_half_an_emoji_is_replaced(compactor, compress, prune, format):
    step = reply("", call("read", f"half \ud83d\n{filler(400)}"))
    messages = history(format, user("Why \ud83d?"), step, *work(10))

    compacted = await compress(messages, focus="\udc00", pin=["\ud83d"])
    pruned = await prune(messages)

    assert apart(compacted.messages)[1:2] == history(format, user("Why \ufffd?"))
    assert faults(compacted.messages, format) == []
    assert (await compactor.recall(ref=refs_in(pruned.messages)[0])).startswith("half \ufffd\n")


@pytest.mark.parametrize(
    "text",
    [" " * 10**6, "<|endoftext|>" * 500, "日本語の文章" * 2_000, "a\0b\r\n" * 2_000],
    ids=["spaces", "special tokens", "CJK", "control characters"],
)
async def test_any_text_is_counted_and_comes_back_exactly(compactor, prune, text):
    result = await prune(history("openai", REQUEST, reply("", call("read", text)), reply("Done.")))

    assert result.tokens_before > 1_000
    assert await compactor.recall(ref=refs_in(result.messages)[0], max_chars=10**7) == text


async def test_a_large_picture_costs_a_bounded_amount_and_an_unknown_field_its_text(compress):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 250_000}}

    with_picture = await compress([{"role": "user", "content": [picture]}])
    with_field = await compress([{"role": "user", "content": "Hi.", "x_note": filler(500)}])

    assert MEDIA_TOKENS <= with_picture.tokens_before < MEDIA_TOKENS + 10
    assert with_field.tokens_before > 450
    assert picture["image_url"]["url"] in text_of(with_picture.messages)
