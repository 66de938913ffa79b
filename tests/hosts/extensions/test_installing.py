import importlib.util
import json
import subprocess

import pytest

from hermes_mcp import Compactor
from hermes_mcp.hosts import load_client
from tests.hosts.client_configs import files_in, run, write

THEIR_HOOK = {"hooks": [{"type": "command", "command": "notify-send compacting"}]}
THEIR_YAML = """\
# My settings
model:
  default: "big"  # the good one
plugins:
  enabled:
    - weather  # keep
"""


@pytest.mark.parametrize("client", ["claude-code", "codex", "hermes-agent"])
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

    with client.connected() as server:
        assert server.call("compress_context", {"session_id": "s", "notes": "Ça va \ud83d"})["version"] == 1
        assert "Ça va" in server.call("get_summary", {"session_id": "s"})
        with pytest.raises(client.ServerError, match="Unknown argument `colour`"):
            server.call("recall", {"colour": "red"})
