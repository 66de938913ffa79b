import random
import re

import pytest
from click.testing import CliRunner

from bench.stalls import main
from bench.stalls_inputs import KINDS, NOTES_CHARS, PLACES, make_calls
from hermes_mcp import Compactor


def test_the_benchmark_reports_a_row_for_each_chosen_kind_and_place():
    result = CliRunner().invoke(main, "--sizes 0.002 0.02 --kind cjk --place result")
    assert result.exit_code == 0, result.output
    goals, _, row = result.output.splitlines()
    assert "at most 12," in goals
    assert re.fullmatch(r"cjk +result( +[\d.]+ s){2} +[\d.]+( +[\d.]+ s){3} +(met|MISSED)", row)


@pytest.mark.parametrize("kind", KINDS)
def test_sizes_are_in_bytes(kind):
    assert len(KINDS[kind](30_000, random.Random(0)).encode()) == pytest.approx(30_000, rel=0.01)


def test_notes_are_cut_to_their_limit_and_keep_the_proportion():
    small, large = make_calls("blank-lines", "notes", 200_000, 2_000_000)
    assert (len(small["notes"].strip()), len(large["notes"].strip())) == (NOTES_CHARS // 10, NOTES_CHARS)


@pytest.mark.parametrize("place", PLACES)
async def test_each_call_writes_a_summary(place):
    _, call = make_calls("minified", place, 2_000, 20_000)
    result = await Compactor().compress_context(**call)
    assert (result.status, result.version) == ("saved" if place == "notes" else "compacted", 1)
