"""What must hold for one call's result. Each check yields the kind of a failure and its cause."""

from tests.generated import signatures
from tests.generated.json_values import dumped
from tests.generated.standing import expiring_texts, from_last_compaction, standing_state
from tests.support.validity import faults, new_faults
from tests.support.validity.sdk import sdk_faults


def history_failures(format, sent, result, *, with_later, seen_histories):
    """Judge the messages that came back. `with_later` is the result with the conversation's rest appended."""
    invalid = new_faults(sent, result, format) if faults(result, format) else []
    yield from ((f"invalid: {fault}", outline(result)) for fault in invalid)
    if not invalid and len(with_later) > len(result):
        for fault in faults(with_later, format):
            yield f"invalid once the conversation goes on: {fault}", outline(result)
    written = [message for message in result if message not in sent]
    yield from (("refused by the SDK", complaint) for complaint in sdk_faults(written, format))
    yield from _changed_state(format, sent, result)
    yield from signatures.thinking_after_an_edit([sent, *seen_histories], result, format)
    yield from signatures.lost_gemini_signatures(sent, written, format)
    yield from signatures.altered_sealed_objects(sent, written)
    if format == "responses":
        yield from signatures.broken_responses_groups(sent, result)
    if format == "anthropic":
        yield from _anthropic_visibility(sent, result)


def size_failures(sent, result):
    sizes = f"{result.tokens_before} tokens became {result.tokens_after}"
    is_smaller = result.tokens_after is not None and result.tokens_after < result.tokens_before
    if result.messages != sent and not is_smaller:
        yield "changed but not smaller", sizes
    if result.messages == sent and result.status not in ("unchanged", "saved"):
        yield "the same messages under another status", result.status


def outline(messages):
    return " ".join(str(message.get("role") or message.get("type")) for message in messages)


def _changed_state(format, sent, result):
    after = standing_state(result, format)
    for (kind, name), value in standing_state(sent, format).items():
        if after.get((kind, name)) != value:
            yield f"standing state lost: {kind}", name or dumped(value)


def _anthropic_visibility(sent, result):
    for text in expiring_texts(result) - expiring_texts(sent):
        yield "an expired system message is shown again", text
    before, after = from_last_compaction(sent), from_last_compaction(result)
    hidden = result[: len(result) - len(after)]
    if _replies(after) < _replies(before) and "<context_summary " in dumped(hidden):
        yield "the provider's compaction hides the summary of later steps", outline(result)


def _replies(messages):
    return sum(message.get("role") == "assistant" for message in messages)
