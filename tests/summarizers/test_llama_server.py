"""Both SDKs against llama.cpp's server. Its small model tests the protocol and the fallback, not quality.

Run with: eval "$(.ci/llama.sh)" && pytest -m external tests/summarizers
"""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from hermes_mcp import Compactor
from hermes_mcp.settings import SummarizerSettings
from hermes_mcp.summarizers.llm import check_summarizer
from tests.summarizers.histories import assert_fell_back, assert_valid, turn, turns

pytestmark = pytest.mark.external

WINDOW = 1_024
KEY = "dummy-llama-key"


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    if "HERMES_TEST_LLAMA_SERVER" not in os.environ:
        pytest.skip('llama-server is not installed: eval "$(.ci/llama.sh)"')
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, folder = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("llama")
    command = [
        *(os.environ["HERMES_TEST_LLAMA_SERVER"], "--model", os.environ["HERMES_TEST_LLAMA_MODEL"]),
        *f"--host 127.0.0.1 --port {port} --ctx-size {WINDOW} --api-key {KEY}".split(),
        *("--parallel", "1", "--threads", "1", "--temp", "0"),
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, env={"HOME": str(folder)}, stdout=log, stderr=log) as server,
    ):
        try:
            while not is_ready(url):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            yield url
        finally:
            server.kill()  # it may ignore a request to terminate


def is_ready(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{url}/health", timeout=5):
        return True
    return False


@pytest.fixture
def settings(llama_url, provider, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    return {
        "provider": provider,
        "model": "smollm2",
        "base_url": f"{llama_url}/v1",
        "api_key_env": "LLAMA_KEY",
        "context_tokens": WINDOW,
        "deadline_seconds": 600,
    }


def compress(messages, settings, **changes):
    compactor = Compactor(settings={"summarizer": {**settings, **changes}})
    return compactor.compress_context(messages=messages, tail_tokens=0)


async def test_the_server_answers_the_check(settings):
    assert "answered, with the key in LLAMA_KEY" in await check_summarizer(SummarizerSettings(**settings))


async def test_a_wrong_key_ends_in_a_valid_history(settings, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "another-dummy")
    assert_fell_back(await compress(turns(1), settings), "HTTP 401")


async def test_an_overflow_is_split_and_ends_in_a_valid_history(settings, caplog):
    caplog.set_level("INFO", "hermes_mcp")
    # The refusal comes at once, and then this model would write for many minutes.
    limits = {"context_tokens": 100_000, "max_concurrent_requests": 1, "deadline_seconds": 30}
    result = await compress(turns(2), settings, **limits)
    assert "A request was too large" in caplog.text
    assert_valid(result)


async def test_malformed_replies_end_in_a_valid_history(settings):
    result = await compress(turn(1, checks=2), settings, result_chars=40)  # one request, for speed
    assert_fell_back(result, "The model's reply")
