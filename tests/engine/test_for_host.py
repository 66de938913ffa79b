"""A plugin's call: a lent model, and a summary with a cut in place of messages."""

import json

import pytest

from hermes_mcp import Compactor
from hermes_mcp.errors import InputError, SummarizerError
from tests.support.histories import filler, history, reply, summaries_in, user, work
from tests.support.scripted_model import ScriptedModel, summary
from tests.support.validity import faults

RULE = "Fix the parser. Never touch the vendor folder."
MESSAGES = history("openai", user(RULE), *work(40), reply("Fixed."))
WRITTEN = {"text": summary(goal="Mend the parser")}


async def compact(compactor, answer=WRITTEN, messages=MESSAGES, host=(), **arguments):
    """As a plugin does it. Returns the result, and the requests of each call before the last."""
    replies, rounds = {}, []
    while True:
        terms = {"lends_model": True, "replies": replies, **dict(host)}
        result = await compactor.compact_for_host(terms, session_id="s", messages=messages, **arguments)
        if not result.requests:
            return result, rounds
        assert await compactor.list_summaries() == [] and result.line is None
        rounds.append(result.requests)
        replies |= {request["id"]: answer for request in result.requests}


async def test_a_lent_model_writes_the_narrative_in_two_calls():
    result, ((request,),) = await compact(Compactor(), focus="the totals")

    assert RULE in request["prompt"] and "the totals" in request["system"] + request["prompt"]
    assert result.method == "model" and "Mend the parser" in summaries_in(result.messages)[0]
    assert faults(result.messages, "openai") == []
    saved = 100 - -(-100 * result.tokens_after // result.tokens_before)
    assert result.line == (
        f"Compacted {result.tokens_before:,} tokens to {result.tokens_after:,} ({saved}% saved). "
        "Narrative by the model."
    )


async def test_what_passes_the_window_is_asked_in_parts_at_once():
    turns = [turn for n in range(30) for turn in (user(f"Step {n}."), reply(filler(900, n)))]
    result, rounds = await compact(
        Compactor(), messages=history("openai", *turns), host={"window_tokens": 16_000}
    )
    assert len(rounds[0]) > 1 and len(rounds[-1]) == 1 and result.method == "model"


async def test_a_secret_is_not_in_what_the_host_is_to_ask():
    key = "sk-ant-api03-" + "Zx9Qw8Er7Ty6" * 4
    _, rounds = await compact(Compactor(), messages=history("openai", user(f"My key is {key}."), *work(40)))
    assert rounds and key not in json.dumps(rounds)


@pytest.mark.parametrize("answer", [{"error": "No quota left"}, {"text": "I would rather not."}])
async def test_if_the_lent_model_fails_the_narrative_is_extracted_unless_the_host_does_better(answer):
    with pytest.raises(SummarizerError):
        await compact(Compactor(), answer, host={"needs_model": True})
    assert await Compactor().list_sessions() == []

    result, _ = await compact(Compactor(), answer)
    assert result.method == "extractive" and "Narrative extracted. " in result.line
    assert answer.get("error", "") in result.line


async def test_notes_need_no_model():
    result, rounds = await compact(Compactor(), notes="## Goal\nShip it.")
    assert (result.method, rounds) == ("notes", [])


@pytest.mark.parametrize(
    ("said", "narrative"), [(summary(goal="Ship it"), "Ship it"), ("", "Mend the parser")]
)
async def test_a_configured_model_comes_first(said, narrative):
    with ScriptedModel(lambda _request: said) as model:
        result, rounds = await compact(Compactor(settings={"summarizer": model.settings("openai")}))
    assert narrative in summaries_in(result.messages)[0] and len(rounds) == (not said)


async def test_instant_asks_neither_model():
    with ScriptedModel(lambda _request: summary()) as model:
        compactor = Compactor(
            settings={"summarizer": model.settings("openai"), "compaction": {"instant": True}}
        )
        result, rounds = await compact(compactor, host={"needs_model": True})
        plain = await compactor.compress_context(messages=MESSAGES, tail_tokens=500)
    assert (result.method, plain.method, rounds, model.requests) == ("extractive", "extractive", [], [])


async def test_nothing_is_announced_if_nothing_shrinks():
    result, _ = await compact(Compactor(), messages=history("openai", user("Hello."), reply("Hi.")))
    assert (result.line, result.messages, result.checkpoint) == (None, None, None)


@pytest.mark.parametrize(
    ("host", "cause"),
    [("pi", "for plugins"), ({"lends": True}, "lends"), ({"window_tokens": 0}, "window_tokens")],
)
async def test_a_bad_host_argument_is_refused(host, cause):
    with pytest.raises(InputError, match=cause):
        await Compactor().compact_for_host(host, messages=MESSAGES)
