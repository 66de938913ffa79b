import importlib.util
import json
import re
import subprocess
from contextlib import suppress

import json5
import pytest

from hermes_mcp import Compactor
from hermes_mcp.hosts import load_client
from hermes_mcp.hosts.hooks import is_our_hook, write_command
from hermes_mcp.hosts.installing.client import Launch
from tests.hosts.client_configs import files_in, run, write

THEIR_HOOK = {"hooks": [{"type": "command", "command": "notify-send compacting"}]}
CLAW = ".openclaw/openclaw.json"
THEIR_JSON5 = """\
// My settings
{
  agents: {defaults: {model: 'it\\'s {big}', ratio: .5}},  /* keep */
  plugins: {
    allow: [/* mine */ "weather", // keep
    ],
  },
}
"""
THEIR_YAML = """\
# My settings
model:
  default: "big"  # the good one
plugins:
  enabled:
    - weather  # keep
"""


@pytest.mark.parametrize(
    "client", ["claude-code", "codex", "hermes-agent", "pi", "opencode", "openclaw", "cline"]
)
def test_installing_twice_changes_nothing_and_uninstalling_leaves_nothing_of_ours(client, home):
    run("install", client)
    installed = files_in(home)
    run("install", client)
    assert files_in(home) == installed

    run("uninstall", client)

    left = {path: data for path, data in files_in(home).items() if path.suffix != ".bak"}
    assert not any(b"hermes" in data for data in left.values())
    assert not list(home.rglob("hermes-mcp"))
    assert f"hermes-mcp install {client}" in load_client(client).extension.find_problems()[0]


def test_a_plugin_from_another_version_is_reported(home):
    run("install", "claude-code")
    assert load_client("claude-code").extension.find_problems() == []

    write(home / ".claude/skills/hermes-mcp/hooks/compact.js", "// older")

    assert "differs from this version's" in load_client("claude-code").extension.find_problems()[0]


async def test_the_hooks_command_runs_in_a_shell_and_finds_a_store_with_an_odd_name(
    home, tmp_path, monkeypatch
):
    monkeypatch.setenv("HERMES_MCP_HOME", str(tmp_path / "it's $HOME; here"))
    await Compactor().compress_context(session_id="one", pin=["Use metric units."])
    run("install", "codex")
    (group,) = json.loads((home / ".codex/hooks.json").read_text())["hooks"]["SessionStart"]
    event = json.dumps({"hook_event_name": "SessionStart", "source": "compact", "session_id": "one"})

    command = group["hooks"][0]["command"]
    output = subprocess.check_output(command, shell=True, input=event, text=True, env={"HOME": home})

    assert "Use metric units." in output


@pytest.mark.parametrize(
    ("shell", "command"),
    [
        ("git-bash", "'C:/Users/Jo D’Arc/python.exe' -P -m hermes_mcp hook --home 'D:/it'\"'\"'s $x'"),
        ("powershell", r"& 'C:\Users\Jo D’’Arc\python.exe' -P -m hermes_mcp hook --home 'D:\it''s $x'"),
    ],
)
def test_on_windows_the_hooks_command_suits_the_hosts_shell(shell, command):
    program, store = r"C:\Users\Jo D’Arc\python.exe", r"D:\it's $x"
    launch = Launch(program, ["-P", "-m", "hermes_mcp"], {"HERMES_MCP_HOME": store})
    assert write_command(launch, shell) == command and is_our_hook({"command": command})


def test_openclaws_json5_keeps_its_form(home):
    path = write(home / CLAW, THEIR_JSON5)

    run("install", "openclaw")
    assert load_client("openclaw").extension.find_problems() == []
    assert json5.loads(path.read_text())["plugins"] == {
        "allow": ["weather", "hermes-mcp"],
        "entries": {"hermes-mcp": {"enabled": True}},
        "slots": {"contextEngine": "hermes-mcp"},
    }

    run("uninstall", "openclaw")
    assert path.read_text() == THEIR_JSON5


@pytest.mark.parametrize(
    "plugins", ["allow: ['voice'],", "allow: [ 'voice', 'maps', ],", "slots: {\n      // none yet\n    },"]
)
def test_uninstall_leaves_lists_and_comments_as_they_were_written(plugins, home):
    path = write(home / CLAW, theirs := f"{{\n  plugins: {{\n    {plugins}\n  }},\n}}\n")
    run("install", "openclaw")
    assert "hermes-mcp" in path.read_text()
    run("uninstall", "openclaw")
    assert path.read_text() == theirs


@pytest.mark.parametrize(
    ("client", "name", "text", "setting"),
    [
        ("openclaw", CLAW, "{plugins: {deny: ['hermes-mcp']}}", "plugins.deny"),
        ("openclaw", CLAW, "{plugins: {enabled: false}}", "plugins.enabled"),
        ("hermes-agent", ".hermes/config.yaml", "plugins: {disabled: [hermes-mcp]}", "plugins.disabled"),
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        (
            "claude-code",
            ".claude/settings.json",
            '{"enabledPlugins": {"hermes-mcp@skills-dir": false}}',
            "enabledPlugins",
        ),
    ],
)
def test_a_setting_that_turns_the_plugin_off_is_named_in_place_of_a_promise(
    home, client, name, text, setting
):
    write(home / name, text)
    output, extension = run("install", client).stdout, load_client(client).extension
    assert setting in output and extension.advice not in output and setting in extension.find_problems()[0]


@pytest.mark.parametrize(
    "text",
    [
        'context:\n  engine: "compressor"  # built in\nmodel: big\n',
        "context:\n  # engine: lcm\nmodel: big\n",
        "context:  # later\nplugins:\n  # none yet\n  enabled: []  # so far\n",
        "context:\n  engine: compressor\n\n# About the model\nmodel: big\n",
    ],
)
def test_comments_beside_the_engine_outlive_it(home, text):
    path = write(home / ".hermes/config.yaml", text)
    run("install", "hermes-agent")
    run("uninstall", "hermes-agent")
    assert re.findall("#.*", path.read_text()) == re.findall("#.*", text)
    assert "hermes-mcp" not in path.read_text()


def test_codex_hooks_of_others_keep_their_positions(home):
    path = write(home / ".codex/hooks.json", json.dumps({"hooks": {"PreCompact": [THEIR_HOOK]}}))
    run("install", "codex")
    assert "trust" in load_client("codex").extension.find_problems()[0]
    config = json.loads(path.read_text())
    config["hooks"]["PreCompact"].append(THEIR_HOOK)
    path.write_text(json.dumps(config))

    run("uninstall", "codex")

    first, emptied, last = json.loads(path.read_text())["hooks"]["PreCompact"]
    assert (first, emptied["hooks"], last) == (THEIR_HOOK, [], THEIR_HOOK)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_engine_is_selected_and_the_rest_of_the_config_stays(home, newline):
    path = write(home / ".hermes/config.yaml", "")
    path.write_text(THEIR_YAML, newline=newline)
    original = path.read_bytes()

    run("install", "hermes-agent")
    assert path.read_text() == f"{THEIR_YAML}    - hermes-mcp\ncontext:\n  engine: hermes-mcp\n"
    assert load_client("hermes-agent").extension.find_problems() == []

    run("uninstall", "hermes-agent")
    assert path.read_bytes() == original


@pytest.mark.parametrize(
    "text", ["", "# Nothing yet\n", "\ufeffcontext:\nplugins: {}\n", "context: {engine: compressor}"]
)
def test_the_engine_is_selected_in_a_config_that_says_little(home, text):
    path = write(home / ".hermes/config.yaml", text)

    run("install", "hermes-agent")

    assert load_client("hermes-agent").extension.find_problems() == []
    assert path.read_text().count("#") == text.count("#")


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("hermes-agent", ".hermes/config.yaml", "key: [sk-secret\nnext: 1", "not valid UTF-8 YAML at line 2"),
        ("hermes-agent", ".hermes/config.yaml", "plugins: [weather]", "plugins should be a dict"),
        ("hermes-agent", ".hermes/config.yaml", "context: {engine: lcm}", "another context engine, 'lcm'"),
        ("openclaw", CLAW, "{key: 'sk-secret', next: }", "line 1"),
        ("openclaw", CLAW, "{plugins: {slots: {contextEngine: 'lcm'}}}", "another context engine, 'lcm'"),
        ("openclaw", CLAW, "{plugins: {$include: './p.json5'}}", "from another file"),
        ("codex", ".codex/hooks.json", '{"hooks": {"PreCompact": "x"}}', "should be a list of hook groups"),
    ],
)
def test_a_config_that_cannot_take_the_extension_is_refused_untouched(home, client, name, text, cause):
    write(home / name, text)
    before = files_in(home)

    result = run("install", client)

    assert result.exit_code == 1 and cause in result.stderr and "sk-secret" not in result.output
    assert files_in(home) == before


def test_the_engines_client_talks_to_the_installed_server(home, monkeypatch):
    run("install", "hermes-agent")
    path = home / ".hermes/plugins/hermes-mcp/hermes_agent_server.py"
    spec = importlib.util.spec_from_file_location("client", path)
    spec.loader.exec_module(client := importlib.util.module_from_spec(spec))
    monkeypatch.setenv("PYTHONHOME", "/the/hosts/own/python")

    saved = client.call("compress_context", {"notes": "Ça va \ud83d"}, "s")
    process = client._running._process
    try:
        assert json.loads(saved)["version"] == 1 and "Ça va" in client.call("get_summary", {}, "s")
        with pytest.raises(client.ServerError, match="Unknown argument `colour`"):
            client.call("recall", {"colour": "red"})
        assert client._running._process is process

        process.kill()
        with suppress(client.ServerError):  # it may not have noticed yet
            client.call("get_summary", {}, "s")
        assert "Ça va" in client.call("get_summary", {}, "s")
    finally:
        client._running._process.kill()
