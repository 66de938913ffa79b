"""Pi, OpenCode, OpenClaw and Cline as a user drives them. Each turn is a new process, and so a resume."""

import json
from dataclasses import replace
from pathlib import Path

from tests.hosts.extensions.offline import MODEL_URL, started
from tests.hosts.extensions.real_hosts import program, read_until, send
from tests.hosts.extensions.scripted import HOST_SUMMARY, ChatModel, Reply, call
from tests.hosts.extensions.terminal import in_terminal

WINDOW = 100_000
OVERFLOW = {
    "error": {
        "code": "context_length_exceeded",
        "message": f"This model's maximum context length is {WINDOW} tokens.",
    }
}


class Host:
    """`name` is what `install` calls it, and `variables` keep it off the network."""

    name = variable = asks_for_summary = shell = ""
    variables = {}  # noqa: RUF012
    own_summary, full = HOST_SUMMARY, WINDOW - 500

    def __init__(self, machine):
        self.machine, self.program = machine, program(self.variable)
        self.model = ChatModel(self.asks_for_summary, self.own_summary)
        node = Path(program("HERMES_TEST_HOSTS_NODE")).parent
        self.env = machine.env | {
            "PATH": f"{node}:/usr/bin:/bin",
            "npm_config_offline": "true",
            **self.variables,
        }
        self.has_begun = False
        self.set_up()
        machine.run("install", self.name)

    def write(self, name, values):
        path = self.machine.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))

    def started(self, *arguments):
        return started([self.program, *arguments], self.model, env=self.env, cwd=self.machine.project)

    def in_terminal(self, *arguments):
        return in_terminal([self.program, *arguments], self.model, env=self.env, cwd=self.machine.project)

    def run(self, *arguments):
        with self.started(*arguments) as process:
            process.stdin.close()
            output = process.stdout.read()
        assert process.returncode == 0, (
            output + (self.machine.project.parent / "stderr.txt").read_text()[-3_000:]
        )
        return output

    def say(self, text, *replies):
        self.model.script += replies
        output = self.run(*self.list_arguments(text))
        self.has_begun = True
        assert not self.model.script, output
        return output

    def read(self, numbers):
        return [self.read_file(str(self.machine.write_report(number))) for number in numbers]

    def read_file(self, path):
        return call("read", path=path)

    def edit_file(self, path, old, new):
        return call("edit", path=path, edits=[{"oldText": old, "newText": new}])

    def run_command(self, line):
        return call(self.shell, command=line)

    def fill_mid_turn(self):
        """Replies after which the host finds its window full, before the turn's next request."""
        step = self.read_file(str(self.machine.write_report(99)))
        step.tokens = self.full
        return [step]

    def fill_at_end(self):
        """The same, before the next turn."""
        return [Reply(tokens=self.full)]


class Pi(Host):
    name, variable, asks_for_summary = "pi", "HERMES_TEST_PI", "You are a context summarization assistant"
    variables = {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}  # noqa: RUF012
    shell = "bash"
    MODEL = ("--provider", "scripted", "--model", "m")

    def set_up(self):
        provider = {"baseUrl": f"{MODEL_URL}/v1", "api": "openai-completions", "apiKey": "dummy"}
        models = [{"id": "m", "contextWindow": WINDOW}]
        self.write(".pi/agent/models.json", {"providers": {"scripted": provider | {"models": models}}})

    def list_arguments(self, text):
        return [*self.MODEL, *["-c"] * self.has_begun, "-p", text]

    def compact_and_say(self, text):
        with self.started(*self.MODEL, "-c", "--mode", "rpc") as process:
            send(process, {"type": "compact"})
            assert read_until(process, lambda event: event.get("command") == "compact")["success"]
        self.say(text, Reply())


class OpenCode(Host):
    name, variable, asks_for_summary = "opencode", "HERMES_TEST_OPENCODE", "You MUST use this format"
    own_summary, shell = f"## Objective\n- {HOST_SUMMARY}", "shell"
    OFF = "AUTOUPDATE MODELS_FETCH CLAUDE_CODE FREE_MODELS LSP_DOWNLOAD DEFAULT_PLUGINS"
    variables = {f"OPENCODE_DISABLE_{part}": "1" for part in OFF.split()}  # noqa: RUF012

    def set_up(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": "dummy"},
            "models": {"m": {"limit": {"context": WINDOW, "output": 8_000}}},
        }
        chosen = {"model": "scripted/m", "small_model": "scripted/m", "enabled_providers": ["scripted"]}
        self.write(".config/opencode/opencode.json", {**chosen, "provider": {"scripted": provider}})

    def list_arguments(self, text):
        return ["run", "--standalone", "--auto", "--title", "t", *["-c"] * self.has_begun, text]

    def compact_and_say(self, text):
        with self.in_terminal("--standalone", "-c") as terminal:
            terminal.wait_for("Done.")
            terminal.enter("/compact")
            terminal.wait_for("context_summary")
        self.say(text, Reply())

    def edit_file(self, path, old, new):
        return call("edit", path=path, oldString=old, newString=new)


class OldOpenCode(OpenCode):
    variable = "HERMES_TEST_OLD_OPENCODE"

    def list_arguments(self, text):
        return ["run", "--title", "t", text]


class OpenClaw(Host):
    name, variable, asks_for_summary = "openclaw", "HERMES_TEST_OPENCLAW", "<conversation>"
    OFF = "OPENCLAW_NO_AUTO_UPDATE OPENCLAW_OFFLINE OPENCLAW_DISABLE_BONJOUR OPENCLAW_NO_ONBOARD DO_NOT_TRACK"
    variables, shell = dict.fromkeys(OFF.split(), "1"), "exec"

    def set_up(self):
        provider = {"baseUrl": f"{MODEL_URL}/v1", "api": "openai-completions", "apiKey": "dummy"}
        provider["models"] = [{"id": "m", "name": "m", "contextWindow": WINDOW, "maxTokens": 8_000}]
        compaction = {"memoryFlush": {"enabled": False}, "qualityGuard": {"enabled": False}}
        defaults = {"model": {"primary": "scripted/m"}, "workspace": str(self.machine.project)}
        settings = {
            "update": {"checkOnStart": False},
            "gateway": {"mode": "local", "bind": "loopback", "auth": {"mode": "token", "token": "dummy"}},
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"scripted": provider}},
            "agents": {"defaults": defaults | {"skipBootstrap": True, "compaction": compaction}},
            # With a list, it loads none of the dozens of plugins that it comes with.
            "plugins": {"allow": ["memory-core"], "slots": {"memory": "none"}},
        }
        self.write(".openclaw/openclaw.json", settings)

    def list_arguments(self, text):
        return ["agent", "--local", "--session-id", "s1", "-m", text]

    def compact_and_say(self, text):
        """Its command works only through the gateway, which has to share the namespace."""
        script = """
            "$0" gateway run >&2 &
            until bash -c ': </dev/tcp/127.0.0.1/18789' 2>/dev/null; do sleep 1; done
            for try in 1 2 3 4 5; do "$0" sessions compact agent:main:explicit:s1 && break; done
            kill $!; wait
        """
        command = ["sh", "-c", script, self.program]
        with started(command, self.model, env=self.env, cwd=self.machine.project):
            pass
        self.say(text, Reply())

    def fill_mid_turn(self):
        """It checks its size between turns. Inside one, it waits for the provider to refuse."""
        return [OVERFLOW]


class Cline(Host):
    name, variable, asks_for_summary = "cline", "HERMES_TEST_CLINE", "Summarize this session"
    full = WINDOW * 85 // 100  # at 90% its own compactor follows ours
    variables = {  # noqa: RUF012
        "CLINE_NO_AUTO_UPDATE": "1",
        "CLINE_TELEMETRY_DISABLED": "1",
        "CLINE_SESSION_BACKEND_MODE": "local",
    }

    def set_up(self):
        quiet = {"telemetryOptOut": True, "autoUpdateEnabled": False}
        self.write(".cline/data/settings/global-settings.json", quiet)
        provider = ["--provider", "openai-compatible", "--baseurl", f"{MODEL_URL}/v1"]
        self.run("auth", *provider, "--apikey", "dummy", "--modelid", "m")
        path = self.machine.home / ".cline/data/settings/providers.json"
        providers = json.loads(path.read_text())
        providers["providers"]["openai-compatible"]["settings"]["contextWindow"] = WINDOW
        path.write_text(json.dumps(providers))

    def list_arguments(self, text):
        return ["--act", text]

    def say(self, text, *replies, command=""):
        """It resumes only in its terminal interface."""
        if not self.has_begun:
            return super().say(text, *replies)
        folder = min((self.machine.home / ".cline/data/sessions").iterdir())
        stored = folder / f"{folder.name}.messages.json"
        ending = f"Done with request {len(self.model.requests)}."
        self.model.script += [*replies[:-1], replace(replies[-1], text=ending)]
        with self.in_terminal("--act", "--id", folder.name) as terminal:
            terminal.wait_for("Ask anything")
            terminal.wait_for("* Done")
            if command:
                terminal.enter(command)
                terminal.wait_for("The next request will be compacted")
            terminal.enter(text)
            terminal.wait_for(lambda: ending in stored.read_text())
            return terminal.text

    def compact_and_say(self, text):
        self.say(text, Reply(), command="/hermes-compact mind the totals")

    def read_file(self, path):
        return call("read_files", files=[{"path": path}])

    def edit_file(self, path, old, new):
        return call("editor", path=path, old_text=old, new_text=new)

    def run_command(self, line):
        return call("run_commands", commands=[line])
