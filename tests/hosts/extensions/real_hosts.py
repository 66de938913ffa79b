"""The real hosts as a user drives them, on a scratch machine. `.ci/hosts.sh` installs them."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.hosts.extensions.offline import MODEL_URL, started
from tests.hosts.extensions.scripted import AnthropicModel, ChatModel, ResponsesModel
from tests.hosts.extensions.terminal import in_terminal


def program(variable):
    if variable not in os.environ:
        pytest.fail(f'{variable} is not set. First run: eval "$(.ci/hosts.sh)"')
    return os.environ[variable]


class Machine:
    """An empty environment, a scratch home and a project folder."""

    def __init__(self, root, home):
        self.home, self.project, self.state = home, root / "project", root / "state"
        self.project.mkdir()
        (root / "tmp").mkdir()
        path = f"{Path(shutil.which('node') or '/usr/bin/node').parent}:/usr/bin:/bin"
        self.env = {"PATH": path, "HOME": str(home), "TMPDIR": str(root / "tmp"), "LANG": "C.UTF-8"}
        self.configure("")

    def run(self, *arguments):
        """Our own command. Only it is told where the state is: `install` has to pass that on."""
        command = [sys.executable, "-m", "hermes_mcp", *arguments]
        env = self.env | {"HERMES_MCP_HOME": str(self.state)}
        done = subprocess.run(command, env=env, cwd=self.project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def configure(self, text):
        """Write our settings. Search by meaning is off here, since a host passes on few variables."""
        self.state.mkdir(exist_ok=True)
        (self.state / "config.toml").write_text(f"{text}\n[search]\nby_meaning = false\n")

    def record_servers(self):
        """Have the plugin's servers note their start and all that they are sent. Returns that file."""
        (path,), record = self.home.rglob("hermes-mcp/launch.json"), self.state / "sent.txt"
        launch = json.loads(path.read_text())
        script = 'echo START >> "$0"; tee -a "$0" | "$@"'
        args = ["-c", script, str(record), launch["command"], *launch["args"]]
        path.write_text(json.dumps(launch | {"command": "sh", "args": args}))
        return record

    def write_report(self, number):
        """About 6,000 tokens, with one fact in the middle that no summary would keep."""
        rows = [
            f"row {row} of report {number}: the balance was carried forward as agreed" for row in range(350)
        ]
        rows[175] = f"the vault code of report {number} is quince{number}x"
        path = self.project / f"report{number}.txt"
        path.write_text("\n".join(rows))
        return path


def send(process, message):
    process.stdin.write(json.dumps(message) + "\n")
    process.stdin.flush()


def read_until(process, is_wanted):
    for line in process.stdout:
        if is_wanted(event := json.loads(line)):
            return event
    raise AssertionError("The host stopped early: see stderr.txt in the test's folder.")


class ClaudeCode:
    def __init__(self, machine, variable="HERMES_TEST_CLAUDE_CODE"):
        self.machine, self.program, self.model = machine, program(variable), AnthropicModel()
        self.session_id = None

    @contextmanager
    def running(self, *arguments, waits_for_server=True):
        streams = ["--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
        with self._started(*arguments, *streams) as self.process:
            while waits_for_server and self._server_status() == "pending":
                time.sleep(0.2)
            yield self

    def print(self, prompt, *arguments):
        """What one `claude -p` writes."""
        with self._started(prompt, *arguments) as process:
            process.stdin.close()
            return process.stdout.read()

    @contextmanager
    def in_terminal(self):
        path = self.machine.home / ".claude.json"
        trusted = {str(self.machine.project): {"hasTrustDialogAccepted": True}}
        welcomed = {"hasCompletedOnboarding": True, "theme": "dark", "projects": trusted}
        path.write_text(json.dumps(json.loads(path.read_text()) | welcomed))
        with self._launch(in_terminal) as terminal:
            terminal.wait_for("❯")
            yield terminal

    def _started(self, *arguments):
        return self._launch(started, "-p", *arguments)

    def _launch(self, start, *arguments):
        command = [self.program, *arguments, "--permission-mode", "default"]
        command += ["--allowedTools", "Bash,Read,Edit,Agent,Skill"]
        command += ["--debug-file", self.machine.home.parent / "debug.txt"]
        # A token, as with a subscription: our server inherits no API key, and so has no summarizer.
        env = self.machine.env | {
            "ANTHROPIC_AUTH_TOKEN": "dummy",
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        }
        return start(command, self.model, env=env, cwd=self.machine.project)

    def _server_status(self):
        send(
            self.process, {"type": "control_request", "request_id": "1", "request": {"subtype": "mcp_status"}}
        )
        reply = read_until(self.process, lambda event: event["type"] == "control_response")
        return next((server["status"] for server in reply["response"]["response"]["mcpServers"]), None)

    def say(self, content, *replies):
        self.model.script += replies
        self.type(content)
        self.wait()

    def type(self, content):
        send(self.process, {"type": "user", "message": {"role": "user", "content": content}})

    def wait(self):
        """Until a turn or a command has ended."""
        self.session_id = read_until(self.process, lambda event: event["type"] == "result")["session_id"]


class Codex:
    """Driven through the protocol that Codex's own interfaces use."""

    SETTINGS = f"""\
model = "scripted"
model_provider = "scripted"
model_auto_compact_token_limit = 50000
approval_policy = "on-request"
sandbox_mode = "danger-full-access"

[model_providers.scripted]
name = "scripted"
base_url = "{MODEL_URL}/v1"
env_key = "DUMMY_KEY"
wire_api = "responses"
"""

    def __init__(self, machine):
        self.machine, self.program, self.model = machine, program("HERMES_TEST_CODEX"), ResponsesModel()
        (machine.home / ".codex").mkdir()
        (machine.home / ".codex" / "config.toml").write_text(self.SETTINGS)

    @contextmanager
    def running(self):
        env = self.machine.env | {"DUMMY_KEY": "dummy"}
        with started(
            [self.program, "app-server"], self.model, env=env, cwd=self.machine.project
        ) as self.process:
            self.ask("initialize", clientInfo={"name": "test", "version": "1"})
            send(self.process, {"method": "initialized"})
            yield self

    def ask(self, method, **params):
        send(self.process, {"id": method, "method": method, "params": params})
        reply = read_until(self.process, lambda event: event.get("id") == method)
        assert "error" not in reply, reply
        return reply["result"]

    def trust_hooks(self):
        """What the user does in /hooks."""
        hooks = self.ask("hooks/list", cwds=[str(self.machine.project)])["data"][0]["hooks"]
        states = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        edit = {"keyPath": "hooks.state", "value": states, "mergeStrategy": "upsert"}
        self.ask("config/batchWrite", edits=[edit], reloadUserConfig=True)

    def new_thread(self):
        return self._open("thread/start", cwd=str(self.machine.project))

    def resume(self, thread):
        self._open("thread/resume", threadId=thread)

    def _open(self, method, **params):
        """Each thread starts a server of its own, and Codex would begin a turn without waiting for it."""
        send(self.process, {"id": method, "method": method, "params": params})
        thread = self.server_status = None
        while not thread or self.server_status in (None, "starting"):
            event = read_until(self.process, bool)
            if event.get("id") == method:
                thread = event["result"]["thread"]["id"]
            elif event.get("method") == "mcpServer/startupStatus/updated":
                self.server_status = event["params"]["status"]
        return thread

    def say(self, thread, text, *replies):
        self.model.script += replies
        self.ask("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
        self.wait()

    def wait(self):
        awaited = ("turn/completed", "mcpServer/elicitation/request")
        while "id" in (event := read_until(self.process, lambda event: event.get("method") in awaited)):
            send(self.process, {"id": event["id"], "result": {"action": "accept", "content": {}}})


class HermesAgent:
    """One turn of the agent class that all its interfaces use."""

    SETTINGS = f"""\
model:
  default: scripted
  provider: custom
  base_url: {MODEL_URL}/v1
  api_key: dummy
  context_length: 100000
"""
    TURN = f"""\
import json, sys
from run_agent import AIAgent
turn = json.loads(input())
agent = AIAgent(base_url="{MODEL_URL}/v1", api_key="dummy", model="scripted", quiet_mode=True)
result = agent.run_conversation(turn["text"], conversation_history=turn["history"])
print("\\nRESULT", json.dumps([agent.context_compressor.name, result["messages"]]), flush=True)
"""

    def __init__(self, machine):
        self.machine, self.program, self.model = (
            machine,
            program("HERMES_TEST_HERMES_AGENT"),
            ChatModel("You are a summarization agent"),
        )
        (machine.home / ".hermes").mkdir()
        (machine.home / ".hermes" / "config.yaml").write_text(self.SETTINGS)
        self.engine, self.history = None, []

    def say(self, text, *replies):
        self.model.script += replies
        command = [self.program, "-c", self.TURN]
        with started(command, self.model, env=self.machine.env, cwd=self.machine.project) as process:
            send(process, {"text": text, "history": self.history})
            result = next((line for line in process.stdout if line.startswith("RESULT")), None)
        assert result, "The host stopped early: see stderr.txt in the test's folder."
        self.engine, self.history = json.loads(result.removeprefix("RESULT"))
