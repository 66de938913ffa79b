import asyncio
import threading

import pytest

from hermes_mcp import Compactor, InputError, SummarizerError
from hermes_mcp.text.tokens import count_tokens
from tests.support.histories import history, user, work
from tests.support.scripted_model import ScriptedModel, summary

KEY = "sk-ant-api03-" + "a1B2" * 12
MESSAGES = history("openai", user(f"Port the parser. The key is {KEY}."), *work(40))
WRITTEN = summary(goal="A function wrote this")


def compress(summarizer, **settings):
    compactor = Compactor(settings={"summarizer": settings}, summarizer=summarizer)
    return compactor.compress_context(messages=MESSAGES, tail_tokens=0)


async def write_later(system, prompt, max_tokens):
    return WRITTEN


class Writer:
    async def __call__(self, system, prompt, max_tokens):
        return WRITTEN


@pytest.mark.parametrize(
    "function", [lambda *_: WRITTEN, write_later, lambda *given: write_later(*given), Writer()]
)
async def test_any_kind_of_function_writes_the_narrative(function):
    result = await compress(function)
    assert (result.method, result.usage.provider, result.usage.requests) == ("model", "function", 1)
    assert result.usage.output_tokens == count_tokens(WRITTEN)
    assert "A function wrote this" in result.summary


async def test_it_gets_what_a_configured_model_gets_in_its_place():
    asked = []
    with ScriptedModel() as model:
        settings = model.settings(context_tokens=3_000)
        await compress(lambda *given: asked.append(given) or summary(), **settings)
        assert not model.requests
        await compress(None, **settings)
    assert len(asked) > 2
    assert sorted(asked) == sorted(
        (each.instructions, each.material, each.max_tokens) for each in model.requests
    )
    assert KEY not in str(asked)


async def test_a_reply_that_is_no_summary_is_asked_for_again():
    replies = iter(["Sure!", WRITTEN])
    result = await compress(lambda *_: next(replies))
    assert (result.method, result.usage.requests) == ("model", 2)


async def test_an_overflow_gets_smaller_requests():
    def write(system, prompt, max_tokens):
        if count_tokens(system + prompt) + max_tokens > 4_000:
            raise RuntimeError("This model's maximum context length is 4000 tokens.")
        return WRITTEN

    result = await compress(write)
    assert (result.method, result.warnings) == ("model", [])


def refuse(*_):
    raise PermissionError(f"Bad key {KEY}")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (refuse, "raised PermissionError: Bad key [redacted]"),
        (lambda *_: next(iter(())), "StopIteration"),
        (lambda prompt: prompt, "raised TypeError"),
        (lambda *_: None, "returned a NoneType"),
        (lambda *_: "", "had no text"),
    ],
)
async def test_a_failure_falls_back_or_raises_with_its_cause(function, cause, caplog):
    result = await compress(function)
    [warning] = result.warnings
    assert (result.status, result.method, warning.code) == ("compacted", "extractive", "summarizer_failed")
    assert cause in warning.message
    assert "Bad key" not in caplog.text
    with pytest.raises(SummarizerError):
        await compress(function, on_failure="error")


async def test_a_function_that_blocks_holds_up_neither_the_loop_nor_the_deadline():
    released = threading.Event()
    try:
        result = await asyncio.wait_for(compress(lambda *_: released.wait(), deadline_seconds=0.5), 60)
    finally:
        released.set()
    assert "deadline" in result.warnings[0].message


def test_what_is_no_function_is_refused():
    with pytest.raises(InputError, match="must be a function"):
        Compactor(summarizer="anthropic")
