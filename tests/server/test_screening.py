import json

import pytest

from hermes_mcp.server.screening import Frame, screen
from hermes_mcp.settings import LimitSettings


def screened(data):
    frame = Frame(LimitSettings(max_request_mb=1))
    for start in range(0, len(data), 50_000):
        frame.add(data[start : start + 50_000])
        assert len(frame.data) <= 2**20
    return screen(frame)


def request(value, order=("jsonrpc", "id", "method", "params"), request_id=7, **layout):
    members = {
        "jsonrpc": "2.0",
        "id": request_id,
        "method": "tools/call",
        "params": {"id": 1, "value": value, "a": {"b": "", "id": 2}},
    }
    return json.dumps({name: members[name] for name in order}, **layout).encode() + b"\r\n"


@pytest.mark.parametrize("request_id", [7, 0, "call-é"])
@pytest.mark.parametrize("layout", [{"indent": 2}, {"separators": (",", ":")}])
@pytest.mark.parametrize(
    "order",
    [
        ("jsonrpc", "id", "method", "params"),
        ("method", "params", "jsonrpc", "id"),
        ("params", "id", "jsonrpc", "method"),
    ],
)
def test_a_request_that_is_too_large_is_answered_under_its_own_id(order, layout, request_id):
    reply = screened(request("x" * 2**21, order, request_id, **layout)).reply
    assert (reply.id, reply.error.message) == (
        request_id,
        "The request is over 1 MB (limits.max_request_mb).",
    )


def test_an_id_inside_the_arguments_is_never_taken_for_the_requests():
    assert screened(request("x" * 2**21, ("jsonrpc", "method", "params"))).reply.id is None


def test_a_request_of_exactly_the_limit_passes():
    padding = 2**20 - len(request(""))
    assert screened(request("x" * padding)).message.id == 7
    assert screened(request("x" * (padding + 1))).over_limit


@pytest.mark.parametrize("depth", [300, 100_000])
def test_nesting_that_no_parser_takes_names_the_limit(depth):
    reply = screened(request("NEST").replace(b'"NEST"', b"[" * depth + b"]" * depth)).reply
    assert reply.id == 7
    assert "limits.max_depth" in reply.error.message


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (request("cut \ud83d, whole 🙂, literal \\ud83d"), "cut \ufffd, whole 🙂, literal \\ud83d"),
        (b"\xef\xbb\xbf" + request("after a mark"), "after a mark"),
        (request("cafX").replace(b"X", b"\xe9"), "caf\ufffd"),
    ],
)
def test_bad_unicode_is_mended(data, text):
    accepted = screened(data)
    assert accepted.message.params["value"] == json.loads(accepted.data)["params"]["value"] == text


@pytest.mark.parametrize(
    ("data", "request_id", "cause"),
    [
        (request("secret")[:-20], 7, "not JSON"),
        (b"", None, "not JSON"),
        (b"[%b]" % request("secret"), None, "not one JSON-RPC message"),
        (request("secret", request_id=None), None, "not one JSON-RPC message"),
        (request("secret", ("id", "params")), 7, "not one JSON-RPC message"),
    ],
)
def test_a_malformed_request_is_told_why_and_not_quoted(data, request_id, cause, caplog):
    reply = screened(data).reply
    assert reply.id == request_id
    assert cause in reply.error.message
    assert "secret" not in reply.error.message + caplog.text
