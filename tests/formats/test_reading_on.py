"""A history that is read on from an earlier one must read as it does from its start."""

import random

import pytest

from hermes_mcp import InputError
from hermes_mcp.formats import bookmarks, parse_messages
from tests.generated.writers import WRITERS, generate


def describe(parsed):
    ties = parsed.ties
    tied = (ties.ties, ties.holds, ties.leader, ties.detachable, ties.has_citations)
    return repr((parsed.format.name, parsed.steps, parsed.passages, parsed.faults, tied))


def read(messages, *earlier):
    try:
        parsed = parse_messages(messages, None, *earlier)
    except InputError as error:
        return None, str(error)
    return parsed, describe(parsed)


@pytest.mark.parametrize("format", WRITERS)
def test_growing_rewinding_and_disorder_read_as_from_the_start(format, monkeypatch):
    monkeypatch.setattr(bookmarks, "_STRIDE", 3)
    for seed in range(25):
        chance, source = random.Random(seed), generate(format, seed).between(0)
        if seed % 2:  # late, missing and orphaned results
            source = [m for _, m in sorted((at + 5 * chance.random(), m) for at, m in enumerate(source))]
        messages, last, seen, position = [], None, [], 0
        while position < len(source):
            same = len(messages) if chance.random() < 0.8 else chance.randint(0, len(messages))
            more = source[position : position + chance.randint(1, 3)]
            messages, position = [*messages[:same], *more], position + len(more)
            last, said = read(messages, last, same if last else 0)
            assert said == read(messages)[1], (seed, position)
            seen += [(last, said)] if last else []
        assert all(describe(parsed) == said for parsed, said in seen), seed  # other calls may be using them


def test_an_orphan_after_a_late_result_changes_no_earlier_reading():
    ask = {"type": "function_call", "call_id": "a", "name": "run", "arguments": "{}"}
    said = {"role": "user", "content": "Go on."}
    opening = [ask, said, {"role": "assistant", "content": "Waiting."}]
    late = {"type": "function_call_output", "call_id": "a", "output": "done"}
    messages = [*opening, late, {"role": "user", "content": "[run] Result: lost"}]
    earlier = parse_messages(opening)

    for _ in range(2):
        assert describe(parse_messages(messages, None, earlier, 3)) == describe(parse_messages(messages))
