from bench import frameworks
from bench.conversations import Stretch
from bench.needed_later import Cut, text_tokens
from tests.support.made_up_session import make_messages


def test_every_middleware_gets_the_same_calls_and_is_scored_on_what_the_model_was_sent():
    messages = make_messages(40)
    cut = Cut("talk", messages[:-1], frozenset({"load_rows", "app/part39.py"}))
    results = frameworks.compare([(Stretch("talk", messages), [cut])], 15_000)
    ours, theirs, whole = (
        results[name] for name in ("HermesMiddleware", "SummarizationMiddleware", "No compaction")
    )

    assert {len(figures.requests) for figures in results.values()} == {41}
    assert (whole.prefix_changes, whole.retention, whole.summarizer_tokens) == (0, [1], 0)
    assert (ours.retention, theirs.retention) == ([1], [0.5])
    assert max(ours.requests) < 15_000 < max(whole.requests)
    assert min(ours.prefix_changes, theirs.prefix_changes, ours.summarizer_tokens) > 0
    assert results["HermesMiddleware, no model"].summarizer_tokens == 0
    assert frameworks.report(results, 15_000).count("\n") == len(results) + 1


def test_the_stand_in_lists_the_newest_names_that_fit():
    summary = frameworks.list_newest_names("\n".join(f"see name_{number}" for number in range(5_000)))
    assert ("name_4999" in summary, "name_1000" in summary) == (True, False)
    assert text_tokens(summary) < 1.1 * frameworks.SUMMARY_TOKENS
