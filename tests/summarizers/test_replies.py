"""Whatever the server or the model does, the call ends in a valid history."""

import socket
from importlib.resources import files

import pytest

from hermes_mcp.errors import NotFoundError, SummarizerError
from tests.summarizers.histories import assert_fell_back, turns, until, user, warning_of
from tests.support.scripted_model import Drop, Fail, Raw, Say, summary

GOOD = summary(goal="Audit billing", done="Shard 1 balances")
FAILURES = {
    "500": (Fail(500, "upstream melted"), "HTTP 500: upstream melted", 3),
    "429": (Fail(429, "slow down"), "HTTP 429: slow down", 3),
    "429 for longer than the deadline": (Fail(429, "quota", {"retry-after": "3600"}), "HTTP 429: quota", 1),
    "401": (Fail(401, "bad key"), "HTTP 401: bad key. Check the key in", 1),
    "dropped": (Drop(), "gave no answer", 3),
    "web page": (Raw("<html>Welcome</html>", "text/html"), "not in the", 1),
    "broken JSON": (Raw('{"id": '), "not in the", 1),
    "other JSON": (Raw("[1]"), "not in the", 1),
    "bottomless JSON": (Raw("[" * 100_000), "not in the", 1),
    "length": (Say(GOOD, finish="length"), "cut off", 2),
    "refusal": (Say(GOOD, finish="content_filter"), "refused", 1),
    "no stop reason": (Say(GOOD, finish=None), "unfinished", 2),
    "empty": (Say(""), "no text", 2),
    "reasoning only": (Say("", reasoning=GOOD), "no text", 2),
    "reasoning in the text": (Say(f"<think>\n{GOOD}"), "no text", 2),
    "no sections": (Say("Sure! I will audit shard 3 next."), "not a summary", 2),
    "empty sections": (Say(summary(goal="")), "not a summary", 2),
    "the template": (Say(summary(goal="The present task, and what counts as finished")), "not a summary", 2),
    "entries that do not exist": (Say(summary(goal="", keep="@1-5")), "not a summary", 2),
    "silent truncation": (Say(GOOD, input_tokens=1_024), "cut the prompt short", 1),
}


@pytest.mark.parametrize(("answer", "cause", "requests"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_falls_back_and_names_its_cause(model, compress, provider, answer, cause, requests):
    model.script = lambda request: answer
    assert_fell_back(await compress(turns(1), provider), cause)
    assert len(model.requests) == requests


async def test_a_server_that_is_not_running_falls_back(compress, provider):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        settings = {"base_url": f"http://127.0.0.1:{reserved.getsockname()[1]}"}
        assert_fell_back(await compress(turns(1), provider, settings), "that the server is running")


async def test_an_error_inside_a_200_is_named(model, compress):
    model.script = lambda request: Raw('{"error": {"message": "no provider is free"}}')
    assert_fell_back(await compress(turns(1)), "no provider is free")


@pytest.mark.parametrize("first", [Fail(503), Drop(), Say(GOOD, finish="length"), Say("Hello")])
async def test_one_bad_answer_is_asked_again(model, compress, first):
    model.script = lambda request: first if len(model.requests) == 1 else GOOD
    result = await compress(turns(1))
    assert (result.method, result.warnings) == ("model", [])


@pytest.mark.parametrize(
    "text",
    [
        f"Here is the summary you asked for:\n\n{GOOD}",
        f"Sure.\n```markdown\n{GOOD}\n```\nAnything else?",
        f"<summary>\n{GOOD}\n</summary>",
        f"<think>\n## Goal\n- A draft\n</think>\n{GOOD}",
        f"## Goal\n- A draft\n</think>\n{GOOD}",
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("## Goal", "## 🎯 Goal"),
        f"{GOOD}\n\n---\nI hope this helps!",
        GOOD.replace("- Shard 1 balances", "- Shard 1 balances\n- Shard 1 balances."),
        f"{GOOD}\n**Keep:** none\n**Retire:** @3",
    ],
)
async def test_a_dressed_up_reply_gives_the_same_summary_as_a_plain_one(model, compress, text):
    bodies = []
    for session_id, reply in (("one", GOOD), ("two", text)):
        model.script = lambda request, reply=reply: reply
        bodies.append((await compress(turns(1), session_id=session_id)).summary.partition("\n")[2])
    assert bodies[1].replace("balances.", "balances") == bodies[0]


async def test_a_model_that_echoes_its_instructions_falls_back(model, compress):
    instructions = (files("hermes_mcp.summarizers.llm") / "prompts" / "summary.md").read_text()
    model.script = lambda request: instructions
    assert_fell_back(await compress(turns(1)), "not a summary")


async def test_half_a_character_in_a_reply_is_replaced(model, compress, provider):
    model.script = lambda request: summary(goal="Audit \ud83d billing")
    assert "Audit ? billing" in (await compress(turns(1), provider)).summary


async def test_a_fallback_adds_to_the_stored_narrative_and_is_upgraded_later(model, compress, provider):
    model.script = lambda request: summary(decisions="Audit with exact decimals")
    first = await compress(turns(1), provider)
    model.script = lambda request: Fail(500)
    second = await compress([*first.messages, *turns(1, first=2)], provider)
    assert_fell_back(second, "HTTP 500")
    assert "Audit with exact decimals" in second.summary

    model.script = lambda request: summary(done="Shards 2 and 3 balance")
    third = await compress([*second.messages, *turns(1, first=3)], provider)

    assert (third.method, third.warnings) == ("model", [])
    assert all(text in model.requests[-1].material for text in ("RESULT-2-4", "RESULT-3-4", "exact decimals"))
    assert "RESULT-1-" not in model.requests[-1].material
    assert all(text in third.summary for text in ("Audit with exact decimals", "Shards 2 and 3 balance"))


async def test_repeating_a_call_that_fell_back_upgrades_it(model, compress):
    model.script = lambda request: Fail(401)
    assert warning_of(await compress(turns(2)))
    model.script = lambda request: GOOD
    result = await compress(turns(2))
    assert (result.method, result.version) == ("model", 2)
    assert model.requests[1].material == model.requests[0].material


async def test_on_failure_error_changes_nothing(model, compress, compactor_for):
    model.script = lambda request: Fail(401, "bad key")
    with pytest.raises(SummarizerError, match="bad key"):
        await compress(turns(1), settings={"on_failure": "error"})
    with pytest.raises(NotFoundError):
        await compactor_for().get_summary(session_id="audit")


async def test_on_failure_error_leaves_a_stored_session_as_it_was(model, compress, compactor_for, provider):
    first = await compress(turns(1), provider)
    compactor, strict = compactor_for(), {"on_failure": "error", "context_tokens": 8_000}
    before = await compactor.get_summary(session_id="audit")
    model.script = lambda request: Fail(400, "not that") if "RESULT-4-0" in request.material else GOOD
    longer = [*first.messages, user("Count the marmalade."), *turns(3, first=2)]

    with pytest.raises(SummarizerError, match="not that"):
        await compress(longer, provider, strict, pin=["Use cents"])

    assert await compactor.get_summary(session_id="audit") == before
    assert "Count the" not in await compactor.recall(query="marmalade", session_id="audit")
    model.script = lambda request: GOOD
    later = await compress(longer, provider, strict)
    assert (later.version, later.parent_version, later.warnings) == (2, 1, [])
    assert "Use cents" not in later.summary


async def test_a_model_that_stalls_is_left_at_the_deadline(model, compress, provider):
    model.script = lambda request: request.stall(70) or GOOD
    assert_fell_back(await compress(turns(1), provider, {"deadline_seconds": 0.5}), "deadline of 0.5 s")
    await until(lambda: all(request.abandoned for request in model.requests))


async def test_a_dry_run_asks_no_model(model, compress):
    assert ((await compress(turns(2), dry_run=True)).method, model.requests) == ("model", [])
