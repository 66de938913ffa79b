"""`doctor`, through the command line."""

import os
import sys
from pathlib import Path

import pytest

from hermes_mcp.hosts.installing.checkup import try_launch
from hermes_mcp.hosts.installing.client import Launch
from tests.hosts.client_configs import path_of, run, servers_of, write, write_entry
from tests.support.scripted_model import Fail, ScriptedModel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths here are those of Linux")


@pytest.fixture
def state():
    return Path(os.environ["HERMES_MCP_HOME"])


@pytest.fixture
def use_model(monkeypatch):
    def use(model):
        for key, value in (model.settings("openai") | {"api_key_env": "GATEWAY_KEY"}).items():
            monkeypatch.setenv(f"HERMES_MCP_SUMMARIZER__{key.upper()}", str(value))
        monkeypatch.setenv("GATEWAY_KEY", "dummy-s3cret")

    return use


def doctor():
    """The text of each finding, by its level and subject."""
    result = run("doctor")
    found = {}
    for level, subject, text in (line.split(maxsplit=2) for line in result.stdout.splitlines()):
        found[level, subject] = f"{found.get((level, subject), '')} {text}"
    assert result.exit_code == any(level == "fault" for level, _ in found)
    assert "s3cret" not in result.output
    return found


def test_a_fresh_machine_has_no_fault_and_is_told_to_install():
    found = doctor()

    assert set(found) == {
        ("ok", "settings"),
        ("ok", "summarizer"),
        ("ok", "search"),
        ("ok", "store"),
        ("note", "clients"),
    }
    assert "hermes-mcp install" in found["note", "clients"]


def test_an_entry_and_a_plugin_are_both_started():
    run("install", "opencode")
    run("install", "hermes-agent")

    assert list(doctor())[4:] == [("ok", "opencode"), ("ok", "hermes-agent")]


def test_bad_settings_and_a_damaged_store_are_both_reported(state):
    write(state / "config.toml", "[compaction]\ntail_token = 1\n")
    write(state / "hermes.db", "not a database " * 100)

    found = doctor()

    assert "tail_tokens" in found["fault", "settings"]
    assert "restore a backup" in found["fault", "store"]


def test_a_refused_key_is_a_fault(use_model):
    with ScriptedModel(lambda request: Fail(401)) as model:
        use_model(model)

        assert "GATEWAY_KEY" in doctor()["fault", "summarizer"]


def test_a_key_that_a_client_would_not_pass_on_is_noted(use_model):
    run("install", "claude-desktop")
    with ScriptedModel(lambda request: "OK") as model:
        use_model(model)
        run("install", "codex")
        found = doctor()

    assert "may not pass GATEWAY_KEY" in found["note", "claude-desktop"]
    assert ("ok", "codex") in found
    assert ("note", "codex") not in found
    assert "/hooks" in found["fault", "codex"]


def test_a_command_that_only_this_shell_can_find_is_a_fault(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    monkeypatch.setattr(os, "defpath", "/nowhere")
    write_entry("cursor", {"command": "hermes-mcp"})

    fault = doctor()["fault", "cursor"]

    assert "cannot run hermes-mcp: No such file" in fault
    assert "hermes-mcp install cursor" in fault


def test_a_server_that_stops_is_quoted():
    run("install", "cursor")
    write_entry("cursor", servers_of("cursor")["hermes"] | {"env": {"HERMES_MCP_NO_SUCH__KEY": "1"}})

    assert "no such section" in doctor()["fault", "cursor"]


def test_an_entry_is_tried_on_its_own_store(home):
    run("install", "cline")
    other = write(home / "other" / "hermes.db", "not a database " * 100).parent
    changed = {"env": {"HERMES_MCP_HOME": str(other)}, "disabled": True}
    write_entry("cline", servers_of("cline")["hermes"] | changed)

    found = doctor()

    assert "The file is damaged" in found["fault", "cline"]
    assert "differ in HERMES_MCP_HOME" in found["note", "cline"]
    assert "switched off" in found["note", "cline"]


def test_a_config_that_does_not_parse_is_a_fault():
    write(path_of("cursor"), "{")

    assert "is not valid" in doctor()["fault", "cursor"]


def test_another_program_under_our_name_is_not_started(home):
    write_entry("cursor", {"command": "/usr/bin/touch", "args": [str(home / "started")]})

    assert ("note", "clients") in doctor()
    assert not (home / "started").exists()


async def test_a_server_that_never_answers_is_given_up():
    silent = Launch(sys.executable, ["-c", "import sys; sys.stdin.read()"])

    assert await try_launch(silent, seconds=0.2) == "no answer within 0.2 seconds"


def test_instant_compaction_is_confirmed(monkeypatch):
    monkeypatch.setenv("HERMES_MCP_COMPACTION__INSTANT", "true")
    assert "compaction.instant is on" in doctor()["note", "summarizer"]
