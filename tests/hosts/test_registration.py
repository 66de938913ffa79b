"""`install` and `uninstall`, through the command line."""

import json
import os
import sys
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from hermes_mcp.hosts import CLIENTS
from tests.hosts.client_configs import (
    LINUX_PATHS,
    SECTIONS,
    files_in,
    path_of,
    run,
    servers_of,
    write,
    write_entry,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths here are those of Linux")
each_config = pytest.mark.parametrize("client", LINUX_PATHS)
ARGS = ["-P", "-m", "hermes_mcp"]


def users_config(client):
    """Another server with a secret, and a setting."""
    if client == "codex":
        text = '# mine\nmodel = "Zoë"\n\n[mcp_servers.other]\ncommand = "x"\nenv = { TOKEN = "s3cret" }\n'
    else:
        servers = {"other": {"command": "x", "env": {"TOKEN": "s3cret"}}}
        text = json.dumps({SECTIONS[client]: servers, "name": "Zoë"}, indent=4, ensure_ascii=False)
    return write(path_of(client), text)


@each_config
def test_the_entry_has_the_shape_that_the_client_documents(client, monkeypatch):
    monkeypatch.delenv("HERMES_MCP_SEARCH__BY_MEANING")
    env = {"HERMES_MCP_HOME": os.environ["HERMES_MCP_HOME"]}
    plain = {"command": sys.executable, "args": ARGS, "env": env}
    expected = {
        "claude-desktop": plain,
        "codex": plain | {"env_vars": ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]},
        "opencode": {"type": "local", "command": [sys.executable, *ARGS], "environment": env},
    }

    run("install", client)

    assert servers_of(client) == {"hermes": expected.get(client, {"type": "stdio"} | plain)}


@pytest.mark.parametrize("client", CLIENTS)
async def test_the_entry_starts_the_server_under_a_bare_path(client, home, tmp_path):
    run("install", client)
    if client in ("hermes-agent", "pi", "openclaw"):
        entry = json.loads(next(home.rglob("launch.json")).read_text())
    else:
        entry = servers_of(client)["hermes"]
    command, *args = entry["command"] if client == "opencode" else [entry["command"], *entry["args"]]
    env = entry["environment" if client == "opencode" else "env"] | {"PATH": "/nowhere"}
    project = write(tmp_path / "project" / "click.py", "raise SystemExit('shadowed')").parent

    async with Client(StdioServerParameters(command=command, args=args, env=env, cwd=project)) as host:
        tools = await host.list_tools()

    assert {tool.name for tool in tools.tools} == {
        "compress_context",
        "prune_tool_outputs",
        "get_summary",
        "recall",
    }


@each_config
def test_other_servers_stay_and_uninstall_gives_the_file_back(client):
    path = users_config(client)
    original, servers = path.read_bytes(), servers_of(client)

    run("install", client)
    assert servers_of(client) == servers | {"hermes": servers_of(client)["hermes"]}
    assert path.with_name(f"{path.name}.hermes-1.bak").read_bytes() == original

    run("uninstall", client)
    assert path.read_bytes() == original


@each_config
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_file_that_does_not_parse_is_refused_and_nothing_is_written(client, command, home):
    path = write(path_of(client), '{"mcpServers": {"other": ')

    result = run(command, client)

    assert result.exit_code == 1
    assert f"{path} is not valid" in result.stderr
    assert files_in(home) == {path: b'{"mcpServers": {"other": '}


def test_a_broken_hooks_file_stops_the_entry_too(home):
    write(home / ".codex/hooks.json", "{")

    assert run("install", "codex").exit_code == 1
    assert not path_of("codex").exists()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_second_run_changes_nothing(client, home):
    for command in ("install", "uninstall"):
        assert "Nothing was changed" not in run(command, client).stdout
        before = files_in(home)

        assert "Nothing was changed" in run(command, client).stdout
        assert files_in(home) == before


@pytest.mark.parametrize("client", ["claude-code", "hermes-agent"])
def test_uninstall_leaves_no_plugin_folder(client, home):
    run("install", client)
    assert list(home.glob("*/*/hermes-mcp"))

    run("uninstall", client)
    assert not list(home.glob("*/*/hermes-mcp"))


@each_config
def test_print_shows_our_entry_alone_and_writes_nothing(client, home):
    path = users_config(client)
    before = files_in(home)

    result = run("install", client, "--print")

    assert sys.executable in result.stdout
    assert str(path) in result.stderr
    assert "s3cret" not in result.output
    assert files_in(home) == before


def test_print_works_beside_a_broken_file_and_can_be_pasted():
    write(path_of("cursor"), "{")

    assert json.loads(run("install", "cursor", "--print").stdout)["mcpServers"]["hermes"]["args"] == ARGS


def test_another_program_under_our_name_is_left_alone(home):
    write_entry("cursor", {"command": "hermes", "args": ["mcp", "serve"]})
    before = files_in(home)

    assert "already has an entry named 'hermes'" in run("install", "cursor").stderr
    assert "Not installed" in run("uninstall", "cursor").stdout
    assert files_in(home) == before


def test_installing_again_mends_the_command_and_keeps_what_the_user_added():
    added = {"env": {"ANTHROPIC_API_KEY": "dummy"}, "autoApprove": ["recall"], "timeout": None}
    write_entry("cline", {"command": "C:\\old\\hermes-mcp.exe"} | added)

    run("install", "cline")

    entry = servers_of("cline")["hermes"]
    assert (entry["command"], entry["autoApprove"], entry["timeout"]) == (sys.executable, ["recall"], None)
    assert entry["env"] == {"ANTHROPIC_API_KEY": "dummy", "HERMES_MCP_HOME": os.environ["HERMES_MCP_HOME"]}


def test_an_entry_that_cline_has_rewritten_is_updated_in_its_new_form():
    write_entry("cline", {"transport": {"type": "stdio", "command": "/old/python", "args": ARGS}})

    run("install", "cline")

    entry = servers_of("cline")["hermes"]
    assert (list(entry), entry["transport"]["command"]) == (["transport"], sys.executable)


def test_installing_from_another_shell_leaves_entry_and_hooks_on_the_same_store(home, monkeypatch):
    run("install", "codex")
    before = files_in(home)
    monkeypatch.delenv("HERMES_MCP_HOME")

    run("install", "codex")

    assert files_in(home) == before


def test_codex_gets_folders_by_value_and_secrets_by_name(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.delenv("HERMES_MCP_SEARCH__BY_MEANING")
    monkeypatch.setenv("CODEX_HOME", "elsewhere")
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    monkeypatch.setenv("HERMES_MCP_SUMMARIZER__API_KEY_ENV", "GATEWAY_KEY")
    for name in ("ANTHROPIC_API_KEY", "GATEWAY_KEY", "https_proxy", "UNRELATED_TOKEN"):
        monkeypatch.setenv(name, "s3cret")

    run("install", "codex")

    entry = tomllib.loads((home / "elsewhere/config.toml").read_text())["mcp_servers"]["hermes"]
    assert entry["env"] == {
        "HERMES_MCP_HOME": os.environ["HERMES_MCP_HOME"],
        "XDG_DATA_HOME": str(home / "data"),
        "CODEX_HOME": str(home / "elsewhere"),
    }
    assert entry["env_vars"] == [
        "ANTHROPIC_API_KEY",
        "GATEWAY_KEY",
        "HERMES_MCP_SUMMARIZER__API_KEY_ENV",
        "OPENAI_API_KEY",
        "https_proxy",
    ]
    assert not any(b"s3cret" in content for content in files_in(home).values())


def test_a_key_pasted_in_place_of_its_variables_name_is_not_written(monkeypatch):
    monkeypatch.setenv("HERMES_MCP_SUMMARIZER__API_KEY_ENV", "gsk_s3cret")

    run("install", "codex")

    assert "s3cret" not in path_of("codex").read_text()


def test_broken_settings_do_not_stop_an_entry_that_needs_none(monkeypatch):
    monkeypatch.setenv("HERMES_MCP_NO_SUCH__KEY", "1")

    assert run("install", "cursor").exit_code == 0
    assert "no such section" in run("install", "codex").stderr
