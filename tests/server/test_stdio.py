import json
import subprocess
import threading
import time
from contextlib import contextmanager

from bench.serving import COMMAND, environment, history
from hermes_mcp.settings import find_database_path
from hermes_mcp.store import open_database
from tests.support.scripted_model import ScriptedModel
from tests.support.stored import put


class Wire:
    """The bytes on a server's pipes, with no client to tidy them."""

    def __init__(self, process):
        self.process = process

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\r\n\r\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send(id=1, method=method, params=params)
        reply = json.loads(self.process.stdout.readline())
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", 1)
        return reply

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)


@contextmanager
def served(settings):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        COMMAND, env=environment(find_database_path().parent, settings), **pipes
    ) as process:
        try:
            wire = Wire(process)
            client = {"name": "test", "version": "1"}
            wire.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            wire.send(method="notifications/initialized")
            yield wire
        finally:
            process.kill()


def test_bad_requests_are_answered_stdout_is_protocol_only_and_the_log_holds_no_text():
    with served({"limits.max_request_mb": "1"}) as wire:
        assert "over 1 MB" in wire.call("compress_context", notes="walrus " * 2**19)["error"]["message"]
        assert wire.call("compress_context", walrus="walrus")["result"]["isError"]
        assert "error" in wire.ask("tools/call", name=["walrus"], arguments="walrus")
        messages = [{"role": "user", "content": "walrus \ud83d"}, *history("walrus", 4)]
        result = wire.call("compress_context", session_id="walrus", messages=messages, tail_tokens=0)[
            "result"
        ]
        assert "walrus \ufffd" in result["structuredContent"]["summary"]
        wire.send(id=2, method="tools/call", params={"name": "get_summary"})
        stdout, stderr = wire.process.communicate(timeout=60)

    assert wire.process.returncode == 0
    assert "walrus" in json.loads(stdout)["result"]["content"][0]["text"], "a quick last call is answered"
    assert b"walrus" not in stderr
    assert stderr.count(b"tool=compress_context") == 2


def test_closing_stdin_ends_the_process_while_a_model_is_writing():
    asked = threading.Event()

    def stall(request):
        asked.set()
        request.stall(600)

    with ScriptedModel(stall) as model:
        section = model.settings(deadline_seconds="600")
        with served({f"summarizer.{key}": value for key, value in section.items()}) as wire:
            arguments = {"messages": history("a", 4), "tail_tokens": 0}
            wire.send(id=2, method="tools/call", params={"name": "compress_context", "arguments": arguments})
            assert asked.wait(60)
            wire.process.communicate(timeout=60)
    assert wire.process.returncode == 0


def test_a_client_that_stops_reading_ends_the_process():
    with served({}) as wire:
        wire.process.stdout.close()
        wire.send(id=2, method="ping")
        assert wire.process.wait(60) == 1


def test_retention_deletes_old_sessions_and_a_write_that_waits_does_not_keep_the_process():
    store = open_database().open_store()
    for name, days in [("stale", 32), ("recent", 29)]:
        put(store, name, name)
        with open_database().connections.write() as connection:
            query = "UPDATE sessions SET updated_at = ? WHERE name = ?"
            connection.execute(query, [time.time() - days * 86_400, name])

    with served({"store.retention_days": "30"}) as wire:
        assert b"expired sessions=1" in wire.process.stderr.readline()
        assert [each.session_id for each in open_database().list_sessions()] == ["recent"]

        wire.call("compress_context", notes="The first call loads the vocabulary.")
        with open_database().connections.write():
            wire.send(
                id=2, method="tools/call", params={"name": "compress_context", "arguments": {"notes": "x"}}
            )
            wire.call("get_summary", session_id="*")
            wire.process.communicate(timeout=60)
    assert wire.process.returncode == 0
