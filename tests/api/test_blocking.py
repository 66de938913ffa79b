import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from hermes_mcp import Compactor, NotFoundError, SyncCompactor
from tests.support.histories import history, user, work
from tests.support.scripted_model import summary

MESSAGES = history("openai", user("Port the parser for ticket OPS-2291."), *work(12))


def test_it_takes_what_compactor_takes():
    for name in ("__init__", *(name for name in vars(SyncCompactor) if not name.startswith("_"))):
        assert inspect.signature(getattr(SyncCompactor, name)) == inspect.signature(getattr(Compactor, name))


async def test_every_method_works_inside_a_running_loop():
    compactor = SyncCompactor(owner="ada")
    assert compactor.compress_context(messages=MESSAGES, session_id="a", tail_tokens=0).status == "compacted"
    assert compactor.prune_tool_outputs(messages=MESSAGES[:1]).reason == "nothing_to_prune"
    assert "OPS-2291" in compactor.get_summary(session_id="a")
    assert "OPS-2291" in compactor.recall(query="which ticket")
    assert compactor.list_sessions() == await Compactor(owner="ada").list_sessions() != []
    compactor.delete_session("a")
    with pytest.raises(NotFoundError):
        compactor.get_summary(session_id="a")


def test_an_async_summarizer_gets_one_loop_and_each_callers_context():
    customer, seen = ContextVar("customer"), []

    async def write(system, prompt, max_tokens):
        seen.append((customer.get(), asyncio.get_running_loop()))
        return summary()

    def serve(name):
        customer.set(name)
        return (
            SyncCompactor(owner=name, summarizer=write)
            .compress_context(messages=MESSAGES, tail_tokens=0)
            .method
        )

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(serve, "abcd")) == {"model"}
    assert sorted(name for name, _ in seen) == list("abcd")
    assert len({loop for _, loop in seen}) == 1


def test_a_blocking_call_from_an_async_summarizer_fails_and_does_not_hang():
    async def write(system, prompt, max_tokens):
        return SyncCompactor().get_summary()

    result = SyncCompactor(summarizer=write).compress_context(messages=MESSAGES, tail_tokens=0)
    assert "cannot make a blocking call" in result.warnings[0].message


@pytest.mark.skipif(sys.platform == "win32", reason="no fork")
def test_it_works_after_a_fork_and_a_hung_summarizer_lets_the_process_end():
    program = f"""
import os, threading
from hermes_mcp import SyncCompactor
settings = {{"summarizer": {{"deadline_seconds": 1}}}}
compactor = SyncCompactor(settings=settings, summarizer=lambda *_: threading.Event().wait())
compactor.list_sessions()
if os.fork():
    os.wait()
else:
    print(compactor.compress_context(messages={MESSAGES!r}, tail_tokens=0).method)
"""
    ran = subprocess.run([sys.executable, "-"], input=program, capture_output=True, text=True, timeout=120)
    assert ran.stdout == "extractive\n"
