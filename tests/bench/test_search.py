import json

import pytest
from click.testing import CliRunner

from bench import search
from hermes_mcp.search.query import is_function_word
from hermes_mcp.text.language import split_words
from tests.search.asking import small_talk
from tests.support.histories import history, user


def write_chat(folder, **more):
    messages = history("openai", user("My kayak is\nyellow."), *small_talk(40), user("The tent leaks."))
    questions = [
        {"question": "What colour is the kayak?", "evidence": [0]},
        {"question": "Which kayak?", "evidence": [0, 81]},
    ]
    (folder / "trip.json").write_text(json.dumps({"messages": messages, "questions": questions} | more))


def test_a_question_scores_the_share_of_its_evidence_that_is_shown(tmp_path):
    write_chat(tmp_path)
    result = CliRunner().invoke(search.main, [str(tmp_path), "--misses"])
    assert "| trip | 2 | 75.0% |" in result.output
    assert "trip: Which kayak?\n  The tent leaks." in result.output
    assert "| English, in chats | 45 |" in result.output


def test_a_part_of_a_message_does_not_count():
    assert not search.shows("1. step 1\n> The tent leaks…", "The tent leaks at the seam.")


def test_a_file_that_is_no_chat_is_named(tmp_path):
    write_chat(tmp_path, questions=[{"question": "Why?", "evidence": [999]}])
    result = CliRunner().invoke(search.main, [str(tmp_path)])
    assert result.exit_code == 1 and "trip.json is not a chat with questions" in result.stderr


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "ru"])
def test_no_paraphrase_shares_a_content_word_with_its_fact(language):
    def find_starts(text):
        return {word[:5] for word in split_words(text) if len(word) > 3 and not is_function_word(word)}

    entries = [
        entry for entry in json.loads(search.PARAPHRASES.read_bytes()) if entry["language"] == language
    ]
    assert entries
    assert [entry for entry in entries if find_starts(entry["fact"]) & find_starts(entry["question"])] == []
