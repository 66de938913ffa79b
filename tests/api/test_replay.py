"""`is_replay` tells a new compaction from the last one, applied again."""

import pytest

from hermes_mcp import Compactor
from tests.api.test_sdk_objects import make_history


@pytest.mark.parametrize(
    ("status", "budgets"), [("compacted", {}), ("pruned", {"target_tokens": 5_000, "tail_tokens": 1_500})]
)
async def test_it_is_false_exactly_when_the_prefix_changes(status, budgets):
    messages, last, seen = make_history("openai"), [], set()
    for end in range(3, len(messages) + 1, 2):
        result = await Compactor().compress_context(
            messages=messages[:end], session_id="a", trigger_tokens=6_000, **budgets
        )
        is_new = result.status != "unchanged" and not result.is_replay
        assert is_new == (result.messages[: len(last)] != last)
        last = result.messages
        seen.add((result.status, result.is_replay))
    assert seen == {("unchanged", False), (status, False), (status, True)}


@pytest.mark.parametrize(
    "arguments", [{"messages": make_history("openai"), "tail_tokens": 0}, {"notes": "Begun."}]
)
async def test_the_same_call_again_is_one(arguments):
    results = [await Compactor().compress_context(session_id="a", **arguments) for _ in range(2)]
    assert [(result.version, result.is_replay) for result in results] == [(1, False), (1, True)]
