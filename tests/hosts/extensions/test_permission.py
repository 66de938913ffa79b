"""The offer to let Claude Code call our tools without asking."""

import json
import os
import subprocess
import sys

import pytest

from tests.hosts.client_configs import files_in, run, write

OURS = [
    f"mcp__hermes__{tool}" for tool in ("compress_context", "prune_tool_outputs", "get_summary", "recall")
]


@pytest.fixture
def settings(home):
    return home / ".claude/settings.json"


def allowed(settings):
    return json.loads(settings.read_text())["permissions"]["allow"]


def test_unasked_nothing_is_allowed_and_the_flag_is_named(settings):
    output = run("install", "claude-code").stdout
    assert "--allow-tools" in output and "in every project" in output and not settings.exists()
    assert "--allow-tools" not in run("install", "claude-code", "--no-allow-tools").stdout


@pytest.mark.parametrize(("answer", "is_allowed"), [(b"y\n", True), (b"n\n", False), (b"\n", False)])
def test_in_a_terminal_it_is_a_question(settings, answer, is_allowed):
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    command = [sys.executable, "-m", "hermes_mcp", "install", "claude-code"]
    output = subprocess.check_output(command, stdin=terminal, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Allow them? [y/N]" in output and settings.exists() == is_allowed


def test_uninstall_takes_back_only_what_install_gave(settings):
    theirs = {"permissions": {"allow": ["Bash(ls)", "mcp__hermes__recall"], "deny": ["WebFetch"]}}
    write(settings, json.dumps(theirs))

    assert "in every project" in run("install", "claude-code", "--allow-tools").stdout
    assert allowed(settings) == [*theirs["permissions"]["allow"], *OURS[:3]]
    assert "Nothing was changed" in run("install", "claude-code").stdout

    run("uninstall", "claude-code")
    assert json.loads(settings.read_text()) == theirs
    assert not (settings.parent / "skills/hermes-mcp").exists()


def test_a_rule_for_the_whole_server_is_enough(settings):
    write(settings, json.dumps({"permissions": {"allow": ["mcp__hermes"]}}))
    assert "--allow-tools" not in run("install", "claude-code").stdout
    run("uninstall", "claude-code")
    assert allowed(settings) == ["mcp__hermes"]


def test_print_shows_the_rules_and_writes_nothing(home):
    before = files_in(home)
    assert OURS[0] in run("install", "claude-code", "--allow-tools", "--print").stdout
    assert files_in(home) == before


def test_the_flag_is_refused_for_a_host_that_it_would_do_nothing_in():
    result = run("install", "pi", "--allow-tools")
    assert result.exit_code == 2 and "nothing to set in Pi" in result.stderr


@pytest.mark.parametrize("kind", ["deny", "ask"])
@pytest.mark.parametrize("rule", ["mcp__hermes", "mcp__hermes__recall", "mcp__hermes__*", "mcp__*"])
def test_a_rule_that_overrides_ours_is_named(settings, kind, rule):
    write(settings, json.dumps({"permissions": {kind: ["mcp__hermes2", "Bash(rm *)", rule]}}))
    output = run("install", "claude-code", "--allow-tools").stdout
    assert f"{rule!r} under permissions.{kind}" in output and output.count("The rule") == 1


def test_doctor_names_that_rule_too(settings):
    write(settings, json.dumps({"permissions": {"deny": ["mcp__hermes"]}}))
    run("install", "claude-code", "--allow-tools")
    checked = run("doctor")
    assert checked.exit_code == 0 and "permissions.deny" in checked.stdout


def test_declining_later_says_how_to_take_the_permission_back(settings):
    run("install", "claude-code", "--allow-tools")
    assert "allowed already. `uninstall`" in run("install", "claude-code", "--no-allow-tools").stdout
    assert allowed(settings) == OURS
