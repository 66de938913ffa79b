import asyncio
import json

import pytest
from click.testing import CliRunner

from hermes_mcp import Compactor
from hermes_mcp.cli import main
from tests.support.logs import ClaudeCodeLog, CodexLog
from tests.support.scripted_model import ScriptedModel

RULE = "Never touch the vendor folder."


def hook(name, *options, session_id="one", **fields):
    event = json.dumps({"hook_event_name": name, "session_id": session_id, "cwd": "/orchard", **fields})
    result = CliRunner().invoke(main, ["hook", *options], input=event, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def reminder(*options, **fields):
    output = hook("SessionStart", *options, source="compact", **fields)
    return output and json.loads(output)["hookSpecificOutput"]["additionalContext"]


def saved(log, home, words=RULE):
    log.user(words)
    log.tool("Read", {"file_path": "/orchard/pears.txt"}, "There are 41 pear trees.")
    log.assistant("Counted.")
    return str(log.save(home))


@pytest.mark.parametrize("make_log", [ClaudeCodeLog, CodexLog])
def test_what_was_archived_before_a_compaction_is_put_back_after_it(make_log, home):
    assert hook("PreCompact", transcript_path=saved(make_log("one"), home)) == ""

    assert RULE in reminder() and "/orchard/pears.txt" in reminder()
    assert "41 pear trees" in CliRunner().invoke(main, ["recall", "pear trees"]).stdout
    assert reminder(session_id="another") == ""
    assert hook("SessionStart", source="resume") == ""


@pytest.mark.parametrize("make_log", [ClaudeCodeLog, CodexLog])
def test_the_second_event_alone_archives_a_log_that_it_is_shown(make_log, home):
    text = reminder(transcript_path=saved(make_log("one"), home))
    assert RULE in text and "log is archived" in text


def test_without_a_log_nothing_is_said_to_be_archived(home):
    hook("PreCompact", transcript_path=saved(CodexLog("one"), home))
    assert "Later turns may be missing" in reminder() and "archived" not in reminder()


def test_a_rule_is_not_restored_if_its_reversal_could_not_be_archived(home, monkeypatch):
    log = CodexLog("one")
    hook("PreCompact", transcript_path=saved(log, home))
    asyncio.run(Compactor().compress_context(session_id="one", pin=["Use metric units."]))
    path = saved(log, home, "You may change the vendor folder now.")
    monkeypatch.setenv("HERMES_MCP_LIMITS__MAX_MESSAGES", "5")

    output = json.loads(hook("SessionStart", source="compact", transcript_path=path))

    text = output["hookSpecificOutput"]["additionalContext"]
    assert text.startswith("Not all of this conversation could be archived")
    assert RULE not in text and "Use metric units." in text
    assert "max_messages" in output["systemMessage"]


def test_the_home_option_moves_the_store(home, tmp_path):
    moved = ["--home", str(tmp_path / "moved")]
    hook("PreCompact", *moved, transcript_path=saved(CodexLog("one"), home))

    assert RULE in reminder(*moved)
    assert reminder() == ""


def test_no_model_is_called(home, monkeypatch):
    with ScriptedModel(lambda request: "unused") as model:
        for key, value in model.settings("openai").items():
            monkeypatch.setenv(f"HERMES_MCP_SUMMARIZER__{key.upper()}", str(value))
        hook("PreCompact", transcript_path=saved(CodexLog("one"), home))

    assert model.requests == [] and RULE in reminder()


def test_a_session_that_the_plugin_handles_is_left_alone(home, monkeypatch):
    hook("PreCompact", transcript_path=saved(ClaudeCodeLog("one"), home))

    monkeypatch.setenv("HERMES_MCP_PLUGIN_SESSION", "one")
    assert reminder() == ""
    monkeypatch.setenv("HERMES_MCP_PLUGIN_SESSION", "the host that started this one")
    assert RULE in reminder()


def test_a_subagent_shares_nothing_with_its_parent(home):
    parent = saved(CodexLog("one"), home)
    child = saved(CodexLog("child"), home, "Always count twice.")
    hook("PreCompact", transcript_path=parent)
    hook("PreCompact", transcript_path=child, agent_id="child")
    hook("PreCompact", transcript_path=parent, agent_id="logless")

    assert "count twice" not in reminder()
    assert "count twice" in reminder(session_id="child") and RULE not in reminder(session_id="child")
    assert reminder(agent_id="logless", transcript_path=parent) == reminder(session_id="logless") == ""


@pytest.mark.parametrize("rule", ["Never delete shelf {}.", "倉庫{}の在庫表は変更しないでください。"])
async def test_the_reminder_fits_the_hosts_limit_in_bytes_and_keeps_the_pins(rule):
    messages = [{"role": "user", "content": rule.format(number)} for number in range(600)]
    await Compactor().compress_context(session_id="one", messages=messages, tail_tokens=0, pin=[RULE])

    text = await asyncio.to_thread(reminder)

    assert 6_000 < len(text.encode()) <= 9_000
    assert f"## Pinned\n- {RULE}" in text


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("", "Invalid JSON"),
        ("[]", "should be an object"),
        ('{"hook_event_name": "PreCompact"}', "session_id"),
        (
            '{"hook_event_name": "PreCompact", "session_id": "s", "transcript_path": "/gone.jsonl"}',
            "gone.jsonl",
        ),
    ],
)
def test_a_failure_is_named_and_never_has_the_exit_code_that_blocks_a_compaction(event, cause):
    result = CliRunner().invoke(main, ["hook"], input=event, catch_exceptions=False)

    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
