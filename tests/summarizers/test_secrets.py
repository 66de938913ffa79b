"""Keys reach neither a model nor a summary, by any way in. The archive keeps them."""

import pytest

from hermes_mcp import Compactor
from hermes_mcp.store import open_database
from hermes_mcp.summary.reminder import render_reminder
from tests.summarizers.histories import assistant, exchange, turns, user, warning_of
from tests.support.scripted_model import Fail, summary

KEY = "sk-ant-api03-" + "q7Zt4Lm9Xw2Rb8Kd5Vn3Hs6Jf1Gp0CyAe4Tu"
ACROSS_THE_CUT = f"{'a ' * 890}{KEY}{' b' * 2_000}"
HISTORY = [
    user(f"Deploy with {KEY}, and never print it."),
    *exchange("terminal", {"command": f"deploy --key {KEY}"}, f"Error: marmalade refused {KEY}", "1"),
    *exchange("fetch", {"url": "postgres://app:swordfish9@db/shop"}, ACROSS_THE_CUT, "2"),
    *exchange("login", {"user": "ada", "password": "swordfish9"}, "Welcome.", "3"),
    *exchange("write_file", {"path": f"/srv/{KEY}.env", "content": f"API_KEY={KEY}"}, "Written.", "4"),
    assistant(f"I decided to use {KEY} because the other one expired."),
    *turns(2),
    user(f"Now rotate {KEY}"),
    assistant("Rotated."),
]


def assert_redacted(text):
    assert "[redacted]" in text
    assert KEY[:17] not in text
    assert "swordfish9" not in text


async def test_keys_reach_neither_model_nor_summary_but_stay_in_the_archive(
    model, compress, compactor_for, provider
):
    model.script = lambda request: summary(context=f"The key is {KEY}", files=f"a/{KEY}.txt: holds {KEY}")
    result = await compress(HISTORY, provider, focus=f"the key {KEY}", pin=[f"Use {KEY}"])

    assert_redacted(model.requests[0].material)
    assert_redacted(result.summary)
    assert KEY in await compactor_for().recall(query="marmalade", session_id="audit")


async def test_neither_a_fallback_nor_its_upgrade_from_the_archive_lets_one_through(model, compress):
    model.script = lambda request: Fail(400, f"cannot read {KEY}")
    first = await compress(HISTORY)
    model.script = lambda request: summary()
    second = await compress([*first.messages, *turns(1, first=3)])

    assert "marmalade" in model.requests[-1].material
    for text in (first.summary, warning_of(first), model.requests[-1].material, second.summary):
        assert_redacted(text)


async def test_a_summary_from_another_store_is_redacted(model, compress):
    foreign = (
        '<context_summary session="elsewhere" version="2" digest="0">\n'
        f"## Pinned\n- Use {KEY}\n## Goal\n- Rotate {KEY}\n</context_summary>"
    )
    result = await compress([user(foreign), *turns(2)])
    assert_redacted(model.requests[0].material)
    assert_redacted(result.summary)


@pytest.mark.parametrize(
    "arguments",
    [
        {"messages": HISTORY, "tail_tokens": 0},
        {"notes": summary(goal=f"Rotate {KEY}", files=f"a.env: {KEY}")},
    ],
    ids=["extractive", "notes"],
)
async def test_without_a_model_no_view_of_the_summary_shows_one(arguments):
    compactor = Compactor()
    await compactor.compress_context(session_id="audit", pin=[f"Use {KEY}"], **arguments)
    assert_redacted(await compactor.get_summary(session_id="audit"))
    assert KEY[:17] not in await compactor.get_summary(session_id="*")
    assert_redacted(render_reminder(open_database().open_store().read_version("audit", 1)[1], 9_000, "whole"))
