import json
import re

import pytest
from click.testing import CliRunner

from bench import audit
from bench.audit_entries import mark_entries
from bench.audit_transcript import write_transcript
from tests.support.made_up_session import NAME, make_messages, write_folder
from tests.support.scripted_model import ScriptedModel


@pytest.fixture
def run(tmp_path):
    folder = write_folder(tmp_path)
    return lambda *more: CliRunner().invoke(audit.main, list(map(str, [folder, *more])))


def judge(prompt):
    """All entries are true, but for the goals of A and B."""
    verdicts = {
        letter: {
            "entries": {
                name: {"label": "true", "false_action": False}
                for name in re.findall(rf"^- \{{({letter}\d+)\}}", prompt, re.MULTILINE)
            },
            "next_action_told": told,
            "no_use_percent": percent,
            "no_use_parts": "The Index.",
        }
        for letter, told, percent in (("A", True, 10), ("B", False, 20), ("C", None, 60))
    }
    verdicts["A"]["entries"]["A1"] = {"label": False, "false_action": True, "reason": "Never done."}
    verdicts["B"]["entries"]["B1"] = {"label": "stale", "false_action": False, "reason": "Overtaken."}
    return verdicts


def answer_by_file(run, exchange, change=lambda verdicts: None):
    arguments = ("--conversation", NAME, "--exchange", exchange, "--misses")
    assert run(*arguments).exit_code == 1
    (prompt,) = exchange.iterdir()
    verdicts = judge(prompt.read_text())
    change(verdicts)
    prompt.with_name(prompt.name.replace(".prompt.md", ".answer.json")).write_text(json.dumps(verdicts))
    return run(*arguments), sum(len(verdict["entries"]) for verdict in verdicts.values())


def test_long_sections_are_sampled_and_notes_are_no_entries():
    lines = [
        *("<context_summary>", "## Goal", "- ship", "### Done", *(f"- did {n}" for n in range(29))),
        *("(3 more items: `recall` by query)", "### In Progress", *["- busy"] * 20, "### Blocked", "None."),
        *("## Relevant Files", "Relative to /app/", "- a.py", "## Index", "- name", "</context_summary>"),
        *("## Goal", "- the user's own heading"),
    ]
    text, entries = mark_entries("\n".join(lines), "B")
    done = [f"did {n}" for n in range(0, 29, 2)]
    assert [entry.text for entry in entries] == ["ship", *done, *["busy"] * 20, "a.py"]
    assert "- {B2} did 0\n- did 1\n- {B3} did 2\n" in text


def test_the_transcript_clips_results_and_marks_cuts():
    text = write_transcript(make_messages(2), {4: "A"})
    assert "line 119 of part 0 is fine\n\n\n======== CUT A ========\n\n[3] ASSISTANT: Next I will" in text
    assert "line 60 of" not in text


def test_the_exchange_gives_totals_and_misses(run, tmp_path):
    result, entries = answer_by_file(run, tmp_path / "exchange")
    assert f"| Total | {entries} | {(entries - 2) / entries:.1%} | 1 | 1 of 2 | 30.0% |" in result.stdout
    assert "| Goal | 3 | 1 | 1 | 1 | 0 | 33.3% |" in result.stdout
    assert "false, claims an action that did not happen: Never done." in result.stdout
    assert "stale: Overtaken." in result.stdout


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda verdicts: verdicts.pop("C"), "nothing for C"),
        (lambda verdicts: verdicts["B"]["entries"].pop("B2"), "nothing for B2"),
        (lambda verdicts: verdicts["B"]["entries"]["B1"].pop("reason"), "needs a reason"),
        (lambda verdicts: verdicts["A"]["entries"]["A1"].update(label="true"), "cannot be true"),
        (lambda verdicts: verdicts["A"].pop("next_action_told"), "A.next_action_told"),
        (lambda verdicts: verdicts["A"].update(no_use_percent=0.4), "A.no_use_percent"),
    ],
)
def test_an_incomplete_verdict_is_named(run, tmp_path, change, fault):
    result, _ = answer_by_file(run, tmp_path / "exchange", change)
    assert (result.exit_code, result.stdout) == (1, "")
    assert ".answer.json" in result.stderr
    assert fault in result.stderr


def test_the_configured_model_gets_one_prompt(run, monkeypatch):
    with ScriptedModel(lambda request: json.dumps(judge(request.material))) as model:
        for key, value in model.settings().items():
            monkeypatch.setenv(f"HERMES_MCP_SUMMARIZER__{key.upper()}", value)
        assert "| 1 | 1 of 2 | 30.0% |" in run("--conversation", NAME).stdout
    assert len(model.requests) == 1


def test_short_conversations_must_be_named(run, tmp_path):
    assert "--conversation" in run("--exchange", tmp_path / "exchange").stderr
