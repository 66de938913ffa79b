import json

import pytest
from click.testing import CliRunner

from bench import reader
from tests.support.made_up_session import make_messages, question, write_folder, write_questions
from tests.support.scripted_model import PROVIDERS, Fail, ScriptedModel

ANSWERS = json.dumps({"1": "Skip blank rows", "2": "Some parts", "3": "not stated", "4": "Twenty"})
GRADES = json.dumps({"1": 1, "2": 0.5, "3": 0, "4": 1})


@pytest.fixture
def run(tmp_path):
    questions = [
        question("Asked?"),
        question("Written?", "artifact", 30),
        question("Left?", "state", 2),
        question("How many?", "artifact", 40),
    ]
    start = [write_folder(tmp_path), "--questions", write_questions(tmp_path, *questions)]
    return lambda *more: CliRunner().invoke(reader.main, list(map(str, [*start, *more])))


@pytest.fixture
def exchange(tmp_path):
    return tmp_path / "exchange"


def reply(exchange, kind, text):
    (prompt,) = exchange.glob(f"{kind}-*.prompt.md")
    path = prompt.with_name(prompt.name.replace(".prompt.md", ".answer.json"))
    path.write_text(text)
    return path


def configure(monkeypatch, settings):
    for key, value in settings.items():
        monkeypatch.setenv(f"HERMES_MCP_SUMMARIZER__{key.upper()}", value)


def test_the_exchange_asks_then_grades_then_scores(run, exchange):
    first = run("--exchange", exchange)
    (prompt,) = exchange.iterdir()
    assert (first.exit_code, first.stdout) == (1, "")
    assert str(prompt) in first.stderr
    assert "4. How many?" in prompt.read_text()
    assert "Reference for" not in prompt.read_text()
    reply(exchange, "read", ANSWERS)
    assert run("--exchange", exchange).exit_code == 1
    reply(exchange, "grade", GRADES)
    output = run("--exchange", exchange, "--misses").stdout
    assert "| Total | 4 | 62.5% |" in output
    assert "| artifact | 2 | 75.0% |" in output
    assert "Given (0.5): Some parts" in output
    assert "Twenty" not in output


def test_an_answer_about_another_summary_is_not_used(run, exchange, tmp_path):
    run("--exchange", exchange)
    reply(exchange, "read", ANSWERS)
    (tmp_path / "conversations/talk.json").write_text(json.dumps(make_messages(21)))
    run("--exchange", exchange)
    assert [path.name[:4] for path in exchange.glob("*.prompt.md")] == ["read", "read"]


def test_five_rounds_ask_only_about_the_first_half(run, exchange):
    run("--exchange", exchange, "--rounds", 5)
    (prompt,) = exchange.iterdir()
    assert 'version="5"' in prompt.read_text()
    assert "<questions>\n1. Asked?\n</questions>" in prompt.read_text()


@pytest.mark.parametrize(
    ("grades", "fault"),
    [
        ("All good", "not JSON"),
        ("[1, 1, 1, 1]", "dictionary"),
        ('{"1": 1, "3": 1}', "nothing for 2, 4"),
        ('{"1": 1, "2": 1, "3": 1, "4": 1, "5": 1}', "the prompt has no 5"),
        ('{"1": 1, "2": 0.7, "3": 1, "4": 1}', "1, 0.5 or 0"),
    ],
)
def test_a_bad_answer_is_named(run, exchange, grades, fault):
    run("--exchange", exchange)
    reply(exchange, "read", ANSWERS)
    run("--exchange", exchange)
    path = reply(exchange, "grade", grades)
    result = run("--exchange", exchange)
    assert (result.exit_code, result.stdout) == (1, "")
    assert str(path) in result.stderr
    assert fault in result.stderr


def test_without_a_model_the_error_names_the_exchange(run):
    result = run()
    assert result.exit_code == 1
    assert "--exchange" in result.stderr


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_configured_model_reads_and_grades_and_may_slip_once(run, monkeypatch, provider):
    replies = iter(["Sorry?", f"Here:\n```json\n{ANSWERS}\n```", GRADES])
    with ScriptedModel(lambda request: next(replies)) as model:
        configure(monkeypatch, model.settings(provider))
        assert "| Total | 4 | 62.5% |" in run().stdout
    assert len(model.requests) == 3  # none of them for the summary


@pytest.mark.parametrize("failure", ["Sorry?", Fail(401)])
def test_a_failing_model_gives_an_error_and_no_score(run, monkeypatch, failure):
    with ScriptedModel(lambda request: failure) as model:
        configure(monkeypatch, model.settings())
        result = run()
    assert (result.exit_code, result.stdout) == (1, "")
    assert "No usable answer to read-talk#1" in result.stderr
