import pytest

from tests.generated.runner import describe_failures, play_seeds
from tests.generated.writers import WRITERS


@pytest.mark.parametrize("format", WRITERS)
def test_generated_conversations_survive_compaction(format):
    tally = play_seeds(format, range(300))
    assert not tally.failures, "\n".join(describe_failures(tally.failures, examples=2))
    assert tally.statuses["compacted"] + tally.statuses["pruned"] > tally.statuses.total() / 2
