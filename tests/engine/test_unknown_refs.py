"""A history that another store has compacted."""

import pytest

from bench.serving import history
from hermes_mcp import Compactor


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.fixture
def elsewhere(tmp_path):
    return Compactor(tmp_path / "elsewhere")


async def test_a_summary_from_another_store_warns_for_as_long_as_it_shows_dead_refs(elsewhere, compress):
    first = await elsewhere.compress_context(messages=history("a", 8), tail_tokens=0)

    left = await compress(first.messages, trigger_tokens=10**6)
    compacted = await compress(first.messages + history("b", 8))
    later = await compress(compacted.messages, trigger_tokens=10**6)

    assert codes(left) == codes(compacted) == codes(later) == ["unknown_refs"]
    assert left.warnings[0].message.split()[6] in first.summary


async def test_stubs_from_another_store_warn(elsewhere, compress, prune):
    pruned = await elsewhere.prune_tool_outputs(messages=history("a", 8), tail_tokens=0)
    assert codes(await prune(pruned.messages)) == codes(await compress(pruned.messages)) == ["unknown_refs"]


async def test_refs_that_resolve_draw_no_warning_whatever_session_holds_them(compress, prune):
    first, pruned = await compress(history("a", 8)), await prune(history("b", 8))
    assert codes(await compress(first.messages + pruned.messages, session_id="another")) == []


async def test_a_deleted_sessions_summary_warns(compactor, compress):
    first = await compress(history("a", 8))
    await compactor.delete_session(first.session_id)
    assert codes(await compress(first.messages, trigger_tokens=10**6)) == ["unknown_refs"]
