import re
import tomllib
from pathlib import Path

import pytest

from hermes_mcp import SettingsError
from hermes_mcp.settings import Settings, find_database_path, load_settings


def test_the_example_file_holds_every_setting_at_its_default():
    example = Path(__file__).parents[1] / "config.example.toml"
    text = example.read_text()
    uncommented = re.sub(r"(?m)^# (?=(\w+_chars|prepare_at) = )", "", text)
    assert tomllib.loads(uncommented) == Settings().model_dump(mode="json")
    copied = Settings.model_validate(tomllib.loads(text)).summarizer
    assert (copied.caps_arguments, copied.caps_results) == (False, False)


@pytest.mark.parametrize("source", ["file", "environment", "argument"])
def test_a_length_that_is_set_is_a_cap_even_at_its_default(tmp_path, monkeypatch, source):
    if source == "file":
        (tmp_path / "config.toml").write_text("[summarizer]\nresult_chars = 3000")
    if source == "environment":
        monkeypatch.setenv("HERMES_MCP_SUMMARIZER__RESULT_CHARS", "3000")
    overrides = {"summarizer": {"result_chars": 3_000}} if source == "argument" else None
    found = load_settings(tmp_path, overrides).summarizer
    assert (found.result_chars, found.caps_results) == (3_000, True)
    assert (found.argument_chars, found.caps_arguments) == (500, False)


def test_an_argument_wins_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_bytes(
        b"\xef\xbb\xbf[compaction]\r\ntail_tokens = 1\r\nprotect_last_n = 1\r\ntoken_scale = 1.5\r\n"
    )
    monkeypatch.setenv("HERMES_MCP_COMPACTION__TAIL_TOKENS", "2")
    monkeypatch.setenv("HERMES_MCP_COMPACTION__PROTECT_LAST_N", "2")
    monkeypatch.setenv("HERMES_MCP_COMPACTION__KEEP_TOOLS", "a,b")
    found = load_settings(tmp_path, {"compaction": {"tail_tokens": 3}}).compaction
    assert (found.tail_tokens, found.protect_last_n, found.token_scale) == (3, 2, 1.5)
    assert found.keep_tools == ("a", "b")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[compaction]\ntail_token = 5", "compaction.tail_token in .*config.toml: no such key"),
        ("[summariser]\nmodel = 'x'", "no such section"),
        ("[compaction]\ntail_tokens = -1", "compaction.tail_tokens .* greater than or equal to 0"),
        ("[compaction]\nmin_summary_tokens = 9000", "above max_summary_tokens"),
        ("[summarizer]\nprovider = 'claude'", "summarizer.provider .* 'anthropic'"),
        ("[compaction", "Cannot read .* as UTF-8 TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        load_settings(tmp_path)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("HERMES_MCP_LIMITS__MAX_DEPTH", "deep")
    with pytest.raises(SettingsError, match="HERMES_MCP_LIMITS__MAX_DEPTH"):
        load_settings()


def test_state_lies_in_the_users_folders_unless_it_is_moved(home, tmp_path, monkeypatch):
    assert find_database_path() == tmp_path / "state" / "hermes.db"
    monkeypatch.delenv("HERMES_MCP_HOME")
    assert find_database_path().is_relative_to(home)
