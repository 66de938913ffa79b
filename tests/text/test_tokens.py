import pytest

from hermes_mcp.text.tokens import _SEPARATOR, TokenCounter, count_tokens
from tests.support.histories import filler

EDGES = [
    "",
    " ",
    "ends in space ",
    "  starts",
    "\n\n",
    "word",
    "s",
    "'s",
    "12",
    "345",
    "設定",
    "<|endoftext|>",
]


@pytest.mark.parametrize("more", [[], [f"quotes {_SEPARATOR} itself"], ["x " * 120_000, filler(30_000)]])
def test_texts_counted_together_have_the_counts_that_they_have_alone(more):
    counter, texts = TokenCounter(), [*EDGES, *more]
    with counter.count_meanwhile(texts):
        pass

    assert all(text in counter for text in texts)
    assert list(map(counter.count, texts)) == list(map(count_tokens, texts))
