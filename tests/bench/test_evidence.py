import json

import pytest
from click.testing import CliRunner

from bench import evidence
from bench.evidence_chats import holds_words, load_chats
from bench.evidence_scores import holds_phrase
from tests.support.made_up_session import make_messages, question, write_folder, write_questions

QUESTIONS = (
    question("Kept?", evidence=["Skip blank rows in load_rows", ["no such words", "importer"]]),
    question("Half?", "detail", 30, ["importer", "purple walrus"]),
    question("Lost?", "state", 2, [["green walrus", "blue walrus"]]),
)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path)


@pytest.fixture
def chats(tmp_path):
    answers = ["Blank rows", "rows that are blank", "Make the importer skip blank rows", "port", 7]
    questions = [{"question": "What?", "answer": answer, "evidence": [1]} for answer in answers]
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats/chat.json").write_text(
        json.dumps({"messages": make_messages(), "questions": questions})
    )
    return tmp_path / "chats"


def run(*arguments):
    return CliRunner().invoke(evidence.main, list(map(str, arguments)))


def test_case_whitespace_and_markup_are_ignored_but_not_an_underscore_in_a_name():
    assert holds_phrase("Use **the\n  _new_** `Row_Cache`", "use the new row_cache")
    assert not holds_phrase("the row cache", "row_cache")


def test_totals_are_means_over_questions(folder, tmp_path):
    totals = evidence.measure(folder, [write_questions(tmp_path, *QUESTIONS)])
    assert (totals.questions, totals.one_round, totals.five_rounds) == (3, 0.5, 0.5)
    assert (totals.first_half_questions, totals.first_half) == (1, 1)


def test_the_command_prints_tables_and_lost_phrases(folder, chats, tmp_path):
    output = run(
        folder, "--questions", write_questions(tmp_path, *QUESTIONS), "--chats", chats, "--misses"
    ).stdout
    assert "| Total | 3 | 50.0% | 50.0% | 100.0% of 1 |" in output
    assert "| chat | 1 | 100.0% | 100.0% | 100.0% of 1 |" in output
    assert "message 30, detail: Half?\n  'purple walrus'  (lost in one round and five rounds)" in output
    assert "Kept?" not in output


def test_only_short_literal_answers_count_in_a_chat(chats):
    assert [one.answer for one in load_chats(chats)[0].questions] == ["Blank rows"]
    assert not holds_words("Let us start.", "art")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (question("?", conversation="other#1"), "no conversations named other#1"),
        (question("?", message=99), "message 99, past the end of talk#1"),
        (question("?", kind="mood"), "questions.json is no list of questions"),
        (question("?", evidence=["**"]), "questions.json is no list of questions"),
        (question("?", evidence=[]), "questions.json is no list of questions"),
    ],
)
def test_a_bad_question_is_refused(folder, tmp_path, bad, message):
    result = run(folder, "--questions", write_questions(tmp_path, bad))
    assert result.exit_code == 1
    assert message in result.stderr
