"""What summaries and searches must keep of real conversations. The benchmarks' `--misses` list the losses."""

import os
from pathlib import Path
from statistics import mean

import pytest

from bench import search
from bench.evidence import measure, measure_chats


def test_the_evidence_for_questions_on_agents_work_is_kept(corpus):
    totals = measure(corpus)

    assert totals.one_round >= 0.96
    assert totals.five_rounds >= 0.96
    assert totals.first_half >= 0.94
    assert max(totals.tokens_one_round, totals.tokens_five_rounds) <= 5_000


@pytest.fixture
def chats():
    if not (folder := os.environ.get("HERMES_TEST_CHATS")):
        pytest.skip("HERMES_TEST_CHATS is not set")
    return Path(folder)


def test_a_search_by_words_shows_the_evidence(chats):
    assert mean(answer.score for answer in search.ask(search.load_chats(chats), search.PAGE_CHARS)) >= 0.75


@pytest.mark.external
def test_a_search_with_a_real_model_shows_more_and_finds_paraphrases(chats):
    model, haystacks = os.environ["HERMES_TEST_EMBEDDING_MODEL"], search.load_chats(chats)
    planted = search.plant_paraphrases(haystacks[0].messages, "held_out", "chats")

    paraphrases = search.ask([planted], search.OPENING_CHARS, model)

    assert mean(answer.score for answer in paraphrases if "English" in answer.question.group) >= 0.8
    assert mean(answer.score for answer in search.ask(haystacks, search.PAGE_CHARS, model)) >= 0.79


def test_the_answers_to_questions_on_long_chats_are_kept(chats):
    totals = measure_chats(chats)

    assert totals.one_round >= 0.26
    assert totals.five_rounds >= 0.26
    assert totals.first_half >= 0.21
