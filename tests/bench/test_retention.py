import json

import pytest
from click.testing import CliRunner

from bench import retention

NAMES = "load_rows save_rows RowCache order-4471 9f2c41ab"


@pytest.fixture
def folder(tmp_path):
    """One cut, at which five names from the first message are needed."""
    messages = [{"role": "user", "content": f"Look into {NAMES}."}]
    for number, command in enumerate([*(f"cat log{n}" for n in range(5)), f"grep {NAMES}"]):
        function = {"name": "shell", "arguments": json.dumps({"command": command})}
        output = "".join(f"entry {line} of log {number} is fine\n" for line in range(900))
        messages += [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": f"c{number}", "function": function}],
            },
            {"role": "tool", "tool_call_id": f"c{number}", "content": output},
        ]
    (tmp_path / "talk.json").write_text(json.dumps(messages))
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(retention.main, [*map(str, arguments), "--no-peers"])


def test_the_command_scores_us_and_the_baseline_and_sizes_the_store(folder):
    output = run(folder).stdout
    assert "5 needed facts" in output
    assert "| hermes-mcp, tail_tokens=0 | 100.0% |" in output
    assert "| Newest messages, 28,000 tokens | 0.0% |" in output
    assert "It grew by 0 bytes" in output


def test_the_users_settings_do_not_reach_the_benchmark(folder, monkeypatch):
    monkeypatch.setenv("HERMES_MCP_COMPACTION__TAIL_TOKENS", "not a number")
    assert run(folder).exit_code == 0


def test_the_plot_names_each_system(folder):
    pytest.importorskip("matplotlib")
    run(folder, "--tail", 0, "--plot", folder / "plot.svg")
    drawing = (folder / "plot.svg").read_text()
    assert "hermes-mcp, by size of tail" in drawing
    assert "Newest messages that fit" in drawing


def test_a_folder_with_nothing_long_enough_is_refused(tmp_path):
    result = run(tmp_path)
    assert result.exit_code == 1
    assert "past 40,000 tokens" in result.stderr
