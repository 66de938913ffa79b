from pathlib import Path

import pytest
from click.testing import CliRunner

from bench import speed, speed_compaction, speed_drafts, speed_recall, speed_startup
from bench.conversations import load_folder
from bench.needed_later import count_tokens, texts_in
from bench.speed_figures import ratio
from bench.speed_histories import Histories
from tests.support.validity import faults

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_spliced_histories_are_valid_and_repeat_no_text_however_little_there_is():
    histories = Histories(load_folder(EXAMPLES))
    messages = histories.take(60_000) + histories.take(60_000)
    texts = [text for text in texts_in(messages) if text]
    assert count_tokens(messages) >= 120_000
    assert faults(messages, "openai") == []
    assert len(set(texts)) == len(texts)


def test_a_ratio_is_the_median_over_pairs():
    assert ratio("work", [2, 30, 9], [1, 10, 1], "the floor", 3).value == 3


def test_a_folder_with_no_conversation_is_refused(tmp_path):
    result = CliRunner().invoke(speed.main, [str(tmp_path), "--only", "first"])
    assert result.exit_code == 1
    assert "holds no conversation" in result.stderr


@pytest.mark.parametrize(
    ("part", "rows"),
    [("first", 1), ("again", 4), ("scale", 2), ("drafts", 2), ("sessions", 1), ("startup", 1), ("recall", 5)],
)
def test_each_part_runs_alone(part, rows, monkeypatch):
    monkeypatch.setattr(speed_compaction, "TOKENS", 5_000)
    monkeypatch.setattr(speed_compaction, "SAMPLES", 1)
    monkeypatch.setattr(speed_compaction, "_IDLE_SECONDS", 0)
    small = {"TURNS": 8, "TRIGGER_TOKENS": 6_000, "SESSIONS": 3, "SESSION_TOKENS": 3_000}
    for name, value in {**small, "MODEL_SECONDS": 0.01}.items():
        monkeypatch.setattr(speed_drafts, name, value)
    monkeypatch.setattr(speed_startup, "STARTS", 1)
    monkeypatch.setattr(speed_recall, "LONG_SESSION_TOKENS", 5_000)
    monkeypatch.setattr(speed_recall, "FEW_SESSIONS", 2)
    monkeypatch.setattr(speed_recall, "MANY_SESSIONS", 4)
    result = CliRunner().invoke(speed.main, [str(EXAMPLES), "--only", part, "--no-peers"])
    assert result.exit_code == 0, result.output
    assert result.stdout.count("| at most ") == rows
