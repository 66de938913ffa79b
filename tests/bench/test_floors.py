"""What the summaries of real conversations must keep, with no model. `bench.evidence` lists the losses."""

import os
from pathlib import Path

import pytest

from bench.evidence import measure, measure_chats


def test_the_evidence_for_questions_on_agents_work_is_kept(corpus):
    totals = measure(corpus)

    assert totals.one_round >= 0.96
    assert totals.five_rounds >= 0.96
    assert totals.first_half >= 0.94
    assert max(totals.tokens_one_round, totals.tokens_five_rounds) <= 5_000


def test_the_answers_to_questions_on_long_chats_are_kept():
    if not (folder := os.environ.get("HERMES_TEST_CHATS")):
        pytest.skip("HERMES_TEST_CHATS is not set")
    totals = measure_chats(Path(folder))

    assert totals.one_round >= 0.26
    assert totals.five_rounds >= 0.26
    assert totals.first_half >= 0.21
