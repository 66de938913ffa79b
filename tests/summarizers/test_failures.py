"""Each kind of failure gets its own treatment, under whatever status it comes."""

import json
import logging
import re

import pytest

from hermes_mcp.text.tokens import count_tokens
from tests.summarizers.histories import assert_fell_back, results_read, turns, warning_of
from tests.support.scripted_model import Fail, Raw, Say, summary

SMALL = {"context_tokens": 8_000}


def body(**fields):
    return Raw(json.dumps(fields))


def stream(*events):
    lines = (f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Raw("".join(lines), "text/event-stream")


def page(title, status=200):
    return Raw(f"<!DOCTYPE html><html><head><title>{title}</title></head></html>", "text/html", status)


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
STARTED = {"type": "message_start", "message": {"usage": {"input_tokens": 700, "output_tokens": 1}}}
HALF = {"message": {"content": summary()}, "finish_reason": "error"}
PASSING = {
    "router": (body(error={"code": 429, "message": "slow down"}), "error 429: slow down"),
    "typed": (body(**OVERLOADED), "error 529: Overloaded"),
    "text": (body(error="runner has stopped"), "runner has stopped"),
    "in a choice": (body(choices=[{**HALF, "error": {"code": 502, "message": "cut"}}]), "error 502: cut"),
    "finish reason": (body(choices=[HALF]), "stopped with an error"),
    "event": (stream(STARTED, OVERLOADED), "error 529: Overloaded"),
    "chunk": (stream({"choices": [{"delta": {}}]}, {"error": {"code": "server_error"}}), "error 500"),
    "page": (page("502 Bad Gateway"), "error 502: 502 Bad Gateway"),
    "page in words": (page("Service Temporarily Unavailable"), "error 503"),
    "page with its status": (page("Back soon", 503), "HTTP 503: Back soon."),
    "a slow gateway": (Fail(504, "The request took too long"), "HTTP 504"),
    "throttled": (Fail(429, "Too many tokens, please wait"), "max_concurrent_requests"),
    "a limit that advertises": (Fail(429, "Rate limit reached. Upgrade at /settings/billing"), "HTTP 429"),
    "a minute's quota": (Fail(429, "You exceeded your current quota. Please retry in 2.5s"), "HTTP 429"),
}
LASTING = {
    "router": (body(error={"code": 401, "message": "no such user"}), "401: no such user. Check the key"),
    "typed": (Fail(200, "no", error={"type": "permission_error"}), "403: no. Check the key"),
    "coded": (Fail(200, "no", error={"type": "invalid_request_error", "code": "model_not_found"}), "404"),
    "passed on": (
        body(error={"code": 403, "message": "Provider error", "metadata": {"raw": '{"error": "flagged"}'}}),
        "Provider error: flagged",
    ),
    "in a list": (Raw('[{"error": {"code": 404, "message": "gone"}}]'), "404: gone"),
    "event": (stream(STARTED, {"type": "error", "error": {"type": "authentication_error"}}), "Check the key"),
    "page": (page("403 Forbidden"), "error 403"),
    "portal": (page("Guest Wi-Fi &amp; terms"), 'a web page, "Guest Wi-Fi & terms"'),
}
SPENT = [
    Fail(429, "No.", error={"type": "insufficient_quota", "code": "credit_balance_exhausted"}),
    Fail(429, "No.", error={"code": "project_spend_limit_exceeded"}),
    Fail(400, "No.", error={"code": "billing_hard_limit_reached"}),
    Fail(
        429,
        "No.",
        error={"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
    ),
    Fail(429, "You exceeded your current quota, please check your plan and billing details."),
    Fail(400, "Your credit balance is too low to access the API."),
    Fail(400, "You have reached your specified workspace API usage limits."),
    Fail(429, "Budget has been exceeded!"),
    Fail(402, "No."),
    Fail(200, "No.", error={"code": 402}),
    Fail(200, "No.", error={"code": "insufficient_quota"}),
]
OVERFLOWS = [
    Fail(400, "prompt is too long: 9000 tokens > 8192 maximum"),
    Fail(413, "No."),
    Fail(500, "the request exceeds the available context size"),
    Fail(200, "No.", error={"code": "context_length_exceeded"}),
    body(choices=[{**HALF, "error": {"code": 400, "message": "The maximum context length is 8192 tokens"}}]),
]


@pytest.mark.parametrize(("answer", "cause"), PASSING.values(), ids=PASSING)
async def test_a_passing_error_is_retried(model, compress, provider, answer, cause):
    model.script = lambda request: answer
    assert_fell_back(await compress(turns(1), provider), cause)
    assert len(model.requests) == 3


@pytest.mark.parametrize(("answer", "cause"), LASTING.values(), ids=LASTING)
async def test_a_lasting_error_is_reported_at_once(model, compress, provider, answer, cause):
    model.script = lambda request: answer
    assert_fell_back(await compress(turns(1), provider), cause)
    assert len(model.requests) == 1


@pytest.mark.parametrize("answer", SPENT)
async def test_nothing_more_is_sent_once_the_credit_is_spent(model, compress, provider, answer):
    model.script = lambda request: answer
    result = await compress(turns(4), provider, {**SMALL, "max_concurrent_requests": 1})
    assert_fell_back(result, "quota or credit is spent")
    assert (len(model.requests), result.usage) == (1, None)


@pytest.mark.parametrize("answer", OVERFLOWS)
async def test_a_request_that_is_too_large_is_split(model, compress, provider, answer):
    answered = []

    def has_a_small_window(request):
        if request.prompt_tokens + request.max_tokens > 8_192:
            return answer
        answered.append(request)
        return summary()

    model.script = has_a_small_window
    result = await compress(turns(4), provider)

    assert (result.method, result.warnings) == ("model", [])
    assert set(results_read(answered)) == set(re.findall(r"RESULT-\d+-\d+", str(turns(4))))


async def test_splitting_ends_if_nothing_is_small_enough(model, compress, provider):
    model.script = lambda request: Fail(400, "prompt is too long")
    result = await compress(turns(1), provider, {"max_concurrent_requests": 1})
    assert_fell_back(result, "Lower summarizer.context_tokens")
    sizes = [request.max_tokens for request in model.requests]
    assert len(sizes) > 1
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.parametrize("answer", [Say(finish="length"), Say(finish="content_filter"), Say("Hello")])
async def test_discarded_replies_are_counted_after_a_fallback(model, compress, provider, answer):
    model.script = lambda request: answer
    result = await compress(turns(1), provider)

    assert (result.method, result.usage.requests) == ("extractive", len(model.requests))
    assert result.usage.input_tokens == sum(request.prompt_tokens for request in model.requests)
    assert result.usage.output_tokens == len(model.requests) * count_tokens(answer.text)


@pytest.mark.parametrize(
    "answer", [stream(STARTED, OVERLOADED), body(choices=[HALF], usage={"prompt_tokens": 700})]
)
async def test_an_error_that_was_billed_is_counted_with_its_retry(model, compress, provider, answer):
    model.script = lambda request: answer if len(model.requests) == 1 else summary()
    result = await compress(turns(1), provider)
    assert (result.method, result.usage.requests) == ("model", 2)
    assert result.usage.input_tokens == 700 + model.requests[1].prompt_tokens


async def test_a_misshapen_reply_that_was_billed_is_counted(model, compress, provider):
    model.script = lambda request: body(choices=[], usage={"input_tokens": 700, "output_tokens": 9})
    result = await compress(turns(1), provider)
    assert_fell_back(result, "not in the")
    assert (result.usage.input_tokens, result.usage.output_tokens) == (700, 9)


async def test_the_parts_before_a_failure_are_counted(model, compress, provider):
    model.script = lambda request: summary() if len(model.requests) < 3 else Fail(402)
    result = await compress(turns(4), provider, {**SMALL, "max_concurrent_requests": 1})
    assert (result.method, result.usage.requests, len(model.requests)) == ("extractive", 2, 3)


async def test_a_fallback_is_logged_once_without_the_servers_words(model, compress, provider, caplog):
    model.script = lambda request: Fail(403, request.tagged("latest_request"), error={"code": "flagged"})
    result = await compress(turns(1), provider)

    [record] = [record for record in caplog.records if record.name.startswith("hermes_mcp")]
    assert record.levelno == logging.WARNING
    assert "HTTP 403 (flagged, api_error)" in record.getMessage()
    assert "shard-1" in warning_of(result)
    assert "shard-1" not in caplog.text
